"""`tui-evo chart`: saves a run's scores as a chart."""

from pathlib import Path

import click

from tui_evo.cli import print_result
from tui_evo.cli.loading import find_saved_run, load_run, resolve_source_path
from tui_evo.cli.options import add_stored_world_option
from tui_evo.cli.output_files import OutputFile, check_output_files, force_option
from tui_evo.errors import escape_unprintable, wrap_file_errors
from tui_evo.export.chart_files import CHART_FORMATS, resolve_chart_suffix, save_chart
from tui_evo.export.charts import create_run_chart
from tui_evo.files.paths import is_stream


@click.command()
@click.argument("run", metavar="RUN")
@click.argument("out", metavar="OUT")
@add_stored_world_option
@force_option
def command(run: str, out: str, world: str | None, force: bool) -> None:
    """Chart the scores of a run (its file, its name or 'last') by generation.

    \b
    .svg, .png  a labelled picture for a report
    .csv        its curves, in a row for each point
    """
    output = OutputFile("the chart", out, CHART_FORMATS[resolve_chart_suffix(out)])
    check_output_files(output, inputs=[resolve_source_path(run)], force=force)
    state, directory = load_run(run, world, "chart"), find_saved_run(run)
    with wrap_file_errors(run):
        chart = create_run_chart(state, directory.name if directory else Path(run).stem)
    save_chart(chart, out)
    if not is_stream(out):
        print_result(f"wrote {escape_unprintable(out)}")
