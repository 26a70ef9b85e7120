"""The encoding of a body together with its network.

A genome has three sections, each padded with zeros:

1. The topology: a header (the mass, spring and bone counts, and the solid flag), then the two
   mass indices of each link.
2. The positions: x and y of each mass.
3. The weights of the network for that topology.
"""

import itertools
import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from tui_evo.arrays import FloatArray, IndexArray, RandomKey, ScoreArray
from tui_evo.bodies.body import RANDOM_BODY_NAME, Body
from tui_evo.errors import SettingError
from tui_evo.genomes import Encoding, MutationParams, Phenotype
from tui_evo.genomes.morphology import (
    MAX_LINKS_PER_MASS,
    Morphology,
    MorphologyLimits,
    UniformSampler,
    create_random_morphology,
)
from tui_evo.jit.seeds import BODY_RESHAPE_STREAM, FIRST_BODY_MUTATION_STREAM
from tui_evo.networks.base import WEIGHT_LIMIT, GenomeBatch, clip_weights
from tui_evo.networks.mlp import MlpSpec
from tui_evo.parallel.threads import Threads
from tui_evo.text import format_count
from tui_evo.worlds.base import Guide, World
from tui_evo.worlds.capabilities import HasDescriptors, SupportsBodyEvolution, Trait, supports
lazy from tui_evo.genomes.kernels import enforce_spacing
lazy from tui_evo.jit.genetics import cross_and_mutate
lazy from tui_evo.jit.random import sample_uniform

EVOLVED_BODY_NAME = "evolved"
POSITION_SCALE = 0.07  # the gene scale of a position, as a fraction of the maximum span
STRUCTURAL_MUTATION_RATE = 0.15  # the fraction of offspring, at the default mutation rate
MIN_MASS_FRACTION = 0.8  # of the initial body's masses; see `create_offspring`
_INTEGER_SCALE = 2.0**-10  # keeps the topology's integers within the weight limit
_HEADER_SIZE = 4  # the last gene of the header is the solid flag


class _Topology(NamedTuple):
    """The data that all genomes with the same topology section share."""

    body: Body  # with placeholder positions
    world: World
    network: MlpSpec
    gene_scales: FloatArray  # 0 for the topology section and for padding
    species_label: int


class BodyEncoding(Encoding):
    """A mass-spring body and its network. Bodies with the same topology form a species."""

    network: MlpSpec
    has_fixed_spaces = False  # each body numbers its own masses
    has_own_species = True
    species_singular, species_plural = "body plan", "body plans"

    def __init__(self, world: World, network: MlpSpec) -> None:
        """Raise `SettingError` if the body of `world` cannot evolve with `network`."""
        if not supports(world, SupportsBodyEvolution):
            raise SettingError(f"the {world.name} world has no body for --evolve-body to evolve")
        if any(char.isdigit() for char in network.without):
            raise SettingError(
                "with --evolve-body the parts' numbers change, so --without must name senses by "
                f"their first words, not {network.without!r}"
            )
        world.require_evolvable_body(MAX_LINKS_PER_MASS)
        super().__init__(world, network)
        self.initial_body = world.body
        self.limits = limits = MorphologyLimits.from_body(world.body)
        self._initial_positions = np.array(world.body.masses, float)
        # The unit keeps positions within the weight limit. It is a power of two, to scale exactly.
        max_coordinate = abs(self._initial_positions).max() + 2 * limits.max_span
        self._position_unit = 2.0 ** math.ceil(math.log2(max_coordinate / 4))

        max_links = limits.get_max_links(limits.max_masses)
        topology_size = _HEADER_SIZE + 2 * max_links
        self._position_slice = slice(topology_size, topology_size + 2 * limits.max_masses)
        names = world.get_port_names(range(limits.max_masses), [(0, 1)] * max_links)
        hidden_count = network.hidden
        fan_in = len(names.senses) + (hidden_count if network.memory else 0) + 1  # with the bias
        if hidden_count:
            max_weights = hidden_count * fan_in + max_links * (hidden_count + 1)
        else:
            max_weights = max_links * fan_in
        self._genome_size = self._position_slice.stop + max_weights

        self._decode_topology_cached = lru_cache(maxsize=512)(self._decode_topology)
        self._group_rows_cached = lru_cache(maxsize=4)(self._group_rows)  # topologies seldom change

    @property
    def genome_size(self) -> int:
        return self._genome_size

    def get_gene_scales(self, genomes: FloatArray) -> FloatArray:
        scales = np.empty(genomes.shape, np.float32)
        for topology, rows in self._group_by_topology(genomes):
            scales[rows] = topology.gene_scales
        return scales

    @property
    def initial_genome(self) -> FloatArray:
        """The genome of the initial body, made solid, with all weights zero."""
        return self._encode_body(replace(self.initial_body, solid=True))

    @property
    def has_random_founders(self) -> bool:
        """Whether the first generation has random bodies instead of the initial one."""
        return self.initial_body.name == RANDOM_BODY_NAME

    def init_population(self, count: int, key: RandomKey) -> FloatArray:
        templates = [self.initial_genome]
        if self.has_random_founders:  # few distinct topologies, so that they fill SIMD batches
            templates = [
                self.create_random_genome(create_sampler(key, index))
                for index in range(min(count, 32))
            ]
        genomes = np.array(templates)[np.arange(count) % len(templates)]
        noise = sample_uniform(key, count, self.genome_size)
        noise = np.where(self.get_gene_scales(genomes) > 0, noise, 0)  # padding stays zero
        start = self._position_slice.stop
        genomes[:, start:] = noise[:, start:]
        return genomes

    def create_random_genome(self, sample: UniformSampler) -> FloatArray:
        """Return the genome of a random body, with all weights zero."""
        return self._encode_morphology(create_random_morphology(self.limits, sample), None)

    def create_offspring(
        self,
        parent_pool: FloatArray,
        parents: IndexArray,
        key: RandomKey,
        mutation: MutationParams,
        elite_count: int,
    ) -> FloatArray:
        pairs = self.filter_compatible_parents(parent_pool, parents)
        # Crossover and noise are separate steps, because the noise is scaled for each gene.
        crossed = cross_and_mutate(parent_pool, pairs, key, len(pairs), 0, 0, WEIGHT_LIMIT)
        noise = cross_and_mutate(
            np.zeros_like(parent_pool[:1]), pairs * 0, key, elite_count, *mutation, WEIGHT_LIMIT
        )
        offspring = clip_weights(crossed + noise * np.minimum(self.get_gene_scales(crossed), 1))
        offspring[elite_count:, _HEADER_SIZE - 1] = _INTEGER_SCALE  # set the solid flag
        rate = min(mutation.rate / 0.1, 2) * STRUCTURAL_MUTATION_RATE
        mutants = self.mutate_structure(offspring.copy(), key, rate, elite_count)
        # Small bodies learn fastest, so selection alone would reduce any body to a triangle.
        min_masses = MIN_MASS_FRACTION * len(self.initial_body.masses)
        is_too_small = self.count_masses(mutants) < min_masses
        return np.where(is_too_small[:, None], offspring, mutants)

    def filter_compatible_parents(self, parent_pool: FloatArray, parents: IndexArray) -> IndexArray:
        """Return `parents`, with the first parent repeated where the two topologies differ."""
        topologies = parent_pool[:, : self._position_slice.start]
        is_compatible = (topologies[parents[:, 0]] == topologies[parents[:, 1]]).all(axis=1)
        return np.where(is_compatible[:, None], parents, parents[:, :1])

    def mutate_structure(
        self,
        offspring: FloatArray,
        key: RandomKey,
        rate: float = STRUCTURAL_MUTATION_RATE,
        elite_count: int = 0,
    ) -> FloatArray:
        """Mutate the body of each offspring after the elites, with probability `rate`.

        A generation uses only three random streams, so several offspring get the same mutation and
        can share a SIMD batch.
        """
        draws = (sample_uniform(key, 1, len(offspring), BODY_RESHAPE_STREAM)[0] + 1) / 2
        for child in np.flatnonzero(draws[elite_count:] < rate) + elite_count:
            sample = create_sampler(key, int(draws[child] / rate * 3))
            offspring[child] = self.mutate_morphology(offspring[child], 1, sample)
        return offspring

    def mutate_morphology(
        self, genome: FloatArray, mutation_count: int, sample: UniformSampler, inherit: bool = True
    ) -> FloatArray:
        """Return a copy of `genome` with `mutation_count` structural mutations.

        If `inherit` is true, the parts that remain keep their weights. All other weights are zero.
        """
        parent = Morphology.from_body(self.decode_body(genome))
        morphology = parent.mutate(mutation_count, self.limits, sample)
        return self._encode_morphology(morphology, genome if inherit else None)

    def get_inheritable_genes(self, genome: FloatArray) -> FloatArray:
        """Return the active genes as `mutate_morphology` copies them, with spacing enforced."""
        return self.get_active_genes(self.mutate_morphology(genome, 0, lambda: 0))

    def find_parent(self, child: FloatArray, candidates: FloatArray) -> int | None:
        """Return the row of `candidates` that `mutate_morphology` turned into `child`, or None.

        Parts that remain keep their genes exactly, so the parent shares the most values.
        """
        genes = self.get_active_genes(child)
        genes = genes[genes != 0]
        match_counts = [
            np.isin(genes, self.get_inheritable_genes(candidate)).sum() for candidate in candidates
        ]
        return int(np.argmax(match_counts)) if any(match_counts) else None

    def get_species_labels(self, genomes: FloatArray) -> IndexArray:
        labels = np.empty(len(genomes), np.int64)
        for topology, rows in self._group_by_topology(genomes):
            labels[rows] = topology.species_label
        return labels

    def count_masses(self, genomes: FloatArray) -> IndexArray:
        """Return the mass count of each genome, with shape `genomes.shape[:-1]`."""
        return np.asarray(genomes[..., 0] / _INTEGER_SCALE, np.int64)

    def compute_diversity(self, genomes: FloatArray) -> float:
        is_active = (self.get_gene_scales(genomes) > 0).any(axis=0)
        return float(genomes[:, is_active].std(axis=0).mean())

    def get_active_indices(self, genome: FloatArray) -> IndexArray:
        """Return the indices of each mass's x and y, and then those of the weights."""
        return np.flatnonzero(self._get_topology(genome).gene_scales)

    def disable_structural_mutation(self) -> BodyEncoding:
        return _FixedTopologyEncoding(self.world, self.network)

    def transfer_to_world(self, phenotype: Phenotype, world: World) -> World:
        """Return `world` with the evolved body, unless its body differs from the initial one."""
        if supports(world, SupportsBodyEvolution) and world.body == self.initial_body:
            return world.replace_body(cast(SupportsBodyEvolution, phenotype.world).body)
        return world

    def describe_parts(self, genome: FloatArray) -> list[str]:
        return _describe_body(self._get_topology(genome).body)

    def describe_phenotype(self, phenotype: Phenotype) -> list[str]:
        return _describe_body(cast(SupportsBodyEvolution, phenotype.world).body)

    def describe_subject(self) -> str:
        subject = self.world.describe_subject()
        if self.initial_body.name in (RANDOM_BODY_NAME, EVOLVED_BODY_NAME):  # these are not nouns
            subject = subject.replace(self.initial_body.name, "body", 1)
        return f"evolving {subject}"

    def describe_random_genome(self, gene_count: int) -> str:
        if self.has_random_founders:
            return super().describe_random_genome(gene_count)
        return "It has the starting body, and every weight of its brain is new."

    def build_guide(self, champion: Phenotype | None) -> Guide:
        text = (
            "Masses move, appear and vanish, and links come, go and turn between spring and bone. "
            "No body is stiffer than the starting one, spans more, or has more than "
            f"{self.limits.max_masses} masses. Each replay shows its creature's own body."
        )
        if champion:
            text += f" The champion has {', '.join(self.describe_phenotype(champion))}."
        return [("The body evolves", text)]

    def validate_genomes(self, genomes: FloatArray) -> None:
        self.network.validate_genomes(genomes)
        self._group_by_topology(genomes)  # decodes, and so validates, each topology

    def decode_body(self, genome: FloatArray) -> Body:
        """Return the body of `genome`. If it equals the initial body, it keeps that body's name."""
        topology = self._get_topology(genome)
        masses = tuple(
            (x, y) for x, y in self._decode_positions(genome[None], topology)[0].tolist()
        )
        body = replace(topology.body, masses=masses)
        return self.initial_body if body == self.initial_body else body

    def decode_genome(self, genome: FloatArray) -> Phenotype:
        network, start = self._get_topology(genome).network, self._position_slice.stop
        return Phenotype(
            cast(SupportsBodyEvolution, self.world).replace_body(self.decode_body(genome)),
            network,
            genome[start : start + network.genome_size],
        )

    def encode_phenotype(self, phenotype: Phenotype) -> FloatArray:
        world, network, weights = phenotype
        same_settings = {**world.settings, "body": 0} == {**self.world.settings, "body": 0}
        if type(world) is not type(self.world) or not same_settings:
            raise SettingError("the ancestor comes from another world")
        if (network.type_name, network.settings) != (self.network.type_name, self.network.settings):
            raise SettingError(f"the champion's brain {network.describe_difference(self.network)}")
        return self._encode_body(cast(SupportsBodyEvolution, world).body, weights)

    def evaluate_fitness(self, genomes: FloatArray, threads: Threads) -> ScoreArray:
        return self._evaluate_by_topology(genomes, lambda world, batch: world.score(batch, threads))

    def evaluate_training(
        self, genomes: FloatArray, key: RandomKey, threads: Threads
    ) -> ScoreArray:
        return self._evaluate_by_topology(
            genomes, lambda world, batch: world.evaluate_training(batch, key, threads)
        )

    @cached_property
    def descriptors(self) -> tuple[Trait, ...]:
        """The link count and the aspect ratio, which replace the world's behavior descriptors."""
        max_links = self.limits.get_max_links(self.limits.max_masses)
        return Trait("links", 2, max_links + 1), Trait("height to width", 0, 2)

    def evaluate_with_descriptors(
        self, genomes: FloatArray, key: RandomKey, threads: Threads
    ) -> tuple[ScoreArray, FloatArray]:
        descriptors = np.empty((len(genomes), 2), np.float32)
        for topology, rows in self._group_by_topology(genomes):
            width, height = np.ptp(self._decode_positions(genomes[rows], topology), axis=1).T
            descriptors[rows, 0] = len(topology.body.links)
            descriptors[rows, 1] = height / np.maximum(width, 1e-9)

        def evaluate_batch(world: World, batch: GenomeBatch) -> ScoreArray:
            return cast(HasDescriptors, world).evaluate_with_descriptors(batch, key, threads)[0]

        return self._evaluate_by_topology(genomes, evaluate_batch), descriptors

    def _evaluate_by_topology(
        self, genomes: FloatArray, evaluate: Callable[[World, GenomeBatch], ScoreArray]
    ) -> ScoreArray:
        """Return the scores from calling `evaluate` on each group of genomes with one topology."""
        scores, start = np.empty(len(genomes)), self._position_slice.stop
        for topology, rows in self._group_by_topology(genomes):
            group, network = genomes[rows], topology.network
            positions = self._decode_positions(group, topology)
            world = cast(SupportsBodyEvolution, topology.world).assign_shapes(positions)
            weights = group[:, start : start + network.genome_size]
            scores[rows] = evaluate(world, GenomeBatch(network, weights))
        return scores

    def _group_by_topology(self, genomes: FloatArray) -> list[tuple[_Topology, IndexArray]]:
        """Return each distinct topology in `genomes`, with the indices of its rows."""
        return self._group_rows_cached(genomes[:, : self._position_slice.start].tobytes())

    def _group_rows(self, topology_bytes: bytes) -> list[tuple[_Topology, IndexArray]]:
        groups: dict[bytes, list[int]] = {}
        topologies = np.frombuffer(topology_bytes, np.float32).reshape(
            -1, self._position_slice.start
        )
        for row, topology in enumerate(topologies + np.float32(0)):  # adding 0 turns -0 into 0
            groups.setdefault(topology.tobytes(), []).append(row)
        return [
            (self._decode_topology_cached(topology), np.array(rows))
            for topology, rows in groups.items()
        ]

    def _get_topology(self, genome: FloatArray) -> _Topology:
        return self._decode_topology_cached(
            (genome[: self._position_slice.start] + np.float32(0)).tobytes()
        )

    def _decode_topology(self, topology_bytes: bytes) -> _Topology:
        integers = np.frombuffer(topology_bytes, np.float32) / _INTEGER_SCALE
        mass_count, spring_count, bone_count, solid, *ends = integers.astype(int).tolist()
        if not (2 <= mass_count <= self.limits.max_masses and min(spring_count, bone_count) >= 0):
            raise SettingError(
                f"a body has {mass_count} masses, {spring_count} springs and {bone_count} bones; "
                f"expected 2 to {self.limits.max_masses} masses and no negative count"
            )
        links = tuple(zip(ends[::2], ends[1::2], strict=True))[: spring_count + bone_count]
        placeholder_positions = tuple(
            (0.1 * mass, 0.1 * (mass * mass % 7)) for mass in range(mass_count)
        )
        body = Body(
            placeholder_positions,
            links[:spring_count],
            links[spring_count:],
            self.initial_body.stiffness,
            EVOLVED_BODY_NAME,
            solid=bool(solid),
        )
        body.validate()
        world = cast(SupportsBodyEvolution, self.world).replace_body(body)
        network = replace(self.network, spaces=world.spaces)
        scales, start = np.zeros(self.genome_size, np.float32), self._position_slice.start
        scales[start : start + 2 * mass_count] = (
            POSITION_SCALE * self.limits.max_span / self._position_unit
        )
        scales[self._position_slice.stop :][: network.genome_size] = network.gene_scales
        return _Topology(body, world, network, scales, zlib.crc32(topology_bytes))

    def _decode_positions(self, genomes: FloatArray, topology: _Topology) -> NDArray[np.float64]:
        """Return the mass positions, of shape (n, masses, 2), with the spacing limits enforced.

        Genes that equal the initial positions in float32 decode to those positions exactly.
        """
        mass_count, start = len(topology.body.masses), self._position_slice.start
        genes = genomes[:, start : start + 2 * mass_count].reshape(-1, mass_count, 2)
        positions = genes * np.float64(self._position_unit)
        if mass_count == len(self._initial_positions):
            is_initial = (positions == self._initial_positions.astype(np.float32)).all(axis=(1, 2))
            enforce_spacing(positions, self.limits.max_span, self.limits.min_gap)
            positions[is_initial] = self._initial_positions
        else:
            enforce_spacing(positions, self.limits.max_span, self.limits.min_gap)
        return positions

    def _encode_body(self, body: Body, weights: FloatArray | tuple[()] = ()) -> FloatArray:
        """Return the genome of `body` and `weights`. Omitted weights are zero."""
        if (
            len(body.masses) > self.limits.max_masses
            or _HEADER_SIZE + 2 * len(body.links) > self._position_slice.start
        ):
            raise SettingError("the body is larger than this run's limits")
        genome = np.zeros(self.genome_size, np.float32)
        counts = len(body.masses), len(body.springs), len(body.bones), body.solid
        genome[: _HEADER_SIZE + 2 * len(body.links)] = (
            np.append(counts, body.links) * _INTEGER_SCALE
        )
        genome[self._position_slice][: 2 * len(body.masses)] = (
            np.ravel(body.masses) / self._position_unit
        )
        genome[self._position_slice.stop :][: len(weights)] = weights
        return clip_weights(genome)

    def _encode_morphology(self, morphology: Morphology, parent: FloatArray | None) -> FloatArray:
        """Return the genome of `morphology`, with the weights that it inherits from `parent`."""
        genome = self._encode_body(morphology.to_body(self.initial_body.stiffness))
        if parent is not None:
            network, start = self._get_topology(genome).network, self._position_slice.stop
            parent_network = self._get_topology(parent).network
            # `morphology` keeps the parent's mass IDs, so inputs and outputs keep their names.
            world = cast(SupportsBodyEvolution, self.world)
            names = world.get_port_names([*morphology.masses], morphology.springs)
            weights = network.inherit_weights(parent_network, parent[start:], names)
            genome[start : start + network.genome_size] = weights
        return genome


class _FixedTopologyEncoding(BodyEncoding):
    """Mutates positions and weights, but never adds, removes or converts a part."""

    def mutate_structure(
        self, offspring: FloatArray, key: RandomKey, rate: float = 0, elite_count: int = 0
    ) -> FloatArray:
        return offspring


def _describe_body(body: Body) -> list[str]:
    return [f"{len(body.masses)} masses", format_count(len(body.links), "link")]


def create_sampler(key: RandomKey, index: int) -> UniformSampler:
    """Return a source of uniform numbers in [0, 1), determined by `key` and `index`."""

    def generate_values() -> Iterator[float]:
        for block in itertools.count():
            stream = FIRST_BODY_MUTATION_STREAM + 1000 * index + block
            yield from ((sample_uniform(key, 1, 64, stream)[0].astype(float) + 1) / 2).tolist()

    return generate_values().__next__
