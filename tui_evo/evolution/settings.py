"""The declaration, validation and display of a run's settings. A world declares its own."""

from collections.abc import Mapping
from typing import Any

from tui_evo.errors import SettingError, UserError, escape_unprintable
from tui_evo.jit.seeds import MAX_RUN_SEED
from tui_evo.networks.base import NETWORK_SETTINGS
from tui_evo.settings import ApplyTime, Number, Setting, resolve_settings
from tui_evo.strategies import SEARCH_SETTINGS, STRATEGY, create_encoding
from tui_evo.strategies.options import EVOLVE_BODY
from tui_evo.worlds.base import World
from tui_evo.worlds.capabilities import Solvable, supports
from tui_evo.worlds.registry import serialize_world

MAX_POPULATION_GENES = 50_000_000  # 200 MB per generation; parents and offspring coexist

POPULATION = Number(
    "population",
    64,
    "Genomes in each generation.",
    4,
    100_000,
    (*(2**power for power in range(2, 17)), 100_000),
)
SEED = Number("seed", 1, "Fixes the whole run.", 0, MAX_RUN_SEED, applies=ApplyTime.NEXT_RESET)
TRIALS = Number(
    "trials",
    None,
    "Stop at this total of genomes scored.",
    1,
    10**15,
    tuple(digit * 10**power for power in range(3, 7) for digit in (1, 2, 5)),
)

RUN_SETTINGS: tuple[Setting, ...] = (
    EVOLVE_BODY,
    *NETWORK_SETTINGS,
    POPULATION,
    SEED,
    STRATEGY,
    *SEARCH_SETTINGS,
)


def resolve_run_settings(world: World, values: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the parsed value of every run setting, by name.

    A setting that is missing or None in `values` takes the default of `world`, or else its own.

    Raises:
        SettingError: A name is unknown, or a value is invalid alone or in combination.
    """
    defaults = {name: value for name, value in world.defaults.items() if values.get(name) is None}
    settings = resolve_settings(RUN_SETTINGS, {**values, **defaults}, "a run")
    population, genome_size = settings["population"], create_encoding(world, settings).genome_size
    if population * genome_size > MAX_POPULATION_GENES:
        raise SettingError(
            f"population × genes may be at most {MAX_POPULATION_GENES:,}, but {population:,} × "
            f"{genome_size:,} is more; "
            f"choose a population up to {MAX_POPULATION_GENES // genome_size:,}"
        )
    if settings["elites"] >= population:
        raise SettingError(
            f"elites must be fewer than the population of {population:,}, "
            f"not {settings['elites']:,}"
        )
    return frozendict(settings)


def require_solvable(world: World) -> None:
    """Raise SettingError unless `world` has the solved criterion that `--until-solved` needs."""
    if not supports(world, Solvable):
        raise SettingError(
            f"the {world.name} world has no criterion for being solved, which --until-solved needs"
        )


def get_non_default_settings(world: World, run_settings: Mapping[str, Any]) -> dict[str, str]:
    """Return the printable value of each world setting and run setting that is not the default.

    `run_settings` may be unvalidated. A value that cannot be parsed is reported as "invalid".
    """
    stored_world = serialize_world(world)  # omits defaults
    texts = {
        setting.name: setting.format_value(world.get_setting_value(setting.name))
        for setting in world.SETTINGS
        if setting.name in stored_world
    }
    for setting in RUN_SETTINGS:
        if run_settings.get(setting.name) is None:
            continue
        try:
            value = setting.parse(run_settings[setting.name])
        except UserError:
            texts[setting.name] = "invalid"
            continue
        if value != setting.parse(world.defaults.get(setting.name, setting.default)):
            texts[setting.name] = setting.format_value(value)
    return {name: escape_unprintable(text) for name, text in texts.items()}


def format_settings(settings: Mapping[str, str]) -> str:
    """Return `settings` as space-separated `name=value` pairs."""
    return " ".join(f"{name}={value}" for name, value in settings.items())
