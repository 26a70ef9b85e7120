"""The body encoding: its limits and its inheritance of weights."""

import math
from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from tui_evo import Run, UserError, Walker
from tui_evo.genomes.body import create_sampler
from tui_evo.genomes.morphology import MAX_LINKS_PER_MASS


def compute_distances(body):
    return [math.dist(*pair) for pair in combinations(body.masses, 2)]


def compute_max_degree(body):
    return max(Counter(end for link in body.links for end in link).values())


@pytest.mark.parametrize("body_name", ["box", "biped", "random", "wheel"])
def test_mutated_bodies_stay_within_the_limits(body_name):
    run = Run(Walker(body=body_name), evolve_body=True)
    encoding, initial_body = run.state.encoding, Walker(body=body_name).body
    genome, rng, mass_counts = encoding.initial_genome, np.random.default_rng(1), set()
    for generation in range(120):
        genome = encoding.mutate_morphology(genome, 2, create_sampler((1, generation), 0))
        perturbed = (
            genome
            + rng.normal(size=encoding.genome_size) * encoding.get_gene_scales(genome[None])[0]
        )
        body = encoding.decode_body(perturbed.astype(np.float32))
        body.validate()
        mass_counts.add(len(body.masses))
        assert body.solid and body.stiffness == initial_body.stiffness
        assert max(compute_distances(body)) <= max(compute_distances(initial_body))
        assert min(compute_distances(body)) >= 0.9 * encoding.limits.min_gap
        assert len(body.masses) <= len(initial_body.masses) + 3
        assert compute_max_degree(body) <= max(MAX_LINKS_PER_MASS, compute_max_degree(initial_body))
    assert len(mass_counts) > 1


def test_batched_scores_equal_individual_scores():
    run = Run(Walker(body="random", terrain="hills"), evolve_body=True, population=12)
    run.step()
    run.step()
    encoding, population = run.state.encoding, run.state.population
    assert len(set(population.species.tolist())) > 1
    for genome, score in zip(population.genomes, population.scores, strict=True):
        world, _, weights = encoding.decode_genome(genome)
        assert Walker(body=world.body, terrain="hills").evaluate(weights[None])[0] == score


def test_mutate_morphology_preserves_the_weights_of_remaining_parts():
    encoding = Run(Walker(), evolve_body=True).state.encoding
    parent = encoding.init_population(1, (1, 1))[0]
    before, grown_count = encoding.decode_genome(parent), 0
    for index in range(20):
        after = encoding.decode_genome(
            encoding.mutate_morphology(parent, 1, create_sampler((1, 2), index))
        )
        if after.network.genome_size > before.network.genome_size:
            grown_count += 1
            assert sorted(after.weights[after.weights != 0]) == sorted(before.weights)
    assert grown_count


def test_ga_keeps_the_minimum_mass_count():
    run = Run(Walker(), evolve_body=True)
    for _ in range(30):
        run.step()
        assert run.state.encoding.count_masses(run.state.population.genomes).min() >= 4


def test_stiffest_initial_body_has_only_evolvable_descendants():
    with pytest.raises(UserError, match="too stiff for a body that evolves") as error:
        Run(Walker(body=replace(Walker().body, stiffness=5000)), evolve_body=True)
    max_stiffness = float(str(error.value).split()[-3].replace(",", ""))
    run = Run(
        Walker(body=replace(Walker().body, stiffness=max_stiffness)),
        evolve_body=True,
        strategy="map-elites",
    )
    for _ in range(25):
        run.step()
    for genome in run.state.population.genomes:
        run.state.encoding.decode_genome(genome).world.require_evolvable()
