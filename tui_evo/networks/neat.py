"""A network whose topology evolves, as in NEAT."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import msgspec
import numpy as np

from tui_evo.arrays import FloatArray, IndexArray
from tui_evo.errors import SettingError
from tui_evo.files.reading import convert_document
from tui_evo.networks.base import (
    MEMORY,
    WEIGHT_LIMIT,
    WITHOUT,
    Activation,
    CompiledNetwork,
    NetworkSpec,
    Neuron,
    NeuronGraph,
    clip_weights,
)
from tui_evo.networks.neat_layout import (
    BIASES,
    ENABLED,
    FIRST_HIDDEN_ID,
    FIRST_OUTPUT_ID,
    HIDDEN_COUNT,
    LINK_COUNT,
    LINK_SIZE,
    SOURCE,
    TARGET,
    WEIGHT,
    NeatLayout,
)
lazy from tui_evo.networks.routines import count_neat_rows, create_neat_plan, load_neat, run_neat

_NodeId = Annotated[int, msgspec.Meta(ge=0, le=2**24)]


class _StoredNode(msgspec.Struct):
    id: _NodeId
    bias: float = 0.0


class _StoredLink(msgspec.Struct):
    source: _NodeId = msgspec.field(name="from")
    target: _NodeId = msgspec.field(name="to")
    weight: float
    enabled: bool = True


class _StoredNetwork(msgspec.Struct):
    nodes: list[_StoredNode]
    links: list[_StoredLink]


@dataclass(frozen=True, kw_only=True)
class NeatNetworkSpec(NetworkSpec):
    """A network whose genome lists its nodes and links, as `neat_layout.py` describes."""

    type_name = "grown"
    SETTINGS = MEMORY, WITHOUT

    @cached_property
    def layout(self) -> NeatLayout:
        """The sizes and offsets of a genome's sections."""
        return NeatLayout.from_spaces(self.spaces)

    @cached_property
    def genome_size(self) -> int:
        return self.layout.links_offset + LINK_SIZE * self.layout.max_links

    @property
    def step_cost(self) -> int:
        return 2 * self.layout.max_links

    @property
    def allows_output_feedback(self) -> bool:
        """Whether a recurrent link may start at an output. Without tanh, outputs could diverge."""
        return self.memory and not self.spaces.is_discrete_action

    def compile_network(self, genomes: FloatArray) -> CompiledNetwork:
        row_count = count_neat_rows(self._plan, genomes)
        return CompiledNetwork(genomes, self._plan, row_count, load_neat.address, run_neat.address)

    def build_graph(self, genome: FloatArray) -> NeuronGraph:
        layout, hidden_count = self.layout, int(genome[HIDDEN_COUNT])
        node_ids, links = layout.get_node_ids(genome), layout.get_link_table(genome)
        names = [*(f"unit {unit + 1}" for unit in range(hidden_count)), *self.spaces.action_names]
        neurons: list[Neuron] = []
        for name, node_id, bias in zip(
            names, node_ids[layout.input_count :], layout.get_biases(genome), strict=True
        ):
            incoming = np.flatnonzero((links[:, TARGET] == node_id) & (links[:, ENABLED] == 1))
            source_ids = links[incoming, SOURCE]
            sources, is_recurrent = np.searchsorted(node_ids, source_ids), source_ids >= node_id
            genes = layout.links_offset + LINK_SIZE * incoming + WEIGHT
            activation = Activation.TANH if len(neurons) < hidden_count else self.output_activation
            neurons.append(
                Neuron(name, activation, float(bias), sources, genome[genes], is_recurrent, genes)
            )
        return NeuronGraph(self.spaces, tuple(neurons))

    def perturb_weights(self, genome: FloatArray, noise: FloatArray) -> FloatArray:
        layout = self.layout
        bias_genes = BIASES + np.arange(layout.output_count + int(genome[HIDDEN_COUNT]))
        weight_genes = layout.links_offset + WEIGHT + LINK_SIZE * np.arange(int(genome[LINK_COUNT]))
        genes, copies = np.append(bias_genes, weight_genes), np.tile(genome, (len(noise), 1))
        copies[:, genes] = clip_weights(genome[genes] + noise[:, genes])
        return copies

    def validate_genomes(self, genomes: FloatArray) -> None:
        for genome in genomes:
            self._validate_genome(genome)

    def require_runnable(self, genomes: FloatArray) -> None:
        """Validate `genomes` fully, because the routines use their counts and IDs as indices."""
        self.validate_genomes(genomes)

    def genome_to_json(self, genome: FloatArray) -> dict[str, Any]:
        """Return the nodes and links of `genome`, as a champion file lists them."""
        layout = self.layout
        names, biases = self.build_graph(genome).node_names, layout.get_biases(genome).tolist()
        nodes = [
            {"id": node_id, "name": name}
            for node_id, name in zip(layout.get_node_ids(genome), names, strict=True)
        ]
        for node, bias in zip(nodes[layout.input_count :], biases, strict=True):
            node["bias"] = bias
        links = [
            {"from": int(source), "to": int(target), "weight": weight, "enabled": bool(enabled)}
            for source, target, weight, enabled in layout.get_link_table(genome).tolist()
        ]
        return {"nodes": nodes, "links": links}

    def genome_from_json(self, stored: Mapping[str, Any]) -> FloatArray:
        """Return the unvalidated genome of `stored`, whose nodes and links are in any order."""
        network, layout = convert_document(stored, _StoredNetwork), self.layout
        bias_by_id: dict[int, float] = {}
        for node in network.nodes:
            if node.id in bias_by_id:
                raise SettingError(f"node {node.id} is listed twice")
            bias_by_id[node.id] = node.bias
        output_ids = range(FIRST_OUTPUT_ID, FIRST_OUTPUT_ID + layout.output_count)
        hidden_ids = sorted(bias_by_id.keys() - {*range(layout.input_count), *output_ids})
        _validate_counts(layout, len(hidden_ids), len(network.links))
        links = sorted(network.links, key=lambda link: (link.target, link.source))
        link_table = [(link.source, link.target, link.weight, link.enabled) for link in links]
        genome = np.zeros(self.genome_size)
        genome[HIDDEN_COUNT], genome[LINK_COUNT] = len(hidden_ids), len(links)
        biases = [bias_by_id.get(node_id, 0.0) for node_id in (*output_ids, *hidden_ids)]
        for offset, section in (
            (BIASES, biases),
            (layout.ids_offset, hidden_ids),
            (layout.links_offset, link_table),
        ):
            genome[offset : offset + np.size(section)] = np.ravel(section)
        with np.errstate(over="ignore"):
            return genome.astype(np.float32)

    def _validate_genome(self, genome: FloatArray) -> None:
        """Raise `SettingError` if a count, node, link or weight of `genome` is invalid."""
        layout = self.layout
        _validate_counts(layout, float(genome[HIDDEN_COUNT]), float(genome[LINK_COUNT]))
        hidden_ids = genome[layout.ids_offset :][: int(genome[HIDDEN_COUNT])].tolist()
        for node_id in hidden_ids:
            if not (FIRST_HIDDEN_ID <= node_id < FIRST_OUTPUT_ID and node_id.is_integer()):
                raise SettingError(
                    f"node {node_id:.0f} is no sense or control of this world, and a hidden node's "
                    f"id is from {FIRST_HIDDEN_ID} to {FIRST_OUTPUT_ID - 1}"
                )
        links, node_ids = layout.get_link_table(genome), layout.get_node_ids(genome)
        known_ids = set(node_ids)
        disconnected_ids = {*range(layout.input_count)} - {*self.input_indices.tolist()}
        error: str | None
        sort_keys: list[tuple[float, float]] = []
        for source, target, weight, _ in links.tolist():
            if source not in known_ids or target not in known_ids:
                error = f"dangles: there is no node {target if source in known_ids else source:.0f}"
            elif sort_keys and sort_keys[-1] == (target, source):
                error = "is listed twice"
            elif source in disconnected_ids:
                error = "comes from a sense that is taken away"
            else:
                error = self._find_direction_error(source, target) or _find_weight_error(weight)
            if error:
                raise SettingError(f"link from {source:.0f} to {target:.0f} {error}")
            sort_keys.append((target, source))
        biases = layout.get_biases(genome).tolist()
        for node_id, bias in zip(node_ids[layout.input_count :], biases, strict=True):
            if error := _find_weight_error(bias):
                raise SettingError(f"bias of node {node_id} {error}")
        is_sorted = hidden_ids == sorted({*hidden_ids}) and sort_keys == sorted(sort_keys)
        if not (is_sorted and {*links[:, ENABLED].tolist()} <= {0, 1}):
            raise SettingError("network is out of order")

    def _find_direction_error(self, source: float, target: float) -> str | None:
        """Return why node `source` may not link to node `target`, or None if it may."""
        if target < FIRST_HIDDEN_ID:
            return "leads into a sense"
        if source >= target and not self.memory:
            return "leads back, as in a cycle, which takes a brain with memory"
        if source >= FIRST_OUTPUT_ID and not (self.allows_output_feedback and source >= target):
            return "leaves a control, which may only feed back, and only if it is squashed"
        return None

    @cached_property
    def _plan(self) -> IndexArray:
        return create_neat_plan(self.layout, int(self.output_activation))


def _validate_counts(layout: NeatLayout, hidden_count: float, link_count: float) -> None:
    for count, limit, label in (
        (hidden_count, layout.max_hidden, "hidden nodes"),
        (link_count, layout.max_links, "links"),
    ):
        if not (0 <= count <= limit and count == int(count)):
            raise SettingError(
                f"network has {count:g} {label}, but the limit in this world is {limit}"
            )


def _find_weight_error(weight: float) -> str | None:
    if abs(weight) <= WEIGHT_LIMIT:
        return None
    return f"is {weight:g}, outside -{WEIGHT_LIMIT:g} to {WEIGHT_LIMIT:g}"
