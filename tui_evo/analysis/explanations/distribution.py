"""Explanations of `es` and `cma`, which sample from a distribution and then update it."""

import numpy as np

from tui_evo.analysis.explanations.figures import (
    ExplanationStep,
    GeneChart,
    GeneRow,
    LabeledGenome,
    ReplayGroup,
    Role,
    ScoreBars,
)
from tui_evo.analysis.explanations.offspring import (
    GenerationPreview,
    build_ranked_bars,
    explain_body_change,
    explain_evaluation,
)
from tui_evo.arrays import FloatArray
from tui_evo.genomes.body import BodyEncoding
from tui_evo.strategies.cma import CmaState
from tui_evo.strategies.es import BodyEsState, EsState, EvolutionStrategy


def explain_es(preview: GenerationPreview, child: int) -> list[ExplanationStep]:
    """Explain offspring `child`: its search's mean, its mirrored pair, and the mean's update."""
    assert isinstance(preview.strategy, EvolutionStrategy)
    before: EsState = preview.state
    after: EsState = preview.next_state
    genomes, scores = preview.offspring.genomes, preview.evaluated.scores
    means, pair_count = before.means, preview.strategy.pair_count
    get_active_genes = preview.strategy.encoding.get_active_genes
    search = int(preview.offspring.parents[child, 0])
    # The plus and minus row of each of the search's pairs, with shape (pairs, 2).
    rows = 2 * pair_count * search + np.arange(2 * pair_count).reshape(2, pair_count).T
    is_spare = child not in rows
    pair = 0 if is_spare else child % pair_count
    mean = LabeledGenome("Centre", Role.PLAIN, means[search])
    plus_row, minus_row = rows[pair]
    plus = LabeledGenome("Added", Role.PARENT_A, genomes[plus_row], scores[plus_row])
    minus = LabeledGenome("Taken", Role.PARENT_B, genomes[minus_row], scores[minus_row])
    new_mean = LabeledGenome("New centre", Role.CHILD, after.means[search])
    roles = np.where(scores[rows] < scores[rows][:, ::-1], Role.FADED, Role.PLAIN)
    roles[pair] = plus.role, minus.role
    legend = {plus.role: "added", minus.role: "taken", Role.FADED: "the worse of a pair"}
    bars = ScoreBars(
        f"Search {search + 1:,}'s pairs", scores[rows].ravel(), roles.ravel(), legend, 2
    )
    mean_row = GeneRow("Centre", get_active_genes(mean.genome), mean.role)
    pair_replays = ReplayGroup([plus, mean, minus])
    mirrored_rows = [
        mean_row,
        GeneRow.from_difference(get_active_genes(plus.genome) - mean_row.genes),
        *(
            GeneRow(member.name, get_active_genes(member.genome), member.role)
            for member in (plus, minus)
        ),
    ]
    relation = "a copy of it, in a place left over" if is_spare else "a small change to it"
    return [
        ExplanationStep(
            "Centre",
            f"Search {search + 1:,} of {len(means):,} keeps just one genome, its centre, and "
            f"this child is {relation}.",
            [GeneChart("Genes", [mean_row], {}), ReplayGroup([mean])],
        ),
        ExplanationStep(
            "Mirror",
            f"Pair {pair + 1:,} of {pair_count:,} tries one random change both ways: added to the "
            "centre, and taken from it.",
            [GeneChart("Genes", mirrored_rows, {}), pair_replays],
        ),
        ExplanationStep(
            "Trial",
            f"With the change added it scores {preview.format_fitness(scores[plus_row])}, and "
            f"with the change taken away {preview.format_fitness(scores[minus_row])}.",
            [pair_replays, bars],
        ),
        ExplanationStep(
            "Pairs",
            "Every pair is tried, and the gap in rank within it says which way is uphill.",
            [bars, pair_replays],
        ),
        *_explain_mean_update(preview, search, mean, new_mean, bars),
    ]


def _explain_mean_update(
    preview: GenerationPreview,
    search: int,
    mean: LabeledGenome,
    new_mean: LabeledGenome,
    bars: ScoreBars,
) -> list[ExplanationStep]:
    """Return the steps in which `search` moves its mean, or restarts."""
    after: EsState = preview.next_state
    encoding = preview.strategy.encoding
    restart_cause = "This search lags or has stopped gaining, so"
    if after.ages[search] or not isinstance(after, BodyEsState):
        old_genes = encoding.get_active_genes(mean.genome)
        new_genes = encoding.get_active_genes(new_mean.genome)
        step_rows = [
            GeneRow("Centre", old_genes, mean.role),
            GeneRow.from_difference(new_genes - old_genes, "Step"),
            GeneRow("New", new_genes, new_mean.role),
        ]
        sentence = (
            "The centre steps along the changes that ranked best, and away from their opposites."
            if after.ages[search]
            else f"{restart_cause} its centre starts again from zero."
        )
        return [
            ExplanationStep(
                "Step",
                sentence,
                [GeneChart("Genes", step_rows, {}), ReplayGroup([mean, new_mean]), bars],
            )
        ]
    network_note = "with its brain" if after.inherited[search] else "with a blank brain"
    sentence = (
        f"{restart_cause} it starts again from one of the best bodies so far, {network_note}."
    )
    restart = ExplanationStep("Restart", sentence, [ReplayGroup([mean, new_mean]), bars])
    assert isinstance(encoding, BodyEncoding)
    row = encoding.find_parent(new_mean.genome, after.elites)
    if row is None:
        return [restart]
    source = LabeledGenome("Best body", Role.PARENT_A, after.elites[row])
    return [restart, explain_body_change(encoding, source, source.genome, new_mean)]


def explain_cma(preview: GenerationPreview, child: int) -> list[ExplanationStep]:
    """Explain offspring `child`: its sampling, its score, and the distribution's update."""
    before: CmaState = preview.state
    after: CmaState = preview.next_state
    evaluated = preview.evaluated
    mean, individual = LabeledGenome("Centre", Role.PLAIN, before.mean), preview.get_child(child)
    new_mean, count = LabeledGenome("New centre", Role.CHILD, after.mean), len(evaluated.scores)
    worse_half = dict.fromkeys(range(count // 2, count), Role.FADED)
    legend = {Role.PLAIN: "pulls the centre", Role.FADED: "narrows the cloud"}
    bars = build_ranked_bars(
        f"Generation {preview.generation:,}",
        evaluated.scores[evaluated.ranking],
        worse_half,
        legend,
    )
    std_rows = [
        GeneRow("Before", _compute_gene_stds(before), Role.PLAIN),
        GeneRow("After", _compute_gene_stds(after), Role.CHILD),
        GeneRow.from_difference(_compute_gene_stds(after) - _compute_gene_stds(before)),
    ]
    sampling_sentence = (
        "The search keeps a centre and a cloud around it, from which this child is drawn."
    )
    mean_sentence = "The centre moves to the mean of the better half, in which the best count most."
    covariance_sentence = (
        "The cloud stretches towards the better half, and shrinks where the worse half lay."
    )
    if after.best_score == -np.inf:
        mean_sentence = "The search has stopped gaining, so its centre starts again from zero."
        covariance_sentence = "The cloud forgets its shape too."
    return [
        ExplanationStep(
            "Draw",
            sampling_sentence,
            [_build_difference_chart(mean, individual), ReplayGroup([mean, individual])],
        ),
        explain_evaluation(preview, child, [mean]),
        ExplanationStep(
            "Step",
            mean_sentence,
            [bars, _build_difference_chart(mean, new_mean), ReplayGroup([mean, new_mean])],
        ),
        ExplanationStep(
            "Cloud", covariance_sentence, [GeneChart("Each gene's spread", std_rows, {}), bars]
        ),
    ]


def _build_difference_chart(old: LabeledGenome, new: LabeledGenome) -> GeneChart:
    old_row, new_row = (GeneRow(member.name, member.genome, member.role) for member in (old, new))
    change = GeneRow.from_difference(new.genome - old.genome)
    return GeneChart("Genes", [old_row, change, new_row], {})


def _compute_gene_stds(state: CmaState) -> FloatArray:
    """Return the standard deviation of each gene in the search distribution."""
    return np.asarray(state.sigma * np.linalg.norm(state.cholesky, axis=1))
