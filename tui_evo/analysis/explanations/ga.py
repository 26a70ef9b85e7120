"""Explains the genetic algorithm: elites, two tournaments, crossover and mutation."""

import numpy as np

from tui_evo.analysis.explanations.figures import (
    ExplanationStep,
    GeneChart,
    GeneRow,
    LabeledGenome,
    ReplayGroup,
    Role,
)
from tui_evo.analysis.explanations.offspring import (
    PARENT_LABELS,
    GenerationPreview,
    explain_evaluation,
    explain_extinctions,
    explain_structural_mutation,
)
from tui_evo.arrays import IndexArray
from tui_evo.networks.base import WEIGHT_LIMIT
lazy from tui_evo.jit.genetics import cross_and_mutate, select_by_tournament

_MAX_LISTED_RANKS = 8  # of tournament entrants, in one sentence


def explain_ga(preview: GenerationPreview, child: int) -> list[ExplanationStep]:
    """Explain offspring `child`. All offspring get the same steps, to make them comparable."""
    previous, settings = preview.previous, preview.strategy.settings
    parents = preview.get_parents(child, previous.scores)
    family = ReplayGroup([*parents, preview.get_child(child)])
    tournament_steps = [
        _explain_tournament(preview, child, parent_index)
        for parent_index in range(2 if settings["crossover"] else 1)
    ]
    bars = tournament_steps[-1].figures[0]
    variation_steps = [
        step._replace(figures=[*step.figures, bars, family])
        for step in _explain_variation(preview, child, parents)
    ]
    variation_steps += explain_structural_mutation(preview, child, parents)
    final_steps = explain_evaluation(preview, child, parents), explain_extinctions(preview, family)
    return [_explain_elitism(preview), *tournament_steps, *variation_steps, *final_steps]


def get_tournament_ranks(preview: GenerationPreview, child: int) -> IndexArray:
    """Return the entrants' ranks in both tournaments of `child`, of shape (2, tournament size)."""
    settings = preview.strategy.settings
    elite_count, size, crossover = (
        settings[name] for name in ("elites", "tournament", "crossover")
    )
    entrants = np.zeros((child + 1, 2, size), np.int64)
    ranking = preview.previous.selection_ranking
    select_by_tournament(ranking, child + 1, preview.key, elite_count, size, crossover, entrants)
    return np.array(entrants[child])


def _get_individual_at_rank(
    preview: GenerationPreview, rank: int, name: str, role: Role
) -> LabeledGenome:
    row = preview.previous.selection_ranking[rank]
    return LabeledGenome(name, role, preview.previous.genomes[row], preview.previous.scores[row])


def _explain_elitism(preview: GenerationPreview) -> ExplanationStep:
    count, elite_count = len(preview.previous.scores), preview.strategy.settings["elites"]
    outcome = (
        f"the top {elite_count:,} will pass into the next generation unchanged, as its elites"
        if elite_count
        else "with no elites even the best must breed to leave a trace"
    )
    bars = preview.build_previous_bars(
        dict.fromkeys(range(elite_count), Role.ELITE), {Role.ELITE: "elite"}
    )
    ranks = {"Best": 0, "Median": count // 2, "Worst": count - 1}
    individuals = [
        _get_individual_at_rank(
            preview, rank, name, Role.ELITE if rank < elite_count else Role.PLAIN
        )
        for name, rank in ranks.items()
    ]
    sentence = f"All {count:,} creatures are ranked by their scores, and {outcome}."
    return ExplanationStep("Elites", sentence, [bars, ReplayGroup(individuals)])


def _explain_tournament(
    preview: GenerationPreview, child: int, parent_index: int
) -> ExplanationStep:
    name, role = PARENT_LABELS[parent_index]
    if child < preview.strategy.settings["elites"]:
        bars = preview.build_previous_bars({child: Role.ELITE}, {Role.ELITE: "this elite"})
        sentence = f"This child is the elite ranked {child + 1:,}, so it needs no tournament."
        return ExplanationStep(
            name,
            sentence,
            [bars, ReplayGroup([_get_individual_at_rank(preview, child, "Elite", Role.ELITE)])],
        )
    entrants = np.sort(get_tournament_ranks(preview, child)).tolist()
    ranks, parent_a_rank = entrants[parent_index], entrants[0][0]
    roles = dict.fromkeys(ranks, Role.ENTRANT)
    legend = {Role.ENTRANT: "drawn, and lost", role: f"wins: {name}"}
    if parent_index and parent_a_rank != ranks[0]:
        roles[parent_a_rank], legend[Role.PARENT_A] = Role.PARENT_A, PARENT_LABELS[0][0]
    roles[ranks[0]] = role
    listed = ", ".join(f"{rank + 1:,}" for rank in ranks[:_MAX_LISTED_RANKS])
    listed += ", …" if len(ranks) > _MAX_LISTED_RANKS else ""
    repeat_note = (
        " (the same creature as Parent A)" if parent_index and parent_a_rank == ranks[0] else ""
    )
    sentence = (
        f"A tournament draws {len(ranks):,} at random, ranked {listed}, and the best of them "
        f"becomes {name}{repeat_note}."
    )
    winner, *losers = list(dict.fromkeys(ranks))[:3]
    individuals = [_get_individual_at_rank(preview, winner, name, role)]
    individuals += [
        _get_individual_at_rank(preview, rank, f"Rank {rank + 1:,}", Role.ENTRANT)
        for rank in losers
    ]
    return ExplanationStep(
        name, sentence, [preview.build_previous_bars(roles, legend), ReplayGroup(individuals)]
    )


def _explain_variation(
    preview: GenerationPreview, child: int, parents: list[LabeledGenome]
) -> list[ExplanationStep]:
    """Return the crossover and mutation steps of `child`.

    Crossing zeros with ones, using the same random numbers, reveals which parent gave each gene.
    """
    encoding, settings = preview.strategy.encoding, preview.strategy.settings
    markers = np.repeat(np.array([[0], [1]], np.float32), encoding.genome_size, axis=1)
    pairs = np.tile([0, len(parents) - 1], (child + 1, 1))
    is_from_b = cross_and_mutate(markers, pairs, preview.key, 0, 0, 0, WEIGHT_LIMIT)[child] == 1
    is_from_b = is_from_b[encoding.get_active_indices(parents[0].genome)]
    parents = [
        parent._replace(genome=encoding.get_active_genes(parent.genome)) for parent in parents
    ]
    crossed_genes = np.where(is_from_b, parents[-1].genome, parents[0].genome)
    genes = encoding.get_active_genes(preview.aligned_genomes[child])
    sources = np.where(is_from_b, Role.PARENT_B, Role.PARENT_A)
    is_mutated = genes != crossed_genes

    parent_rows = [
        GeneRow(
            parent.name, parent.genome, np.where(sources == parent.role, parent.role, Role.FADED)
        )
        for parent in parents
    ]
    legend = {parent.role: f"from {parent.name}" for parent in parents}
    crossover_sentence = (
        f"A coin is tossed for each gene: the child takes {(~is_from_b).sum():,} from Parent A "
        f"and {is_from_b.sum():,} from Parent B."
        if len(parents) == 2
        else f"With only one parent, the child starts as a copy of all its {len(genes):,} genes."
    )
    rank_a, rank_b = get_tournament_ranks(preview, child).min(axis=1)
    has_two_winners = settings["crossover"] and child >= settings["elites"] and rank_a != rank_b
    if has_two_winners and len(parents) == 1:
        crossover_sentence = (
            "Parent B has other links, and unlike bodies do not mix: the child starts as a copy "
            f"of all {len(genes):,} genes of Parent A."
        )
    mutation_sentence = (
        "An elite is never mutated, so the best genes found cannot be lost."
        if child < settings["elites"]
        else f"Each gene has a {settings['mutation'] * 100:g}% chance of a small random change, "
        f"and this time {is_mutated.sum():,} of {len(genes):,} mutate."
    )
    crossover_chart = GeneChart(
        "Genes",
        [*parent_rows, GeneRow("Child", crossed_genes, sources, has_role_letters=True)],
        legend,
    )
    change = np.where(is_mutated, genes - crossed_genes, np.nan)
    mutation_rows = [
        GeneRow("Before", crossed_genes, sources),
        GeneRow.from_difference(change),
        GeneRow("Child", genes, np.where(is_mutated, Role.MUTATED, sources), has_role_letters=True),
    ]
    return [
        ExplanationStep("Crossover", crossover_sentence, [crossover_chart]),
        ExplanationStep(
            "Mutation",
            mutation_sentence,
            [GeneChart("Genes", mutation_rows, legend | {Role.MUTATED: "mutated"})],
        ),
    ]
