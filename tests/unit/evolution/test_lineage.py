from collections import Counter
from itertools import pairwise

import pytest

from tests.support.lineage import get_diversity_samples, get_family_line
from tests.support.paths import DATA_DIRECTORY
from tests.support.runs import create_evolved_run
from tui_evo import Run, Walker
from tui_evo.evolution.lineage import family_tree
from tui_evo.strategies import STRATEGIES


def test_family_line_and_fractions_match_reference_tracking():
    size = 16
    run, expected_fractions = Run(Walker(), population=size), {}
    lineages = [(founder, []) for founder in range(size)]  # for each individual
    for generation in range(1, 141):  # more than one batch of pending generations
        previous = run.state
        run.step()
        population = run.state.population
        if generation > 1:
            pairs = previous.strategy.ask({}, previous.population, (1, generation)).parents
            get_score = previous.population.scores.__getitem__
            lineages = [lineages[max(pair, key=get_score)] for pair in pairs]
        genomes = map(bytes, population.genomes)
        lineages = [
            (founder, line if line and line[-1][1] == genome else [*line, (generation, genome)])
            for (founder, line), genome in zip(lineages, genomes, strict=True)
        ]
        family_sizes = Counter(founder for founder, _ in lineages).values()
        expected_fractions[generation] = sorted(count / size for count in family_sizes)
        if run.champion is not previous.champion:
            expected_line = lineages[population.ranking[0]][1]
    assert get_family_line(run) == expected_line
    assert expected_line[0][0] == 1
    assert len(expected_line) > 20
    samples = get_diversity_samples(run)
    for generation, _, _, fractions in samples:
        assert sorted(fractions) == expected_fractions[generation]
    assert samples[0][1] > 3 * samples[-1][1] > 0


def test_family_line_of_evolution_strategy_is_its_means():
    run, means = Run(Walker(), strategy="es", population=16), []
    for _ in range(30):
        run.step()
        means.append((run.generation, run.state.strategy_state.means[0].tobytes()))
    *ancestors, (_, champion_genome) = get_family_line(run)
    assert ancestors == means[: run.champion.generation - 1]
    assert champion_genome == run.champion.weights.tobytes()


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_ancestry_is_unchanged_by_resume(strategy):
    create_evolved_run(Walker(), 5, strategy=strategy, population=20).save("a.run")
    resumed = Run.load("a.run")
    for _ in range(7):
        resumed.step()
    reference = create_evolved_run(Walker(), 12, strategy=strategy, population=20)
    assert get_family_line(resumed) == get_family_line(reference)
    assert get_diversity_samples(resumed) == get_diversity_samples(reference)
    assert resumed.state.family_line()[-1].fitness == resumed.champion.fitness


def test_full_tree_is_thinned_but_retains_founder_and_champion(monkeypatch):
    full_line = get_family_line(create_evolved_run(Walker(), 270, population=32))
    monkeypatch.setattr(family_tree, "MAX_ANCESTORS", 20)
    monkeypatch.setattr(family_tree, "EPOCH_RATIO", 1.5)
    run = create_evolved_run(Walker(), 270, population=32)
    thinned_line = get_family_line(run)
    tree = run.state.ancestry.flush_pending_generations(run.state.encoding).tree
    assert len(tree.genomes) <= 25 < len(full_line)
    assert {genome for _, genome in thinned_line} < {genome for _, genome in full_line}
    assert (thinned_line[0], thinned_line[-1]) == (full_line[0], full_line[-1])
    assert all(parent[0] < child[0] for parent, child in pairwise(thinned_line))


def test_run_file_without_ancestry_starts_one_at_its_last_generation():
    run = Run.load(DATA_DIRECTORY / "run-1.run")
    assert [each.fitness for each in run.state.family_line()] == [run.champion.fitness]
    while run.champion.generation <= 7:
        run.step()
    assert (get_family_line(run)[0][0], get_diversity_samples(run)[0][0]) == (6, 7)
