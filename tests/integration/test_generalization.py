"""The exam with robust training, with a world file, and as a command."""

import json

import numpy as np
import pytest

from tests.support.runs import create_batch, create_evolved_run, create_genomes
from tui_evo import Champion, Walker
from tui_evo.analysis.generalization import Grade, compute_retained_fractions, judge_exam, run_exam
from tui_evo.parallel.threads import Threads
from tui_evo.storage.champion_files import get_examples_directory
from tui_evo.worlds.kit.loading import load_class_from_source
from tui_evo.worlds.walker.config import TRAINING_PERTURBATIONS

COST_WORLD_SOURCE = """
from typing import NamedTuple
SENSES, CONTROLS, STEPS = ("gap",), ("push",), 1
class State(NamedTuple):
    x: float
def start(random): return State(0.0)
def sense(state): return (state.x,)
def step(state, controls): return state, 100 * controls[0] - 70, True
"""


def get_exam_scores(champion):
    return {condition.name: condition.score for condition in run_exam(champion)}


def test_robust_training_keeps_standard_scores_and_transfers_to_a_smaller_step():
    world, genomes = Walker(robust=True), create_genomes(Walker(), 32)
    standard = Walker().evaluate(genomes)
    worst_case = world.evaluate_training(create_batch(world, genomes), (1, 1), Threads())
    assert (world.evaluate(genomes) == standard).all()
    assert (worst_case <= standard).all()
    assert (worst_case < standard).any()
    champions = [
        create_evolved_run(world, 120, strategy="es", seed=seed).champion for seed in range(3)
    ]
    retained_fractions = [
        get_exam_scores(champion)["a quarter of the step"] / champion.fitness
        for champion in champions
    ]
    assert np.median(retained_fractions) > 0.85


def test_robust_descriptor_evaluation_uses_the_worst_perturbation():
    world, genomes = Walker(robust=True), create_genomes(Walker(), 8)
    training_scores = [
        world.evaluate_training(create_batch(world, genomes), (1, generation), Threads())
        for generation in range(len(TRAINING_PERTURBATIONS))
    ]
    assert (
        world.evaluate_with_descriptors(create_batch(world, genomes), (1, 0), Threads())[0]
        == np.min(training_scores, axis=0)
    ).all()


def test_exam_command_reports_flappy_and_walker_conditions(cli):
    code, out, _ = cli("exam", get_examples_directory() / "flappy-arcade.json", "--json")
    scores = {condition["name"]: condition["score"] for condition in json.loads(out)["conditions"]}
    assert code == 0
    assert scores["new courses"] > 24
    assert scores["a gap of 90"] < scores["standard trial"] == 25
    code, out, _ = cli("exam", get_examples_directory() / "walker-roll.json")
    assert "a quarter of the step" in out
    assert "it keeps a median of" in out


@pytest.mark.parametrize(("action", "baseline"), [(0.5, -70), (0.75, -70), (-0.5, None)])
def test_negative_scores_are_measured_from_the_zero_weights_baseline(action, baseline):
    world = load_class_from_source(COST_WORLD_SOURCE, "costly.py")()
    genome = np.append(np.zeros(world.genome_size - 1), np.arctanh(action))
    results = run_exam(Champion.from_weights(world, genome))
    if baseline is None:
        assert "no score above 0" in judge_exam(results, world).reason
        return
    standard, perturbed, zero_weights = results
    assert zero_weights.score == baseline
    expected_fraction = (perturbed.score - baseline) / (standard.score - baseline)
    assert compute_retained_fractions(results) == [1, expected_fraction, 0]
    assert judge_exam(results, world).grade is Grade.NONE  # the world has only one episode
    halved = perturbed._replace(score=(standard.score + baseline) / 2)
    assert "keeps 50% of its lead" in judge_exam([standard, halved, zero_weights], world).reason
