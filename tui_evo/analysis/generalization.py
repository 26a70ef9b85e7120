"""The exam: a generalization test of a champion, in conditions that it never trained in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from statistics import median_low

import numpy as np

from tui_evo.evolution.champion import Champion
from tui_evo.jit.seeds import PERTURBATION_SEED
from tui_evo.worlds.base import World
from tui_evo.worlds.capabilities import (
    Condition,
    ConditionType,
    SupportsGeneralizationTest,
    supports,
)
from tui_evo.worlds.sampling import ScoreEstimate
lazy from tui_evo.jit.random import sample_normal

STANDARD_CONDITION, ZERO_WEIGHTS_CONDITION = "standard trial", "doing nothing"
PERTURBATION_SIGMA = 0.02  # the standard deviation of the noise in each weight
PERTURBATION_COUNT = 31  # the number of perturbed copies
PERTURBED_CONDITION = f"weights nudged by {PERTURBATION_SIGMA}"
PASS_THRESHOLD = 0.85  # on the median retained fraction, since one condition may just be harder
MIN_FRACTION = 0.5  # the retained fraction that a pass needs in every condition


class Grade(StrEnum):
    """The outcome of an exam. The values are display text."""

    PASSED = "Passed"
    MIXED = "Mixed"  # no sign of overfitting, but it fails in some conditions
    OVERFITTED = "Overfitted"
    NONE = "No verdict"


@dataclass(frozen=True)
class ExamVerdict:
    """A grade, with the sentences that justify it."""

    grade: Grade
    reason: str

    def __str__(self) -> str:
        return f"{self.grade}. {self.reason}"


def run_exam(champion: Champion) -> list[Condition]:
    """Return the score of `champion` in each condition, starting with the standard trial.

    The conditions depend only on the world. If a network of zero weights scores below
    `-abs(standard score)`, then 0 is not a meaningful baseline, and that network's result is
    appended as the baseline.
    """
    world = champion.world
    standard = Condition(
        STANDARD_CONDITION, world.to_display_score(champion.fitness), champion.record_replay
    )
    world_conditions = (
        world.iter_test_conditions(champion.batch)
        if supports(world, SupportsGeneralizationTest)
        else ()
    )
    results = [standard, *world_conditions, _evaluate_perturbed_weights(champion)]
    zero_weights = _evaluate_zero_weights(world)
    return (
        [*results, zero_weights]
        if -math.inf < zero_weights.score < -abs(standard.score)
        else results
    )


def compute_retained_fraction(
    condition: Condition, standard: Condition, baseline: float = 0.0
) -> float | None:
    """Return the fraction of the `standard` score's lead over `baseline` that `condition` retains.

    The result is None if there is no lead, and 0 if the score in `condition` is not finite.
    """
    if not standard.score > baseline:
        return None
    lead = standard.score - baseline
    return (condition.score - baseline) / lead if math.isfinite(condition.score) else 0.0


def compute_retained_fractions(results: Sequence[Condition]) -> list[float | None]:
    """Return `compute_retained_fraction` for each of the `results` of `run_exam`."""
    return [
        compute_retained_fraction(result, results[0], _get_baseline(results)) for result in results
    ]


def format_exam_rows(results: Sequence[Condition]) -> list[tuple[str, str, str]]:
    """Return each result's name, score and retained percentage as display text."""
    are_integers = all(float(result.score).is_integer() for result in results)
    score_format = "z,.0f" if are_integers else "z.2f"
    return [
        (
            result.name,
            format(result.score, score_format) if math.isfinite(result.score) else "none",
            "" if fraction is None else f"{fraction:z.0%}",
        )
        for result, fraction in zip(results, compute_retained_fractions(results), strict=True)
    ]


def judge_exam(
    results: Sequence[Condition], world: World, test: ScoreEstimate | None = None
) -> ExamVerdict:
    """Return the verdict on the `results` of `run_exam`, given the champion's `test` score if any.

    Overfitting is judged by `test`, or else by the world's conditions. Weight perturbation is not
    an unseen condition, so alone it gives no verdict.
    """
    standard, baseline = results[0], _get_baseline(results)
    if not standard.score > baseline:
        reason = "It has no score above 0 to keep, nor a loss smaller than an idle brain's."
        return ExamVerdict(Grade.NONE, reason)

    def get_fraction(score: float) -> float:
        return compute_retained_fraction(standard._replace(score=score), standard, baseline) or 0.0

    conditions = [result for result in results[1:] if result.type is not ConditionType.ZERO_WEIGHTS]
    fractions = {result.name: get_fraction(result.score) for result in conditions}
    reference = f"its lead over {ZERO_WEIGHTS_CONDITION}" if baseline else "its score"
    unseen_fractions = [
        fractions[result.name] for result in conditions if result.type is ConditionType.WORLD
    ]
    if not unseen_fractions:
        return ExamVerdict(
            Grade.NONE,
            "The world has no episode or condition that the champion did not train on. With its "
            f"{PERTURBED_CONDITION}, it keeps {fractions[PERTURBED_CONDITION]:z.0%} "
            f"of {reference}.",
        )
    worst = min(fractions, key=lambda name: fractions[name])
    median = median_low(fractions.values())  # so that, of two conditions, both must hold
    summary = (
        f"Over {len(fractions)} conditions it keeps a median of {median:z.0%} of {reference}, "
        f"and at worst {fractions[worst]:z.0%} ({worst})."
    )
    rule = f"A pass needs a median of {PASS_THRESHOLD:.0%}, and {MIN_FRACTION:.0%} in each."
    hint = world.get_overfitting_hint()
    if test:
        fraction = get_fraction(test.score)
        test_summary = f"On {test.episodes:,} test episodes it keeps {fraction:z.0%}"
        if fraction < PASS_THRESHOLD:
            reason = f"{test_summary} of {reference}, and a pass needs {PASS_THRESHOLD:.0%}. {hint}"
            return ExamVerdict(Grade.OVERFITTED, reason)
        summary = f"{test_summary}. {summary}"
    if median >= PASS_THRESHOLD and fractions[worst] >= MIN_FRACTION:
        return ExamVerdict(Grade.PASSED, f"{summary} {rule}")
    if not test and median < PASS_THRESHOLD and median_low(unseen_fractions) < PASS_THRESHOLD:
        return ExamVerdict(Grade.OVERFITTED, f"{summary} {rule} {hint}")
    return ExamVerdict(Grade.MIXED, f"{summary} {rule}")


def _get_baseline(results: Sequence[Condition]) -> float:
    """Return the score from which fractions are measured."""
    return results[-1].score if results[-1].type is ConditionType.ZERO_WEIGHTS else 0.0


def _evaluate_zero_weights(world: World) -> Condition:
    """Return the result of the default network with all weights zero."""
    genomes = np.zeros((1, world.genome_size))
    score = float(world.evaluate(genomes)[0])
    display_score = world.to_display_score(score) if math.isfinite(score) else score
    return Condition(
        ZERO_WEIGHTS_CONDITION,
        display_score,
        partial(world.replay, genomes),
        ConditionType.ZERO_WEIGHTS,
    )


def _evaluate_perturbed_weights(champion: Champion) -> Condition:
    """Return the median result of copies of `champion` with Gaussian noise in every weight."""
    world, network = champion.world, champion.brain
    noise = sample_normal((PERTURBATION_SEED, 0), PERTURBATION_COUNT, network.genome_size)
    copies = network.perturb_weights(champion.weights, PERTURBATION_SIGMA * noise)
    scores = world.evaluate(copies, brain=network)
    median_row = np.argsort(-scores, kind="stable")[PERTURBATION_COUNT // 2]
    score = world.to_display_score(float(scores[median_row]))
    replay = partial(world.replay, copies[[median_row]], brain=network)
    return Condition(PERTURBED_CONDITION, score, replay, ConditionType.PERTURBED_WEIGHTS)
