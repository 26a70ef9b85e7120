"""The two diagrams of a network: nodes and links, and the weight heat map."""

import numpy as np
import pytest

from tui_evo.networks.base import Activation, Neuron, NeuronGraph
from tui_evo.networks.spaces import SpaceSpec
from tui_evo.render.cells import create_bordered_grid
from tui_evo.render.heat_map import HeatMap
from tui_evo.render.network_diagram import NetworkDiagram, NetworkLayout
from tui_evo.render.network_graph import Activations, Innovations, NetworkGraph
from tui_evo.shapes import Ink


def create_neuron(name, forward_sources, recurrent_sources=()):
    sources = np.array([*forward_sources, *recurrent_sources], np.int64)
    weights = np.where(sources % 2, -1.5, 0.5).astype(np.float32)
    is_recurrent = np.arange(len(sources)) >= len(forward_sources)
    return Neuron(name, Activation.TANH, 0.25, sources, weights, is_recurrent, sources)


def create_irregular_graph(innovations=None):
    """Return a graph with inputs 0 to 2 (2 is masked), hidden nodes 3 to 6, and outputs 7 and 8."""
    neurons = (
        create_neuron("unit 1", [0], recurrent_sources=[5]),
        create_neuron("unit 2", [3, 1], recurrent_sources=[4]),
        create_neuron("unit 3", [4, 0]),
        create_neuron("unit 4", []),
        create_neuron("left", [5, 1]),
        create_neuron("right", [6], recurrent_sources=[7]),
    )
    return NetworkGraph(
        NeuronGraph(SpaceSpec(("a", "b", "c"), ("left", "right")), neurons), {2}, innovations
    )


def render_diagram(diagram, width=80, height=24):
    cells = create_bordered_grid(width, height)
    diagram.draw(cells, Activations())
    return cells, "\n".join("".join(map(chr, row)) for row in cells.codes)


def test_layout_layers_nodes_by_depth_and_routes_links_between_them():
    graph = create_irregular_graph()
    assert graph.layers == [[0, 1, 2], [3, 6], [4], [5], [7, 8]]
    layout = NetworkLayout(graph, 100, 24, 0)
    assert len(set(layout.positions.values())) == 9
    link_x, link_y = np.transpose(layout.route_link(1, 7))
    for column, row in (layout.positions[node] for node in graph.hidden_nodes):
        link_row = (layout.camera.height + 1 - np.interp(2 * (column - 1), link_x, link_y)) / 4
        assert abs(link_row - row) >= 1


def test_diagram_shows_all_nodes_of_deep_network_in_small_panel():
    chain = [create_neuron(f"unit {index}", [0, index]) for index in range(1, 9)]
    graph = NetworkGraph(
        NeuronGraph(SpaceSpec(("a", "b"), ("go",)), (*chain, create_neuron("go", [0, 9])))
    )
    text = render_diagram(NetworkDiagram(graph), 48, 22)[1]
    assert all(f"{number}●" in text for number in range(1, 9))


@pytest.mark.parametrize("diagram_class", [NetworkDiagram, HeatMap])
def test_draw_highlights_innovations(diagram_class):
    assert Ink.STAR not in render_diagram(diagram_class(create_irregular_graph()))[0].inks
    for innovations in (Innovations(nodes={4}), Innovations(links={(4, 5)})):
        assert (
            Ink.STAR
            in render_diagram(diagram_class(create_irregular_graph(innovations)))[0].inks[1:-1]
        )


@pytest.mark.parametrize("diagram_class", [NetworkDiagram, HeatMap])
def test_select_node_scrolls_any_node_into_view(diagram_class):
    chain = [create_neuron(f"unit {index}", [index, 39 + index]) for index in range(30)]
    spaces = SpaceSpec(tuple(f"sense {index}" for index in range(40)), ("go",))
    diagram = diagram_class(NetworkGraph(NeuronGraph(spaces, (*chain, create_neuron("go", [69])))))
    for node in range(71):
        diagram.select_node(node)
        assert diagram.selected_node == node
        assert "▸" in render_diagram(diagram, 48, 22)[1]


def test_heat_map_shows_sign_and_magnitude_without_color():
    lines = render_diagram(HeatMap(create_irregular_graph()), 80, 20)[1].splitlines()
    rows = {line[2:14].strip(): line for line in lines}
    assert "-██" in rows["b"]
    assert "▒▒" in rows["a"]
    assert "-" not in rows["a"]
    assert "taken away" in rows["c"]
    assert "-██" in rows["last unit 3"]
