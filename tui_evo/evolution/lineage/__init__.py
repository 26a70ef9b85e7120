"""A run's ancestry: its family tree, and its diversity over time.

Each generation only appends references to arrays that already exist. These pending generations are
merged into the family tree in batches, which keeps the cost per generation low.
"""

import math
from typing import NamedTuple

import numpy as np

from tui_evo.arrays import FloatArray, IndexArray, ScoreArray
from tui_evo.evolution.lineage.family_tree import (
    FAMILY_STRIDE,
    FamilyTree,
    GenerationRecord,
    LineageTable,
    prune_tree,
)
from tui_evo.genomes import Encoding
lazy from tui_evo.evolution.lineage.indexing import build_lineage_index

MAX_FAMILIES = 64  # per diversity sample; smaller families are omitted
_MAX_PENDING_GENERATIONS = 128
_MAX_PENDING_BYTES = 6_000_000
_SAMPLE_AGE_RATIO = 1.12  # between the run's ages at two consecutive diversity samples
_DIVERSITY_GENOME_COUNT = 16


class DiversitySample(NamedTuple):
    """The genetic diversity and the largest families of one generation."""

    generation: int
    diversity: float
    groups: IndexArray  # family IDs, or species labels if the encoding has species
    fractions: ScoreArray  # of the population, for each group


class Ancestry(NamedTuple):
    """A family tree, with the generations that are not yet merged into it."""

    tree: FamilyTree
    pool_genomes: FloatArray  # one row for each individual in `tree.pool`
    first_generation: int  # the first whose parents are recorded
    diversity_samples: tuple[DiversitySample, ...] = ()
    has_species: bool = False
    pending: tuple[GenerationRecord, ...] = ()

    @classmethod
    def from_founders(cls, pool_genomes: FloatArray, generation: int) -> Ancestry:
        """Return an ancestry whose founders are the parent pool after `generation`."""
        unknown_fitness = np.full(len(pool_genomes), -np.inf)
        founders = LineageTable.create_founders(
            max(generation, 1), generation * FAMILY_STRIDE, unknown_fitness
        )
        no_ancestors = LineageTable.create_founders(1, 0, np.empty(0))
        tree = FamilyTree(no_ancestors, pool_genomes[:0], founders)
        return cls(tree, pool_genomes, generation + 1)

    def add_generation(self, record: GenerationRecord, encoding: Encoding) -> Ancestry:
        """Return a copy with `record` pending, flushed if the pending limits are reached."""
        pending = *self.pending, record
        ancestry = self._replace(pending=pending)
        record_bytes = max(record.population.genomes.nbytes, record.pool_genomes.nbytes)
        if (
            len(pending) == _MAX_PENDING_GENERATIONS
            or len(pending) * record_bytes > _MAX_PENDING_BYTES
        ):
            return ancestry.flush_pending_generations(encoding)
        return ancestry

    def flush_pending_generations(self, encoding: Encoding) -> Ancestry:
        """Return a copy with all pending generations merged into the tree and the samples."""
        if not self.pending:
            return self
        index = build_lineage_index(self.tree, self.pool_genomes, self.pending, encoding)
        ages = [record.generation - self.first_generation + 1 for record in self.pending]
        sample_ages = _compute_sample_ages(ages[0], ages[-1])
        samples = list(self.diversity_samples)
        for record, age, start in zip(self.pending, ages, index.first_indices, strict=True):
            if age in sample_ages:
                families = index.individuals.families[start : start + len(record.parents)]
                samples.append(_sample_diversity(record, families, encoding))
        tree = prune_tree(
            index.individuals,
            index.pool_indices,
            index.champion_index,
            index.gather_genomes,
            encoding.genome_size,
        )
        latest = self.pending[-1]
        has_species = latest.population.species is not None
        return Ancestry(
            tree, latest.pool_genomes, self.first_generation, tuple(samples), has_species
        )


def _compute_sample_ages(min_age: int, max_age: int) -> set[int]:
    """Return the geometrically spaced ages, in generations, at which diversity is sampled."""
    first, last = (int(math.log(age, _SAMPLE_AGE_RATIO)) for age in (min_age, max_age))
    return {math.ceil(_SAMPLE_AGE_RATIO**power) for power in range(first, last + 1)}


def _sample_diversity(
    record: GenerationRecord, families: IndexArray, encoding: Encoding
) -> DiversitySample:
    population, size = record.population, len(families)
    labels = families if population.species is None else population.species
    groups, counts = np.unique(labels, return_counts=True)
    largest = np.argsort(-counts, kind="stable")[:MAX_FAMILIES]
    genomes = population.genomes[:: max(size // _DIVERSITY_GENOME_COUNT, 1)]
    diversity = encoding.compute_diversity(genomes)
    return DiversitySample(record.generation, diversity, groups[largest], counts[largest] / size)
