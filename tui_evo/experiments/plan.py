"""Expands fixed and varied settings into an experiment's arms, and validates each in advance."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, product
from typing import Any, NamedTuple

from tui_evo.errors import SettingError, UserError, escape_unprintable, quote_value
from tui_evo.evolution.settings import (
    POPULATION,
    RUN_SETTINGS,
    SEED,
    TRIALS,
    require_solvable,
    resolve_run_settings,
)
from tui_evo.networks.base import NETWORK_SETTINGS, WITHOUT
from tui_evo.settings import Choice, Number, Setting
from tui_evo.strategies import STRATEGIES, STRATEGY, get_unused_settings
from tui_evo.worlds.base import World
from tui_evo.worlds.registry import WORLD, WORLDS, resolve_world_class
from tui_evo.worlds.world_file import reject_reserved_settings

SEEDS = Number("seeds", 20, "Runs in each arm, from --seed up.", 1, 10_000, (3, 5, 10, 20, 50, 100))
BUDGET = replace(TRIALS, default=50_000, help="Genomes scored in each run.")
SOLVING_BUDGET = 250_000  # the default trials with `until_solved`, as in published benchmarks
MAX_ARMS, MAX_RUNS = 256, 100_000
_MAX_BUDGET_INCREASE = 0.25  # relative, to reach a common multiple of all population sizes
_MAX_BUDGET_DIFFERENCE = 0.01  # relative, between arms, if no common multiple is close enough

LabeledValue = tuple[str, Any]  # a value's text in an arm's label, and the value
WorldClasses = Sequence[type[World]]


class Arm(NamedTuple):
    """One combination of settings, which an experiment runs with several seeds.

    Attributes:
        label: The varied settings, as `name=value` pairs.
        display_settings: The display value of every setting that affects it.
        files: The paths that its settings were read from.
        world: Its world.
        settings: Its run settings, with the first seed.
        trials: The number of evaluations in each run.
        until_solved: Whether each run ends at its first solution.
    """

    label: str
    display_settings: Mapping[str, Any]
    files: Sequence[str]
    world: World
    settings: Mapping[str, Any]
    trials: int = 0
    until_solved: bool = False

    @property
    def scale(self) -> str:
        """The name of its score scale. Only arms on the same scale are ranked together."""
        return self.world.name if self.until_solved else self.world.score_scale


class ExperimentPlan(NamedTuple):
    """An experiment's arms, and the number of consecutive seeds to run for each."""

    arms: Sequence[Arm]
    seed_count: int


def make_plan(
    vary: Mapping[str, Iterable[Any]],
    seeds: int,
    trials: int | None,
    fixed: Mapping[str, Any],
    inherited: Mapping[str, Any] | None = None,
    files: Sequence[str] = (),
    *,
    until_solved: bool = False,
) -> ExperimentPlan:
    """Return a plan with one arm for each combination of the values in `vary`.

    Args:
        vary: The values to compare, by setting name.
        seeds: The number of runs in each arm.
        trials: The minimum number of evaluations in each run, or None for the default.
        fixed: Settings for all arms. Each must affect at least one arm.
        inherited: Replacements for defaults. They may be overridden, or have no effect.
        files: The paths that any values in `fixed` were already read from.
        until_solved: Whether each run ends at its first solution.

    Raises:
        SettingError: A setting is unknown, invalid or without effect, or the plan is too large.
    """
    if not isinstance(vary, Mapping):
        raise SettingError('vary must map settings to values, as in {"mutation": [0.02, 0.1]}')
    fixed = {name: value for name, value in fixed.items() if value is not None}
    inherited = inherited or {}
    if trials is None:
        trials = SOLVING_BUDGET if until_solved else BUDGET.default
    seeds, trials = int(SEEDS.parse(seeds)), int(BUDGET.parse(trials))
    value_lists = {name: _to_value_list(name, values) for name, values in vary.items()}
    fixed_world = {**inherited, **fixed}.get(WORLD.name, WORLD.default)
    world_classes = [*map(resolve_world_class, value_lists.get(WORLD.name, [fixed_world]))]
    _validate_names(vary, fixed, world_classes)
    axes = {name: _assign_labels(name, each, world_classes) for name, each in value_lists.items()}
    arm_count = math.prod(map(len, axes.values()))
    if arm_count > MAX_ARMS or arm_count * seeds > MAX_RUNS:
        raise SettingError(
            f"{arm_count:,} arms of {seeds:,} seeds exceed the limit of {MAX_ARMS} arms "
            f"and {MAX_RUNS:,} runs"
        )
    arms_by_label = {}  # combinations that differ only in unused settings have the same label
    for varied, common in _iter_combinations(axes, fixed, inherited, world_classes):
        try:
            arm = _create_arm(varied, common, files)
        except SettingError as error:
            raise SettingError(f"{error} (in the arm {_format_label(varied)})") from None
        if until_solved:
            require_solvable(arm.world)
        arms_by_label[arm.label] = arm._replace(until_solved=until_solved)
    arms = list(arms_by_label.values())
    for name in (*vary, *fixed):
        if not any(name in arm.display_settings for arm in arms):
            raise SettingError(f"{name} makes no difference in any arm's world and strategy")
    if max(arm.settings[SEED.name] for arm in arms) + seeds - 1 > SEED.high:
        raise SettingError(f"the last seed would be above {SEED.high:,}")
    budgets = _compute_budgets([arm.settings[POPULATION.name] for arm in arms], trials)
    arms = [arm._replace(trials=budget) for arm, budget in zip(arms, budgets, strict=True)]
    return ExperimentPlan(arms, seeds)


def list_setting_names(world_classes: Iterable[type[World]]) -> list[str]:
    """Return `world`, the names of the run settings, and those of `world_classes`, each once."""
    return list(dict.fromkeys(setting.name for setting in _list_settings(world_classes)))


def _list_settings(world_classes: Iterable[type[World]]) -> list[Setting]:
    world_settings = (setting for each in world_classes for setting in each.SETTINGS)
    return [WORLD, *RUN_SETTINGS, *world_settings]


def _find_settings(name: str, world_classes: WorldClasses) -> list[Setting]:
    """Return the run setting called `name`, or that setting of each world that has it."""
    return [setting for setting in _list_settings(world_classes) if setting.name == name]


def _to_value_list(name: str, values: Iterable[Any]) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable) or not (items := list(values)):
        raise SettingError(f"{name} needs a list of values to vary over")
    return items


def _validate_names(
    vary: Mapping[str, Any], fixed: Mapping[str, Any], world_classes: WorldClasses
) -> None:
    for world_class in world_classes:
        reject_reserved_settings(world_class, list_setting_names([]))
    known = list_setting_names([*world_classes, *WORLDS.values()])
    if unknown := {*vary, *fixed} - {*known}:
        name = min(unknown, key=str)
        raise SettingError(f"there is no setting {quote_value(name)}; try {', '.join(known)}")
    if duplicates := vary.keys() & fixed.keys():
        raise SettingError(f"{min(duplicates)} is both varied and fixed")


def _assign_labels(
    name: str, values: Sequence[Any], world_classes: WorldClasses
) -> list[LabeledValue]:
    """Return `values` with unique labels. Different values, such as bodies, may have one name."""
    if not (settings := _find_settings(name, world_classes)):
        raise SettingError(f"{name} makes no difference in any arm's world and strategy")
    pairs = [(_find_accepting_setting(settings, value), value) for value in values]
    labels = [str(_to_display_value(setting, value)) for setting, value in pairs]
    parsed_values = (setting.parse(value) for setting, value in pairs)
    if len(set(zip(labels, parsed_values, strict=True))) < len(values):
        raise SettingError(f"{name} is given the same value twice")
    if name == WITHOUT.name:
        labels = [label.replace(",", "+") for label in labels]
    if len(set(labels)) < len(labels):
        labels = [f"{label}#{number}" for number, label in enumerate(labels, 1)]
    return list(zip(labels, values, strict=True))


def _find_accepting_setting(settings: Sequence[Setting], value: Any) -> Setting:
    """Return the first of `settings` that can parse `value`. A lone setting is not checked."""
    if len(settings) == 1:
        return settings[0]
    messages = []
    for setting in settings:
        try:
            setting.parse(value)
        except UserError as error:
            messages.append(str(error))
        else:
            return setting
    raise SettingError(
        f"no world takes {quote_value(value)}: {'; and '.join(dict.fromkeys(messages))}"
    )


def _iter_combinations(
    axes: Mapping[str, Sequence[LabeledValue]],
    fixed: Mapping[str, Any],
    inherited: Mapping[str, Any],
    world_classes: WorldClasses,
) -> Iterator[tuple[dict[str, LabeledValue], dict[str, Any]]]:
    """Yield the varied and the other settings of each arm, without other worlds' choices."""
    for combination in product(*axes.values()):
        varied = dict(zip(axes, combination, strict=True))
        world_class = world_classes[0]
        if WORLD.name in varied:
            world_class = resolve_world_class(varied[WORLD.name][1])
        applicable = {
            name: _filter_for_world(world_class, name, axis, world_classes)
            for name, axis in axes.items()
        }
        if any(values and varied[name] not in values for name, values in applicable.items()):
            continue  # a value belongs to another world, and this world has its own on that axis
        common = _filter_inherited(world_class, inherited) | {
            name: value
            for name, value in fixed.items()
            if _filter_for_world(world_class, name, [("", value)], world_classes)
        }
        yield {name: varied[name] for name, values in applicable.items() if values}, common


def _filter_for_world(
    world_class: type[World], name: str, values: Sequence[LabeledValue], world_classes: WorldClasses
) -> list[LabeledValue]:
    """Return `values` without the choices that only other worlds accept, such as objectives."""
    own_settings = _find_settings(name, [world_class])
    all_settings = _find_settings(name, world_classes)
    if not own_settings or own_settings == all_settings or not isinstance(own_settings[0], Choice):
        return list(values)
    return [
        (label, value)
        for label, value in values
        if _find_accepting_setting([*own_settings, *all_settings], value) is own_settings[0]
    ]


def _filter_inherited(world_class: type[World], inherited: Mapping[str, Any]) -> dict[str, Any]:
    """Return `inherited`, or only its run settings if it comes from another world."""
    if resolve_world_class(inherited.get(WORLD.name, WORLD.default)) is world_class:
        return dict(inherited)
    return {each.name: inherited[each.name] for each in RUN_SETTINGS if each.name in inherited}


def _to_display_value(setting: Setting, value: Any) -> Any:
    """Return a number unformatted, a file as its path, and any other value as its name."""
    if setting.is_path(value):
        return escape_unprintable(value)
    parsed = setting.parse(value)
    if isinstance(setting, Number):
        return parsed
    return escape_unprintable(setting.format_value(parsed))


def _format_label(varied: Mapping[str, LabeledValue]) -> str:
    return " ".join(f"{name}={label}" for name, (label, _) in varied.items())


def _create_arm(
    varied: Mapping[str, LabeledValue], common: Mapping[str, Any], files: Sequence[str]
) -> Arm:
    """Return the arm with these settings, omitting those that its world and strategy ignore."""
    requested = {**common, **{name: value for name, (_, value) in varied.items()}}
    world_class = resolve_world_class(requested.get(WORLD.name, WORLD.default))
    world = world_class(**{each.name: requested.get(each.name) for each in world_class.SETTINGS})
    world.require_evolvable()
    requested = {**world.defaults, **requested}
    strategy = STRATEGY.parse(requested.get(STRATEGY.name, STRATEGY.default))
    network_settings = STRATEGIES[strategy].NETWORK_CLASS.SETTINGS
    unused = [*get_unused_settings(strategy), *set(NETWORK_SETTINGS).difference(network_settings)]
    used = [setting for setting in RUN_SETTINGS if setting not in unused]
    settings = resolve_run_settings(world, {each.name: requested.get(each.name) for each in used})
    resolved: dict[Setting, Any] = {
        WORLD: world.name,
        **{setting: world.get_setting_value(setting.name) for setting in world_class.SETTINGS},
        **{setting: settings[setting.name] for setting in used},
    }
    # A requested value takes precedence, because it may be a path.
    values = {setting: requested.get(setting.name, value) for setting, value in resolved.items()}
    display = {setting.name: _to_display_value(setting, value) for setting, value in values.items()}
    paths = [os.fspath(value) for setting, value in values.items() if setting.is_path(value)]
    label = _format_label({name: value for name, value in varied.items() if name in display})
    return Arm(label or "as given", display, [*paths, *files], world, settings)


def _compute_budgets(population_sizes: Sequence[int], min_trials: int) -> list[int]:
    """Return each arm's trials: whole generations, at least `min_trials`, and nearly equal."""
    common_budget = _round_up(min_trials, math.lcm(*population_sizes))
    if common_budget <= min_trials * (1 + _MAX_BUDGET_INCREASE):
        return [common_budget] * len(population_sizes)
    max_size = max(population_sizes)
    targets = count(_round_up(min_trials, max_size), max_size)
    candidates = ([_round_up(target, size) for size in population_sizes] for target in targets)
    max_ratio = 1 + _MAX_BUDGET_DIFFERENCE
    return next(budgets for budgets in candidates if max(budgets) <= min(budgets) * max_ratio)


def _round_up(number: int, multiple: int) -> int:
    return (number + multiple - 1) // multiple * multiple
