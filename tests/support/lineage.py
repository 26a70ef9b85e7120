"""Reads a run's ancestry as plain values, and previews its next generation."""

from tui_evo.analysis.explanations.offspring import GenerationPreview
from tui_evo.parallel.threads import Threads


def get_family_line(run):
    """Return the generation and genome bytes of each of the champion's ancestors."""
    return [(member.generation, member.genome.tobytes()) for member in run.state.family_line()]


def get_diversity_samples(run):
    """Return each diversity sample as (generation, diversity, groups, fractions)."""
    ancestry = run.state.ancestry.flush_pending_generations(run.state.encoding)
    return [
        (sample.generation, sample.diversity, sample.groups.tolist(), sample.fractions.tolist())
        for sample in ancestry.diversity_samples
    ]


def preview_next_generation(run):
    """Return the `GenerationPreview` of the generation that `run.step` will create."""
    state = run.state
    key = state.settings["seed"], state.generation + 1
    return GenerationPreview.compute(
        state.strategy, state.strategy_state, state.population, key, Threads(1)
    )
