"""`sample_population`: offspring counts and display order."""

import numpy as np
import pytest

from tests.support.runs import create_evolved_run
from tui_evo import Flappy, Walker
from tui_evo.analysis.sampling import sample_population


def test_offspring_count_matches_next_generation():
    run = create_evolved_run(Walker(), 1, mutation=0, crossover=False)
    members = sample_population(run.state).members
    run.step()
    actual_counts = [
        int((run.state.population.genomes == member.genome).all(axis=1).sum()) for member in members
    ]
    assert [member.offspring_count for member in members] == actual_counts
    assert 0 in actual_counts


@pytest.mark.parametrize(("strategy", "expected_count"), [("es", None), ("random", 0)])
def test_offspring_count_is_none_or_zero_without_parent_selection(strategy, expected_count):
    members = sample_population(create_evolved_run(Flappy(), 2, strategy=strategy).state).members
    assert {member.offspring_count for member in members} == {expected_count}


def test_members_are_grouped_by_species_in_order_of_best_rank():
    state = create_evolved_run(Walker(), 1, population=6).state
    species = np.empty(6, np.int64)
    species[state.population.ranking] = 7, 2, 7, 4, 2, 7
    members = sample_population(
        state._replace(population=state.population._replace(species=species))
    ).members
    assert [member.rank for member in members] == [1, 3, 6, 2, 5, 4]
