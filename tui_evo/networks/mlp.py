"""A multilayer perceptron with one hidden layer, or none."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tui_evo.arrays import FloatArray, IndexArray
from tui_evo.errors import SettingError
from tui_evo.networks.base import (
    HIDDEN,
    NETWORK_SETTINGS,
    WEIGHT_LIMIT,
    Activation,
    CompiledNetwork,
    NetworkSpec,
    Neuron,
    NeuronGraph,
    clip_weights,
)
from tui_evo.networks.spaces import SpaceNames
lazy from tui_evo.networks.routines import MlpShape, create_unrolled_mlp, load_mlp, run_mlp

# A small, heavily used shape gets an unrolled routine, which takes half a second to compile.
_MAX_UNROLLED_GENES = 400
_UNROLL_AFTER_GENOMES = 4096
_genome_counts = Counter[tuple[int, ...]]()  # genomes run so far, by shape


@dataclass(frozen=True, kw_only=True)
class MlpSpec(NetworkSpec):
    """An MLP with `hidden` units. With `memory`, each also reads the layer's previous values.

    A genome lists each hidden unit's weights and bias, and then each output's.

    Raises:
        SettingError: If `memory` is set and `hidden` is 0.
    """

    type_name = "layered"
    SETTINGS = NETWORK_SETTINGS

    hidden: int = HIDDEN.default

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.memory and not self.hidden:
            raise SettingError("memory needs hidden units, but hidden is 0")

    @cached_property
    def genome_size(self) -> int:
        return sum(unit_count * (len(sources) + 1) for unit_count, sources in self._layers)

    @cached_property
    def gene_scales(self) -> FloatArray:
        """Each gene's natural step size: 1, divided by the observation scale for input weights."""
        scales = np.ones(self.genome_size, np.float32)
        unit_count, sources = self._layers[0]
        input_scales = [*map(self.spaces.get_observation_scale, self.input_indices.tolist())]
        first_layer = scales[: unit_count * (len(sources) + 1)].reshape(unit_count, -1)
        first_layer[:, : len(input_scales)] /= input_scales
        return scales

    def compile_network(self, genomes: FloatArray) -> CompiledNetwork:
        _genome_counts[self._shape] += len(genomes)
        should_unroll = (
            self.genome_size <= _MAX_UNROLLED_GENES
            and _genome_counts[self._shape] > _UNROLL_AFTER_GENOMES
        )
        forward = create_unrolled_mlp(self._shape) if should_unroll else run_mlp
        row_count = int(self._plan[-1]) + 1
        return CompiledNetwork(genomes, self._plan, row_count, load_mlp.address, forward.address)

    def build_graph(self, genome: FloatArray) -> NeuronGraph:
        names = [*(f"unit {unit + 1}" for unit in range(self.hidden)), *self.spaces.action_names]
        neurons, start = list[Neuron](), 0
        for (unit_count, sources), activation in zip(self._layers, self._activations, strict=True):
            is_recurrent = (sources >= len(self.spaces.observation_names)) & (start == 0)
            for _ in range(unit_count):
                genes, bias = start + np.arange(len(sources)), float(genome[start + len(sources)])
                name = names[len(neurons)]
                neurons.append(
                    Neuron(name, activation, bias, sources, genome[genes], is_recurrent, genes)
                )
                start += len(sources) + 1
        return NeuronGraph(self.spaces, tuple(neurons))

    def inherit_weights(self, old: MlpSpec, weights: FloatArray, names: SpaceNames) -> FloatArray:
        """Return a genome for this network, copied by name from the `weights` of `old`.

        `names` lists this network's observations and actions in order, by the names that `old` has
        for them. One that `old` lacks gets weights of 0.
        """
        old_inputs = _find_indices(names.senses, old.spaces.observation_names)
        old_outputs = _find_indices(names.controls, old.spaces.action_names)
        old_hidden = len(old.spaces.observation_names) + np.arange(self.hidden)
        old_nodes = np.concatenate([old_inputs, old_hidden]).astype(int)  # by node of this network
        layer_genes = []
        for layer, (_, sources) in enumerate(self._layers):
            unit_count, old_sources = old._layers[layer]
            size = unit_count * (len(old_sources) + 1)
            # The padding makes index -1 a row or a column of zeros.
            matrix = np.pad(weights[:size].reshape(unit_count, -1), ((0, 1), (0, 1)))
            column_by_node = {node: column for column, node in enumerate(old_sources.tolist())}
            columns = [column_by_node.get(node, -1) for node in old_nodes[sources].tolist()]
            bias_column = len(old_sources)
            rows = old_outputs if layer == len(self._layers) - 1 else range(unit_count)
            layer_genes.append(matrix[np.ix_(rows, [*columns, bias_column])].ravel())
            weights = weights[size:]
        return np.concatenate(layer_genes)

    def perturb_weights(self, genome: FloatArray, noise: FloatArray) -> FloatArray:
        return clip_weights(genome + noise)

    def validate_genomes(self, genomes: FloatArray) -> None:
        if not -WEIGHT_LIMIT <= genomes.min(initial=0) <= genomes.max(initial=0) <= WEIGHT_LIMIT:
            row, gene = np.argwhere(~(abs(genomes) <= WEIGHT_LIMIT))[0]
            raise SettingError(
                f"weight {gene} is {genomes[row, gene]:g}, "
                f"outside -{WEIGHT_LIMIT:g} to {WEIGHT_LIMIT:g}"
            )

    @cached_property
    def _layers(self) -> list[tuple[int, IndexArray]]:
        """Each layer's unit count, and the nodes that its units read."""
        output_count, inputs = len(self.spaces.action_names), self.input_indices
        if not self.hidden:
            return [(output_count, inputs)]
        hidden_nodes = len(self.spaces.observation_names) + np.arange(self.hidden)
        sources = np.concatenate([inputs, hidden_nodes]) if self.memory else inputs
        return [(self.hidden, sources), (output_count, hidden_nodes)]

    @property
    def _activations(self) -> list[Activation]:
        """Each layer's activation."""
        hidden = Activation.SIGMOID if self.spaces.uses_sigmoid else Activation.TANH
        return [hidden, self.output_activation] if self.hidden else [self.output_activation]

    @cached_property
    def _shape(self) -> MlpShape:
        return (
            len(self.spaces.observation_names),
            self.hidden,
            self.hidden if self.memory else 0,
            len(self.spaces.action_names),
            int(self._activations[0]),
            int(self._activations[-1]),
        )

    @cached_property
    def _plan(self) -> IndexArray:
        """The plan for `load_mlp`. A disconnected input keeps its weight rows, which stay 0."""
        input_count, hidden_count, recurrent_count, output_count = self._shape[:4]
        row, gene_rows = output_count + input_count + hidden_count + recurrent_count, []
        for layer, (unit_count, sources) in enumerate(self._layers):
            fan_in = hidden_count if layer else input_count + recurrent_count
            columns = np.append(sources - input_count if layer else sources, fan_in)
            unit_rows = row + (fan_in + 1) * np.arange(unit_count)
            gene_rows.append((unit_rows[:, None] + columns).ravel())
            row += unit_count * (fan_in + 1)
        halved_gene_count = len(gene_rows[0]) if self._activations[0] is Activation.SIGMOID else 0
        return np.concatenate([[*self._shape, halved_gene_count], *gene_rows])


def _find_indices(names: Sequence[str], known_names: Sequence[str]) -> list[int]:
    """Return the index of each of `names` in `known_names`, or -1 if it is absent."""
    indices = {name: index for index, name in enumerate(known_names)}
    return [indices.get(name, -1) for name in names]
