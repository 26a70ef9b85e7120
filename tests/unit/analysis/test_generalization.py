"""The exam's conditions and verdicts."""

import numpy as np
import pytest

from tests.support import walker_reference
from tests.support.runs import create_genomes
from tui_evo import Champion, Walker
from tui_evo.analysis.generalization import PERTURBED_CONDITION, Grade, judge_exam, run_exam
from tui_evo.worlds.capabilities import Condition, ConditionType
from tui_evo.worlds.sampling import ScoreEstimate
from tui_evo.worlds.walker.config import TEST_PERTURBATIONS, TRAINING_PERTURBATIONS


def get_exam_scores(champion):
    return {condition.name: condition.score for condition in run_exam(champion)}


def test_exam_perturbations_are_disjoint_from_training():
    for field_index, standard in enumerate((1, 1, 1, 0)):
        examined = {perturbation[field_index] for perturbation in TEST_PERTURBATIONS.values()} - {
            standard
        }
        assert examined
        assert not examined & {perturbation[field_index] for perturbation in TRAINING_PERTURBATIONS}


def test_perturbed_score_equals_that_of_a_world_with_those_settings(champion):
    scores = get_exam_scores(champion)
    assert scores["standard trial"] == champion.fitness
    for name, world in {
        "a fifth less gravity": Walker(gravity=9.8 * 0.8),
        "a third more friction": Walker(friction=0.9 * (4 / 3)),
    }.items():
        assert scores[name] == world.evaluate([champion.weights])[0] != champion.fitness


def test_smaller_time_step_matches_the_reference(monkeypatch):
    [genome] = create_genomes(Walker(), 1, 0.5)
    monkeypatch.setattr(walker_reference, "DT", 1 / 240)
    expected = walker_reference.compute_distance(
        walker_reference.simulate_episode(genome, steps=1440)
    )
    scores = get_exam_scores(Champion.from_weights(Walker(), genome))
    assert scores["half the time step"] == pytest.approx(expected, abs=0.01)


def test_push_slides_a_passive_body_by_the_friction_distance():
    scores = get_exam_scores(Champion.from_weights(Walker(friction=0.1), np.zeros(158)))
    assert scores["pushed back at start"] == pytest.approx(-1 / (2 * 0.1 * 9.8), rel=0.03)


def test_each_replay_ends_at_its_score(champion):
    for condition in run_exam(champion):
        replay = condition.replay()
        assert replay.result * 6 / replay.seconds == pytest.approx(condition.score)


def test_judge_exam_gives_no_verdict_without_a_positive_score():
    champion = Champion.from_weights(Walker(objective="jump"), np.zeros(158))
    assert judge_exam(run_exam(champion), champion.world).grade is Grade.NONE


@pytest.mark.parametrize(
    ("unseen_scores", "perturbed_score", "test_score", "expected"),
    [
        ([8.5], 10, None, Grade.PASSED),
        ([8.4], 10, None, Grade.OVERFITTED),
        ([10, 10, 5], 10, None, Grade.PASSED),
        ([10, 10, 0.2], 10, None, Grade.MIXED),
        ([10, 10, np.nan], 10, None, Grade.MIXED),
        ([10], 1, None, Grade.MIXED),
        ([10], 10, 9, Grade.PASSED),
        ([10], 10, 4, Grade.OVERFITTED),
        ([10, 1, 1], 10, 11, Grade.MIXED),
        ([], 10, None, Grade.NONE),
        ([], 1, None, Grade.NONE),
    ],
)
def test_judge_exam_grades_by_retained_fractions(
    unseen_scores, perturbed_score, test_score, expected
):
    results = [
        Condition("standard", 10, None),
        *(Condition(f"new {index}", score, None) for index, score in enumerate(unseen_scores)),
        Condition(PERTURBED_CONDITION, perturbed_score, None, ConditionType.PERTURBED_WEIGHTS),
    ]
    verdict = judge_exam(results, Walker(), test_score and ScoreEstimate(test_score, 0.1, 1000))
    assert verdict.grade is expected
    assert ("--robust" in str(verdict)) == (expected is Grade.OVERFITTED)
