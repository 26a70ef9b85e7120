"""The explanations of how an offspring was created."""

from collections import Counter
from textwrap import wrap

import numpy as np
import pytest

from tests.support.lineage import preview_next_generation
from tests.support.runs import create_evolved_run
from tests.support.search import ObjectiveWorld, create_body_run, get_first_figure
from tui_evo import Walker
from tui_evo.analysis.explanations import explain_offspring
from tui_evo.analysis.explanations.figures import GeneChart, Role, ScoreBars
from tui_evo.analysis.explanations.ga import get_tournament_ranks
from tui_evo.analysis.explanations.offspring import find_body_changes
from tui_evo.genomes.body import create_sampler
from tui_evo.render.cells import create_bordered_grid
from tui_evo.render.diagrams import draw_bars, draw_genes
from tui_evo.strategies import STRATEGIES


@pytest.mark.parametrize("population", [5, 301])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_preview_equals_the_next_generation_and_its_steps_fit_the_screen(strategy, population):
    run = create_evolved_run(Walker(), 2, strategy=strategy, population=population)
    preview = preview_next_generation(run)
    for child in (0, population - 1):
        for step in explain_offspring(preview, child):
            assert len(wrap(step.sentence, 76)) <= 2
            cells = create_bordered_grid(80, 13)
            if isinstance(step.figures[0], ScoreBars):
                draw_bars(cells, step.figures[0], run.world)
            elif isinstance(step.figures[0], GeneChart):
                draw_genes(cells, step.figures[0])
            assert (cells.codes[1:-1, -1] == ord("│")).all()
    run.step()
    assert np.array_equal(preview.offspring.genomes, run.state.population.genomes)
    assert np.array_equal(preview.evaluated.scores, run.state.population.scores)


def test_ga_explanation_shows_the_actual_parents_and_gene_sources():
    preview = preview_next_generation(create_evolved_run(Walker(), 1, mutation=0.2))
    mutated = []
    for child in range(2, 64):
        winners = preview.previous.ranking[get_tournament_ranks(preview, child).min(axis=1)]
        assert winners.tolist() == preview.offspring.parents[child].tolist()
        gene_row = get_first_figure(preview, child, "Mutation").rows[-1]
        for role, row in zip((Role.PARENT_A, Role.PARENT_B), winners, strict=True):
            is_inherited = gene_row.roles == role
            assert np.array_equal(
                gene_row.genes[is_inherited], preview.previous.genomes[row, is_inherited]
            )
        mutated.append(gene_row.roles == Role.MUTATED)
    assert np.mean(mutated) == pytest.approx(0.2, abs=0.02)


def test_es_explanation_shows_the_mirrored_pair_and_the_new_mean():
    run = create_evolved_run(Walker(), 3, strategy="es")
    preview = preview_next_generation(run)
    mean, _, plus, minus = get_first_figure(preview, 50, "Mirror").rows
    assert np.allclose((plus.genes + minus.genes) / 2, mean.genes, atol=1e-6)
    run.step()
    assert np.array_equal(minus.genes, run.state.population.genomes[50])
    new_mean = get_first_figure(preview, 50, "Step").rows[-1]
    assert np.array_equal(new_mean.genes, run.state.strategy_state.means[1])


@pytest.mark.parametrize(("strategy", "expected"), [("novelty", "Novelty"), ("cma", "Cloud")])
def test_explanation_ends_with_the_strategy_specific_step(strategy, expected):
    run = create_evolved_run(ObjectiveWorld(), 2, strategy=strategy, population=8)
    preview = preview_next_generation(run)
    assert {explain_offspring(preview, child)[-1].name for child in range(8)} == {expected}


def test_find_body_changes_describes_each_mutation():
    state = create_body_run(3).state
    encoding, parent, seen = state.encoding, state.population.genomes[5], Counter()
    mass_deltas = {"new mass": 1, "removed with": -1, "moves": 0, "is added": 0, "becomes": 0}
    for index in range(60):
        child = encoding.mutate_morphology(parent, 1, create_sampler((1, 1), index))
        if np.array_equal(child, parent):
            continue
        [change] = find_body_changes(encoding, parent, child)
        change_type = next(
            (phrase for phrase in mass_deltas if phrase in change.description), "is removed"
        )
        assert encoding.count_masses(child) - encoding.count_masses(parent) == mass_deltas.get(
            change_type, 0
        )
        assert encoding.find_parent(child, np.array([encoding.initial_genome, parent])) == 1
        seen[change_type] += 1
        parent = child
    assert seen.keys() >= mass_deltas.keys()


@pytest.mark.parametrize("strategy", ["ga", "es", "map-elites", "climb", "random"])
def test_body_explanations_show_only_active_genes_and_every_topology_change(strategy):
    run = create_body_run(6, strategy, 32)
    preview, encoding = preview_next_generation(run), run.state.encoding
    for child, genome in enumerate(preview.offspring.genomes):
        steps = {step.name: step for step in explain_offspring(preview, child)}
        active_count = np.count_nonzero(
            encoding.get_gene_scales(preview.aligned_genomes[child : child + 1])
        )
        for step in steps.values():
            assert len(wrap(step.sentence, 76)) <= 2
            charts = [figure for figure in step.figures if isinstance(figure, GeneChart)]
            rows = [row for chart in charts for row in chart.rows]
            assert all(len(row.genes) == active_count for row in rows)
        if strategy not in ("es", "random"):
            parent = steps["Body"].figures[0].individuals[0].genome
            if len(set(encoding.get_species_labels(np.array([parent, genome])))) == 2:
                assert steps["Body"].sentence.startswith("The body changes")
