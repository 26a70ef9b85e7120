"""The NEAT encoding: a list of nodes and links that mutation can extend."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tui_evo.arrays import FloatArray, IndexArray, RandomKey
from tui_evo.genomes import Encoding, MutationParams
from tui_evo.jit.seeds import INPUT_SHUFFLE_STREAM
from tui_evo.networks.base import clip_weights
from tui_evo.networks.neat import NeatNetworkSpec
from tui_evo.networks.neat_layout import (
    FIRST_OUTPUT_ID,
    ID_RANGE,
    LINK_COUNT,
    LINK_SIZE,
    SOURCE,
    WEIGHT,
    count_initial_inputs,
)
lazy from tui_evo.genomes.kernels import (
    Connectivity,
    NeatVariationParams,
    compute_mean_distance,
    create_neat_offspring,
)
lazy from tui_evo.jit.random import get_normal_quantiles, sample_uniform


class LinkGene(NamedTuple):
    """One connection of a NEAT genome."""

    innovation: int  # determined by `source` and `target`, so it is equal in all lineages
    source: int  # a node ID, as is `target`
    target: int
    weight: float
    enabled: bool


class NeatEncoding(Encoding):
    """A variable-topology network, stored in a padded row as `NeatLayout` describes."""

    network: NeatNetworkSpec

    def get_gene_scales(self, genomes: FloatArray) -> FloatArray:
        """Return zeros: genes move within the row, so a step along one index has no meaning."""
        return np.zeros_like(genomes)

    def get_link_genes(self, genome: FloatArray) -> list[LinkGene]:
        """Return the links of `genome`, sorted by innovation number."""
        return [
            LinkGene(
                int(target) * ID_RANGE + int(source),
                int(source),
                int(target),
                weight,
                bool(enabled),
            )
            for source, target, weight, enabled in self.network.layout.get_link_table(
                genome
            ).tolist()
        ]

    def get_node_ids(self, genome: FloatArray) -> list[int]:
        """Return the node IDs of `genome`: inputs, hidden nodes, then outputs."""
        return self.network.layout.get_node_ids(genome)

    def init_population(self, count: int, key: RandomKey) -> FloatArray:
        """Return `count` genomes with the same links, random weights, and no hidden nodes."""
        layout, links = self.network.layout, self._create_initial_links(key)
        genomes = np.zeros((count, self.genome_size), np.float32)
        genomes[:, LINK_COUNT] = len(links)
        genomes[:, layout.links_offset : layout.links_offset + links.size] = links.ravel()
        observation_scales = [
            self.network.spaces.get_observation_scale(int(node)) if node < FIRST_OUTPUT_ID else 1
            for node in links[:, SOURCE]
        ]
        noise = sample_uniform(key, count, len(links))
        weight_indices = layout.links_offset + WEIGHT + LINK_SIZE * np.arange(len(links))
        genomes[:, weight_indices] = clip_weights(
            np.divide(noise, observation_scales, dtype=np.float32)
        )
        return genomes

    def create_offspring(
        self,
        parent_pool: FloatArray,
        parents: IndexArray,
        key: RandomKey,
        mutation: MutationParams,
        elite_count: int,
    ) -> FloatArray:
        return self.create_offspring_with_params(
            parent_pool, parents, key, NeatVariationParams(sigma=mutation.sigma), elite_count
        )

    def create_offspring_with_params(
        self,
        parent_pool: FloatArray,
        parents: IndexArray,
        key: RandomKey,
        params: NeatVariationParams,
        elite_count: int,
    ) -> FloatArray:
        """Return `create_offspring` with full control of the variation parameters."""
        offspring = np.zeros((len(parents), self.genome_size), np.float32)
        create_neat_offspring(
            self.network.layout,
            self._connectivity,
            parent_pool,
            parents,
            offspring,
            key,
            elite_count,
            params,
            get_normal_quantiles(),
        )
        return offspring

    def compute_diversity(self, genomes: FloatArray) -> float:
        """Return the mean compatibility distance between consecutive genomes."""
        return compute_mean_distance(self.network.layout, np.ascontiguousarray(genomes))

    def _create_initial_links(self, key: RandomKey) -> FloatArray:
        """Return the initial link table, of shape (links, LINK_SIZE), with zero weights.

        In a large network each output gets only the next few of the shuffled inputs.
        """
        network, input_indices = self.network, self.network.input_indices
        [sort_keys] = sample_uniform(key, 1, len(input_indices), INPUT_SHUFFLE_STREAM)
        shuffled = input_indices[sort_keys.argsort(kind="stable")]
        fan_in = min(count_initial_inputs(network.spaces), len(input_indices))
        links = []
        for output, inputs in enumerate(np.resize(shuffled, (network.layout.output_count, fan_in))):
            target = FIRST_OUTPUT_ID + output
            sources = (
                [*sorted(inputs), target] if network.allows_output_feedback else sorted(inputs)
            )
            links += [(source, target, 0, 1) for source in sources]
        return np.array(links, np.float32).reshape(-1, LINK_SIZE)

    @cached_property
    def _connectivity(self) -> Connectivity:
        network = self.network
        observation_scales = np.array(
            [
                network.spaces.get_observation_scale(index)
                for index in range(network.layout.input_count)
            ]
        )
        scales = (1 / observation_scales).astype(np.float32)
        return Connectivity(
            network.input_indices, scales, network.memory, network.allows_output_feedback
        )
