"""A preview of a run's next generation, and the explanation steps that strategies share.

Throughout, `child` is an index into the preview's offspring, and ranks start at 0 for the best.
"""

import math
from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import numpy as np

from tui_evo.analysis.explanations.figures import (
    ExplanationStep,
    Figure,
    GeneChart,
    GeneRow,
    LabeledGenome,
    Legend,
    ReplayGroup,
    Role,
    ScoreBars,
)
from tui_evo.arrays import FloatArray, IndexArray, RandomKey, ScoreArray
from tui_evo.bodies.body import Link
from tui_evo.genomes.body import BodyEncoding
from tui_evo.parallel.threads import Threads
from tui_evo.strategies.base import NO_PARENT, EvaluatedPopulation, Offspring, Strategy

PARENT_LABELS = ("Parent A", Role.PARENT_A), ("Parent B", Role.PARENT_B)
_MAX_LISTED_CHANGES = 4  # in one sentence


class BodyChange(NamedTuple):
    """One structural difference between a parent's body and its child's."""

    description: str
    before: tuple[int, ...] = ()  # the affected masses, by their indices in the parent
    after: tuple[int, ...] = ()  # the same, by their indices in the child


def find_body_changes(
    encoding: BodyEncoding, before: FloatArray, after: FloatArray
) -> list[BodyChange]:
    """Return the structural mutations that turned the genome `before` into `after`."""
    if np.array_equal(before, after):
        return []
    old_body, new_body = encoding.decode_body(before), encoding.decode_body(after)
    old_positions, new_positions = (
        list(map(tuple, genes[: 2 * len(body.masses)].reshape(-1, 2).tolist()))
        for genes, body in (
            (encoding.get_inheritable_genes(before), old_body),
            (encoding.get_active_genes(after), new_body),
        )
    )
    changes: list[BodyChange] = []
    new_indices: dict[int, int] = {}  # by old index, for each mass that remains
    opcodes = SequenceMatcher(None, old_positions, new_positions).get_opcodes()
    for tag, old_start, old_end, new_start, new_end in opcodes:
        matches = dict(zip(range(old_start, old_end), range(new_start, new_end), strict=False))
        new_indices |= matches
        if tag == "replace":
            changes += [BodyChange(f"mass {a} moves", (a,), (b,)) for a, b in matches.items()]
        for mass in range(old_start + len(matches), old_end):
            link_count = sum(mass in link for link in old_body.links)
            changes.append(
                BodyChange(f"mass {mass} is removed with its {link_count} links", before=(mass,))
            )
        for mass in range(new_start + len(matches), new_end):
            neighbors = ", ".join(
                map(str, sorted(a + b - mass for a, b in new_body.links if mass in (a, b)))
            )
            changes.append(BodyChange(f"a new mass {mass} is linked to {neighbors}", after=(mass,)))

    link_types = {
        frozenset(link): _get_link_type(link, new_body.springs) for link in new_body.links
    }
    for a, b in old_body.links:
        if a in new_indices and b in new_indices:
            old_type = _get_link_type((a, b), old_body.springs)
            link = (new_indices[a], new_indices[b])
            new_type = link_types.pop(frozenset(link), None)
            if new_type != old_type:
                outcome = f"becomes a {new_type}" if new_type else "is removed"
                changes.append(BodyChange(f"{old_type} {a}-{b} {outcome}", (a, b), link))
    old_indices = {new_index: mass for mass, new_index in new_indices.items()}
    for pair, link_type in link_types.items():
        if pair <= old_indices.keys():
            a, b = sorted(pair)
            old_a, old_b = old_indices[a], old_indices[b]
            description = f"{link_type} {old_a}-{old_b} is added"
            changes.append(BodyChange(description, (old_a, old_b), (a, b)))
    return changes


def explain_body_change(
    encoding: BodyEncoding, parent: LabeledGenome, aligned_genome: FloatArray, child: LabeledGenome
) -> ExplanationStep:
    """Return the step on how the body of `child` differs, with the first change highlighted.

    `aligned_genome` is the child's genome before structural mutation.
    """
    changes = find_body_changes(encoding, aligned_genome, child.genome)
    if changes:
        listed = "; ".join(change.description for change in changes[:_MAX_LISTED_CHANGES])
        sentence = (
            f"The body changes: {listed}{'; …' if len(changes) > _MAX_LISTED_CHANGES else '.'}"
        )
    else:
        mass_count = int(encoding.count_masses(aligned_genome))
        old_positions, new_positions = (
            encoding.get_active_genes(genome)[: 2 * mass_count].reshape(-1, 2)
            for genome in (parent.genome, aligned_genome)
        )
        moved_count = (old_positions != new_positions).any(axis=1).sum()
        sentence = (
            f"No part is added, removed or turned this time, and {moved_count} of the "
            f"{mass_count} masses got another place than in {parent.name}."
        )
    _, before, after = changes[0] if changes else BodyChange("")
    replays = [
        parent._replace(highlighted_port=_format_port_name(before)),
        child._replace(highlighted_port=_format_port_name(after)),
    ]
    return ExplanationStep("Body", sentence, [ReplayGroup(replays)])


def _get_link_type(link: Link, springs: tuple[Link, ...]) -> str:
    return "spring" if link in springs else "bone"


def _format_port_name(masses: tuple[int, ...]) -> str:
    """Return the name of the observation that belongs to one mass, or to the link between two."""
    return f"{'contact' if len(masses) == 1 else 'strain'} {'-'.join(map(str, masses))}"


class GenerationPreview(NamedTuple):
    """The next generation of a run, created and evaluated without advancing the run."""

    strategy: Strategy
    state: Any  # the strategy's state before this generation
    previous: EvaluatedPopulation  # the run's current population
    key: RandomKey  # (seed, the previewed generation's number)
    offspring: Offspring
    evaluated: EvaluatedPopulation  # `offspring` after evaluation
    next_state: Any
    aligned_genomes: FloatArray  # `offspring.genomes` before any structural mutation

    @classmethod
    def compute(
        cls,
        strategy: Strategy,
        state: Any,
        previous: EvaluatedPopulation,
        key: RandomKey,
        threads: Threads,
    ) -> GenerationPreview:
        """Return the generation that the run will create from `state`, `previous` and `key`."""
        encoding, offspring = strategy.encoding, strategy.ask(state, previous, key)
        evaluated = strategy.evaluate(state, offspring.genomes, key, threads)
        parent_pool = strategy.get_parent_pool(state, previous)
        parents = encoding.filter_compatible_parents(parent_pool, offspring.parents)
        offspring, aligned_genomes = offspring._replace(parents=parents), offspring.genomes
        if (fixed_encoding := encoding.disable_structural_mutation()) is not encoding:
            fixed_strategy = type(strategy)(fixed_encoding, strategy.settings)
            aligned_genomes = fixed_strategy.ask(state, previous, key).genomes
        next_state = strategy.tell(state, evaluated)
        return cls(
            strategy, state, previous, key, offspring, evaluated, next_state, aligned_genomes
        )

    @property
    def generation(self) -> int:
        """The number of the previewed generation."""
        return self.key[1]

    @property
    def parent_pool(self) -> FloatArray:
        """The genomes to which `offspring.parents` refer."""
        return self.strategy.get_parent_pool(self.state, self.previous)

    def get_aligned_child(self, child: int) -> LabeledGenome:
        """Return offspring `child` before structural mutation, aligned with its parents' genes."""
        return LabeledGenome("Child", Role.CHILD, self.aligned_genomes[child])

    def format_fitness(self, fitness: float) -> str:
        """Return `fitness` as display text. Any non-finite value shows as no score."""
        return self.strategy.encoding.world.format_fitness(
            fitness if math.isfinite(fitness) else math.nan
        )

    def get_child(self, child: int) -> LabeledGenome:
        """Return offspring `child` with its score."""
        return LabeledGenome(
            "Child", Role.CHILD, self.offspring.genomes[child], self.evaluated.scores[child]
        )

    def build_previous_bars(self, roles: Mapping[int, Role], legend: Legend) -> ScoreBars:
        """Return bars for `previous` in selection order, with `roles` by rank."""
        scores = self.previous.scores[self.previous.selection_ranking]
        return build_ranked_bars(f"Generation {self.generation - 1:,}", scores, roles, legend)

    def get_parents(self, child: int, scores: ScoreArray | None) -> list[LabeledGenome]:
        """Return the 0 to 2 distinct parents of `child`. `scores` are the parent pool's, if any."""
        rows = [row for row in dict.fromkeys(self.offspring.parents[child]) if row != NO_PARENT]
        return [
            LabeledGenome(
                name, role, self.parent_pool[row], None if scores is None else scores[row]
            )
            for (name, role), row in zip(PARENT_LABELS, rows, strict=False)
        ]


def find_rank(row: int, ranking: IndexArray) -> int:
    """Return the index of `row` in `ranking`."""
    return int(np.flatnonzero(ranking == row)[0])


def build_ranked_bars(
    title: str, sorted_scores: ScoreArray, roles: Mapping[int, Role], legend: Legend
) -> ScoreBars:
    """Return bars for `sorted_scores`, which are best first, with `roles` by rank."""
    bar_roles = np.full(len(sorted_scores), Role.PLAIN)
    bar_roles[list(roles)] = list(roles.values())
    return ScoreBars(f"{title}, best first", sorted_scores, bar_roles, legend)


def build_family_chart(
    preview: GenerationPreview, parents: list[LabeledGenome], child: LabeledGenome
) -> GeneChart:
    """Return a chart of the active genes of `parents` and `child`."""
    gene_rows = [
        GeneRow(member.name, preview.strategy.encoding.get_active_genes(member.genome), member.role)
        for member in (*parents, child)
    ]
    return GeneChart("Genes", gene_rows, {})


def explain_structural_mutation(
    preview: GenerationPreview, child: int, parents: list[LabeledGenome]
) -> list[ExplanationStep]:
    """Return the step on the body of `child`, or no step if it has no evolving body or parent."""
    encoding = preview.strategy.encoding
    if not (parents and isinstance(encoding, BodyEncoding)):
        return []
    return [
        explain_body_change(
            encoding, parents[0], preview.aligned_genomes[child], preview.get_child(child)
        )
    ]


def explain_evaluation(
    preview: GenerationPreview, child: int, parents: list[LabeledGenome]
) -> ExplanationStep:
    """Return the step that compares the score of `child` with its parents' and its generation's."""
    evaluated, individual = preview.evaluated, preview.get_child(child)
    rank = find_rank(child, evaluated.ranking)
    parent_scores = " and ".join(
        f"{parent.name}'s {preview.format_fitness(parent.score)}"
        for parent in parents
        if parent.score is not None
    )
    comparison = f", against {parent_scores}," if parent_scores else ""
    sentence = (
        f"The child scores {preview.format_fitness(evaluated.scores[child])}{comparison} and ranks "
        f"{rank + 1:,} of {len(evaluated.ranking):,} in generation {preview.generation:,}."
    )
    bars = build_ranked_bars(
        f"Generation {preview.generation:,}",
        evaluated.scores[evaluated.ranking],
        {rank: Role.CHILD},
        {Role.CHILD: "this child"},
    )
    figures: list[Figure] = [ReplayGroup([*parents, individual]), bars]
    # After a structural mutation, the genes no longer align with the parents'.
    if np.array_equal(individual.genome, preview.aligned_genomes[child]):
        figures.append(build_family_chart(preview, parents, individual))
    return ExplanationStep("Trial", sentence, figures)


def explain_extinctions(preview: GenerationPreview, replays: ReplayGroup) -> ExplanationStep:
    """Return the step on individuals without offspring. The pool must be `preview.previous`."""
    previous, generation = preview.previous, preview.generation - 1
    ranking = previous.selection_ranking
    has_offspring = np.isin(ranking, preview.offspring.parents)
    bars = ScoreBars(
        f"Generation {generation:,}, best first",
        previous.scores[ranking],
        np.where(has_offspring, Role.PLAIN, Role.FADED),
        {Role.PLAIN: "left a child", Role.FADED: "left none"},
    )
    sentence = (
        f"Once all {len(preview.offspring.genomes):,} children are bred, "
        f"{(~has_offspring).sum():,} of generation {generation:,} have left no child, and their "
        "lines end here."
    )
    return ExplanationStep("Deaths", sentence, [bars, replays])


def explain_generic(preview: GenerationPreview, child: int) -> list[ExplanationStep]:
    """Explain offspring `child` of any strategy, from its parents and its genes alone."""
    previous, individual = preview.previous, preview.get_child(child)
    is_pool_previous = preview.parent_pool is previous.genomes
    parents = preview.get_parents(child, previous.scores if is_pool_previous else None)
    replays, ranking = ReplayGroup([*parents, individual]), previous.selection_ranking
    roles = {}
    if not parents:
        parents_sentence = (
            "This child has no parent: nothing of the last generation passes on to it."
        )
        chart = build_family_chart(preview, [], individual)
        genes_sentence = preview.strategy.encoding.describe_random_genome(len(chart.rows[0].genes))
    else:
        if is_pool_previous:
            rows = zip(preview.offspring.parents[child], parents, strict=False)
            roles = {find_rank(row, ranking): parent.role for row, parent in rows}
            source = "ranked " + " and ".join(f"{rank + 1:,}" for rank in roles)
        else:
            source = "from the genomes that the strategy keeps"
        parents_sentence = (
            f"This child has {'one parent' if len(parents) == 1 else 'two parents'}, {source}."
        )
        *gene_rows, child_row = build_family_chart(
            preview, parents, preview.get_aligned_child(child)
        ).rows
        gene_roles = np.full(len(child_row.genes), Role.MUTATED)
        for gene_row in reversed(gene_rows):
            gene_roles[gene_row.genes == child_row.genes] = gene_row.roles
        legend = {parent.role: f"as in {parent.name}" for parent in parents} | {Role.MUTATED: "new"}
        chart = GeneChart(
            "Genes", [*gene_rows, GeneRow("Child", child_row.genes, gene_roles, True)], legend
        )
        new_count = (gene_roles == Role.MUTATED).sum()
        genes_sentence = (
            f"Of its {len(gene_roles):,} genes, {new_count:,} are new and the rest are a parent's."
        )
    parent_legend = {parent.role: parent.name for parent in parents if is_pool_previous}
    bars = preview.build_previous_bars(roles, parent_legend)
    steps = [
        ExplanationStep("Parents", parents_sentence, [bars, replays]),
        ExplanationStep("Genes", genes_sentence, [chart, replays, bars]),
        *explain_structural_mutation(preview, child, parents),
        explain_evaluation(preview, child, parents),
    ]
    return [*steps, explain_extinctions(preview, replays)] if is_pool_previous else steps
