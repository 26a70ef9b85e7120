"""The registry of search strategies. To add a strategy, enter its class in `STRATEGIES`."""

from collections.abc import Mapping
from typing import Any

from tui_evo.errors import SettingError
from tui_evo.genomes import Encoding
from tui_evo.networks.base import HIDDEN, NetworkSpec
from tui_evo.settings import Choice, Setting
from tui_evo.strategies.base import Strategy
from tui_evo.strategies.cma import CmaEs
from tui_evo.strategies.es import EvolutionStrategy
from tui_evo.strategies.ga import GeneticAlgorithm, HillClimbing, RandomSearch
from tui_evo.strategies.map_elites import MapElites
from tui_evo.strategies.neat import Neat
from tui_evo.strategies.novelty import NoveltySearch
from tui_evo.strategies.options import EVOLVE_BODY
from tui_evo.worlds.base import World

STRATEGIES: dict[str, type[Strategy]] = {
    "ga": GeneticAlgorithm,
    "es": EvolutionStrategy,
    "cma": CmaEs,
    "novelty": NoveltySearch,
    "map-elites": MapElites,
    "neat": Neat,
    "climb": HillClimbing,
    "random": RandomSearch,
}

STRATEGY = Choice(
    "strategy",
    "ga",
    "How each generation follows from the last.",
    {name: strategy.summary for name, strategy in STRATEGIES.items()},
)
SEARCH_SETTINGS = tuple(
    dict.fromkeys(setting for item in STRATEGIES.values() for setting in item.SETTINGS)
)


def create_encoding(world: World, settings: Mapping[str, Any]) -> Encoding:
    """Return the encoding for `world` and `settings`, or raise `SettingError` if they conflict."""
    name = settings[STRATEGY.name]
    if settings[EVOLVE_BODY.name] and not STRATEGIES[name].supports_body_evolution:
        supported_names = ", ".join(
            other
            for other, strategy_class in STRATEGIES.items()
            if strategy_class.supports_body_evolution
        )
        raise SettingError(
            f"{EVOLVE_BODY.flag} does not work with {name}; it does with {supported_names}"
        )
    return STRATEGIES[name].create_encoding(world, settings)


def create_strategy(encoding: Encoding, settings: Mapping[str, Any]) -> Strategy:
    """Return the strategy that `settings` name, in its variant for `encoding`."""
    return STRATEGIES[settings[STRATEGY.name]].select_variant(encoding)(encoding, settings)


def get_inherited_settings(network: NetworkSpec, strategy: str) -> dict[str, Any]:
    """Return the settings for a run that continues from `network`.

    They name `strategy` if it can evolve that network, or else the first strategy that can.
    """
    compatible_name = next(
        name
        for name in (strategy, *STRATEGIES)
        if isinstance(network, STRATEGIES[name].NETWORK_CLASS)
    )
    return {HIDDEN.name: None, **network.settings, STRATEGY.name: compatible_name}


def get_unused_settings(strategy: str) -> list[Setting]:
    """Return the search settings that the strategy named `strategy` ignores."""
    return [setting for setting in SEARCH_SETTINGS if setting not in STRATEGIES[strategy].SETTINGS]
