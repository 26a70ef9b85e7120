"""Explanations of MAP-Elites and novelty search, which select by behavior."""

import numpy as np

from tui_evo.analysis.explanations.figures import (
    ExplanationStep,
    GeneRow,
    ReplayGroup,
    Role,
    ScoreBars,
)
from tui_evo.analysis.explanations.offspring import (
    GenerationPreview,
    build_family_chart,
    build_ranked_bars,
    explain_evaluation,
    explain_generic,
    explain_structural_mutation,
    find_rank,
)
from tui_evo.strategies.map_elites import MapElitesState
from tui_evo.strategies.novelty import NEIGHBOR_COUNT, NoveltySearch, NoveltyState


def explain_map_elites(preview: GenerationPreview, child: int) -> list[ExplanationStep]:
    """Explain offspring `child`: two elites, their blend, and the competition for one cell."""
    before: MapElitesState = preview.state
    after: MapElitesState = preview.next_state
    scores = before.scores
    parents, individual = preview.get_parents(child, scores), preview.get_child(child)
    if not parents:
        return explain_generic(preview, child)
    ranking = (-scores).argsort(kind="stable")[: np.isfinite(scores).sum()]
    rows = zip(preview.offspring.parents[child], parents, strict=False)
    elite_bars = build_ranked_bars(
        "The holders of niches",
        scores[ranking],
        {find_rank(row, ranking): parent.role for row, parent in rows},
        {parent.role: parent.name for parent in parents},
    )
    chart = build_family_chart(preview, parents, preview.get_aligned_child(child))
    replays = ReplayGroup([*parents, individual])
    change = GeneRow.from_difference(chart.rows[-1].genes - chart.rows[0].genes)
    chart = chart._replace(rows=[*chart.rows[:-1], change, chart.rows[-1]])
    is_cell_won = (after.elites == individual.genome).all(axis=1) & (after.scores > scores)
    if not is_cell_won.any():
        outcome = "another there is at least as good, so it is dropped"
    elif np.isfinite(old_score := scores[is_cell_won][0]):
        outcome = f"it replaces the holder that scored {preview.format_fitness(old_score)}"
    else:
        outcome = "that was empty, so it stays"
    selection_sentence = (
        f"Parents are drawn from the {len(ranking):,} filled niches, whatever their scores."
    )
    single_parent_cause = "The same niche was drawn twice"
    if preview.strategy.encoding.has_own_species:
        single_parent_cause = "No second parent with the same links was drawn"
    blend_sentence = (
        "The child starts from Parent A, moves a little towards or away from Parent B, and "
        "gains noise in every gene."
        if len(parents) == 2
        else f"{single_parent_cause}, so the child is Parent A with noise in every gene."
    )
    return [
        ExplanationStep("Parents", selection_sentence, [elite_bars, replays]),
        ExplanationStep("Blend", blend_sentence, [chart, replays, elite_bars]),
        *explain_structural_mutation(preview, child, parents),
        explain_evaluation(preview, child, parents),
        ExplanationStep(
            "Niche",
            f"The child competes only within its own niche: {outcome}.",
            [replays, elite_bars],
        ),
    ]


def explain_novelty(preview: GenerationPreview, child: int) -> list[ExplanationStep]:
    """Explain offspring `child`. Bars show fitness in order of novelty, to compare the two."""
    assert isinstance(preview.strategy, NoveltySearch)
    state: NoveltyState = preview.state
    parent_count = preview.strategy.parent_count
    previous, evaluated, generation = preview.previous, preview.evaluated, preview.generation
    parents = preview.get_parents(child, previous.scores)
    if not parents:
        return explain_generic(preview, child)
    [parent] = parents
    row = int(preview.offspring.parents[child, 0])
    replays = ReplayGroup([parent, preview.get_child(child)])
    rank = find_rank(row, previous.selection_ranking)
    roles = np.where(np.arange(len(previous.scores)) < parent_count, Role.PLAIN, Role.FADED)
    roles[rank] = parent.role
    parent_bars = ScoreBars(
        f"Generation {generation - 1:,}'s scores, most novel first",
        previous.scores[previous.selection_ranking],
        roles,
        {parent.role: parent.name, Role.PLAIN: "may breed", Role.FADED: "too ordinary"},
    )
    selection_sentence = (
        f"Only the {parent_count:,} most novel breed. This parent ranks {rank + 1:,} by novelty; "
        f"that it ranks {find_rank(row, previous.ranking) + 1:,} by score plays no part."
    )
    rank = find_rank(child, evaluated.selection_ranking)
    offspring_bars = ScoreBars(
        f"Generation {generation:,}'s scores, most novel first",
        evaluated.scores[evaluated.selection_ranking],
        np.where(evaluated.selection_ranking == child, Role.CHILD, Role.PLAIN),
        {Role.CHILD: "this child"},
    )
    novelty_sentence = (
        f"By its distance from the {NEIGHBOR_COUNT} nearest behaviours, among its peers and "
        f"{state.archive_size:,} archived, the child ranks {rank + 1:,}, so it "
        f"{'may breed' if rank < parent_count else 'will not breed'}."
    )
    _, mutation_step, evaluation_step, _ = explain_generic(preview, child)
    return [
        ExplanationStep("Parent", selection_sentence, [parent_bars, replays]),
        ExplanationStep(
            "Mutation", mutation_step.sentence, [mutation_step.figures[0], replays, parent_bars]
        ),
        evaluation_step,
        ExplanationStep("Novelty", novelty_sentence, [offspring_bars, replays]),
    ]
