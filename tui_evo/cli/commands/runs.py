"""`tui-evo runs`: lists, stops and deletes saved runs."""

import click

from tui_evo.cli import print_result
from tui_evo.cli.formatting import print_json, print_table
from tui_evo.cli.options import json_option
from tui_evo.errors import SettingError
from tui_evo.storage.monitoring import SUMMARY_COLUMNS, RunSummary
from tui_evo.storage.run_directory import RunDirectory, list_run_directories


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--stop", is_flag=True, help="Have each named run's process save it and exit.")
@click.option("--delete", is_flag=True, help="Delete the named runs.")
@json_option
def command(names: tuple[str, ...], stop: bool, delete: bool, as_json: bool) -> None:
    """List the saved runs, the latest first, or only those named."""
    if delete and not names:
        raise SettingError("--delete needs the name of each run to delete")
    if stop and not names:
        raise SettingError("--stop needs the name of each run to stop")
    directories = [RunDirectory.find(name) for name in names] or list_run_directories()
    if stop:
        for directory in directories:
            _stop_run(directory)
    summaries = [
        RunSummary.from_directory(directory)
        for directory in directories
        if directory.modified_time or directory.is_running
    ]
    if delete:
        for directory in directories:
            directory.delete()
    if as_json:
        print_json({"deleted" if delete else "runs": list(map(_serialize_summary, summaries))})
    elif delete:
        print_result("\n".join(f"deleted {directory.name}" for directory in directories))
    elif any(summary.lock_owner for summary in summaries):
        rows = [[*summary.format_cells(), str(summary.lock_owner or "")] for summary in summaries]
        print_table((*SUMMARY_COLUMNS, "Held by"), rows)
    elif summaries:
        print_table(SUMMARY_COLUMNS, [summary.format_cells() for summary in summaries])
    else:
        click.echo("There are no saved runs yet.", err=True)


def _stop_run(directory: RunDirectory) -> None:
    """Make the process that has `directory` open save it and exit, and report on stderr."""
    if not directory.is_running:
        click.echo(f"No process has {directory.name} open.", err=True)
        return
    owner = directory.lock_owner
    directory.stop_owner()
    if directory.save_time:
        outcome = f"To carry on: {directory.format_resume_command()}"
    else:
        outcome = f"{directory.name} had not finished generation 1, so nothing was saved."
    click.echo(f"Stopped {owner}. {outcome}", err=True)


def _serialize_summary(summary: RunSummary) -> dict[str, object]:
    header, owner = summary.header, summary.lock_owner
    return {
        "name": summary.name,
        "world": header and header.world.get("name"),
        "generations": header and header.generation,
        "best": header and header.best,
        "changed": summary.modified_time,
        "bytes": summary.size_bytes,
        "state": summary.state,
        "pid": owner.pid if owner else None,
        "host": owner.host if owner else None,
    }
