"""The interface of a network type, its settings, and a network's graph and compiled forms."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tui_evo.arrays import FloatArray, IndexArray
from tui_evo.errors import SettingError
from tui_evo.files.reading import convert_document
from tui_evo.networks.spaces import SpaceSpec
from tui_evo.settings import Number, Setting, Switch

WEIGHT_LIMIT = 5.0  # the maximum magnitude of a weight or bias
NO_OBSERVATIONS = "none"
_MAX_LIST_LENGTH = 30_000  # characters: enough to name each observation of the largest body


@dataclass(frozen=True, eq=False)
class ObservationList(Setting):
    """A setting for observation names: a collection, or text separated by commas or plus signs."""

    @property
    def metavar(self) -> str:
        return "SENSE,..."

    @property
    def allowed_values(self) -> str:
        return "senses' names or first words, such as clock,strain, or none"

    @property
    def accepts_text(self) -> bool:
        return True

    def parse(self, value: Any) -> str:
        """Return the names in lower case, sorted and joined by commas, or `NO_OBSERVATIONS`."""
        is_collection = isinstance(value, list | tuple | set)
        is_name_list = is_collection and all(isinstance(name, str) for name in value)
        text = ",".join(value) if is_name_list else value
        if not isinstance(text, str) or len(text) > _MAX_LIST_LENGTH:
            self.raise_invalid_value(value)
        names = {" ".join(name.split()) for name in re.split("[,+]", text.lower())}
        return ",".join(sorted(names - {"", NO_OBSERVATIONS})) or NO_OBSERVATIONS

    def step_value(self, value: str, direction: int) -> str:
        """Return `NO_OBSERVATIONS`: either arrow key clears the list."""
        return NO_OBSERVATIONS


HIDDEN = Number("hidden", 8, "Hidden units; 0 wires senses straight to controls.", 0, 64)
MEMORY = Switch("memory", False, "Whether hidden units hear their own last values.")
WITHOUT = ObservationList("without", NO_OBSERVATIONS, "Senses to take away, by name or first word.")
NETWORK_SETTINGS = HIDDEN, MEMORY, WITHOUT


class Activation(IntEnum):
    """A neuron's activation function."""

    TANH = 0
    SIGMOID = 1  # (1 + tanh(x / 2)) / 2
    NONE = 2


class Neuron(NamedTuple):
    """A hidden or output node. Each array has one element for each incoming link.

    The weighted sum starts from the bias and adds the links in order, which fixes its rounding.
    """

    name: str
    activation: Activation
    bias: float
    sources: IndexArray  # node indices: the inputs come first, and then the neurons
    weights: FloatArray
    is_recurrent: NDArray[np.bool_]  # whether the link reads its source's previous value
    gene_indices: IndexArray  # each weight's index in the genome


class NeuronGraph(NamedTuple):
    """One genome's network in a form common to all types, for diagrams, exports and ablation."""

    spaces: SpaceSpec
    neurons: tuple[Neuron, ...]  # in evaluation order, with the outputs last

    @property
    def hidden_neurons(self) -> tuple[Neuron, ...]:
        """The neurons that are not outputs."""
        return self.neurons[: len(self.neurons) - len(self.spaces.action_names)]

    @property
    def node_names(self) -> tuple[str, ...]:
        """The name of each node: the inputs, and then the neurons."""
        return (*self.spaces.observation_names, *(neuron.name for neuron in self.neurons))


class CompiledNetwork(NamedTuple):
    """Genomes with the compiled routines that run them. Kernels call these through `inference`.

    The routines use `row_count` rows of lanes: the outputs, the inputs, the hidden units in the
    graph's order, and then the network type's own data for the batch.
    """

    genomes: FloatArray  # shape (n, genome_size)
    plan: IndexArray  # constant sizes and offsets, in the network type's own format
    row_count: int
    load_address: int
    forward_address: int


class _StoredWeights(msgspec.Struct):
    weights: list[float]


@dataclass(frozen=True, kw_only=True)
class NetworkSpec(ABC):
    """A network's type and shape, which decode a genome. Users know it as the brain.

    Attributes:
        type_name: The type's name in saved files.
        SETTINGS: One for each field except `spaces`.
        spaces: The world's observations and actions.
        memory: Whether the network may have recurrent links.
        without: The observations to disconnect, as `WITHOUT.parse` returns them.

    Raises:
        SettingError: If `without` names an unknown observation.
    """

    type_name: ClassVar[str]
    SETTINGS: ClassVar[tuple[Setting, ...]]

    spaces: SpaceSpec
    memory: bool = False
    without: str = NO_OBSERVATIONS

    def __post_init__(self) -> None:
        self.input_indices  # noqa: B018 (validates `without`)

    @classmethod
    def from_settings(cls, spaces: SpaceSpec, settings: Mapping[str, Any]) -> Self:
        """Return the network for `spaces`. Keys of `settings` outside `SETTINGS` are ignored."""
        return cls(spaces=spaces, **{item.name: settings[item.name] for item in cls.SETTINGS})

    @cached_property
    def input_indices(self) -> IndexArray:
        """The sorted indices of the observations that `without` does not disconnect."""
        names = self.without.split(",") if self.without != NO_OBSERVATIONS else []
        excluded = {index for name in names for index in self.spaces.find_observations(name)}
        return np.array(sorted({*range(len(self.spaces.observation_names))} - excluded), np.int64)

    @property
    def settings(self) -> dict[str, Any]:
        """The values of `SETTINGS`, by name."""
        return {setting.name: getattr(self, setting.name) for setting in self.SETTINGS}

    @property
    def output_activation(self) -> Activation:
        """The activation of the outputs. Discrete actions compare the raw sums."""
        return Activation.NONE if self.spaces.is_discrete_action else Activation.TANH

    @property
    @abstractmethod
    def genome_size(self) -> int:
        """The number of genes in a genome."""

    @property
    def step_cost(self) -> int:
        """The approximate number of multiplications in a forward pass."""
        return self.genome_size

    @abstractmethod
    def compile_network(self, genomes: FloatArray) -> CompiledNetwork:
        """Return `genomes`, of shape (n, genome_size), with routines loaded or compiled now."""

    @abstractmethod
    def build_graph(self, genome: FloatArray) -> NeuronGraph:
        """Return the neurons and links that `genome` encodes."""

    @abstractmethod
    def validate_genomes(self, genomes: FloatArray) -> None:
        """Raise `SettingError` unless `genomes`, of shape (n, genome_size), are valid in a file."""

    def require_runnable(self, genomes: FloatArray) -> None:
        """Raise `SettingError` if a kernel cannot safely read `genomes`. By default it can."""
        return

    @abstractmethod
    def perturb_weights(self, genome: FloatArray, noise: FloatArray) -> FloatArray:
        """Return a copy of `genome` for each row of `noise`, of shape (n, genome_size).

        Noise is added only to weights and biases, which are then clipped to `WEIGHT_LIMIT`.
        """

    def genome_to_json(self, genome: FloatArray) -> dict[str, Any]:
        """Return the keys and values that hold `genome` in a champion file."""
        return {"weights": genome.tolist()}

    def genome_from_json(self, stored: Mapping[str, Any]) -> ArrayLike:
        """Return the unvalidated weights from `stored["weights"]`."""
        return convert_document(stored, _StoredWeights).weights

    def describe_difference(self, other: NetworkSpec) -> str:
        """Return how this network differs from `other`, as a phrase to follow "the brain"."""
        if self.type_name != other.type_name:
            return f"is a {self.type_name} one, but this strategy breeds {other.type_name} ones"
        for setting in self.SETTINGS:
            if (value := self.settings[setting.name]) != other.settings[setting.name]:
                return f"has {setting.flag} {setting.format_value(value)}, which cannot change"
        return "was made for other senses"

    def ablate_nodes(self, genome: FloatArray, nodes: Collection[int]) -> FloatArray:
        """Return a copy of `genome` with a weight of 0 on each link from the graph's `nodes`."""
        ablated = genome.copy()
        for neuron in self.build_graph(genome).neurons:
            ablated[neuron.gene_indices[np.isin(neuron.sources, list(nodes))]] = 0
        return ablated


class GenomeBatch:
    """Genomes with the `network` that decodes them, as a C-contiguous float32 array.

    Raises:
        SettingError: If `genomes` is not numeric with shape (n, genome_size). Kernels do not check.
    """

    __slots__ = ("genomes", "network")

    def __init__(self, network: NetworkSpec, genomes: ArrayLike) -> None:
        self.network = network
        try:
            self.genomes: FloatArray = _to_kernel_array(genomes)
        except TypeError, ValueError, OverflowError:
            raise SettingError(self._shape_message) from None
        if self.genomes.shape == (0,):
            self.genomes = self.genomes.reshape(0, network.genome_size)
        if self.genomes.shape[1:] != (network.genome_size,):
            raise SettingError(f"{self._shape_message}, not {self.genomes.shape}")

    def __len__(self) -> int:
        return len(self.genomes)

    @property
    def first_only(self) -> GenomeBatch:
        """A batch of only the first genome."""
        return GenomeBatch(self.network, self.genomes[:1])

    @property
    def _shape_message(self) -> str:
        return f"genomes must be numbers of shape (n, {self.network.genome_size})"


def clip_weights(genomes: FloatArray) -> FloatArray:
    """Clip `genomes` to ±`WEIGHT_LIMIT` in place, and return them."""
    return genomes.clip(-WEIGHT_LIMIT, WEIGHT_LIMIT, out=genomes)


def _to_kernel_array(genomes: ArrayLike) -> FloatArray:
    """Return `genomes` as a contiguous, aligned, writable float32 array, copying only if needed."""
    if type(genomes) is np.ndarray and genomes.dtype == np.float32 and genomes.flags.carray:
        return genomes
    with np.errstate(over="ignore"):
        return np.require(genomes, np.float32, ["C", "A", "W", "E"])
