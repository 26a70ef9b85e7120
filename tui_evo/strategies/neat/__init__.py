"""NEAT (Stanley and Miikkulainen 2002). docs/reference/neat.md lists the differences."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from tui_evo.arrays import FloatArray, IndexArray, RandomKey
from tui_evo.errors import SettingError, UserError
from tui_evo.genomes import Encoding
from tui_evo.genomes.neat import NeatEncoding
from tui_evo.networks.base import HIDDEN
from tui_evo.networks.neat import NeatNetworkSpec
from tui_evo.parallel.threads import Threads
from tui_evo.strategies.base import (
    MAX_COUNT,
    ArraySpec,
    EvaluatedPopulation,
    Offspring,
    Strategy,
    get_quantile,
    has_improved,
)
from tui_evo.strategies.neat.state import (
    MAX_LABEL,
    MAX_SPECIES,
    NeatState,
    SelectionParams,
    SpeciesTable,
)
from tui_evo.strategies.options import CROSSOVER, GROWTH, MUTATION_SIZE, SPECIES
from tui_evo.worlds.base import World
from tui_evo.worlds.capabilities import Solvable, supports
lazy from tui_evo.genomes.kernels import NeatVariationParams
lazy from tui_evo.strategies.neat.kernels import (
    assign_species,
    select_parents,
    update_species_table,
)

MIN_GAIN = 0.5  # a fraction of the best score's lead over its generation's lowest decile
# The generations without such a gain before the first restart. The kth waits k times as long.
MAX_STAGNATION_GENERATIONS = 8
INITIAL_THRESHOLD = 2.0  # of the compatibility distance


class Neat(Strategy[NeatState]):
    """Evolves topologies and weights in species, and restarts if it stagnates before solving."""

    summary = "networks that grow, in species"
    explanation = (
        "Brains begin with no hidden unit, and a child may gain a link, or a node that splits "
        "one. Creatures with like links form a species, whose members share their fitness, so a "
        "new shape has time to tune its weights. The best of each species passes on unchanged. "
        "Other children have parents of one species, whose links are lined up and mixed."
    )
    stagnation_hint = "try another seed, or a larger population"
    SETTINGS = (MUTATION_SIZE, CROSSOVER, GROWTH, SPECIES)
    NETWORK_CLASS = NeatNetworkSpec
    STATE_CLASS = NeatState

    encoding: NeatEncoding
    selection_params: ClassVar = SelectionParams()

    @classmethod
    def create_encoding(cls, world: World, settings: Mapping[str, Any]) -> Encoding:
        default_values = (
            HIDDEN.default,
            HIDDEN.parse(world.defaults.get(HIDDEN.name, HIDDEN.default)),
        )
        if settings[HIDDEN.name] not in default_values:
            raise SettingError(
                f"neat grows its own hidden units, so it cannot take {HIDDEN.flag} "
                f"{settings[HIDDEN.name]}; leave that at {default_values[1]}"
            )
        return NeatEncoding(world, NeatNetworkSpec.from_settings(world.spaces, settings))

    def create_first_generation(self, ancestor: FloatArray | None, key: RandomKey) -> Offspring:
        if ancestor is None:
            return super().create_first_generation(None, key)
        parents = np.zeros((self.population_size, 2), np.int64)
        return Offspring(
            self._create_genomes(np.array([ancestor]), parents, key, elite_count=1), parents
        )

    def ask(self, state: NeatState, population: EvaluatedPopulation, key: RandomKey) -> Offspring:
        if self.is_restart_due(state):
            return self.create_first_generation(None, key)
        parents, elite_count = self._select_parents(state, population, key)
        return Offspring(
            self._create_genomes(population.genomes, parents, key, elite_count), parents
        )

    def get_unmutated_offspring(
        self, state: NeatState, population: EvaluatedPopulation, key: RandomKey, child: int
    ) -> FloatArray:
        """Return the genome at index `child` of `ask`, after crossover but before mutation."""
        parents = self._select_parents(state, population, key)[0][: child + 1]
        genome: FloatArray = self._create_genomes(
            population.genomes, parents, key, elite_count=len(parents)
        )[child]
        return genome

    def evaluate(
        self, state: NeatState | None, genomes: FloatArray, key: RandomKey, threads: Threads
    ) -> EvaluatedPopulation:
        state = self._restart_if_due(state) if state else self.create_default_state()
        max_species = (
            min(2 * self.selection_params.target_species_count, self.population_size // 2)
            if self.settings["species"]
            else 1
        )
        representatives, labels = np.empty(max_species, np.int64), np.empty(len(genomes), np.int64)
        assign_species(
            self.encoding.network.layout,
            genomes,
            state.species.labels,
            state.compatibility_threshold,
            state.last_label,
            representatives,
            labels,
        )
        return super().evaluate(state, genomes, key, threads)._replace(species=labels)

    def tell(self, state: NeatState, population: EvaluatedPopulation) -> NeatState:
        assert population.species is not None  # set by `evaluate`
        state = self._restart_if_due(state)
        species = SpeciesTable(*np.zeros((len(SpeciesTable._fields), MAX_SPECIES)))
        threshold, last_label = update_species_table(
            population.scores,
            population.ranking,
            population.species,
            self.selection_params,
            state.compatibility_threshold,
            state.last_label,
            state.species,
            species,
            np.zeros(MAX_SPECIES),
        )
        best_score, stagnation_count = float(population.scores[population.ranking[0]]), 0
        if not has_improved(
            best_score, state.best_score, get_quantile(population.scores, 0.1), MIN_GAIN
        ):
            best_score = state.best_score
            stagnation_count = state.stagnation_count + self._are_restarts_enabled
        threshold = float(np.float32(threshold))
        return NeatState(
            species, threshold, last_label, best_score, stagnation_count, state.restart_count
        )

    def update_solved_state(self, state: NeatState) -> NeatState:
        return replace(state, stagnation_count=0)

    def get_state_spec(self) -> dict[str, ArraySpec]:
        return {
            "species": ArraySpec(
                "species", (MAX_SPECIES, 4), -np.inf, np.inf, dtype=np.float64, columns=SpeciesTable
            ),
            "tally": ArraySpec(
                ("compatibility_threshold", "last_label"),
                (2,),
                0,
                MAX_LABEL,
                (INITIAL_THRESHOLD, 0),
            ),
            "progress": ArraySpec(
                ("best_score", "stagnation_count", "restart_count"),
                (3,),
                low=(-np.inf, 0, 0),
                high=(np.inf, MAX_COUNT, MAX_COUNT),
                default=(-np.inf, 0, 0),
                dtype=np.float64,
            ),
        }

    def is_restart_due(self, state: NeatState) -> bool:
        """Return whether the generation after `state` consists of new random genomes."""
        return state.stagnation_count >= MAX_STAGNATION_GENERATIONS * (1 + state.restart_count)

    def _restart_if_due(self, state: NeatState) -> NeatState:
        """Return `state`, or after a restart one without species. Labels are not reused."""
        if not self.is_restart_due(state):
            return state
        initial = self.create_default_state()
        return replace(initial, last_label=state.last_label, restart_count=state.restart_count + 1)

    @cached_property
    def _are_restarts_enabled(self) -> bool:
        """Whether the world has a solved criterion and deterministic fitness."""
        world = self.encoding.world
        return not world.validation_candidate_count and supports(world, Solvable)

    def _select_parents(
        self, state: NeatState, population: EvaluatedPopulation, key: RandomKey
    ) -> tuple[IndexArray, int]:
        """Return the parents, of shape (population_size, 2), and the number of elites."""
        if population.species is None:
            raise UserError("the run is damaged: its species are missing")
        params = self.selection_params
        if not self.settings["crossover"]:
            params = params._replace(crossover_rate=0.0)
        members = np.empty_like(population.ranking)
        parents = np.empty((self.population_size, 2), np.int64)
        return parents, select_parents(
            population.ranking, population.species, state.species, key, params, members, parents
        )

    def _create_genomes(
        self, parent_pool: FloatArray, parents: IndexArray, key: RandomKey, elite_count: int
    ) -> FloatArray:
        params = NeatVariationParams(sigma=self.settings["mutation_size"])
        if not self.settings["growth"]:
            params = params._replace(add_node_rate=0.0, add_link_rate=0.0)
        return self.encoding.create_offspring_with_params(
            parent_pool, parents, key, params, elite_count
        )
