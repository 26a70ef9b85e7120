"""Step-by-step explanations of how a strategy created one offspring, as data for a screen.

A strategy needs no entry in `EXPLAINERS`: `explain_generic` works from any strategy's parents.
"""

from collections.abc import Callable

from tui_evo.analysis.explanations.distribution import explain_cma, explain_es
from tui_evo.analysis.explanations.diversity import explain_map_elites, explain_novelty
from tui_evo.analysis.explanations.figures import ExplanationStep
from tui_evo.analysis.explanations.ga import explain_ga
from tui_evo.analysis.explanations.neat import explain_neat
from tui_evo.analysis.explanations.offspring import GenerationPreview, explain_generic
from tui_evo.strategies import STRATEGY

EXPLAINERS: dict[str, Callable[[GenerationPreview, int], list[ExplanationStep]]] = {
    "ga": explain_ga,
    "es": explain_es,
    "cma": explain_cma,
    "novelty": explain_novelty,
    "map-elites": explain_map_elites,
    "neat": explain_neat,
}


def explain_offspring(preview: GenerationPreview, child: int) -> list[ExplanationStep]:
    """Return the steps that created the offspring at index `child` of `preview`."""
    name = preview.strategy.settings[STRATEGY.name]
    return EXPLAINERS.get(name, explain_generic)(preview, child)
