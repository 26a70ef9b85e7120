"""The state of a run between two generations."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tui_evo.arrays import FloatArray
from tui_evo.evolution.champion import Champion
from tui_evo.evolution.history import History, Individual
from tui_evo.evolution.lineage import Ancestry
from tui_evo.evolution.phenotype import EvaluatedPhenotype, evaluate_phenotype
from tui_evo.evolution.provenance import Provenance
from tui_evo.genomes import Encoding
from tui_evo.parallel.threads import Threads
from tui_evo.strategies import create_strategy
from tui_evo.strategies.base import EvaluatedPopulation, Strategy
from tui_evo.worlds.base import World
from tui_evo.worlds.replay import Replay

MIN_STAGNATION_GENERATIONS = 200  # without a new champion
_MIN_DIVERSITY = 0.03  # mean spread of a gene; below it, crossover has little effect
_DIVERSITY_SAMPLE_SIZE = 64


@dataclass(frozen=True, slots=True)
class GenerationReport:
    """The result of one generation.

    Attributes:
        generation: Its number, starting at 1.
        trials: The run's total number of evaluations.
        best: Its highest fitness, or None if no score was finite.
        median: Its median fitness, or None if no score was finite.
        champion: The run's best individual so far.
    """

    generation: int
    trials: int
    best: float | None
    median: float | None
    champion: Champion


class Solution(NamedTuple):
    """The first individual of a run that met the world's solved criterion."""

    trials: int  # the run's total at the end of the solver's generation
    solver: Individual


class RunState(NamedTuple):
    """A run between two generations. It is immutable, so any thread may read or save it.

    Attributes:
        encoding: The genome encoding, which includes the world.
        settings: The value of every run setting.
        champion: The best individual so far. Before generation 1, the run's ancestor, if any.
        generation: The number of completed generations.
        trials: The total number of evaluations.
        seconds: The total time spent in generations.
        history: The scores and champions over time.
        population: The latest generation.
        strategy_state: The strategy's state from generation 1 on, if it has one.
        initial_sample: Some genomes of generation 1, if the world displays a population sample.
        earlier_generations: The generation number of the run's ancestor, or 0.
        ancestry: The family tree, from generation 1 on.
        solution: The first solution, if any.
        last_tested_genome: The latest genome that failed the solved criterion.
        behavior_histogram: Counts of final positions, if the world's descriptors are spatial.
        provenance: None if the run began without one, or exceeded its size limits.
    """

    encoding: Encoding
    settings: Mapping[str, Any]
    champion: Champion | None = None
    generation: int = 0
    trials: int = 0
    seconds: float = 0.0
    history: History = History()
    population: EvaluatedPopulation | None = None
    strategy_state: Any = None
    initial_sample: FloatArray | None = None
    earlier_generations: int = 0
    ancestry: Ancestry | None = None
    solution: Solution | None = None
    last_tested_genome: FloatArray | None = None
    behavior_histogram: FloatArray | None = None
    provenance: Provenance | None = None

    @property
    def world(self) -> World:
        """The run's world. If bodies evolve, it has the initial body."""
        return self.encoding.world

    @property
    def strategy(self) -> Strategy:
        """A stateless strategy object for the current settings."""
        return create_strategy(self.encoding, self.settings)

    @property
    def trials_to_solve(self) -> int | None:
        """The number of evaluations up to the first solution, or None if there is none."""
        return self.solution.trials if self.solution else None

    @property
    def solver(self) -> Champion | None:
        """The first solution, if any. The champion may be fitter and yet not solve the world."""
        if not (self.solution and self.champion):
            return None
        genome, fitness, generation = self.solution.solver
        phenotype = EvaluatedPhenotype(
            *self.encoding.decode_genome(genome), fitness, self.earlier_generations + generation
        )
        return self._to_champion(phenotype, genome, generation)

    def record_replay(self, genome: FloatArray) -> Replay:
        """Simulate the encoded `genome`, and return the recording."""
        world, network, weights = self.encoding.decode_genome(genome)
        return world.replay(weights[None], brain=network)

    def create_champion(self, genome: FloatArray, generation: int) -> Champion:
        """Evaluate `genome`, which is from this run's `generation`, and return it as a champion.

        The result has the run's baseline, and a provenance that identifies `genome`.
        """
        phenotype = evaluate_phenotype(
            *self.encoding.decode_genome(genome), self.earlier_generations + generation
        )
        return self._to_champion(phenotype, genome, generation)

    def _to_champion(
        self, phenotype: EvaluatedPhenotype, genome: FloatArray, generation: int
    ) -> Champion:
        assert self.champion
        provenance = self.provenance and self.provenance.truncate(generation, genome)
        settings = provenance.final_settings if provenance else self.settings
        return Champion.from_phenotypes(phenotype, self.champion.baseline, settings, provenance)

    def family_line(self) -> list[Individual]:
        """Return the champion's retained ancestors, oldest first, followed by the champion.

        Each is evaluated in the standard trial. An exact copy of its parent is omitted.
        """
        assert self.champion
        line = []
        if self.ancestry:
            tree = self.ancestry.flush_pending_generations(self.encoding).tree
            line = [
                (tree.genomes[row], int(tree.ancestors.generations[row]))
                for row in tree.trace_champion_line()
            ]
        if not line:
            generation = max(self.champion.generation - self.earlier_generations, 0)
            line = [(self.encoding.encode_phenotype(self.champion.phenotype), generation)]
        line[1:] = [child for parent, child in pairwise(line) if (parent[0] != child[0]).any()]
        genomes = np.array([genome for genome, _ in line])
        scores = self.encoding.evaluate_fitness(genomes, Threads())
        return [
            Individual(genome, score, generation)
            for (genome, generation), score in zip(line, scores.tolist(), strict=True)
        ]


def describe_stagnation(state: RunState) -> str | None:
    """Return a message with advice if the run is stagnant, or else None.

    A run is stagnant if it has had no new champion for `MIN_STAGNATION_GENERATIONS` generations,
    and for a quarter of its length.
    """
    if not (state.population and state.history.records):
        return None
    stagnant_count = state.generation - state.history.records[-1].generation
    if stagnant_count < max(MIN_STAGNATION_GENERATIONS, state.generation // 4):
        return None
    # Round down, so that the message does not change with every generation.
    precision = 10 ** max(len(str(stagnant_count)) - 2, 2)
    message = f"No record for {stagnant_count - stagnant_count % precision:,} generations"
    sample = state.population.sample_by_rank(_DIVERSITY_SAMPLE_SIZE)
    if state.encoding.compute_diversity(sample.genomes) < _MIN_DIVERSITY:
        return f"{message} and diversity is gone: try more mutation."
    return f"{message}: {state.strategy.stagnation_hint}."
