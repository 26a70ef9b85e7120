"""`tui-evo exam`: tests how a champion generalizes."""

import math

import click

from tui_evo.analysis.generalization import (
    compute_retained_fractions,
    format_exam_rows,
    judge_exam,
    run_exam,
)
from tui_evo.cli import print_result
from tui_evo.cli.formatting import (
    format_result,
    print_json,
    print_notes,
    print_table,
    run_tests,
    serialize_scores,
)
from tui_evo.cli.loading import load_champion
from tui_evo.cli.options import add_stored_world_option, json_option


@click.command()
@click.argument("path", metavar="CHAMPION")
@add_stored_world_option
@json_option
def command(path: str, world: str | None, as_json: bool) -> None:
    """Score a champion under conditions that it never trained on, beside its own score.

    CHAMPION is a file, or else a run's name.
    """
    champion = load_champion(path, world, "exam")
    print_notes([champion.world])
    run_tests(champion)
    results = run_exam(champion)
    verdict = str(judge_exam(results, champion.world, champion.test))
    if as_json:
        conditions = [
            {
                "name": result.name,
                "score": result.score if math.isfinite(result.score) else None,
                "kept": fraction,
            }
            for result, fraction in zip(results, compute_retained_fractions(results), strict=True)
        ]
        print_json(serialize_scores(champion) | {"conditions": conditions, "verdict": verdict})
    else:
        if champion.test:
            print_result(f"champion  {format_result(champion)}\n")
        print_table(
            ("Condition", champion.world.unit.capitalize(), "Kept"), format_exam_rows(results)
        )
        print_result(f"\n{verdict}")
