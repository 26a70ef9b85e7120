"""One network with its weights, its world and its fitness."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tui_evo.arrays import FloatArray
from tui_evo.bodies.body import Body
from tui_evo.errors import SettingError, UserError
from tui_evo.genomes import Phenotype
from tui_evo.networks.base import GenomeBatch, NetworkSpec, NeuronGraph
from tui_evo.parallel.threads import Threads
from tui_evo.worlds.base import World
from tui_evo.worlds.capabilities import Stochastic, SupportsBodyEvolution, supports
from tui_evo.worlds.replay import Replay
from tui_evo.worlds.sampling import ScoreEstimate
lazy from tui_evo.networks.inference import Policy


@dataclass(frozen=True, eq=False)
class EvaluatedPhenotype:
    """A decoded individual and its fitness.

    Attributes:
        world: The world that it was evaluated in, including its body.
        brain: The specification of its network.
        weights: A read-only array of shape (brain.genome_size,).
        fitness: Its score in the standard trial, or NaN if that is not finite.
        generation: The generation that produced it, counting those of its run's ancestor.
        cached_test: The value of `test`, once that is computed.
    """

    world: World
    brain: NetworkSpec
    weights: FloatArray
    fitness: float
    generation: int
    cached_test: ScoreEstimate | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        weights = np.array(self.weights, np.float32)
        weights.flags.writeable = False
        object.__setattr__(self, "weights", weights)

    @property
    def body(self) -> Body | None:
        """Its body, which may differ from its run's initial body; None if the world has none."""
        return get_body(self.world)

    @property
    def phenotype(self) -> Phenotype:
        """Its world, network and weights."""
        return Phenotype(self.world, self.brain, self.weights)

    @property
    def batch(self) -> GenomeBatch:
        """A batch that contains only its weights."""
        return GenomeBatch(self.brain, self.weights[None])

    @property
    def network(self) -> NeuronGraph:
        """The graph of its network's nodes and weighted links."""
        return self.brain.build_graph(self.weights)

    @property
    def test(self) -> ScoreEstimate | None:
        """Its score on held-out episodes, or None if the world is deterministic.

        The first access runs those episodes.
        """
        return self.run_test(Threads())

    def run_test(self, threads: Threads) -> ScoreEstimate | None:
        """Return `test`, computed on `threads` unless it is cached.

        Raises:
            Interrupted: `threads` was stopped.
            UserError: The world's code failed.
        """
        if self.cached_test is None and supports(self.world, Stochastic):
            object.__setattr__(self, "cached_test", self.world.run_test(self.batch, threads))
        return self.cached_test

    def describe_score(self) -> str:
        """Return the cached test score, or else the fitness, with its unit. Runs no episode.

        In a stochastic world, the fitness is labeled as a validation score.
        """
        world = self.world
        if self.cached_test:
            return f"{self.cached_test} {world.unit}"
        label = " (validation)" if supports(world, Stochastic) else ""
        return f"{world.format_fitness(self.fitness)} {world.unit}{label}"

    def policy(self) -> Policy:
        """Return a callable from observations to actions, with its own recurrent state."""
        return Policy(self.batch)

    def record_replay(self) -> Replay:
        """Simulate it in its world, and return the recording."""
        return self.world.record_replay(self.batch)

    def to_json(self) -> dict[str, Any]:
        """Return its fitness (None for NaN), generation and genome, as a champion file has them."""
        fitness = None if math.isnan(self.fitness) else self.fitness
        genome = self.brain.genome_to_json(self.weights)
        return {"fitness": fitness, "generation": self.generation, **genome}


def get_body(world: World) -> Body | None:
    """Return the body of `world`, or None if it has none."""
    return world.body if supports(world, SupportsBodyEvolution) else None


def apply_stored_body(world: World, stored_body: object) -> World:
    """Return a copy of `world` with the body that the JSON value `stored_body` describes.

    Raises:
        UserError: The body is invalid, or `world` has no body.
    """
    if not supports(world, SupportsBodyEvolution):
        raise SettingError(f"the {world.name} world has no body")
    body = Body.from_json(stored_body)
    body.validate()
    return world.replace_body(body)


def evaluate_phenotype(
    world: World, network: NetworkSpec, weights: ArrayLike, generation: int, role: str = "creature"
) -> EvaluatedPhenotype:
    """Validate `weights`, and evaluate them in the standard trial of `world`.

    Raises:
        SettingError: `weights` is invalid for `network`. The message calls the individual `role`.
    """
    with np.errstate(over="ignore"):
        genome = np.array(weights, np.float32)
    if genome.shape != (network.genome_size,):
        raise SettingError(
            f"the {role} has {genome.size} weights, but this {world.name} needs a list of "
            f"{network.genome_size}"
        )
    try:
        network.validate_genomes(genome[None])
    except UserError as error:
        raise SettingError(f"the {role}'s {error}") from None
    fitness = float(world.evaluate([genome], brain=network)[0])
    return EvaluatedPhenotype(
        world, network, genome, fitness if math.isfinite(fitness) else math.nan, generation
    )
