"""`tui-evo evolve`: evolves a run without the app."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from threading import Event, Lock
from time import monotonic
from typing import Any

import click

from tui_evo.cli import EXIT_FAILURE, print_message, print_result
from tui_evo.cli.formatting import (
    create_progress_bar,
    print_json,
    print_scores,
    run_tests,
    serialize_scores,
)
from tui_evo.cli.loading import is_champion_of_world, resolve_source_path, start_run
from tui_evo.cli.options import (
    WorldCommand,
    add_run_options,
    add_settings_options,
    create_option,
    drop_unset_options,
    json_option,
)
from tui_evo.cli.output_files import OutputFile, check_output_files, force_option
from tui_evo.errors import FileError, SettingError, UserError
from tui_evo.evolution.champion import Champion
from tui_evo.evolution.settings import TRIALS, require_solvable
from tui_evo.evolution.state import RunState
from tui_evo.files.paths import is_stream
from tui_evo.files.reading import CHAMPION_FILE
from tui_evo.parallel.shutdown import ShutdownGuard
from tui_evo.parallel.threads import Interrupted
from tui_evo.run import Run, split_settings
from tui_evo.settings import Number
from tui_evo.storage.autosave import STOPPED_ON_REQUEST, Autosave
from tui_evo.storage.history_csv import HISTORY_CSV, HistoryWriter, open_history_csv
from tui_evo.worlds.capabilities import Stochastic, supports

GENERATIONS = Number("generations", None, "Stop at this total for the run.", 1, 10**12)
SECONDS = Number("seconds", None, "Stop after evolving for this long.", 0.001, 1e9)
_TEST_GRACE_SECONDS = 0.5  # after a stop request; the process exits 1.3 s after one


@click.command(cls=WorldCommand)
@create_option(GENERATIONS)
@create_option(TRIALS)
@create_option(SECONDS)
@click.option("--until-solved", is_flag=True, help="Stop at the first solution, and report that.")
@click.option("--from", "ancestor", metavar="CHAMPION", help="Start from this file or run.")
@click.option("--out", metavar="CHAMPION", help="Write the champion here, also after Ctrl+C.")
@click.option("--history", metavar="CSV", help="Stream every generation's scores here.")
@force_option
@json_option
@add_run_options
@add_settings_options
def command(
    until_solved: bool,
    ancestor: str | None,
    out: str | None,
    history: str | None,
    force: bool,
    as_json: bool,
    **flags: Any,
) -> int:
    """Evolve without a screen, until a limit is reached or the world is solved."""
    limits = drop_unset_options(
        {setting.name: flags.pop(setting.name) for setting in (GENERATIONS, TRIALS, SECONDS)}
    )
    if len(limits) > 1 or not (limits or until_solved):
        raise SettingError(
            "give exactly one of --generations, --trials and --seconds, or --until-solved"
        )
    [(limit_name, limit)] = limits.items() or [(TRIALS.name, math.inf)]
    # In an unchanged world the champion can only improve, so --out may overwrite --from.
    non_run_settings = split_settings(drop_unset_options(flags))[0]
    world_overrides = non_run_settings.keys() - {"name", "resume", "threads"}
    may_overwrite = not world_overrides and is_champion_of_world(ancestor, flags["world"])
    check_output_files(
        OutputFile("--out", out, CHAMPION_FILE),
        OutputFile("--history", history, HISTORY_CSV),
        inputs=[] if ancestor is None or may_overwrite else [resolve_source_path(ancestor)],
        force=force,
    )

    autosave, stop_event, save_lock = Autosave[Run](), Event(), Lock()
    run = start_run(autosave, flags, ancestor)

    def get_result() -> Champion | None:
        return run.state.solver if until_solved and run.state.trials_to_solve else run.champion

    def save() -> None:
        with save_lock:
            autosave.flush()
            if out is not None and not is_stream(out) and (champion := get_result()):
                champion.save(out)

    guard = ShutdownGuard(stop_event.set, save)
    guard.install_handlers(override_nohup=False)
    autosave.on_stop_request = guard.trigger
    errors: list[object] = []
    with closing(autosave), ExitStack() as stack:
        if until_solved:
            require_solvable(run.world)
        history_writer = (
            stack.enter_context(open_history_csv(history, run.state, force=force))
            if history
            else None
        )
        try:
            with _collect_file_errors(errors):
                _evolve(run, limit_name, limit, until_solved, history_writer, stop_event, autosave)
        finally:
            with _collect_file_errors(errors):
                save()
                if out is not None and is_stream(out) and (champion := get_result()):
                    champion.save(out)  # a stream is written only once, as it may block
        champion = get_result()  # reused below, since each call creates a new solver
        if champion:
            try:
                champion.world.validate_policy(champion.batch)
                _run_final_tests(champion, run.threads, stop_event)
            except Interrupted:
                print_message("stopped before the test was finished; 'tui-evo score' runs it")
            except UserError as error:
                errors.append(f"the test failed: {error}")
            if champion.cached_test:
                autosave.mark_changed(run)  # so that the list of runs shows the test score
        name = autosave.get_name(run)
    for message in errors:
        print_message(message)
    if autosave.failure:
        print_message(f"the run is not saved: {autosave.failure}")
    elif autosave.stop_requested:
        print_message(STOPPED_ON_REQUEST)
    if champion:
        _print_results(
            run.state, champion, None if autosave.failure else name, as_json, until_solved
        )
    needs_saved_run = out is None or flags["name"] or flags["resume"]
    return (
        EXIT_FAILURE if errors or (autosave.failure and needs_saved_run) else guard.exit_code or 0
    )


@contextmanager
def _collect_file_errors(errors: list[object]) -> Iterator[None]:
    """Append a `FileError` to `errors`, so that the other files and results are still written."""
    try:
        yield
    except FileError as error:
        errors.append(error)


def _evolve(
    run: Run,
    limit_name: str,
    limit: float,
    until_solved: bool,
    history_writer: HistoryWriter | None,
    stop_event: Event,
    autosave: Autosave[Run],
) -> None:
    """Step `run` until it reaches `limit`, is solved if `until_solved`, or `stop_event` is set.

    `limit_name` is "generations" or "trials", counted over the whole run, or "seconds", counted
    from now.
    """
    start_seconds = run.state.seconds

    def get_progress() -> float:
        totals = {"generations": run.generation, "trials": run.trials}
        return totals.get(limit_name, run.state.seconds - start_seconds)

    with create_progress_bar() as bar, suppress(Interrupted):
        task = bar.add_task("Loading the kernels", total=limit if limit < math.inf else None)
        last_update_time, save_failure = 0.0, None
        while get_progress() < limit and not (until_solved and run.state.trials_to_solve):
            report = run.step(stop_event.is_set)
            if history_writer:
                history_writer.write_row(report)
            if monotonic() - last_update_time > 0.1:
                last_update_time = monotonic()
                if autosave.failure not in (save_failure, None) and bar.disable:
                    print_message(f"cannot save the run, but will keep trying: {autosave.failure}")
                save_failure = autosave.failure
                label = "validation" if supports(run.world, Stochastic) else "best"
                best = run.world.format_fitness(report.champion.fitness)
                status = f"Generation {report.generation:,} · {label} {best}"
                warning = f" · NOT SAVED: {save_failure.reason}" if save_failure else ""
                bar.update(task, completed=get_progress(), description=status + warning)


def _run_final_tests(champion: Champion, thread_count: int | None, stop_event: Event) -> None:
    """Run the tests, and raise `Interrupted` a grace period after `stop_event` is set."""
    deadline = math.inf

    def should_stop() -> bool:
        nonlocal deadline
        if stop_event.is_set():
            deadline = min(deadline, monotonic() + _TEST_GRACE_SECONDS)
        return monotonic() > deadline

    with create_progress_bar(timed=False) as bar:
        bar.add_task("Testing on new episodes", total=None)
        run_tests(champion, should_stop, thread_count)


def _print_results(
    state: RunState, champion: Champion, name: str | None, as_json: bool, until_solved: bool
) -> None:
    """Print the scores and totals. `name` is that of the saved run, or None if it is unsaved."""
    totals = {"generations": state.generation, "trials": state.trials, "seconds": state.seconds}
    if as_json:
        print_json(
            serialize_scores(champion) | totals | {"solved": state.trials_to_solve, "name": name}
        )
    else:
        print_scores(champion)
        if until_solved:
            print_result(
                f"solved after {state.trials_to_solve:,} trials"
                if state.trials_to_solve
                else "not solved"
            )
        line = "{generations:,} generations, {trials:,} trials, {seconds:.1f} s".format(**totals)
        print_result(f"{line}; saved as {name}" if name else line)
