"""Panels that show a network and its events, and the data that they display."""

import math
from collections.abc import Hashable, Sequence, Set
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from tui_evo.arrays import FloatArray
from tui_evo.errors import describe_error
from tui_evo.evolution.phenotype import EvaluatedPhenotype
from tui_evo.evolution.state import RunState
from tui_evo.networks.base import GenomeBatch, NeuronGraph
from tui_evo.render.cells import DOT_COLUMNS, DOT_ROWS, CellGrid, draw_border_labels, draw_playhead
from tui_evo.shapes import Ink
from tui_evo.ui.widgets.base import Panel
from tui_evo.worlds.capabilities import Trace, Traceable, supports
from tui_evo.worlds.plotted import create_failed_replay
from tui_evo.worlds.replay import Replay
lazy from tui_evo.networks.inference import BatchPolicy
lazy from tui_evo.render.heat_map import HeatMap
lazy from tui_evo.render.network_diagram import NetworkDiagram
lazy from tui_evo.render.network_graph import Activations, Innovations, NetworkGraph

_PAGE_SECONDS = 2  # of events that `EventTrackPanel` shows at a time


@runtime_checkable
class HasStableNodeIds(Protocol):
    """An encoding whose nodes keep their IDs when other nodes are inserted."""

    def get_node_ids(self, genome: FloatArray, /) -> list[int]:
        """Return the ID of each node of the network that `genome` encodes."""


class NetworkTopology(NamedTuple):
    """A network's nodes and links, under IDs that are comparable between individuals."""

    network: NeuronGraph
    ids: Sequence[Hashable]
    links: dict[Hashable, tuple[int, int]]  # (source ID, target ID) to node indices

    @classmethod
    def from_genome(cls, state: RunState, genome: FloatArray) -> NetworkTopology:
        """Return the topology of `genome` under the encoding of `state`."""
        encoding = state.encoding
        _, spec, weights = encoding.decode_genome(genome)
        network = spec.build_graph(weights)
        ids = (
            encoding.get_node_ids(genome)
            if isinstance(encoding, HasStableNodeIds)
            else network.node_names
        )
        links: dict[Hashable, tuple[int, int]] = {
            (ids[source], ids[target]): (source, target)
            for target, neuron in enumerate(network.neurons, len(network.spaces.observation_names))
            for source in neuron.sources.tolist()
        }
        return cls(network, ids, links)

    def find_additions(self, previous: NetworkTopology) -> Innovations:
        """Return the nodes and links that `previous` lacks."""
        return Innovations(
            {node for node, node_id in enumerate(self.ids) if node_id not in previous.ids},
            {endpoints for link, endpoints in self.links.items() if link not in previous.links},
        )


def build_record_graph(
    state: RunState, genome: FloatArray, previous_genome: FloatArray | None
) -> NetworkGraph:
    """Return the graph of `genome`, marking as new whatever `previous_genome` lacks.

    Nothing is marked if `previous_genome` is None, or if the inputs and outputs evolve too.
    """
    topology = NetworkTopology.from_genome(state, genome)
    spec = state.encoding.decode_genome(genome).network
    input_count = len(topology.network.spaces.observation_names)
    unused_inputs = set(range(input_count)) - set(spec.input_indices.tolist())
    additions = None
    if previous_genome is not None and state.encoding.has_fixed_spaces:
        additions = topology.find_additions(NetworkTopology.from_genome(state, previous_genome))
    return NetworkGraph(topology.network, unused_inputs, additions)


class AblationResult(NamedTuple):
    """The outcome of a trial with `ablated_nodes` disabled."""

    ablated_nodes: Set[int]
    fitness: float
    replay: Replay
    trace: Trace | None = None  # None unless the world is `Traceable`
    activations: FloatArray | None = None  # (steps, nodes)
    activation_scales: FloatArray | None = None  # (nodes,): each node's typical magnitude

    def get_snapshot(self, step: int) -> Activations:
        """Return the node activations at `step`, without values if none were recorded."""
        if self.activations is None or self.activation_scales is None:
            return Activations(ablated_nodes=self.ablated_nodes)
        return Activations(
            self.activations[step],
            self.activations[step] / self.activation_scales,
            self.ablated_nodes,
        )


def run_ablation(individual: EvaluatedPhenotype, ablated_nodes: Set[int]) -> AblationResult:
    """Run a trial of `individual` with `ablated_nodes` disabled.

    An exception in the trial is not raised; the result's replay shows its message.
    """
    try:
        return _run_trial(individual, ablated_nodes)
    except (Exception, SystemExit) as error:
        fitness = math.nan if ablated_nodes else individual.fitness
        return AblationResult(
            ablated_nodes,
            fitness,
            create_failed_replay(describe_error(error), individual.world.spaces),
        )


def _run_trial(individual: EvaluatedPhenotype, ablated_nodes: Set[int]) -> AblationResult:
    world, spec, graph = individual.world, individual.brain, NetworkGraph(individual.network)
    batch = GenomeBatch(spec, spec.ablate_nodes(individual.weights, ablated_nodes)[None])
    fitness = float(world.evaluate(batch.genomes, brain=spec)[0])
    trace = world.record_trace(batch) if supports(world, Traceable) else None
    if trace is None or not len(trace.observations):
        return AblationResult(ablated_nodes, fitness, world.record_replay(batch))
    observations, hidden_count = trace.observations[None], len(graph.hidden_nodes)
    activations = np.nan_to_num(
        BatchPolicy(batch).compute_activations(observations, hidden_count)[0]
    )
    if spec.spaces.is_discrete_action:  # the outputs are unbounded logits
        graph.scales[graph.output_nodes] = abs(activations[:, graph.output_nodes]).max() or 1
    return AblationResult(ablated_nodes, fitness, trace.replay, trace, activations, graph.scales)


class EventTrackPanel(Panel):
    """A timeline of a trace's event tracks, such as ground contacts, one page at a time."""

    def __init__(self) -> None:
        super().__init__()
        self._trace: Trace | None = None
        self._step = 0

    def show(self, trace: Trace, step: int) -> None:
        """Show the page of `trace` that contains `step`, with a playhead at that step."""
        self._trace, self._step = trace, step
        self.redraw()

    def draw(self, cells: CellGrid) -> None:
        if self._trace is None:
            return
        tracks, page_steps = self._trace.event_tracks, self._trace.rate * _PAGE_SECONDS
        page, row_count = self._step // page_steps, cells.height - 2
        margin = 3 + max(map(len, tracks), default=0)
        width = cells.width - margin - 1
        # Dot rows per track.
        pitch = min(max(DOT_ROWS * row_count // max(len(tracks), 1), 1), DOT_ROWS)
        image = np.zeros((DOT_ROWS * row_count, DOT_COLUMNS * width), np.uint8)
        visible_tracks = list(tracks.items())[: len(image) // pitch]
        for index, (name, is_active) in enumerate(visible_tracks):
            active_steps = np.flatnonzero(is_active[page * page_steps : (page + 1) * page_steps])
            for offset in (0, 0.5):  # a step may be two dots wide
                dot_columns = ((active_steps + offset) * image.shape[1] / page_steps).astype(int)
                image[index * pitch : index * pitch + max(pitch - 1, 1), dot_columns] = Ink.CONTACT
            if index * pitch % DOT_ROWS == 0:
                cells.write(2, 1 + index * pitch // DOT_ROWS, name, Ink.MUTED)
        cells.draw_dots(margin, 1, image)
        draw_playhead(cells, margin + self._step % page_steps * width // page_steps)
        time_label = f"{page * _PAGE_SECONDS}–{(page + 1) * _PAGE_SECONDS} s"
        draw_border_labels(
            cells, 0, [(self._trace.event_title, Ink.TITLE)], [(time_label, Ink.MUTED)]
        )


class NetworkPanel(Panel):
    """A network at one step, as a wiring diagram or as a heat map of its weights."""

    def __init__(self, graph: NetworkGraph, cursor: bool = True) -> None:
        super().__init__()
        self._has_cursor = cursor
        self._diagram: NetworkDiagram | HeatMap = NetworkDiagram(graph, cursor)
        self._activations = Activations()

    @property
    def selected_node(self) -> int:
        """The index of the node under the cursor."""
        return self._diagram.selected_node

    def show(self, activations: Activations) -> None:
        """Draw the network with `activations`."""
        self._activations = activations
        self.redraw()

    def set_graph(self, graph: NetworkGraph) -> None:
        """Show `graph`, keeping the cursor on the node of the same name if there is one."""
        name = self._diagram.graph.network.node_names[self.selected_node]
        shows_wires = isinstance(self._diagram, NetworkDiagram)
        self._diagram = NetworkDiagram(graph, self._has_cursor) if shows_wires else HeatMap(graph)
        self._activations = Activations()
        if name in graph.network.node_names:
            self._diagram.select_node(graph.network.node_names.index(name))
        self.redraw()

    def move_cursor(self, dx: int, dy: int) -> None:
        """Move the cursor right by `dx` and down by `dy`."""
        self._diagram.move_cursor(dx, dy)
        self.redraw()

    def toggle_diagram(self) -> None:
        """Switch between the wiring diagram and the heat map, keeping the selection."""
        old_diagram = self._diagram
        self._diagram = (
            HeatMap(old_diagram.graph)
            if isinstance(old_diagram, NetworkDiagram)
            else NetworkDiagram(old_diagram.graph)
        )
        self._diagram.select_node(old_diagram.selected_node)
        self.redraw()

    def draw(self, cells: CellGrid) -> None:
        self._diagram.draw(cells, self._activations)
