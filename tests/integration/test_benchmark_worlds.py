"""The compiled XOR, pole and maze worlds match the published tasks."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support import classics_reference as reference
from tests.support.paths import SNAPSHOTS_DIRECTORY
from tests.support.runs import create_batch, create_evolved_run, create_genomes
from tui_evo import Champion, UserError, load_world
from tui_evo.networks.base import GenomeBatch
from tui_evo.networks.inference import Policy
from tui_evo.parallel.threads import Threads

MAZE_TEXT = (
    "0\n60\n5\n20 20\n30\n100 60\n0 0\n0 0 120 0\n120 0 120 80\n120 80 0 80\n0 80 0 0\n60 0 50 40\n"
)


def create_policies(world, genomes):
    return [Policy(create_batch(world, genome[None])) for genome in genomes]


def load_maze_text(text=MAZE_TEXT, encoding="utf-8"):
    Path("room.txt").write_bytes(text.encode(encoding))
    return load_world("maze", maze="room.txt")


def test_xor_fitness_matches_reference_with_recurrent_network():
    champion = create_evolved_run(load_world("xor"), 3, memory=True).champion
    policy = champion.policy()
    assert champion.fitness == pytest.approx(
        reference.evaluate_xor(policy, policy.reset), rel=1e-12
    )


@pytest.mark.parametrize("pole_count", [1, 2])
def test_pole_steps_survived_match_reference(pole_count):
    world = load_world("poles", poles=pole_count)
    genomes = create_genomes(world, 12, 0.5)
    expected = [
        reference.simulate_poles(each, pole_count, True, 1000)[0]
        for each in create_policies(world, genomes)
    ]
    assert world.evaluate(genomes).tolist() == expected
    assert len(set(expected)) > 3


def test_pole_fitness_without_velocities_matches_gruau():
    champion = Champion.load(SNAPSHOTS_DIRECTORY / "poles-blind.json")
    lengths = []
    for individual in (champion, champion.baseline):
        survived, states = reference.simulate_poles(individual.policy(), 2, False, 1000)
        assert individual.fitness == pytest.approx(
            reference.compute_gruau_fitness(survived, states), rel=1e-4
        )
        lengths.append(survived)
    assert lengths[0] == 1000 > 100 > lengths[1]


def test_pole_fitness_uses_last_100_steps_after_late_failure():
    champion = Champion.load(SNAPSHOTS_DIRECTORY / "poles-blind.json")
    noise = np.random.default_rng(0).normal(0, 0.05, (20, champion.brain.genome_size))
    late_failure_count = 0
    for genes in champion.weights + noise:
        batch = GenomeBatch(champion.brain, [genes])
        [score] = champion.world.score(batch, Threads(1))
        survived, states = reference.simulate_poles(Policy(batch), 2, False, 300)
        if 100 < survived < 300:
            assert score == pytest.approx(
                reference.compute_gruau_fitness(survived, states), rel=1e-4
            )
            late_failure_count += 1
    assert late_failure_count


def test_maze_final_position_matches_reference():
    world = load_maze_text()
    genomes, numbers = create_genomes(world, 8), [*map(float, MAZE_TEXT.split())]
    scores, descriptors = world.evaluate_with_descriptors(
        create_batch(world, genomes), (1, 1), Threads(1)
    )
    for policy, score, descriptor in zip(
        create_policies(world, genomes), scores, descriptors, strict=True
    ):
        end = reference.simulate_maze(policy, numbers)
        assert descriptor.tolist() == pytest.approx(
            [end.real / 120, (80 - end.imag) / 120], abs=1e-4
        )
        assert score == pytest.approx(100 - 100 * abs(end - 100 - 60j) / abs(120 + 80j), abs=1e-2)


@pytest.mark.parametrize("name", ["xor", "poles", "poles-blind", "maze"])
def test_example_champion_solves_world_and_baseline_does_not(name):
    champion = Champion.load(SNAPSHOTS_DIRECTORY / f"{name}.json")
    results = [
        each.world.is_solved_by(each.batch, each.fitness) for each in (champion, champion.baseline)
    ]
    assert results == [True, False]


def test_champion_file_embeds_and_validates_maze():
    champion = create_evolved_run(load_maze_text(), 1, population=8).champion
    Path("room.txt").unlink()
    document = json.loads(json.dumps(champion.to_document()))
    assert Champion.from_document(document).fitness == champion.fitness
    document["world"]["maze"]["content"][1] = 1e5
    with pytest.raises(UserError, match="10,000 steps"):
        Champion.from_document(document)
