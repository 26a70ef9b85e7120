"""The base class of worlds. Their optional features are in `capabilities.py`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from tui_evo.arrays import RandomKey, ScoreArray
from tui_evo.errors import SettingError
from tui_evo.formula import Formula
from tui_evo.networks.base import GenomeBatch, NetworkSpec
from tui_evo.networks.mlp import MlpSpec
from tui_evo.networks.spaces import SpaceSpec
from tui_evo.parallel.threads import MAX_THREADS, Threads
from tui_evo.settings import Number, Setting, resolve_settings
from tui_evo.shapes import Ink
from tui_evo.worlds.inputs import WorldInputs
from tui_evo.worlds.replay import NO_SCORE, BlankReplay, Replay

THREADS = Number(
    "threads", None, "Threads to score on; by default as many as help.", 1, MAX_THREADS
)

Guide = list[tuple[str, str]]  # sections of the help screen, as (heading, text)


class Capability(Protocol):
    """The direct base of each protocol in `capabilities.py`."""


class World(ABC):
    """An environment with fixed settings. Worlds are immutable, and equal if their settings are.

    A subclass must define `name`, `summary`, `spaces` and `score`. Everything else has a default.
    The constructor takes `SETTINGS` by keyword, and raises SettingError for an invalid one.
    """

    name: ClassVar[str]
    summary: ClassVar[str]
    spaces: SpaceSpec

    SETTINGS: ClassVar[tuple[Setting, ...]] = ()
    legend: ClassVar[tuple[tuple[Ink, str], ...]] = ()
    display_sample_size: ClassVar[int] = 0  # individuals replayed together with the champion
    is_tall: ClassVar[bool] = False  # whether two replays go side by side, rather than stacked
    inputs: ClassVar[WorldInputs | None] = None  # the files that user code has read

    defaults: Mapping[str, Any] = frozendict()  # overrides of the run settings' defaults
    is_bit_reproducible: bool = True  # whether its scores have the same bits on any machine
    unit = "points"  # of display scores
    formula: Formula | None = None  # the objective, if it is not a named one
    # If training and standard episodes differ: how many of a generation's best are validated.
    validation_candidate_count = 0
    has_harder_training = False  # whether `evaluate_training` never exceeds `score`
    display_generation_rate: float = 10  # generations per second, at a pace for watching
    notes: tuple[str, ...] = ()  # the adjustments made while importing a file for this world

    capabilities: frozenset[type] = frozenset()  # the inherited protocols that are enabled

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.capabilities = frozenset(
            base for base in cls.__mro__ if base.__bases__[:1] == (Capability,)
        )

    def __init__(self, /, **settings: Any) -> None:
        self.settings = frozendict(
            resolve_settings(self.SETTINGS, settings, f"the {self.name} world")
        )

    def restrict_capabilities(self, is_enabled: Mapping[type, bool]) -> None:
        """Remove from this instance each capability whose value in `is_enabled` is false."""
        self.capabilities = frozenset(
            each for each in self.capabilities if is_enabled.get(each, True)
        )

    @abstractmethod
    def score(self, batch: GenomeBatch, threads: Threads) -> ScoreArray:
        """Return the fitness in the standard trial, with shape (genomes,); NaN where undefined."""

    def evaluate_training(self, batch: GenomeBatch, key: RandomKey, threads: Threads) -> ScoreArray:
        """Return the fitness in the episodes of the generation `key`, with shape (genomes,)."""
        return self.score(batch, threads)

    def record_replay(self, batch: GenomeBatch) -> Replay:
        """Return a replay of the first genome, with the others as a population sample."""
        fitness = float(self.score(batch, Threads(1))[0])
        return BlankReplay(self.to_display_score(fitness), self.format_fitness(fitness))

    def get_initial_replay(self) -> Replay:
        """Return a replay of the initial state only, without loading a kernel."""
        return BlankReplay()

    def get_guide(self) -> Guide:
        """Return help on the display, the observations, the actions and the objective."""
        senses = ", ".join(self.spaces.observation_names)
        controls = ", ".join(self.spaces.action_names)
        return [("The world", f"{self.summary}.\n• Senses: {senses}.\n• Controls: {controls}.")]

    def describe_subject(self) -> str:
        """Return a short description of the world and its main settings, for the header."""
        return self.name

    def describe_task(self) -> str:
        """Return the objective as a verb phrase that can follow "try to"."""
        return f"master {self.name}"

    def get_overfitting_hint(self) -> str:
        """Return advice for a champion that fails the generalization test."""
        return "Evolve for longer, or try another seed."

    def validate_policy(self, batch: GenomeBatch) -> None:
        """Check the first genome's compiled episode against the world's reference, if any."""
        return

    def require_evolvable(self) -> None:
        """Raise UserError, with a remedy, if a run in this world cannot succeed."""
        return

    @classmethod
    def parse_settings_file(cls, content: bytes, file_name: str) -> dict[str, Any] | None:
        """Return the settings that a file's `content` defines, or None for an unknown format."""
        return None

    @cached_property
    def default_network(self) -> NetworkSpec:
        """The network of genomes that are passed without one."""
        return MlpSpec(spaces=self.spaces)

    @property
    def genome_size(self) -> int:
        """The number of genes in a genome of `default_network`."""
        return self.default_network.genome_size

    def evaluate(
        self, genomes: ArrayLike, threads: int | None = None, *, brain: NetworkSpec | None = None
    ) -> ScoreArray:
        """Return the fitness of each genome in the standard trial, with shape (n,).

        Args:
            genomes: The weights, with shape (n, genome_size).
            threads: The thread count, or None to choose it automatically.
            brain: The network that decodes `genomes`, or None for `default_network`.

        Raises:
            UserError: `genomes` has the wrong shape or a weight that is not finite, or `brain`
                does not fit this world.
        """
        batch = self._create_batch(genomes, brain)
        if not np.isfinite(batch.genomes).all():
            row = np.isfinite(batch.genomes).all(axis=1).argmin()
            raise SettingError(f"genome {row} holds a weight that is not finite")
        thread_count = None if threads is None else int(THREADS.parse(threads))
        return self.score(batch, Threads(thread_count)) if len(batch) else np.empty(0)

    def replay(self, genomes: ArrayLike, *, brain: NetworkSpec | None = None) -> Replay:
        """Return `record_replay` for one or more `genomes`. The arguments are as in `evaluate`."""
        batch = self._create_batch(genomes, brain)
        if not len(batch):
            raise SettingError("a replay needs a genome")
        return self.record_replay(batch)

    def _create_batch(self, genomes: ArrayLike, network: NetworkSpec | None) -> GenomeBatch:
        if network:
            network.spaces.require_compatible(self.spaces)
        batch = GenomeBatch(network or self.default_network, genomes)
        batch.network.require_runnable(batch.genomes)
        return batch

    @property
    def score_scale(self) -> str:
        """A label for the objective. Only scores with the same label are comparable."""
        if self.formula:
            return f"{self.name}, by {self.formula.text}"
        return f"{self.name}, in {self.unit}"

    def to_display_score(self, fitness: float) -> float:
        """Convert `fitness` to `unit`. The conversion is monotonically nondecreasing."""
        return fitness

    def format_fitness(self, fitness: float) -> str:
        """Return `fitness` as the text of its display score, or `NO_SCORE` for NaN."""
        if math.isnan(fitness):
            return NO_SCORE
        return self.format_score(self.to_display_score(fitness))

    def format_score(self, score: float) -> str:
        """Return the display score `score` as text, without its unit."""
        return f"{score:z.2f}" if abs(score) < 1e9 else f"{score:.3g}"

    @classmethod
    def get_setting(cls, name: str) -> Setting:
        """Return the declaration of the setting `name`."""
        return next(each for each in cls.SETTINGS if each.name == name)

    def get_setting_value(self, name: str) -> Any:
        """Return the effective value of `name`, including a default that depends on a setting."""
        return self.settings[name]

    def replace_settings(self, /, **settings: Any) -> Self:
        """Return a new world of the same class, with `settings` overriding this one's."""
        return type(self)(**{**self.settings, **settings})

    def to_settings(self) -> dict[str, Any]:
        """Return the flat settings that recreate this world, including the key `world`."""
        values = {name: value for name, value in self.settings.items() if value is not None}
        return {"world": self.name, **values}

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.settings == other.settings

    def __hash__(self) -> int:
        return hash((self.name, *self.settings.values()))

    def __repr__(self) -> str:
        arguments = (
            f"{each.name}={each.format_value(self.get_setting_value(each.name))!r}"
            for each in self.SETTINGS
        )
        return f"{type(self).__name__}({', '.join(arguments)})"
