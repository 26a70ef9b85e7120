"""The compiled loops of NEAT: speciation, offspring allocation and parent selection.

The species table has a row for each living species, best first. The best genome of the species in
row i is copied to row i of the next generation, where it represents that species.
"""

import numpy as np

from tui_evo.arrays import FloatArray, IndexArray, RandomKey, ScoreArray
from tui_evo.genomes.kernels import compute_distance
from tui_evo.jit.decorators import inline, kernel
from tui_evo.jit.random import derive_stream, draw_bits, to_bounded_int
from tui_evo.jit.seeds import PARENT_SELECTION_POSITION
from tui_evo.networks.neat_layout import NeatLayout
from tui_evo.strategies.neat.state import MAX_LABEL, SelectionParams, SpeciesTable

MIN_THRESHOLD, MAX_THRESHOLD = 0.01, 10_000.0
_THRESHOLD_STEP = 1.25


@kernel
def assign_species(
    layout: NeatLayout,
    genomes: FloatArray,
    old_labels: ScoreArray,
    threshold: float,
    last_label: int,
    representatives: IndexArray,
    genome_labels: IndexArray,
) -> None:
    """Fill `genome_labels` with the species of each genome.

    A genome joins the nearest species. If that is farther than `threshold`, and the scratch array
    `representatives` is not full, the genome represents a species itself. An elite then keeps its
    label from `old_labels`, and any other genome gets the next label after `last_label`.
    """
    species_count, elite_count, new_label = 0, _count_species(old_labels), last_label
    for row in range(len(genomes)):
        nearest, min_distance = 0, np.inf
        for species in range(species_count):
            distance = compute_distance(layout, genomes[row], genomes[representatives[species]])
            if distance < min_distance:
                nearest, min_distance = representatives[species], distance
        if species_count == 0 or (
            min_distance > threshold and species_count < len(representatives)
        ):
            if row >= elite_count:
                new_label = new_label % MAX_LABEL + 1
            representatives[species_count] = row
            genome_labels[row] = int(old_labels[row]) if row < elite_count else new_label
            species_count += 1
        else:
            genome_labels[row] = genome_labels[nearest]


@kernel
def update_species_table(
    scores: ScoreArray,
    ranking: IndexArray,
    labels: IndexArray,
    params: SelectionParams,
    threshold: float,
    last_label: int,
    old_table: SpeciesTable,
    table: SpeciesTable,
    member_counts: ScoreArray,
) -> tuple[float, int]:
    """Fill `table` with the successor of `old_table`. Return the new threshold and last label.

    `table` and the scratch array `member_counts`, of shape (MAX_SPECIES,), must be all zeros.
    """
    species_count, rank_fitness = 0, 0.0
    for rank in range(len(ranking)):
        row = ranking[rank]
        if scores[row] == -np.inf:
            rank_fitness = 0.0
        elif rank == 0 or scores[row] < scores[ranking[rank - 1]]:
            rank_fitness = 1.0
            for _ in range(params.rank_exponent):
                rank_fitness *= 1 - rank / len(ranking)
        species = _find_label(table.labels, species_count, labels[row])
        if species == species_count:
            _init_species_row(old_table, labels[row], scores[row], table, species)
            species_count += 1
        table.shared_fitness[species] += rank_fitness
        member_counts[species] += 1

    total_fitness, new_label_count = 0.0, 0
    for species in range(species_count):
        table.shared_fitness[species] /= member_counts[species]
        total_fitness += table.shared_fitness[species]
        label = int(table.labels[species])
        if _find_label(old_table.labels, len(old_table.labels), label) == len(old_table.labels):
            new_label_count = max(new_label_count, (label - last_label - 1) % MAX_LABEL + 1)
    step = _THRESHOLD_STEP if species_count > params.target_species_count else 1 / _THRESHOLD_STEP
    if species_count != params.target_species_count:
        threshold = min(max(threshold * step, MIN_THRESHOLD), MAX_THRESHOLD)

    survivor_count = 1  # the best species always survives
    for species in range(1, species_count):
        has_offspring = (
            table.shared_fitness[species] * len(ranking) > params.min_offspring * total_fitness
        )
        if has_offspring and table.stagnation_counts[species] < params.max_stagnation:
            for column in table:
                column[survivor_count] = column[species]
            survivor_count += 1
    for species in range(survivor_count, species_count):
        for column in table:
            column[species] = 0
    return threshold, (last_label + new_label_count - 1) % MAX_LABEL + 1


@kernel
def select_parents(
    ranking: IndexArray,
    labels: IndexArray,
    table: SpeciesTable,
    key: RandomKey,
    params: SelectionParams,
    members: IndexArray,
    parents: IndexArray,
) -> int:
    """Fill `parents`, of shape (n, 2), with the fitter parent first. Return the elite count.

    Each species gets one elite, and other offspring in proportion to its shared fitness. `members`
    is scratch space with the shape of `ranking`.
    """
    species_count, total_fitness = min(_count_species(table.labels), len(parents)), 0.0
    for species in range(species_count):
        total_fitness += table.shared_fitness[species]
    child, cumulative_fitness = species_count, 0.0
    for species in range(max(species_count, 1)):
        members[0], member_count = ranking[0], 0
        for row in ranking:
            if labels[row] == table.labels[species]:
                members[member_count] = row
                member_count += 1
        parents[species, 0] = parents[species, 1] = members[0]
        cumulative_fitness += table.shared_fitness[species]
        end = len(parents)
        if species < species_count - 1 and total_fitness > 0:
            end = species_count + int(
                (len(parents) - species_count) * cumulative_fitness / total_fitness + 0.5
            )
            end = min(end, len(parents))
        eligible_count = min(int(member_count * params.survival_fraction) + 2, max(member_count, 1))
        while child < end:
            stream = draw_bits(derive_stream(key, child), PARENT_SELECTION_POSITION)
            first_rank = min(
                to_bounded_int(draw_bits(stream, 0), eligible_count),
                to_bounded_int(draw_bits(stream, 1), eligible_count),
            )
            second_rank = first_rank
            if to_bounded_int(draw_bits(stream, 2), 1 << 24) < params.crossover_rate * (1 << 24):
                second_rank = to_bounded_int(draw_bits(stream, 3), eligible_count)
            parents[child, 0] = members[min(first_rank, second_rank)]
            parents[child, 1] = members[max(first_rank, second_rank)]
            child += 1
    return species_count


@inline
def _init_species_row(
    old_table: SpeciesTable, label: int, best_score: float, table: SpeciesTable, row: int
) -> None:
    """Fill `table`'s `row` for species `label`, continuing its stagnation count if it has one."""
    table.labels[row], table.best_scores[row] = label, best_score
    old_row = _find_label(old_table.labels, len(old_table.labels), label)
    if old_row < len(old_table.labels) and best_score <= old_table.best_scores[old_row]:
        table.best_scores[row] = old_table.best_scores[old_row]
        table.stagnation_counts[row] = old_table.stagnation_counts[old_row] + 1


@inline
def _count_species(labels: ScoreArray) -> int:
    return _find_label(labels, len(labels), 0)


@inline
def _find_label(labels: ScoreArray, count: int, label: int) -> int:
    """Return the index of `label` among the first `count` of `labels`, or else `count`."""
    for species in range(count):
        if labels[species] == label:
            return species
    return count
