"""`tui-evo compare`: runs an experiment over settings and seeds."""

from contextlib import ExitStack
from threading import Event
from typing import Any

import click

from tui_evo.cli import print_message, print_result
from tui_evo.cli.formatting import (
    create_progress_bar,
    print_cells,
    print_json,
    print_notes,
    print_table,
)
from tui_evo.cli.options import (
    WorldCommand,
    add_settings_options,
    create_option,
    get_option_files,
    json_option,
)
from tui_evo.cli.output_files import OutputFile, check_output_files, force_option
from tui_evo.experiments.comparison import RESULTS_CSV, Comparison
from tui_evo.experiments.flags import parse_vary
from tui_evo.experiments.plan import BUDGET, SEEDS, SOLVING_BUDGET, make_plan
from tui_evo.experiments.runner import Experiment
from tui_evo.export.chart_files import CHART_FORMATS, resolve_chart_suffix, save_chart
from tui_evo.export.charts import create_comparison_chart
from tui_evo.parallel.shutdown import EXIT_INTERRUPTED, ShutdownGuard
from tui_evo.parallel.threads import Interrupted
from tui_evo.render.cells import create_bordered_grid
from tui_evo.ui.widgets.plot import draw_comparison

_CHART_SIZE = 80, 16  # columns, rows


@click.command(cls=WorldCommand)
@click.option(
    "--vary",
    metavar="NAME=A,B",
    multiple=True,
    required=True,
    help="A setting and its values. Several make a grid. Commas in parentheses do not "
    "split values, and + joins senses: without=none,clock+strain.",
)
@create_option(SEEDS)
@create_option(BUDGET)
@click.option(
    "--until-solved",
    is_flag=True,
    help=f"Compare the trials to a first solution; --trials then defaults to {SOLVING_BUDGET:,}.",
)
@click.option("--csv", metavar="FILE", help="Write a row for each run here.")
@click.option("--chart", metavar="FILE", help="Write the curves here, as .svg, .png or .csv.")
@click.option("--cluster", metavar="ADDRESS", help="Work on this Dask scheduler's cluster.")
@force_option
@json_option
@add_settings_options
def command(
    vary: tuple[str, ...],
    until_solved: bool,
    csv: str | None,
    chart: str | None,
    cluster: str | None,
    force: bool,
    as_json: bool,
    **flags: Any,
) -> int:
    """Compare settings over many seeds, and say whether they clearly differ."""
    seeds, trials = flags.pop(SEEDS.name) or SEEDS.default, flags.pop(BUDGET.name)
    threads = flags.pop("threads")
    plan = make_plan(
        parse_vary(vary), seeds, trials, flags, files=get_option_files(), until_solved=until_solved
    )
    inputs = {file for arm in plan.arms for file in arm.files}
    outputs = [OutputFile("--csv", csv, RESULTS_CSV)]
    if chart is not None:
        plot_count = len({arm.scale for arm in plan.arms})
        outputs.append(
            OutputFile("--chart", chart, CHART_FORMATS[resolve_chart_suffix(chart, plot_count)])
        )
    check_output_files(*outputs, inputs=inputs, force=force)
    print_notes(arm.world for arm in plan.arms)
    experiment = Experiment(plan)
    stop_event = Event()
    ShutdownGuard(stop_event.set).install_handlers(override_nohup=False)
    try:
        with create_progress_bar(timed=False) as bar:
            task = bar.add_task("", total=experiment.run_count)

            def should_stop() -> bool:
                bar.update(
                    task, completed=experiment.finished_count, description=experiment.progress
                )
                return stop_event.is_set()

            results = experiment.run(threads, cluster, should_stop)
    except Interrupted:
        print_message(
            f"stopped after {experiment.finished_count:,} runs; the same command goes on from there"
        )
        return EXIT_INTERRUPTED
    with ExitStack() as writers:  # callbacks run in reverse order, even after an error
        if as_json:
            writers.callback(lambda: print_json(results.to_json()))
        else:
            writers.callback(_print_comparison, results, seeds)
        if chart is not None:
            writers.callback(lambda: save_chart(create_comparison_chart(results), chart))
        if csv is not None:
            results.save_csv(csv)
    return 0


def _print_comparison(results: Comparison, seed_count: int) -> None:
    """Print a chart for each score scale, the table of arms, and the verdict."""
    for arms in results.arms_by_scale.values():
        cells = create_bordered_grid(*_CHART_SIZE)
        draw_comparison(cells, results, results.arms.index(arms[0]))
        print_cells(cells)
    rows = [[str(number), *cells] for number, cells in enumerate(results.format_rows(), 1)]
    print_table(("#", *results.columns), rows)
    budgets = " or ".join(
        f"{budget:,}" for budget in sorted({result.arm.trials for result in results.arms})
    )
    unsolved_note = (
        " A run that found no solution counts as that many." if results.until_solved else ""
    )
    test_note = " The table has test scores, and the curves validation scores."
    note = test_note if results.is_tested else unsolved_note
    budget_text = f"at most {budgets}" if results.until_solved else budgets
    print_result(
        f"\n{seed_count:,} seeds of {budget_text} trials in each arm.{note}\n{results.verdict}"
    )
