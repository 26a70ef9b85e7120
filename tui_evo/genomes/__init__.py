"""Encodings: how genomes are initialized, varied, decoded and evaluated.

A genome is a fixed-length row of float32, and n genomes are an array of shape (n, genome_size).
Encodings are independent of selection. This module has the interface and the default encoding.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar, NamedTuple, cast

import numpy as np

from tui_evo.arrays import FloatArray, IndexArray, RandomKey, ScoreArray
from tui_evo.errors import SettingError
from tui_evo.networks.base import WEIGHT_LIMIT, GenomeBatch, NetworkSpec
from tui_evo.networks.mlp import MlpSpec
from tui_evo.parallel.threads import Threads
from tui_evo.worlds.base import Guide, World
from tui_evo.worlds.capabilities import HasDescriptors, Trait, supports
lazy from tui_evo.jit.genetics import cross_and_mutate
lazy from tui_evo.jit.random import sample_uniform


class Phenotype(NamedTuple):
    """A decoded genome: a network's weights, and the world in which it runs."""

    world: World
    network: NetworkSpec
    weights: FloatArray


class MutationParams(NamedTuple):
    """The parameters of Gaussian mutation."""

    rate: float  # the probability that each gene mutates
    sigma: float  # the standard deviation of the noise


class Encoding(ABC):
    """Base class of encodings. By default a genome is the weights of `network`, run in `world`."""

    # whether all genomes share their observations and actions
    has_fixed_spaces: ClassVar[bool] = True
    has_own_species: ClassVar[bool] = False  # whether `get_species_labels` returns labels
    species_singular: ClassVar[str] = "species"  # the display name of a species
    species_plural: ClassVar[str] = "species"

    def __init__(self, world: World, network: NetworkSpec) -> None:
        self.world, self.network = world, network

    @property
    def genome_size(self) -> int:
        """The number of genes in a genome, including padding."""
        return self.network.genome_size

    @abstractmethod
    def get_gene_scales(self, genomes: FloatArray) -> FloatArray:
        """Return step sizes that have a similar effect on every gene, in 1 or n rows."""

    @abstractmethod
    def init_population(self, count: int, key: RandomKey) -> FloatArray:
        """Return `count` random genomes."""

    @abstractmethod
    def create_offspring(
        self,
        parent_pool: FloatArray,
        parents: IndexArray,
        key: RandomKey,
        mutation: MutationParams,
        elite_count: int,
    ) -> FloatArray:
        """Return n genomes produced by crossover and mutation.

        Args:
            parent_pool: The candidate parents, of shape (pool_size, genome_size).
            parents: Two rows of `parent_pool` for each offspring, of shape (n, 2).
            key: Determines all random numbers.
            mutation: The mutation rate and standard deviation.
            elite_count: The number of leading offspring that are not mutated.
        """

    @abstractmethod
    def compute_diversity(self, genomes: FloatArray) -> float:
        """Return a measure of how much `genomes` differ, which is 0 if they are identical."""

    def filter_compatible_parents(self, parent_pool: FloatArray, parents: IndexArray) -> IndexArray:
        """Return `parents`, with the first parent repeated in each pair that cannot be crossed."""
        return parents

    def mutate_structure(self, offspring: FloatArray, key: RandomKey) -> FloatArray:
        """Mutate the discrete structure of some `offspring` in place, and return the array."""
        return offspring

    def get_species_labels(self, genomes: FloatArray) -> IndexArray | None:
        """Return a label for each genome, or None unless `has_own_species`."""
        return None

    def get_active_indices(self, genome: FloatArray) -> IndexArray:
        """Return the indices of the continuous parameters in `genome`, without any padding."""
        return np.arange(len(genome))

    def get_active_genes(self, genome: FloatArray) -> FloatArray:
        """Return the continuous parameters of `genome`, without topology or padding."""
        return genome[self.get_active_indices(genome)]

    def disable_structural_mutation(self) -> Encoding:
        """Return an encoding that uses the same random numbers, but skips `mutate_structure`."""
        return self

    def transfer_to_world(self, phenotype: Phenotype, world: World) -> World:
        """Return `world` with the evolved parts of `phenotype.world`, such as its body."""
        return world

    def describe_parts(self, genome: FloatArray) -> list[str]:
        """Return a phrase, such as "5 masses", for each type of part that `genome` encodes."""
        return []

    def describe_phenotype(self, phenotype: Phenotype) -> list[str]:
        """Return `describe_parts` of the genome that `phenotype` was decoded from."""
        return []

    def describe_subject(self) -> str:
        """Return what evolves and where, for a header: "box on flat"."""
        return self.world.describe_subject()

    def describe_random_genome(self, gene_count: int) -> str:
        """Return a sentence on an `init_population` genome with `gene_count` active genes."""
        return f"All its {gene_count:,} genes are new."

    def build_guide(self, champion: Phenotype | None) -> Guide:
        """Return the help sections on what evolves besides the network."""
        return []

    def validate_genomes(self, genomes: FloatArray) -> None:
        """Raise `UserError` if any of `genomes`, which may come from a file, is invalid."""
        self.network.validate_genomes(genomes)

    def decode_genome(self, genome: FloatArray) -> Phenotype:
        """Return the phenotype of one genome."""
        return Phenotype(self.world, self.network, genome)

    def encode_phenotype(self, phenotype: Phenotype) -> FloatArray:
        """Return the genome that decodes to `phenotype`.

        Raises:
            SettingError: The phenotype's world or network does not fit this encoding.
        """
        if phenotype.world != self.world:
            raise SettingError("the ancestor comes from another world")
        if phenotype.network != self.network:
            raise SettingError(
                f"the champion's brain {phenotype.network.describe_difference(self.network)}"
            )
        return phenotype.weights

    def create_batch(self, genomes: FloatArray) -> GenomeBatch:
        """Return `genomes` paired with the network that reads them."""
        return GenomeBatch(self.network, genomes)

    def evaluate_fitness(self, genomes: FloatArray, threads: Threads) -> ScoreArray:
        """Return each genome's score in the standard trial."""
        return self.world.score(self.create_batch(genomes), threads)

    def evaluate_training(
        self, genomes: FloatArray, key: RandomKey, threads: Threads
    ) -> ScoreArray:
        """Return each genome's score in the training episodes that `key` selects."""
        return self.world.evaluate_training(self.create_batch(genomes), key, threads)

    @cached_property
    def descriptors(self) -> tuple[Trait, ...]:
        """The behavior descriptors that `evaluate_with_descriptors` measures, if any."""
        return self.world.descriptors if supports(self.world, HasDescriptors) else ()

    def evaluate_with_descriptors(
        self, genomes: FloatArray, key: RandomKey, threads: Threads
    ) -> tuple[ScoreArray, FloatArray]:
        """Return training scores, of shape (n,), and descriptors, of shape (n, descriptors)."""
        return cast(HasDescriptors, self.world).evaluate_with_descriptors(
            self.create_batch(genomes), key, threads
        )


class WeightEncoding(Encoding):
    """The weights of a fixed-topology network, with uniform crossover and Gaussian mutation."""

    network: MlpSpec

    def get_gene_scales(self, genomes: FloatArray) -> FloatArray:
        return self.network.gene_scales[None]

    def init_population(self, count: int, key: RandomKey) -> FloatArray:
        return sample_uniform(key, count, self.genome_size)

    def create_offspring(
        self,
        parent_pool: FloatArray,
        parents: IndexArray,
        key: RandomKey,
        mutation: MutationParams,
        elite_count: int,
    ) -> FloatArray:
        return cross_and_mutate(
            parent_pool, parents, key, elite_count, mutation.rate, mutation.sigma, WEIGHT_LIMIT
        )

    def compute_diversity(self, genomes: FloatArray) -> float:
        """Return the standard deviation over `genomes`, averaged over the genes."""
        return float(genomes.std(axis=0).mean())
