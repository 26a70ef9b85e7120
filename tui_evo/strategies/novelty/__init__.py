"""Novelty search (Lehman and Stanley 2011), which selects for unusual behavior."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tui_evo.arrays import FloatArray, IndexArray, RandomKey
from tui_evo.errors import SettingError
from tui_evo.genomes import Encoding
from tui_evo.parallel.threads import Threads
from tui_evo.strategies.base import MAX_COUNT, ArraySpec, EvaluatedPopulation, Offspring, Strategy
from tui_evo.strategies.options import MUTATION, MUTATION_SIZE
from tui_evo.worlds.base import World
from tui_evo.worlds.capabilities import normalize_descriptors
lazy from tui_evo.strategies.novelty.kernels import compute_sparseness

NEIGHBOR_COUNT = 15
ARCHIVE_CAPACITY = 2048
ARCHIVED_PER_GENERATION = 32
MAX_PEER_COUNT = 2048  # a larger generation is compared with this many of its members
PARENT_FRACTION = 0.1  # the fraction of a generation that reproduces
# A population can lose its evolvability. So the search restarts, with an empty archive,
# after this many generations, then twice as many, three times, and so on.
RESTART_INTERVAL = 30
_MAX_DESCRIPTOR = 100.0  # normalized descriptors are clipped to this magnitude


@dataclass(frozen=True, slots=True)
class NoveltyState:
    """The archive of behaviors, and the restart schedule."""

    archive: FloatArray  # (ARCHIVE_CAPACITY, descriptors) normalized, newest first
    archive_size: int  # rows in use
    start_count: int
    generations_left: int  # before the next restart


class NoveltySearch(Strategy[NoveltyState]):
    """Selects the genomes whose descriptors are farthest from those of peers and the archive."""

    summary = "selects for being different, not for fitness"
    explanation = (
        "Fitness plays no part. A creature's novelty is how far its behaviour lies from the "
        f"{NEIGHBOR_COUNT} most like it, in its own generation and in an archive of earlier ones. "
        "The most novel tenth have all the children, each a mutant of one parent. So the search "
        "leaves what it has seen, dead ends too. Ever more rarely, it starts from new genomes. "
        "The champion is still the fittest so far."
    )
    stagnation_hint = "it explores; es polishes a champion"
    SETTINGS = (MUTATION, MUTATION_SIZE)
    STATE_CLASS = NoveltyState

    @classmethod
    def create_encoding(cls, world: World, settings: Mapping[str, Any]) -> Encoding:
        encoding = super().create_encoding(world, settings)
        if not encoding.descriptors:
            raise SettingError(f"novelty needs traits of behaviour, which {world.name} lacks")
        return encoding

    def get_state_spec(self) -> dict[str, ArraySpec]:
        return {
            "archive": ArraySpec(
                "archive",
                (ARCHIVE_CAPACITY, len(self.encoding.descriptors)),
                -_MAX_DESCRIPTOR,
                _MAX_DESCRIPTOR,
            ),
            "filled": ArraySpec(("archive_size",), (1,), 0, ARCHIVE_CAPACITY),
            "starts": ArraySpec(("start_count",), (1,), 0, MAX_COUNT),
            "left": ArraySpec(("generations_left",), (1,), 0, MAX_COUNT),
        }

    def ask(
        self, state: NoveltyState, population: EvaluatedPopulation, key: RandomKey
    ) -> Offspring:
        if not state.generations_left:
            return self.create_first_generation(None, key)
        return self.create_offspring(
            population.genomes, population.selection_ranking[: self.parent_count], key
        )

    def evaluate(
        self, state: NoveltyState | None, genomes: FloatArray, key: RandomKey, threads: Threads
    ) -> EvaluatedPopulation:
        """Evaluate `genomes`, with their novelty as the `selection_scores`."""
        population = EvaluatedPopulation.from_scores(
            genomes, *self.encoding.evaluate_with_descriptors(genomes, key, threads)
        )
        rows, points = self._normalize_descriptors(population)
        novelty = np.full(len(genomes), -np.inf)
        if len(rows):
            references = peers = points[-MAX_PEER_COUNT:]
            if state and state.generations_left:
                references = np.vstack([peers, state.archive[: state.archive_size]])
            self_indices = np.maximum(np.arange(len(peers) - len(points), len(peers)), -1)
            novelty[rows] = compute_sparseness(points, references, self_indices, NEIGHBOR_COUNT)
        return population._replace(selection_scores=novelty)

    def tell(self, state: NoveltyState, population: EvaluatedPopulation) -> NoveltyState:
        """Archive the last rows' descriptors, which are a random sample of the offspring."""
        if not state.generations_left:
            start_count = state.start_count + 1
            state = NoveltyState(
                np.zeros_like(state.archive), 0, start_count, RESTART_INTERVAL * start_count
            )
        newest = self._normalize_descriptors(population)[1][-ARCHIVED_PER_GENERATION:]
        return NoveltyState(
            archive=np.vstack([newest, state.archive])[:ARCHIVE_CAPACITY],
            archive_size=min(state.archive_size + len(newest), ARCHIVE_CAPACITY),
            start_count=state.start_count,
            generations_left=state.generations_left - 1,
        )

    @property
    def parent_count(self) -> int:
        """The number of most novel individuals that have offspring."""
        return max(int(PARENT_FRACTION * self.population_size), 2)

    def _normalize_descriptors(
        self, population: EvaluatedPopulation
    ) -> tuple[IndexArray, FloatArray]:
        """Return the rows with finite results, and their descriptors as fractions of the ranges."""
        assert population.descriptors is not None
        points = normalize_descriptors(population.descriptors, self.encoding.descriptors)
        rows = np.flatnonzero(np.isfinite(points).all(axis=1) & np.isfinite(population.scores))
        return rows, points[rows].clip(-_MAX_DESCRIPTOR, _MAX_DESCRIPTOR).astype(np.float32)
