"""A network's layers and activations, shared by the diagram and the heat map."""

from collections.abc import Set
from typing import NamedTuple

import numpy as np

from tui_evo.arrays import FloatArray
from tui_evo.networks.base import NeuronGraph
from tui_evo.shapes import Ink
from tui_evo.text import format_count

_LEVEL_GLYPHS = "▁▂▃▄▅▆▇█"
_MIN_ACTIVE_LEVEL = 0.02
_MAX_NAME_LENGTH = 18


class Innovations(NamedTuple):
    """The nodes and links to highlight as new."""

    nodes: Set[int] = frozenset()
    links: Set[tuple[int, int]] = frozenset()  # (source, target)


class NetworkGraph:
    """A network arranged in layers. Nodes are numbered as in the network.

    Attributes:
        names: The truncated name of each node.
        scales: The typical magnitude of each node's value.
        layers: The nodes at each depth, from the inputs to the outputs.
        skips_layers: Whether any link passes over a layer.
        sources, targets, weights: One element per link.
        delayed: Whether each link carries the previous step's value.
        scaled_weights: Each weight times the scale of its source.
    """

    def __init__(
        self,
        network: NeuronGraph,
        masked_inputs: Set[int] = frozenset(),
        innovations: Innovations | None = None,
    ) -> None:
        """`masked_inputs` are the input nodes that the run withholds from the network."""
        self.network, self.masked_inputs = network, masked_inputs
        self.innovations = innovations or Innovations()
        self.names = [truncate_text(name, _MAX_NAME_LENGTH) for name in network.node_names]
        self.input_nodes = range(len(network.spaces.observation_names))
        self.hidden_nodes = range(
            self.input_nodes.stop, self.input_nodes.stop + len(network.hidden_neurons)
        )
        self.output_nodes = range(self.hidden_nodes.stop, len(self.names))
        self.scales = np.ones(len(self.names), np.float32)
        self.scales[self.input_nodes] = [
            network.spaces.get_observation_scale(node) for node in self.input_nodes
        ]

        neurons = network.neurons
        counts = [len(neuron.sources) for neuron in neurons]
        self.targets = np.repeat(np.arange(self.input_nodes.stop, len(self.names)), counts)
        self.sources = np.concatenate([neuron.sources for neuron in neurons]).astype(np.int64)
        self.weights = np.concatenate([neuron.weights for neuron in neurons])
        self.delayed = np.concatenate([neuron.is_recurrent for neuron in neurons]).astype(bool)
        self.scaled_weights = self.weights * self.scales[self.sources]

        # The depth of a hidden node is 1 + that of its deepest undelayed source.
        depths = np.zeros(len(self.names), np.int64)
        for node, neuron in zip(self.hidden_nodes, network.hidden_neurons, strict=True):
            depths[node] = 1 + depths[neuron.sources[~neuron.is_recurrent]].max(initial=0)
        depths[self.output_nodes] = depths.max() + 1
        self.layers: list[list[int]] = [
            np.flatnonzero(depths == depth).tolist() for depth in np.unique(depths)
        ]
        self.skips_layers = bool((depths[self.targets] > depths[self.sources] + 1).any())

    def describe_size(self) -> str:
        """Return the numbers of hidden units and links, as text."""
        units = format_count(len(self.hidden_nodes), "hidden unit")
        return f"{units}, {format_count(len(self.sources), 'link')}"

    def locate_node(self, node: int) -> tuple[int, int]:
        """Return the index of the layer of `node`, and its index within that layer."""
        layer = next(index for index, nodes in enumerate(self.layers) if node in nodes)
        return layer, self.layers[layer].index(node)

    def get_short_name(self, node: int) -> str:
        """Return the last word of the name of `node`."""
        return self.names[node].rpartition(" ")[2]


class Activations(NamedTuple):
    """The value of each node at one step. Both arrays are None if there is no trace."""

    values: FloatArray | None = None
    levels: FloatArray | None = None  # `values` divided by `NetworkGraph.scales`
    ablated_nodes: Set[int] = frozenset()


def get_sign_ink(value: float) -> Ink:
    """Return the ink for the sign of `value`."""
    return Ink.PULL if value > 0 else Ink.PUSH


def get_activation_glyph(
    graph: NetworkGraph, activations: Activations, node: int
) -> tuple[str, Ink]:
    """Return the character and ink that show the activation of `node`."""
    if node in graph.masked_inputs:
        return "·", Ink.FAINT
    if node in activations.ablated_nodes:
        return "×", Ink.STAR
    if activations.levels is None:
        return "●", Ink.SLACK
    level = float(activations.levels[node])
    glyph = _LEVEL_GLYPHS[min(int(abs(level) * len(_LEVEL_GLYPHS)), len(_LEVEL_GLYPHS) - 1)]
    return glyph, get_sign_ink(level) if abs(level) > _MIN_ACTIVE_LEVEL else Ink.BONE


def get_label_ink(
    graph: NetworkGraph, activations: Activations, node: int, is_selected: bool
) -> Ink:
    """Return the ink for the name of `node`."""
    if is_selected:
        return Ink.ACCENT
    if node in activations.ablated_nodes or node in graph.masked_inputs:
        return Ink.FAINT
    return Ink.STAR if node in graph.innovations.nodes else Ink.TEXT


def get_visible_range(count: int, capacity: int, scroll_fraction: float) -> range:
    """Return the indices, of `count` items, that a window of `capacity` items shows.

    `scroll_fraction` is 0 at the start and 1 at the end.
    """
    visible_count = max(min(count, capacity), 0)
    first = round(scroll_fraction * (count - visible_count))
    return range(first, first + visible_count)


def truncate_text(text: str, width: int) -> str:
    """Return `text`, cut to `width` characters with an ellipsis if it is longer."""
    return text if len(text) <= width else text[: width - 1] + "…"
