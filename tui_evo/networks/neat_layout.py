"""The layout of a NEAT network in a float32 genome. All zeros is a network without links.

A node's ID is also its depth: inputs come first, then hidden nodes, then outputs. Nodes are
evaluated in ID order, so a link to a greater ID acts in the same step. Any other is recurrent.
"""

from typing import NamedTuple

import numpy as np

from tui_evo.arrays import FloatArray
from tui_evo.networks.spaces import SpaceSpec

FIRST_HIDDEN_ID, FIRST_OUTPUT_ID = 100_000, 10_000_000  # float32 represents every ID exactly
ID_RANGE = 2**24  # a link's innovation number is target ID × ID_RANGE + source ID

# A genome holds two counts, the outputs' biases, the hidden nodes' biases, the hidden nodes' IDs
# in ascending order, and the links, sorted by target and then by source. Unused genes are 0.
HIDDEN_COUNT, LINK_COUNT, BIASES = range(3)  # offsets in a genome
SOURCE, TARGET, WEIGHT, ENABLED, LINK_SIZE = range(5)  # offsets in a link, and its length

_MAX_HIDDEN = 64
_EXTRA_HIDDEN = 12  # beyond one hidden node for each input and output
_LINKS_PER_HIDDEN = 3
_MAX_DENSE_LINKS = 512  # an initial network that would need more is sparsely connected


class NeatLayout(NamedTuple):
    """The sizes and offsets of a NEAT genome's sections."""

    input_count: int
    output_count: int
    max_hidden: int
    max_links: int
    ids_offset: int
    links_offset: int

    @classmethod
    def from_spaces(cls, spaces: SpaceSpec) -> NeatLayout:
        """Return the layout for a world, whose limits grow with its inputs and outputs."""
        input_count, output_count = len(spaces.observation_names), len(spaces.action_names)
        max_hidden = min(_EXTRA_HIDDEN + input_count + output_count, _MAX_HIDDEN)
        output_links = output_count * (count_initial_inputs(spaces) + 1)
        max_links = output_links + _LINKS_PER_HIDDEN * max_hidden
        ids_offset = BIASES + output_count + max_hidden
        links_offset = ids_offset + max_hidden
        return cls(input_count, output_count, max_hidden, max_links, ids_offset, links_offset)

    def get_node_ids(self, genome: FloatArray) -> list[int]:
        """Return the IDs of the inputs, hidden nodes and outputs of `genome`, in that order."""
        hidden_ids = genome[self.ids_offset : self.ids_offset + int(genome[HIDDEN_COUNT])]
        output_ids = range(FIRST_OUTPUT_ID, FIRST_OUTPUT_ID + self.output_count)
        return [*range(self.input_count), *hidden_ids.astype(int).tolist(), *output_ids]

    def get_biases(self, genome: FloatArray) -> FloatArray:
        """Return the biases of the hidden nodes of `genome`, and then those of its outputs."""
        end = BIASES + self.output_count + int(genome[HIDDEN_COUNT])
        return np.roll(genome[BIASES:end], -self.output_count)

    def get_link_table(self, genome: FloatArray) -> FloatArray:
        """Return a view of the links of `genome`, with shape (links, LINK_SIZE)."""
        return genome[self.links_offset :].reshape(-1, LINK_SIZE)[: int(genome[LINK_COUNT])]


def count_initial_inputs(spaces: SpaceSpec) -> int:
    """Return how many inputs are linked to each output of an initial network."""
    max_inputs = max(_MAX_DENSE_LINKS // len(spaces.action_names), 2)
    return min(len(spaces.observation_names), max_inputs)
