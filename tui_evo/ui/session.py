"""The app's open runs, one for each world, and the read-only equivalent for a watched run."""

from contextlib import suppress
from typing import Any, NoReturn, Protocol

from tui_evo.errors import SettingError, UserError
from tui_evo.evolution.champion import Champion
from tui_evo.evolution.settings import RUN_SETTINGS, resolve_run_settings
from tui_evo.evolution.state import RunState
from tui_evo.networks.base import NETWORK_SETTINGS, WITHOUT
from tui_evo.parallel.tasks import run_in_background
from tui_evo.run import Run
from tui_evo.settings import ApplyTime, Setting
from tui_evo.storage.autosave import Autosave
from tui_evo.storage.monitoring import SavedRunReader
from tui_evo.strategies import STRATEGIES, STRATEGY, get_inherited_settings
from tui_evo.strategies.options import EVOLVE_BODY
from tui_evo.ui.preferences import PACE
from tui_evo.ui.worker import EvolutionWorker
from tui_evo.worlds.base import World
from tui_evo.worlds.capabilities import SupportsBodyEvolution, supports
from tui_evo.worlds.registry import WORLDS, get_world_reference

_READ_ONLY_MESSAGE = (
    "This run is only being watched. s saves a creature, to open in an app of your own."
)


def require_champion(champion: Champion | None) -> Champion:
    """Return `champion`, or raise `UserError` if it is None."""
    if champion is None:
        raise UserError("There is no champion yet: press space to evolve one.")
    return champion


class RunView(Protocol):
    """The part of a run that read-only screens use."""

    @property
    def state(self) -> RunState:
        """The state after the latest generation."""


class SessionView(Protocol):
    """The part of a session used by the screens that can also show a watched run."""

    @property
    def run(self) -> RunView:
        """The current run."""

    @property
    def settings(self) -> dict[str, Any]:
        """The run settings, by name."""

    @property
    def champion(self) -> Champion:
        """The current run's champion. Raises `UserError` if there is none."""

    def restart(
        self, world: World | None = None, ancestor: Champion | None = None, **changes: Any
    ) -> None:
        """Replace the current run with a new one; see `Session.create_run`."""

    def apply_setting(self, setting: Setting, value: Any) -> None:
        """Set `setting` to `value`."""


class Session:
    """Owns the open runs, the worker that evolves the current one, and their autosave."""

    def __init__(self, run: Run, autosave: Autosave[Run], pace: str) -> None:
        self.worker, self.autosave = EvolutionWorker(run, pace), autosave
        self._runs_by_world = {_get_world_key(run): autosave.track_run(run)}
        self.screen_states: dict[type, Any] = {}  # by screen class; kept between visits
        self._changed_settings: dict[str, Any] = {}  # changed, but perhaps not yet in the run

    @property
    def run(self) -> Run:
        """The current run."""
        return self.worker.run

    @property
    def settings(self) -> dict[str, Any]:
        """The run settings that a new run would get, by name."""
        return {**self.run.settings, **self._changed_settings}

    @property
    def champion(self) -> Champion:
        """The current run's champion. Raises `UserError` if there is none."""
        return require_champion(self.run.champion)

    def switch_run(self, run: Run) -> None:
        """Make `run` current, paused. Any other open run in its world is saved and closed."""
        replaced_run = self._runs_by_world.get(_get_world_key(run))
        self._runs_by_world[_get_world_key(run)], self._changed_settings = run, {}
        self.worker.switch_run(run)
        if replaced_run and replaced_run is not run:
            self.autosave.replace(replaced_run, run)
        else:
            self.autosave.track_run(run)

    def restart(
        self, world: World | None = None, ancestor: Champion | None = None, **changes: Any
    ) -> None:
        """Switch to a new run; see `create_run` for the parameters."""
        self.switch_run(self.create_run(world, ancestor, **changes))

    def create_run(
        self, world: World | None = None, ancestor: Champion | None = None, **changes: Any
    ) -> Run:
        """Return a new run with the current settings, adapted to its world and strategy.

        A setting at the current world's default takes the new world's default. Observations stay
        excluded only if the new world has them, and body evolution stays on only if the new world
        and strategy support it.

        Args:
            world: The new run's world; by default, the current one.
            ancestor: A champion to start from. Its world overrides `world`.
            **changes: Run settings that override the current ones.

        Raises:
            SettingError: If the settings are invalid.
        """
        world = ancestor.world if ancestor else world or self.run.world
        settings = self.settings
        for setting in RUN_SETTINGS:
            if settings[setting.name] == _get_default_value(setting, self.run.world):
                settings[setting.name] = _get_default_value(setting, world)
        if ancestor:
            settings |= get_inherited_settings(ancestor.brain, settings[STRATEGY.name])
        elif changes.get(STRATEGY.name):  # its network class may not support every setting
            supported = STRATEGIES[STRATEGY.parse(changes[STRATEGY.name])].NETWORK_CLASS.SETTINGS
            settings |= {
                setting.name: None for setting in NETWORK_SETTINGS if setting not in supported
            }
        settings |= changes
        if WITHOUT.name not in changes:
            settings[WITHOUT.name] = _filter_known_observations(settings[WITHOUT.name], world)
        if EVOLVE_BODY.name not in changes:
            strategy = STRATEGIES[STRATEGY.parse(settings[STRATEGY.name])]
            if not (strategy.supports_body_evolution and supports(world, SupportsBodyEvolution)):
                settings[EVOLVE_BODY.name] = False
        return Run(world, ancestor=ancestor, threads=self.run.threads, **settings)

    async def transfer_champion(self, world: World, **changes: Any) -> None:
        """Start a run in `world` with the current champion as its ancestor and baseline."""
        champion, world = self.champion, self.adapt_world_to_champion(world)
        ancestor = await run_in_background(lambda: champion.transfer_to_world(world))
        self.restart(ancestor=ancestor, **changes)

    def adapt_world_to_champion(self, world: World) -> World:
        """Return `world` with the champion's evolved body, unless it specifies another body."""
        state = self.run.state
        if state.champion is None:
            return world
        return state.encoding.transfer_to_world(state.champion.phenotype, world)

    def get_world(self, name: str) -> World:
        """Return the built-in world `name` as it was last used, or else with its defaults."""
        return self._runs_by_world[name].world if name in self._runs_by_world else WORLDS[name]()

    @property
    def open_runs(self) -> list[Run]:
        """The latest run in each world."""
        return [*self._runs_by_world.values()]

    def switch_world(self, world_class: type[World]) -> None:
        """Switch to the open run whose world is a `world_class`, or else to a new one."""
        open_run = next((run for run in self.open_runs if type(run.world) is world_class), None)
        if open_run is not self.run:
            self.switch_run(open_run or Run(world_class(), threads=self.run.threads))

    def apply_setting(self, setting: Setting, value: Any) -> None:
        """Set `setting` to `value`, restarting if it needs a new run. May raise `SettingError`."""
        if setting is PACE:
            self.worker.set_pace(value)
        elif setting.applies is ApplyTime.NEW_RUN:
            self.restart(**{setting.name: value})
        else:
            # Called only to validate the value together with the other settings.
            resolve_run_settings(self.run.world, self.settings | {setting.name: value})
            self._changed_settings[setting.name] = value
            if setting.applies.is_live:
                self.worker.configure(**{setting.name: value})

    def close(self) -> None:
        """Stop the worker, and save every open run."""
        self.worker.close()
        self.autosave.close()


def _get_world_key(run: Run) -> str:
    """Return a key that is stable across a world file's edits and is no built-in world's name."""
    return get_world_reference(type(run.world))


def _get_default_value(setting: Setting, world: World) -> Any:
    value = world.defaults.get(setting.name, setting.default)
    return None if value is None else setting.parse(value)


def _filter_known_observations(without: str, world: World) -> list[str]:
    """Return the comma-separated names in `without` that match an observation of `world`."""
    known_names = []
    for name in without.split(","):
        with suppress(SettingError):
            world.spaces.find_observations(name)
            known_names.append(name)
    return known_names


class ReadOnlySession:
    """A `SessionView` of a run that another process evolves. Every change raises `UserError`."""

    def __init__(self, run: SavedRunReader) -> None:
        self.run = run

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.run.state.settings)

    @property
    def champion(self) -> Champion:
        return require_champion(self.run.state.champion)

    def restart(
        self, world: World | None = None, ancestor: Champion | None = None, **changes: Any
    ) -> NoReturn:
        raise UserError(_READ_ONLY_MESSAGE)

    def apply_setting(self, setting: Setting, value: Any) -> NoReturn:
        raise UserError(_READ_ONLY_MESSAGE)
