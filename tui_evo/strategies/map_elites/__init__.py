"""MAP-Elites (Mouret and Clune 2015), on a grid over the encoding's first two descriptors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tui_evo.arrays import FloatArray, IndexArray, RandomKey, ScoreArray
from tui_evo.errors import SettingError
from tui_evo.genomes import Encoding
from tui_evo.parallel.threads import Threads
from tui_evo.strategies.base import (
    UNCHANGED,
    ArraySpec,
    EvaluatedPopulation,
    GridArchive,
    Offspring,
    Rescorer,
    Strategy,
)
from tui_evo.worlds.base import World
lazy from tui_evo.jit.random import get_normal_quantiles
lazy from tui_evo.strategies.map_elites.kernels import (
    apply_iso_line_mutation,
    find_improved_cells,
    sample_parents,
)

GRID_SIZE = 16  # cells along each descriptor


@dataclass(frozen=True, slots=True)
class MapElitesState:
    """The archive, with cells indexed as in `GridArchive`."""

    elites: FloatArray  # (GRID_SIZE², genes)
    scores: ScoreArray  # (GRID_SIZE²,) -inf for an empty cell

    @property
    def filled_cells(self) -> IndexArray:
        """The indices of the cells that have an elite."""
        return (self.scores > -np.inf).nonzero()[0]


class MapElites(Strategy[MapElitesState]):
    """Keeps the best genome of each cell, and selects parents uniformly from the filled cells."""

    summary = "the best creature of each niche"
    explanation = (
        f"Two traits of behaviour sort creatures into {GRID_SIZE} × {GRID_SIZE} niches, and a "
        "creature competes only within its own niche. A child starts from the best of a niche "
        "chosen at random, moves a little towards or away from that of another, and gains some "
        "noise. g shows the map."
    )
    supports_body_evolution = True
    stagnation_hint = "g shows if other niches still gain"
    STATE_CLASS = MapElitesState

    @classmethod
    def create_encoding(cls, world: World, settings: Mapping[str, Any]) -> Encoding:
        encoding = super().create_encoding(world, settings)
        if len(encoding.descriptors) < 2:
            raise SettingError(
                f"map-elites needs two traits of behaviour, which {world.name} lacks"
            )
        return encoding

    def get_state_spec(self) -> dict[str, ArraySpec]:
        return {
            "elites": ArraySpec("elites", (GRID_SIZE * GRID_SIZE, self.encoding.genome_size)),
            "scores": ArraySpec.for_scores("scores", (GRID_SIZE * GRID_SIZE,)),
        }

    def get_stored_genomes(self, state: MapElitesState) -> dict[str, FloatArray]:
        return {"elites": state.elites[state.filled_cells]}

    def rescore_state(self, state: MapElitesState, rescore: Rescorer) -> MapElitesState:
        cells, scores = state.filled_cells, state.scores.copy()
        if len(cells):
            scores[cells] = rescore(state.elites[cells], scores[cells])
        return replace(state, scores=scores)

    def ask(
        self, state: MapElitesState, population: EvaluatedPopulation, key: RandomKey
    ) -> Offspring:
        elites, filled_cells = state.elites, state.filled_cells
        if not len(filled_cells):
            return self.create_first_generation(None, key)
        parents = np.empty((self.population_size, 2), np.int64)
        sigmas = np.empty(self.population_size, np.float32)
        sample_parents(filled_cells, key, parents, sigmas)
        parents = self.encoding.filter_compatible_parents(elites, parents)
        offspring = elites.take(parents[:, 0], axis=0)
        scales = self.encoding.get_gene_scales(offspring)
        noise = np.empty(elites.shape[1] + 1, np.float32)
        apply_iso_line_mutation(
            offspring, elites, parents, sigmas, scales, key, get_normal_quantiles(), noise
        )
        return Offspring(self.encoding.mutate_structure(offspring, key), parents)

    def get_parent_pool(self, state: MapElitesState, population: EvaluatedPopulation) -> FloatArray:
        return state.elites

    def evaluate(
        self, state: MapElitesState | None, genomes: FloatArray, key: RandomKey, threads: Threads
    ) -> EvaluatedPopulation:
        """Evaluate on fixed episodes, or else a lucky score would hold its cell permanently."""
        return EvaluatedPopulation.from_scores(
            genomes, *self.encoding.evaluate_with_descriptors(genomes, (key[0], 0), threads)
        )

    def tell(self, state: MapElitesState, population: EvaluatedPopulation) -> MapElitesState:
        cells, winners = self._find_new_elites(state, population)
        if not len(cells):
            return state
        elites, scores = state.elites.copy(), state.scores.copy()
        elites[cells], scores[cells] = population.genomes[winners], population.scores[winners]
        return MapElitesState(elites, scores)

    def get_archive(self, state: MapElitesState) -> GridArchive:
        """Return `state` with the descriptors of its axes."""
        x_descriptor, y_descriptor = self.encoding.descriptors[:2]
        return GridArchive(GRID_SIZE, x_descriptor, y_descriptor, state.scores, state.elites)

    def get_pool_replacements(
        self, before: MapElitesState | None, after: MapElitesState, population: EvaluatedPopulation
    ) -> IndexArray:
        origins = np.full(GRID_SIZE * GRID_SIZE, UNCHANGED)
        if after is not before:
            cells, winners = self._find_new_elites(
                before or self.create_default_state(), population
            )
            origins[cells] = winners
        return origins

    def _find_new_elites(
        self, state: MapElitesState, population: EvaluatedPopulation
    ) -> tuple[IndexArray, IndexArray]:
        """Return the cells that `population` improves, and the winning row for each."""
        assert population.descriptors is not None
        winners = np.full(GRID_SIZE * GRID_SIZE, UNCHANGED)
        find_improved_cells(
            population.descriptors,
            population.scores,
            population.ranking,
            self._descriptor_ranges,
            GRID_SIZE,
            state.scores,
            winners,
        )
        cells = (winners >= 0).nonzero()[0]
        return cells, winners[cells]

    @cached_property
    def _descriptor_ranges(self) -> ScoreArray:
        return np.array(
            [(descriptor.low, descriptor.high) for descriptor in self.encoding.descriptors[:2]],
            float,
        )
