"""`tui-evo score`: rescores champions, and reports them as a table, CSV or JSON.

`verify` uses the same report, with extra columns.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import click

from tui_evo.cli import EXIT_FAILURE, print_message
from tui_evo.cli.formatting import (
    create_progress_bar,
    print_json,
    print_notes,
    print_scores,
    print_table,
    run_tests,
    serialize_scores,
)
from tui_evo.cli.loading import load_champion, resolve_source_path
from tui_evo.cli.options import add_stored_worlds_option, json_option
from tui_evo.cli.output_files import OutputFile, check_output_files, force_option
from tui_evo.errors import UserError, escape_unprintable
from tui_evo.evolution.champion import Champion
from tui_evo.evolution.settings import format_settings, get_non_default_settings
from tui_evo.files.paths import is_stream
from tui_evo.files.reading import FileFormat, create_prefix_matcher
from tui_evo.files.writing import format_csv, open_atomic
from tui_evo.worlds.registry import (
    WorldSource,
    get_stored_name,
    resolve_world_class,
    serialize_world,
)
from tui_evo.worlds.sampling import TEST_COLUMNS, ScoreEstimate

SCORES_CSV = FileFormat(
    "a CSV of scores", create_prefix_matcher(rb"file,world,claimed,score,unit,")
)
csv_option = click.option("--csv", metavar="OUT", help="Write a row for each champion here.")

ExtraColumns = Mapping[str, Sequence[str]]  # lowercase column name: one cell per entry


@dataclass(frozen=True)
class ScoreEntry:
    """One champion argument, and the result of loading and scoring it."""

    name: str  # as the user gave it
    champion: Champion | None = None  # rescored; None if it cannot be loaded
    duplicate_of: str | None = None  # name of the first entry with the same genome
    error: str | None = None

    @property
    def stored_fitness(self) -> float:
        """The champion's fitness as stored in its file, or NaN."""
        return self.champion.stored_scores.get("champion", math.nan) if self.champion else math.nan

    @property
    def test(self) -> ScoreEstimate | None:
        """The champion's test score, or None if it has none."""
        return self.champion.cached_test if self.champion else None


def check_csv_output(csv: str | None, names: Sequence[str], force: bool) -> None:
    """Raise `UserError` if `csv` is unwritable or unsafe to replace. `names` are the inputs."""
    check_output_files(
        OutputFile("--csv", csv, SCORES_CSV), inputs=map(resolve_source_path, names), force=force
    )


def load_entries(names: Sequence[str], worlds: Sequence[str], command: str) -> list[ScoreEntry]:
    """Return an entry for each of `names`, in order; one that fails holds its error.

    `worlds` are the values of `--world`. `command` is named in error messages.
    """
    world_classes = [resolve_world_class(world) for world in worlds]  # runs world files
    # Several champions may belong to different worlds.
    required_world = world_classes[0] if len(names) == len(world_classes) == 1 else None
    entries, first_names = [], dict[str, str]()
    with create_progress_bar() as bar:
        for name in bar.track(names, description="Scoring"):
            entry = _load_entry(name, required_world, command)
            if entry.champion:
                genome_key = _get_genome_key(entry.champion)
                entry = replace(entry, duplicate_of=first_names.get(genome_key))
                first_names.setdefault(genome_key, name)
            entries.append(entry)
    return entries


def report_entries(
    entries: Sequence[ScoreEntry], csv: str | None, as_json: bool, extra_columns: ExtraColumns
) -> None:
    """Write `entries` to `csv`, if given, and print the table or JSON even if that fails."""
    try:
        if csv is not None:
            _save_csv(entries, csv, extra_columns)
    finally:
        if as_json:
            print_json(_serialize_entries(entries, extra_columns))
        elif csv is None or not is_stream(csv):
            _print_entries(entries, extra_columns)


def _save_csv(entries: Sequence[ScoreEntry], path: str, extra_columns: ExtraColumns) -> None:
    """Write a row for each entry, and a column for each setting that any champion changes."""
    rows = _create_rows(entries, extra_columns)
    settings = [row.pop("settings") for row in rows]
    names = list(dict.fromkeys(name for changed in settings for name in changed))
    cells = [
        [*row.values(), *map(changed.get, names)]
        for row, changed in zip(rows, settings, strict=True)
    ]
    with open_atomic(path) as file:
        file.write(format_csv([[*rows[0], *names], *cells]).encode())


def _get_changed_settings(champion: Champion) -> dict[str, str]:
    return get_non_default_settings(
        champion.world, {**champion.run_settings, **champion.brain.settings}
    )


def _load_entry(name: str, world: WorldSource | None, command: str) -> ScoreEntry:
    try:
        champion = load_champion(name, world, command)
    except UserError as error:
        return ScoreEntry(name, error=str(error))
    try:
        run_tests(champion)
    except UserError as error:
        return ScoreEntry(name, champion, error=f"{name}: the test failed: {error}")
    return ScoreEntry(name, champion)


def _get_genome_key(champion: Champion) -> str:
    """Return a string that is equal for equal genomes, whatever else their files contain."""
    return json.dumps([champion.world.name, champion.brain.genome_to_json(champion.weights)])


def _create_rows(
    entries: Sequence[ScoreEntry], extra_columns: ExtraColumns
) -> list[dict[str, Any]]:
    """Return a mapping from column name to value for each entry, in the CSV's column order."""
    has_tests = any(entry.test for entry in entries)
    return [
        {
            "file": escape_unprintable(entry.name),
            **_get_score_cells(entry),
            **(_get_test_cells(entry) if has_tests else {}),
            **{name: escape_unprintable(cells[index]) for name, cells in extra_columns.items()},
            "duplicate_of": entry.duplicate_of and escape_unprintable(entry.duplicate_of),
            "error": entry.error,
            "settings": _get_changed_settings(entry.champion) if entry.champion else {},
        }
        for index, entry in enumerate(entries)
    ]


def _serialize_entries(entries: Sequence[ScoreEntry], extra_columns: ExtraColumns) -> object:
    """Return a JSON object for a single entry, and a list for several."""
    objects = [
        (serialize_scores(entry.champion) if entry.champion else {}) | row
        for entry, row in zip(entries, _create_rows(entries, extra_columns), strict=True)
    ]
    return objects[0] if len(objects) == 1 else objects


def _get_score_cells(entry: ScoreEntry) -> dict[str, Any]:
    if entry.champion is None:
        return dict.fromkeys(("world", "claimed", "score", "unit", "generation"))
    world = entry.champion.world
    return {
        "world": escape_unprintable(get_stored_name(serialize_world(world))),
        "claimed": None
        if math.isnan(entry.stored_fitness)
        else world.to_display_score(entry.stored_fitness),
        "score": serialize_scores(entry.champion)["champion"]["score"],
        "unit": escape_unprintable(world.unit),
        "generation": entry.champion.generation,
    }


def _get_test_cells(entry: ScoreEntry) -> dict[str, Any]:
    if entry.test is None:
        return dict.fromkeys(TEST_COLUMNS)
    return dict(zip(TEST_COLUMNS, entry.test.to_json().values(), strict=True))


def _print_entries(entries: Sequence[ScoreEntry], extra_columns: ExtraColumns) -> None:
    lines, has_tests = [], any(entry.test for entry in entries)
    for entry, row in zip(entries, _create_rows(entries, extra_columns), strict=True):
        score_cells = ["", "", "", ""]
        if champion := entry.champion:
            stored_fitness, fitness = map(
                champion.world.format_fitness, (entry.stored_fitness, champion.fitness)
            )
            score_cells = [row["world"], stored_fitness, fitness, row["unit"]]
        if has_tests:
            score_cells.insert(1, str(entry.test or ""))
        extra_cells = [row[name] for name in extra_columns]
        settings = format_settings(row["settings"])
        lines.append([row["file"], *score_cells, *extra_cells, _format_note(entry), settings])
    score_headings = ("Test", "Claimed", "Validation") if has_tests else ("Claimed", "Score")
    headings = "File", "World", *score_headings, "Unit", *map(str.capitalize, extra_columns)
    print_table((*headings, "Note", "Settings"), lines)


def _format_note(entry: ScoreEntry) -> str:
    notes = []
    if entry.error:
        notes.append("the test failed" if entry.champion else "cannot be read")
    if entry.champion and (roles := entry.champion.mismatched_scores):
        notes.append("claim differs" if "champion" in roles else "baseline's claim differs")
    if entry.duplicate_of:
        notes.append(f"duplicate of {escape_unprintable(entry.duplicate_of)}")
    return "; ".join(notes)


@click.command()
@click.argument("names", metavar="CHAMPION...", nargs=-1, required=True)
@csv_option
@add_stored_worlds_option
@force_option
@json_option
def command(
    names: tuple[str, ...], csv: str | None, worlds: list[str], force: bool, as_json: bool
) -> int:
    """Recompute the scores of champions. Each is a file, or else a run's name.

    Where episodes vary, a test score and its standard error come first.

    Several, or --csv, give a table: the claimed and the true score, duplicates, and each
    setting that is off its default.
    """
    check_csv_output(csv, names, force)
    entries = load_entries(names, worlds, "score")
    print_notes(entry.champion.world for entry in entries if entry.champion)
    errors = [entry.error for entry in entries if entry.error]
    for error in errors:
        print_message(error)
    if len(entries) > 1 or csv is not None:
        report_entries(entries, csv, as_json, extra_columns={})
    elif champion := entries[0].champion:
        _print_champion(champion, names[0], as_json)
    return EXIT_FAILURE if errors else 0


def _print_champion(champion: Champion, name: str, as_json: bool) -> None:
    """Print the scores of `champion`, and a notice for each that differs from the file `name`."""
    if as_json:
        print_json(serialize_scores(champion))
    else:
        print_scores(champion)
    for role, stored_fitness in champion.mismatched_scores.items():
        stored_text = champion.world.format_fitness(stored_fitness)
        print_message(
            f"{name} claims {stored_text} for its {role}, which differs from its true score"
        )
