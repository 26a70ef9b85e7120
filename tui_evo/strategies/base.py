"""The interface of search strategies, and the storage and stagnation helpers that they share.

A strategy object is stateless. Its state is an immutable dataclass that the run holds and saves,
and its random numbers derive from the key. So a generation can be canceled, or a run saved and
resumed, without changing the result.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, ClassVar, NamedTuple, Protocol, cast, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from tui_evo.arrays import FloatArray, IndexArray, RandomKey, ScoreArray
from tui_evo.genomes import Encoding, MutationParams, WeightEncoding
from tui_evo.genomes.body import BodyEncoding
from tui_evo.networks.base import WEIGHT_LIMIT, NetworkSpec
from tui_evo.networks.mlp import MlpSpec
from tui_evo.parallel.threads import Threads
from tui_evo.settings import Setting
from tui_evo.strategies.options import EVOLVE_BODY
from tui_evo.worlds.base import World
from tui_evo.worlds.capabilities import Trait
lazy from tui_evo.jit.genetics import select_by_tournament

type Rescorer = Callable[[FloatArray, ScoreArray], ScoreArray]  # (genomes, old scores) -> scores

MAX_COUNT = 2**24  # float32 holds every integer up to this one exactly
NO_PARENT = -1
UNCHANGED, MOVED, RESTARTED = -1, -2, -3  # see `Strategy.get_pool_replacements`


class ArraySpec(NamedTuple):
    """One stored array: the state fields that it holds, its shape, dtype and valid range.

    If `fields` is a string, the array is that field. If it is a tuple, the array stacks those
    fields along its first axis, so a shape of `(n,)` holds n scalars.
    """

    fields: str | tuple[str, ...]
    shape: tuple[int, ...]
    low: float | tuple[float, ...] = -WEIGHT_LIMIT  # a tuple has one bound for each scalar field
    high: float | tuple[float, ...] = WEIGHT_LIMIT
    default: float | tuple[float, ...] = 0.0
    dtype: type[np.floating] = np.float32
    required: bool = True  # if False, a run file may lack the array, which is then `default`
    # a NamedTuple class, if the field is a tuple of columns
    columns: Callable[..., Any] | None = None

    @classmethod
    def for_scores(
        cls, fields: str | tuple[str, ...], shape: tuple[int, ...], **options: Any
    ) -> ArraySpec:
        """Specify an array of scores: float64, to hold any fitness exactly, and -inf by default."""
        return cls(fields, shape, -np.inf, np.inf, -np.inf, np.float64, **options)

    def create_default(self) -> NDArray[Any]:
        """Return a new array filled with `default`."""
        return np.full(self.shape, self.default, self.dtype)

    def is_in_range(self, array: NDArray[Any]) -> bool:
        """Return whether every value of `array` is between `low` and `high`, which NaN is not."""
        return bool(((array >= self.low) & (array <= self.high)).all())

    def pack_fields(self, state: object) -> NDArray[Any]:
        """Return the array that stores this spec's fields of `state`."""
        if not isinstance(self.fields, str):
            return np.array([getattr(state, name) for name in self.fields], self.dtype)
        value = getattr(state, self.fields)
        return np.asarray(np.column_stack(value) if self.columns else value, self.dtype)

    def unpack_fields(self, array: NDArray[Any]) -> dict[str, Any]:
        """Return the values in `array` by field name: the inverse of `pack_fields`."""
        if isinstance(self.fields, str):
            return {self.fields: self.columns(*array.T.copy()) if self.columns else array}
        return dict(zip(self.fields, array.tolist() if array.ndim == 1 else array, strict=True))


class GridArchive(NamedTuple):
    """A square grid of elites over two descriptors.

    A cell's index is `grid_size * row + column`, where row 0 has the lowest `y_descriptor`.
    """

    grid_size: int
    x_descriptor: Trait
    y_descriptor: Trait
    scores: ScoreArray  # (cells,) -inf for an empty cell
    genomes: FloatArray  # (cells, genes)


@runtime_checkable
class HasGridArchive(Protocol):
    """A strategy with a `GridArchive`. Screens test for this, not for a strategy's name."""

    def get_archive(self, state: Any) -> GridArchive:
        """Return the archive in the strategy's `state`."""


def get_quantile(scores: ScoreArray, fraction: float) -> float:
    """Return the finite score at quantile `fraction`, uninterpolated, or -inf if there is none."""
    finite_scores = np.sort(scores[scores > -np.inf])
    if not len(finite_scores):
        return -np.inf
    return float(finite_scores[int(fraction * (len(finite_scores) - 1))])


def has_improved(score: float, previous: float, baseline: float, min_gain: float) -> bool:
    """Return whether `score - previous` is positive and exceeds `min_gain * (score - baseline)`.

    The test is invariant to the offset and the scale of scores. Any finite `score` improves on a
    `previous` of -inf, provided that `baseline` is finite.
    """
    # Halved, so that the difference of two finite scores cannot overflow.
    gain, lead = float(score) / 2 - float(previous) / 2, float(score) / 2 - float(baseline) / 2
    return gain > max(min_gain * lead, 0.0)


class Offspring(NamedTuple):
    """A generation before its evaluation."""

    genomes: FloatArray  # (n, genes)
    parents: IndexArray  # (n, 2) rows of the parent pool; a single parent appears twice

    @classmethod
    def from_founders(cls, genomes: FloatArray) -> Offspring:
        """Return `genomes` as offspring whose parents are all `NO_PARENT`."""
        return cls(genomes, np.full((len(genomes), 2), NO_PARENT))


class EvaluatedPopulation(NamedTuple):
    """A generation after its evaluation."""

    genomes: FloatArray  # (n, genes)
    scores: ScoreArray  # (n,) training fitness; -inf replaces any non-finite value
    ranking: IndexArray  # (n,) rows by fitness, best first; ties keep their order
    descriptors: FloatArray | None = None  # (n, descriptors), if the strategy measures them
    selection_scores: ScoreArray | None = None  # (n,) if selection does not use fitness
    species: IndexArray | None = None  # (n,) labels that persist across generations, if any

    @classmethod
    def from_scores(
        cls, genomes: FloatArray, scores: ScoreArray, descriptors: FloatArray | None = None
    ) -> EvaluatedPopulation:
        """Return a population ranked by `scores`, with non-finite scores last."""
        scores = np.where(np.isfinite(scores), scores, -np.inf)
        return cls(genomes, scores, (-scores).argsort(kind="stable"), descriptors)

    @property
    def selection_ranking(self) -> IndexArray:
        """The rows by `selection_scores`, best first, or else `ranking`."""
        return (
            self.ranking
            if self.selection_scores is None
            else (-self.selection_scores).argsort(kind="stable")
        )

    def sample_by_rank(self, count: int) -> EvaluatedPopulation:
        """Return up to `count` genomes at evenly spaced ranks, from the best to the worst."""
        ranks = np.linspace(0, len(self.ranking) - 1, min(count, len(self.ranking)))
        rows = self.ranking[ranks.round().astype(int)]
        return EvaluatedPopulation(self.genomes[rows], self.scores[rows], np.arange(len(rows)))


class Strategy[StateT = Any](ABC):
    """An ask-and-tell search algorithm, whose state between generations is a `StateT`.

    One without a state implements only `ask`. One with a state also sets `STATE_CLASS`, and
    implements `tell` and `get_state_spec`. No method changes a state in place.
    """

    summary: ClassVar[str]  # one phrase, for the list of strategies
    explanation: ClassVar[str]  # one paragraph, for the help screen
    stagnation_hint: ClassVar[str]  # what to try when progress stalls
    SETTINGS: ClassVar[tuple[Setting, ...]] = ()  # the search settings that it uses
    supports_body_evolution: ClassVar[bool] = False
    NETWORK_CLASS: ClassVar[type[NetworkSpec]] = MlpSpec  # the type of network that it evolves
    STATE_CLASS: ClassVar[Any] = None  # the dataclass `StateT`, if the strategy has a state

    def __init__(self, encoding: Encoding, settings: Mapping[str, Any]) -> None:
        self.encoding = encoding
        self.settings = settings
        self.population_size: int = settings["population"]

    @classmethod
    def create_encoding(cls, world: World, settings: Mapping[str, Any]) -> Encoding:
        """Return the encoding to search in `world`. Raise `SettingError` for unusable settings."""
        network = MlpSpec.from_settings(world.spaces, settings)
        return (BodyEncoding if settings[EVOLVE_BODY.name] else WeightEncoding)(world, network)

    @classmethod
    def select_variant(cls, encoding: Encoding) -> type[Strategy]:
        """Return the class that implements this strategy for `encoding`."""
        return cls

    def create_first_generation(self, ancestor: FloatArray | None, key: RandomKey) -> Offspring:
        """Return random genomes, or else `ancestor` unchanged, followed by mutants of it."""
        if ancestor is None:
            return Offspring.from_founders(self.encoding.init_population(self.population_size, key))
        return self.create_offspring(
            np.array([ancestor]), np.zeros(1, np.int64), key, elite_count=1
        )

    @abstractmethod
    def ask(self, state: StateT, population: EvaluatedPopulation, key: RandomKey) -> Offspring:
        """Return the `population_size` offspring that follow `state` and `population`."""

    def get_parent_pool(self, state: StateT, population: EvaluatedPopulation) -> FloatArray:
        """Return the genomes to which the `parents` from `ask` refer, of shape (pool, genes)."""
        return population.genomes

    def get_pool_replacements(
        self, before: StateT | None, after: StateT, population: EvaluatedPopulation
    ) -> IndexArray | None:
        """Return the origin of each row of the new parent pool, for tracking ancestry.

        Args:
            before: The state before `tell`, or None in generation 1.
            after: The state that `tell` returned.
            population: The n genomes that `tell` received.

        Returns:
            None if the pool is `population` itself. Otherwise one value for each row: an index
            into `population`; n + r for a new child of row r of the new pool; `UNCHANGED`; `MOVED`
            if it was updated from its previous value; or `RESTARTED` if it has no parent.
        """
        return None

    def evaluate(
        self, state: StateT | None, genomes: FloatArray, key: RandomKey, threads: Threads
    ) -> EvaluatedPopulation:
        """Score `genomes`, of shape (n, genes), in training. `state` is None in generation 1."""
        return EvaluatedPopulation.from_scores(
            genomes, self.encoding.evaluate_training(genomes, key, threads)
        )

    def init_state(self, ancestor: FloatArray | None, population: EvaluatedPopulation) -> StateT:
        """Return the state after generation 1, `population`, which descends from any `ancestor`."""
        return self.tell(self.create_default_state(), population)

    def tell(self, state: StateT, population: EvaluatedPopulation) -> StateT:
        """Return the state that follows `state`, given its evaluated offspring `population`."""
        return state

    def update_solved_state(self, state: StateT) -> StateT:
        """Return the state to keep in place of `tell`'s once the run has solved its world."""
        return state

    def get_state_spec(self) -> dict[str, ArraySpec]:
        """Return the arrays that store every field of the state, by their names in a run file."""
        return {}

    def get_stored_genomes(self, state: StateT) -> dict[str, FloatArray]:
        """Return the genomes in `state`, by array name, for the encoding to validate on loading."""
        return {}

    def rescore_state(self, state: StateT, rescore: Rescorer) -> StateT:
        """Return `state` with `rescore` applied to the genomes whose scores it stores."""
        return state

    def create_default_state(self) -> StateT:
        """Return a new state in which each field has its spec's default."""
        specs = self.get_state_spec()
        return self.deserialize_state({name: specs[name].create_default() for name in specs})

    def serialize_state(self, state: StateT | None) -> dict[str, NDArray[Any]]:
        """Return the arrays of `get_state_spec` for `state`, or no arrays if it is None."""
        specs = {} if state is None else self.get_state_spec()
        return {name: spec.pack_fields(state) for name, spec in specs.items()}

    def deserialize_state(self, arrays: Mapping[str, NDArray[Any]]) -> StateT:
        """Return the state that `arrays` store. Each must have its spec's shape and range."""
        if self.STATE_CLASS is None:
            return cast(StateT, None)
        values: dict[str, Any] = {}
        for name, spec in self.get_state_spec().items():
            values |= spec.unpack_fields(arrays[name])
        counts = {
            field.name: int(values[field.name])
            for field in fields(self.STATE_CLASS)
            if field.type is int
        }
        return cast(StateT, self.STATE_CLASS(**values | counts))

    def create_offspring(
        self,
        parent_pool: FloatArray,
        ranking: IndexArray,
        key: RandomKey,
        elite_count: int = 0,
        tournament_size: int = 1,
        crossover: bool = False,
    ) -> Offspring:
        """Return a population from tournament selection, with the run's mutation settings.

        Args:
            parent_pool: The genomes to select from, of shape (pool, genes).
            ranking: The eligible rows of `parent_pool`, best first.
            key: Determines all random numbers.
            elite_count: The number of best genomes that are copied unchanged.
            tournament_size: Each parent is the best of this many random candidates.
            crossover: Whether an offspring has two parents.
        """
        parents = select_by_tournament(
            ranking, self.population_size, key, elite_count, tournament_size, crossover
        )
        mutation = MutationParams(self.settings["mutation"], self.settings["mutation_size"])
        return Offspring(
            self.encoding.create_offspring(parent_pool, parents, key, mutation, elite_count),
            parents,
        )
