"""`tui-evo verify`: reproduces champions from their provenance."""

import click

from tui_evo.analysis.verification import MAX_SECONDS, Verdict, VerificationResult, Verifier
from tui_evo.cli import EXIT_FAILURE, print_message
from tui_evo.cli.commands.score import (
    ScoreEntry,
    check_csv_output,
    csv_option,
    load_entries,
    report_entries,
)
from tui_evo.cli.formatting import create_progress_bar
from tui_evo.cli.options import add_stored_worlds_option, create_option, json_option
from tui_evo.cli.output_files import force_option
from tui_evo.worlds.base import THREADS


@click.command()
@click.argument("names", metavar="CHAMPION...", nargs=-1, required=True)
@csv_option
@add_stored_worlds_option
@create_option(MAX_SECONDS)
@create_option(THREADS)
@force_option
@json_option
def command(
    names: tuple[str, ...],
    csv: str | None,
    worlds: list[str],
    max_seconds: float | None,
    threads: int | None,
    force: bool,
    as_json: bool,
) -> int:
    """Breed champions again from their recipes. Each is a file, or else a run's name.

    Exits with 0 only if every one is reproduced. Give also the files that they were bred from.
    """
    check_csv_output(csv, names, force)
    entries = load_entries(names, worlds, "verify")
    champions = [entry.champion for entry in entries if entry.champion]
    verifier = Verifier(champions, max_seconds or MAX_SECONDS.default, threads)
    for entry in entries:
        if entry.error:
            print_message(entry.error)
    with create_progress_bar() as bar:
        results = [
            verifier.verify_champion(entry.champion)
            if entry.champion
            else VerificationResult(Verdict.UNREADABLE)
            for entry in bar.track(entries, description="Breeding again")
        ]
    columns = {
        "verdict": [result.verdict.value for result in results],
        "detail": list(map(_format_detail, entries, results, strict=True)),
    }
    report_entries(entries, csv, as_json, columns)
    return 0 if all(result.reproduced for result in results) else EXIT_FAILURE


def _format_detail(entry: ScoreEntry, result: VerificationResult) -> str:
    """Return why verification failed or, if it passed, what the table's final settings omit."""
    provenance = entry.champion.provenance if entry.champion else None
    if not (result.reproduced and provenance):
        return result.reason
    notes = []
    if provenance.parent or provenance.parent_file:
        notes.append("bred from an earlier creature")
    if changed := dict.fromkeys(name for change in provenance.changes for name in change.settings):
        notes.append(f"changed on the way: {', '.join(changed)}")
    return "; ".join(notes)
