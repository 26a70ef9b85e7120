"""Graphs, offspring explanations and help text for a NEAT run on XOR."""

import numpy as np

from tests.support.screen_runs import create_neat_run, get_neat_state
from tui_evo.analysis.explanations import explain_offspring
from tui_evo.analysis.explanations.figures import Role
from tui_evo.analysis.explanations.neat import LinkAlignment
from tui_evo.analysis.explanations.offspring import GenerationPreview
from tui_evo.parallel.threads import Threads
from tui_evo.render.cells import create_bordered_grid
from tui_evo.render.diagrams import draw_genes
from tui_evo.ui.screens.dashboard import build_dashboard_guide
from tui_evo.ui.widgets.network import build_record_graph

OUTPUT_ID = 10_000_000


def compute_preview(state):
    key = state.settings["seed"], state.generation + 1
    return GenerationPreview.compute(
        state.strategy, state.strategy_state, state.population, key, Threads(1)
    )


def create_genome(*links):
    hidden_ids = {node for link in links for node in link} - {0, 1, OUTPUT_ID}
    return get_neat_state().encoding.network.genome_from_json(
        {
            "nodes": [{"id": node} for node in hidden_ids],
            "links": [{"from": source, "to": target, "weight": 1} for source, target in links],
        }
    )


def test_build_record_graph_marks_only_inserted_node_as_new():
    old_links = (0, 300_000), (300_000, OUTPUT_ID)
    genome = create_genome(*old_links, (1, 200_000), (200_000, 300_000))
    assert build_record_graph(get_neat_state(), genome, create_genome(*old_links)).innovations == (
        {2},
        {(1, 2), (2, 3)},
    )


def test_classify_links_returns_matching_disjoint_and_excess():
    first = create_genome((0, 200_000), (0, OUTPUT_ID), (200_000, OUTPUT_ID))
    second = create_genome((0, OUTPUT_ID), (1, OUTPUT_ID))
    names = {0: "a", 1: "b", 200_000: "u", OUTPUT_ID: "c"}
    alignment = LinkAlignment(get_neat_state().encoding, [first, second], names)
    assert dict(
        zip(alignment.column_names, alignment.classify_links(first, second), strict=True)
    ) == {
        "a→u": Role.DISJOINT,
        "a→c": Role.MATCHING,
        "b→c": Role.DISJOINT,
        "u→c": Role.EXCESS,
    }


def test_explain_offspring_reports_actual_new_links_and_nodes():
    state = get_neat_state()
    preview = compute_preview(state)
    encoding, new_node_count = state.encoding, 0
    for index, (parent_index, _) in enumerate(preview.offspring.parents):
        steps = {step.name: step for step in explain_offspring(preview, index)}
        genome, parent_genome = (
            preview.offspring.genomes[index],
            state.population.genomes[parent_index],
        )
        parent_innovations = {
            link.innovation for link in encoding.get_link_genes(parent_genome) if link.enabled
        }
        expected_is_new = [
            link.enabled and link.innovation not in parent_innovations
            for link in encoding.get_link_genes(genome)
        ]
        figure = steps["Mutation"].figures[0]
        np.testing.assert_array_equal(figure.rows[-1].roles == Role.NEW, expected_is_new)
        has_new_node = encoding.get_node_ids(genome) != encoding.get_node_ids(parent_genome)
        assert ("new unit" in steps["Mutation"].sentence) == has_new_node
        new_node_count += has_new_node
    assert new_node_count
    species_rows = steps["Species"].figures[0].rows
    assert (
        sum(row.member_count for row in species_rows)
        == sum(row.offspring_count for row in species_rows)
        == 150
    )


def test_explain_offspring_supports_network_without_links():
    state = create_neat_run(1, without="first,second", growth=False).state
    preview = compute_preview(state)
    [figure] = [
        step.figures[0] for step in explain_offspring(preview, 99) if step.name == "Crossover"
    ]
    draw_genes(cells := create_bordered_grid(80, 18), figure)
    assert "none" in "".join(map(chr, cells.codes[0]))


def test_guide_reports_champion_link_count():
    state = get_neat_state()
    link_count = sum(len(neuron.sources) for neuron in state.champion.network.neurons)
    assert f"{link_count} links" in dict(build_dashboard_guide(state))["The brain"]
