"""Explains NEAT: offspring allocation, the alignment of the parents' links, and mutation."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tui_evo.analysis.explanations.figures import (
    ExplanationStep,
    GeneChart,
    GeneRow,
    LabeledGenome,
    ReplayGroup,
    Role,
    ScoreBars,
    SpeciesAllocation,
    SpeciesChart,
)
from tui_evo.analysis.explanations.offspring import (
    GenerationPreview,
    build_ranked_bars,
    explain_evaluation,
    explain_extinctions,
    explain_generic,
)
from tui_evo.arrays import FloatArray, IndexArray
from tui_evo.genomes.neat import LinkGene, NeatEncoding
from tui_evo.strategies.neat import Neat
from tui_evo.text import format_count

_MAX_BARS = 60  # members of a species in a figure, so that each has its own bar
_ALIGNMENT_LEGEND = {Role.MATCHING: "matching", Role.DISJOINT: "disjoint", Role.EXCESS: "excess"}


class LinkAlignment:
    """Aligns the links of several genomes, with one column for each innovation number."""

    def __init__(
        self, encoding: NeatEncoding, genomes: Sequence[FloatArray], names: dict[int, str]
    ) -> None:
        """Align `genomes`. `names` has the display name of each node ID."""
        self._encoding = encoding
        links = {
            link.innovation: link for genome in genomes for link in encoding.get_link_genes(genome)
        }
        self.innovations = sorted(links)
        sorted_links = (links[innovation] for innovation in self.innovations)
        self.column_names = [f"{names[link.source]}→{names[link.target]}" for link in sorted_links]

    def build_row(self, label: str, genome: FloatArray, roles: IndexArray | Role) -> GeneRow:
        """Return the weights of `genome` by column. Disabled links fade; missing ones are NaN."""
        links = self._align_links(genome)
        weights = np.array([link.weight if link else np.nan for link in links], np.float32)
        is_disabled = [link is not None and not link.enabled for link in links]
        return GeneRow(
            label, weights, np.where(is_disabled, Role.FADED, roles), has_role_letters=True
        )

    def classify_links(self, first: FloatArray, second: FloatArray) -> IndexArray:
        """Return each column's role for two genomes: matching, disjoint or excess.

        A link that only one has is excess if it follows the other's last, and otherwise disjoint.
        """
        in_first, in_second = (
            {link.innovation for link in self._encoding.get_link_genes(genome)}
            for genome in (first, second)
        )
        is_matching = np.isin(self.innovations, list(in_first & in_second))
        excess_threshold = min(max(in_first, default=-1), max(in_second, default=-1))
        is_excess = np.greater(self.innovations, excess_threshold)
        return np.select([is_matching, is_excess], [Role.MATCHING, Role.EXCESS], Role.DISJOINT)

    def _align_links(self, genome: FloatArray) -> list[LinkGene | None]:
        links = {link.innovation: link for link in self._encoding.get_link_genes(genome)}
        return [links.get(innovation) for innovation in self.innovations]


def explain_neat(preview: GenerationPreview, child: int) -> list[ExplanationStep]:
    """Explain offspring `child`: its species, parents, crossover, mutation and score."""
    strategy, previous = preview.strategy, preview.previous
    assert isinstance(strategy, Neat) and previous.species is not None
    if strategy.is_restart_due(preview.state):
        return explain_generic(preview, child)
    encoding = strategy.encoding
    unmutated = strategy.get_unmutated_offspring(preview.state, previous, preview.key, child)
    parents, individual = preview.get_parents(child, previous.scores), preview.get_child(child)
    family = ReplayGroup([*parents, individual])
    names = _build_node_names(encoding, [member.genome for member in family.individuals])
    is_elite = child < len({*previous.species[preview.offspring.parents[:, 0]].tolist()})
    parents_sentence, bars = _describe_parents(preview, child, parents, is_elite)
    variation_steps = [
        *_explain_crossover(encoding, parents, unmutated, names),
        _explain_mutation(encoding, unmutated, individual.genome, names, is_elite),
    ]
    evaluation_step = explain_evaluation(preview, child, parents)
    return [
        _explain_speciation(preview, child),
        ExplanationStep("Parents", parents_sentence, [bars, ReplayGroup(parents)]),
        *(step._replace(figures=[*step.figures, family, bars]) for step in variation_steps),
        evaluation_step._replace(
            figures=[*evaluation_step.figures[:2], *variation_steps[-1].figures]
        ),
        explain_extinctions(preview, family),
    ]


def _build_node_names(encoding: NeatEncoding, genomes: Sequence[FloatArray]) -> dict[int, str]:
    """Return a name for each node ID in `genomes`: s1… for inputs, u1… hidden, c1… for outputs."""
    ids = sorted({node for genome in genomes for node in encoding.get_node_ids(genome)})
    input_count = len(encoding.network.spaces.observation_names)
    output_count = len(encoding.network.spaces.action_names)
    counts = {"s": input_count, "u": len(ids) - input_count - output_count, "c": output_count}
    names = [f"{letter}{index + 1}" for letter, count in counts.items() for index in range(count)]
    return dict(zip(ids, names, strict=True))


def _explain_speciation(preview: GenerationPreview, child: int) -> ExplanationStep:
    previous, first_parents = preview.previous, preview.offspring.parents[:, 0]
    assert previous.species is not None
    ranked_labels = previous.species[previous.ranking].tolist()
    species = int(previous.species[first_parents[child]])
    member_counts = Counter(ranked_labels)
    offspring_counts = Counter(previous.species[first_parents].tolist())
    best_rows = {label: previous.ranking[ranked_labels.index(label)] for label in member_counts}
    rows = [
        SpeciesAllocation(
            label, previous.scores[row], member_counts[label], offspring_counts[label]
        )
        for label, row in best_rows.items()
    ]
    sentence = (
        f"Like networks form {len(rows):,} species. Each earns children by its members' mean "
        f"standing, not their number: this child's, species {species}, earns "
        f"{offspring_counts[species]:,}."
        if len(rows) > 1
        else f"All {len(ranked_labels):,} creatures are of one species, so any new shape must "
        "compete with the best at once."
    )
    representatives = [
        LabeledGenome(f"Species {label}", Role.PLAIN, previous.genomes[row], previous.scores[row])
        for label, row in list(best_rows.items())[:3]
    ]
    title = f"Species of generation {preview.generation - 1:,}"
    return ExplanationStep(
        "Species", sentence, [SpeciesChart(title, rows, species), ReplayGroup(representatives)]
    )


def _describe_parents(
    preview: GenerationPreview, child: int, parents: list[LabeledGenome], is_elite: bool
) -> tuple[str, ScoreBars]:
    """Return a sentence on the parents of `child`, and bars of the members of their species."""
    previous, rows = preview.previous, preview.offspring.parents[child].tolist()
    assert previous.species is not None
    species = previous.species[rows[0]]
    members = previous.ranking[previous.species[previous.ranking] == species].tolist()
    roles = {members.index(row): parent.role for row, parent in zip(rows, parents, strict=False)}
    listed_ranks = " and ".join(f"{rank + 1:,}" for rank in roles)
    if is_elite:
        sentence = (
            f"This child is a copy of the best of species {species}, which passes on unchanged."
        )
    else:
        subject = "one parent ranks" if len(parents) == 1 else "two parents rank"
        sentence = (
            f"Only the best of a species breed, and only with each other. This child's {subject} "
            f"{listed_ranks} of the {len(members):,} in species {species}."
        )
    legend = {parent.role: parent.name for parent in parents}
    shown = members[: max(_MAX_BARS, *(rank + 1 for rank in roles))]
    title = (
        f"Species {species}" if shown == members else f"The top {len(shown):,} of species {species}"
    )
    return sentence, build_ranked_bars(title, previous.scores[shown], roles, legend)


def _explain_crossover(
    encoding: NeatEncoding,
    parents: list[LabeledGenome],
    unmutated: FloatArray,
    names: dict[int, str],
) -> list[ExplanationStep]:
    alignment = LinkAlignment(encoding, [parent.genome for parent in parents], names)
    gene_rows = [alignment.build_row(parent.name, parent.genome, parent.role) for parent in parents]
    child_row, legend = alignment.build_row("Child", unmutated, Role.CHILD), {Role.FADED: "off"}
    figure = GeneChart("Links", gene_rows, legend, alignment.column_names, labels_all_columns=True)
    if len(parents) == 1:
        links = format_count(len(alignment.column_names), "link")
        alignment_sentence = f"With only one parent, there is nothing to line its {links} up with."
        crossover_sentence = "The child starts as a copy of its parent."
    else:
        link_roles = alignment.classify_links(parents[0].genome, parents[1].genome)
        matching, disjoint, excess = (int((link_roles == role).sum()) for role in _ALIGNMENT_LEGEND)
        alignment_sentence = (
            f"Links line up by innovation number: {matching:,} matching, {disjoint:,} disjoint "
            f"(the other parent lacks it) and {excess:,} excess (beyond the other's last)."
        )
        crossover_sentence = (
            "The child has the links of A, the fitter. Where B has them too, their weights all "
            "move by one random share of the gap, towards B's or away."
        )
        figure = figure._replace(legend=_ALIGNMENT_LEGEND | legend, column_roles=link_roles)
    return [
        ExplanationStep("Line-up", alignment_sentence, [figure]),
        ExplanationStep(
            "Crossover", crossover_sentence, [figure._replace(rows=[*gene_rows, child_row])]
        ),
    ]


def _explain_mutation(
    encoding: NeatEncoding,
    unmutated: FloatArray,
    genome: FloatArray,
    names: dict[int, str],
    is_elite: bool,
) -> ExplanationStep:
    alignment = LinkAlignment(encoding, [unmutated, genome], names)
    before, after = (
        alignment.build_row("Before", version, Role.PLAIN) for version in (unmutated, genome)
    )
    was_enabled = ~np.isnan(before.genes) & (before.roles != Role.FADED)
    is_enabled = after.roles != Role.FADED
    is_new = is_enabled & ~was_enabled
    is_perturbed = is_enabled & was_enabled & (before.genes != after.genes)
    roles = np.select([is_new, is_perturbed], [Role.NEW, Role.MUTATED], after.roles)
    weight_summary = (
        f"changes {is_perturbed.sum():,} of {format_count(int(was_enabled.sum()), 'weight')}"
    )
    new_nodes = [
        names[node]
        for node in encoding.get_node_ids(genome)
        if node not in encoding.get_node_ids(unmutated)
    ]
    new_links = ", ".join(alignment.column_names[index] for index in np.flatnonzero(is_new))
    if is_elite:
        sentence = "The best of a species is never mutated, so what it found cannot be lost."
    elif new_nodes:
        sentence = (
            f"Mutation {weight_summary}, splits a link with the new unit {new_nodes[0]}, "
            f"and adds {new_links}."
        )
    elif new_links:
        sentence = f"Mutation {weight_summary}, and adds the link {new_links}."
    else:
        sentence = f"Mutation {weight_summary}. This time it adds no unit and no link."
    gene_rows = [
        before._replace(has_role_letters=False),
        GeneRow("Child", after.genes, roles, has_role_letters=True),
    ]
    legend = {Role.NEW: "new", Role.MUTATED: "changed", Role.FADED: "off"}
    return ExplanationStep(
        "Mutation",
        sentence,
        [GeneChart("Links", gene_rows, legend, alignment.column_names, labels_all_columns=True)],
    )
