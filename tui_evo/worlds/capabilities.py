"""The optional capabilities of worlds.

A world class declares a capability by inheriting its protocol, so mypy checks the implementation.
Callers test for one with `supports`, never by the world's name or class.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple, Protocol, TypeForm, TypeIs, cast

import numpy as np
from numpy.typing import NDArray

from tui_evo.arrays import FloatArray, RandomKey, ScoreArray
from tui_evo.bodies.body import Body, Link
from tui_evo.bodies.rigidity import RigidityDefects
from tui_evo.networks.base import GenomeBatch
from tui_evo.networks.spaces import SpaceNames
from tui_evo.parallel.threads import Threads
from tui_evo.settings import Choice
from tui_evo.worlds.base import Capability, World
from tui_evo.worlds.replay import Replay
from tui_evo.worlds.sampling import ScoreEstimate


def supports[T](world: object, capability: TypeForm[T]) -> TypeIs[T]:
    """Return whether `world` has `capability`, one of this module's protocols, and narrow its type.

    This is one set lookup, so it is cheap enough for every generation and frame.
    """
    return capability in cast(World, world).capabilities


class Trait(NamedTuple):
    """One dimension of a behavior descriptor, with its typical range from `low` to `high`."""

    name: str
    low: float
    high: float


def normalize_descriptors(descriptors: FloatArray, traits: Sequence[Trait]) -> ScoreArray:
    """Return `descriptors`, of shape (n, traits), with each trait's range mapped to [0, 1]."""
    low, high = np.array([(trait.low, trait.high) for trait in traits], float).T
    return np.asarray((descriptors - low) / (high - low))


class HasDescriptors(Capability, Protocol):
    """A world that computes behavior descriptors as well as fitness."""

    descriptors: tuple[Trait, ...]

    def evaluate_with_descriptors(
        self, batch: GenomeBatch, key: RandomKey, threads: Threads
    ) -> tuple[ScoreArray, FloatArray]:
        """Return the training fitness, shape (genomes,), and descriptors, shape (genomes, traits).

        The fitness depends only on the episodes of `key`.
        """


class HasSpatialDescriptors(Capability, Protocol):
    """A world whose first two descriptors are a position (x, y) in its scene."""

    descriptor_bounds: tuple[float, float, float, float]  # left, bottom, right, top


class Trace(NamedTuple):
    """A per-step record of an episode. Each array has one row per step, taken at its start."""

    replay: Replay
    rate: int  # steps per second
    observations: FloatArray
    actions: FloatArray
    state: Mapping[str, FloatArray]
    event_title: str = ""
    event_tracks: Mapping[str, FloatArray] = {}  # by name: 1 where the event is active, else 0


class Traceable(Capability, Protocol):
    """A world that can record its observations, actions and state at every step."""

    def record_trace(self, batch: GenomeBatch) -> Trace:
        """Return the trace of the first genome's episode."""


class ConditionType(Enum):
    """What a `Condition` changes, relative to the standard trial."""

    WORLD = auto()
    PERTURBED_WEIGHTS = auto()
    ZERO_WEIGHTS = auto()


class Condition(NamedTuple):
    """An individual's result under a condition that no run trains in."""

    name: str
    score: float  # in the world's unit, comparable with the standard score; NaN if it has none
    replay: Callable[[], Replay]
    type: ConditionType = ConditionType.WORLD


class SupportsGeneralizationTest(Capability, Protocol):
    """A world that adds its own conditions to the generalization test."""

    def iter_test_conditions(self, batch: GenomeBatch) -> Iterator[Condition]:
        """Evaluate the first genome under each condition in turn, and yield the result."""


class Stochastic(Capability, Protocol):
    """A world whose episodes vary, so that the fitness that selected a champion is biased."""

    def run_test(self, batch: GenomeBatch, threads: Threads) -> ScoreEstimate:
        """Return the first genome's score in the world's unit, on episodes that select nothing."""


class Playable(Capability, Protocol):
    """A world with finite episodes that the user can play by keyboard."""

    @property
    def key_descriptions(self) -> Mapping[str, str]:
        """The effect of each key, as text that follows its name: {"space": "flaps"}."""

    def record_keyboard_episode(self, presses: Sequence[tuple[float, str]], course: int) -> Replay:
        """Return the replay of `presses`, each (seconds, key), on the held-out course `course`."""

    def record_policy_episode(self, batch: GenomeBatch, course: int, is_long: bool) -> Replay:
        """Return the first genome's replay on the same `course`, greatly extended if `is_long`."""


class Solvable(Capability, Protocol):
    """A world with a criterion for being solved."""

    def is_solved_by(self, batch: GenomeBatch, fitness: float) -> bool:
        """Return whether the first genome, whose standard fitness is `fitness`, meets it.

        A `Stochastic` world also confirms that on new episodes, other than those of `run_test`.
        """


class SupportsCurriculum(Capability, Protocol):
    """A world with levels of increasing difficulty."""

    difficulty_description: str  # what the next level changes, such as "steeper hills"

    def is_mastered(self, fitness: float) -> bool:
        """Return whether `fitness` implies that every standard course was finished."""

    def create_harder_world(self) -> World | None:
        """Return the next level, or None if this is the last."""


class ShakeResult(NamedTuple):
    """The structural failures of a body whose springs were driven at full amplitude."""

    replay: Replay  # the episode in which the most triangles inverted
    weak_spots: RigidityDefects
    height_ratio: float  # the minimum height over the drawn height, with all actions at 0


class HasBody(Capability, Protocol):
    """A world with a `body` setting, which the editor can change."""

    body: Body
    body_setting: Choice  # lists the built-in bodies, and parses a name or a path

    def run_drop_test(self) -> Replay:
        """Return a replay of the body falling and settling without a network."""

    def run_shake_test(self) -> ShakeResult:
        """Drive the body's springs at full amplitude, and return its structural failures."""

    def find_stiffness(self, body: Body) -> float:
        """Return the lowest stiffness at which `body` stands here, or else a safe default."""


class SupportsBodyEvolution(Capability, Protocol):
    """A world whose body can evolve."""

    body: Body

    def replace_body(self, body: Body) -> World:
        """Return a copy of the world with `body`, which must be valid and is not checked."""

    def require_evolvable_body(self, max_links_per_mass: int) -> None:
        """Raise UserError if the body would be unstable with `max_links_per_mass` links a mass."""

    def get_port_names(self, masses: Sequence[int], springs: Sequence[Link]) -> SpaceNames:
        """Return the names of the observations and actions of a body with these parts.

        `masses` may be any numbers, so a mutated body can be named as its parent numbered it.
        """

    def assign_shapes(self, shapes: NDArray[np.float64]) -> World:
        """Return a copy, for scoring only, in which genome i has its masses at `shapes[i]`."""
