"""`Run`, which the app, the commands and Python programs use to evolve a population."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from tui_evo.errors import SettingError, quote_value
from tui_evo.evolution.champion import Champion, create_provenance
from tui_evo.evolution.loop import NoFiniteScoreError, run_generation
from tui_evo.evolution.settings import RUN_SETTINGS, resolve_run_settings
from tui_evo.evolution.state import GenerationReport, RunState
from tui_evo.files.paths import PathLike
from tui_evo.parallel.threads import Threads, never_stop
from tui_evo.storage.migration import rescore_if_stale
from tui_evo.storage.run_file import read_run, write_run
from tui_evo.strategies import STRATEGY, create_encoding, get_inherited_settings
from tui_evo.worlds.base import THREADS, World
from tui_evo.worlds.portability import get_platform_digest
from tui_evo.worlds.registry import WORLD, WorldSource, resolve_world_class
from tui_evo.worlds.world_file import reject_reserved_settings

RUN_SETTING_NAMES = frozenset(setting.name for setting in RUN_SETTINGS)


class Run:
    """One evolutionary process. Its world, settings and seed determine every generation.

    Args:
        world: The world to evolve in.
        ancestor: A champion to start from. The run inherits its network settings.
        threads: The number of threads, which only affects speed. The default is all cores.
        **settings: Run settings, such as `population` or `strategy`. None means the default.

    Attributes:
        state: The current immutable state, which each generation replaces atomically.
        stale_fitness: The champion's stored fitness if `load` had to rescore the run, or None.

    Raises:
        SettingError: A setting is unknown or invalid, or is incompatible with `ancestor`.
    """

    def __init__(
        self,
        world: World,
        *,
        ancestor: Champion | None = None,
        threads: int | None = None,
        **settings: Any,
    ) -> None:
        if not isinstance(world, World):
            raise SettingError(f"a run needs a world, such as Walker(), not {quote_value(world)}")
        reject_reserved_settings(type(world), {*RUN_SETTING_NAMES, THREADS.name})
        explicit = {name: value for name, value in settings.items() if value is not None}
        default_strategy = STRATEGY.parse(world.defaults.get(STRATEGY.name, STRATEGY.default))
        inherited = get_inherited_settings(ancestor.brain, default_strategy) if ancestor else {}
        resolved = resolve_run_settings(
            world, {**settings, **world.defaults, **inherited, **explicit}
        )
        encoding = create_encoding(world, resolved)
        if ancestor:
            encoding.encode_phenotype(ancestor.phenotype)  # raises if it is incompatible
        self.state = RunState(
            encoding,
            resolved,
            ancestor,
            earlier_generations=ancestor.generation if ancestor else 0,
            provenance=create_provenance(world, resolved, ancestor),
        )
        self.threads = None if threads is None else int(THREADS.parse(threads))
        self.stale_fitness: float | None = None
        self._warm_up_generations = 0  # the length of the last dry run in `compile_kernels`

    @classmethod
    def load(
        cls, path: PathLike, *, world: WorldSource | None = None, threads: int | None = None
    ) -> Run:
        """Read a run file. The run continues exactly as if it had never stopped.

        If the champion's fitness differs from the stored value, the run is rescored.

        Args:
            path: The run file.
            world: The world or its source file, if that is user code and is not yet loaded.
            threads: The number of threads. The default is all cores.

        Raises:
            UserError: The file is unreadable or damaged, or its world is unavailable or changed.
        """
        stored = read_run(path, world_source=world)
        state = rescore_if_stale(stored)
        run = cls(state.world, threads=threads, **state.settings)
        if state is not stored and stored.champion:
            run.stale_fitness = stored.champion.fitness
        provenance = state.provenance
        if provenance and provenance.platform:
            provenance = provenance.restrict_to_platform(get_platform_digest())
        run.state = state._replace(provenance=provenance)
        return run

    def describe_rescoring(self) -> str | None:
        """Return a notice if `load` rescored the run, or else None."""
        if self.stale_fitness is None or self.champion is None:
            return None
        old, new = map(self.world.format_fitness, (self.stale_fitness, self.champion.fitness))
        return (
            "the world scores differently than when this run was saved, so the run is scored "
            f"afresh: its champion's fitness was {old} and is {new}"
        )

    def save(self, path: PathLike) -> None:
        """Write the run file `path` atomically, or raise UserError."""
        write_run(path, self.state)

    @property
    def world(self) -> World:
        """The run's world."""
        return self.state.world

    @property
    def settings(self) -> Mapping[str, Any]:
        """The current value of every run setting."""
        return self.state.settings

    @property
    def champion(self) -> Champion | None:
        """The best individual so far. Before generation 1, the ancestor or None."""
        return self.state.champion

    @property
    def generation(self) -> int:
        """The number of completed generations."""
        return self.state.generation

    @property
    def trials(self) -> int:
        """The total number of evaluations."""
        return self.state.trials

    def configure(self, /, **changes: Any) -> None:
        """Apply the settings in `changes` from the next generation on.

        Raises:
            SettingError: A value is invalid, or its setting is fixed for the whole run.
        """
        settings = resolve_run_settings(self.world, {**self.settings, **changes})
        for setting in RUN_SETTINGS:
            current = self.settings[setting.name]
            if settings[setting.name] != current and not setting.applies.is_live:
                raise SettingError(
                    f"{setting.label.lower()} is {setting.format_value(current)} for the whole of "
                    f"this run; start a new run to change {setting.flag}"
                )
        if changed := {name: new for name, new in settings.items() if new != self.settings[name]}:
            provenance = self.state.provenance
            provenance = provenance and provenance.add_change(self.generation + 1, changed)
            self.state = self.state._replace(settings=settings, provenance=provenance)

    def compile_kernels(self) -> None:
        """Load or compile the next generation's kernels, so that its timing excludes compilation.

        This is a dry run with a population of 4, and leaves `state` unchanged.
        """
        generation_count = 2 if self.generation else 1  # generation 1 needs no variation kernels
        if self._warm_up_generations >= generation_count:
            return
        if not self.generation:
            self.world.require_evolvable()
        state = RunState(self.state.encoding, {**self.settings, "population": 4, "elites": 0})
        with suppress(NoFiniteScoreError):  # the full population may still have a finite score
            for _ in range(generation_count):
                state, _report = run_generation(state, Threads(1))
        if state.ancestry:  # saving flushes the ancestry, and must never wait for the compiler
            state.ancestry.flush_pending_generations(state.encoding)
        self._warm_up_generations = generation_count

    def step(self, should_stop: Callable[[], bool] = never_stop) -> GenerationReport:
        """Create and evaluate one generation, and return its report.

        Raises:
            Interrupted: `should_stop` returned true during evaluation. The run is unchanged.
            UserError: The world's code failed, or generation 1 has no finite score.
        """
        self.compile_kernels()
        self.state, report = run_generation(self.state, Threads(self.threads, should_stop))
        return report


def split_settings(settings: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split `settings` into world settings and run settings, omitting `world` itself.

    Unknown names count as world settings, which the world validates.
    """
    run_settings = {name: value for name, value in settings.items() if name in RUN_SETTING_NAMES}
    excluded = {*run_settings, WORLD.name}
    return {name: value for name, value in settings.items() if name not in excluded}, run_settings


def create_run(
    settings: Mapping[str, Any], ancestor: Champion | None = None, threads: int | None = None
) -> Run:
    """Return a new run from one flat mapping of world and run settings, as flags supply them.

    Other settings come from `ancestor`, or are defaults. If the resulting world differs from that
    of `ancestor`, the ancestor is transferred to it.
    """
    world_settings, run_settings = split_settings(settings)
    if ancestor and _is_same_world_class(ancestor.world, settings):
        world = ancestor.world
        if world_settings:
            world = world.replace_settings(**world_settings)
    else:
        world = resolve_world_class(settings.get(WORLD.name, WORLD.default))(**world_settings)
    if ancestor and ancestor.world != world:
        ancestor = ancestor.transfer_to_world(world)
    return Run(world, ancestor=ancestor, threads=threads, **run_settings)


def apply_to_resumed(run: Run, settings: Mapping[str, Any]) -> None:
    """Apply a flat mapping of world and run settings to the resumed `run`.

    Raises:
        SettingError: A value would change the world, or a setting that is fixed for the run.
    """
    world_settings, run_settings = split_settings(settings)
    world = run.world
    if not _is_same_world_class(world, settings):
        raise SettingError(f"{WORLD.flag} cannot change: the run belongs to {world.name}")
    for name, value in world_settings.items():
        if world.replace_settings(**{name: value}) != world:
            setting = world.get_setting(name)
            current = setting.format_value(world.get_setting_value(name))
            raise SettingError(f"{setting.flag} cannot change: the run has {current}")
    run.configure(**run_settings)


def _is_same_world_class(world: World, settings: Mapping[str, Any]) -> bool:
    """Return whether `settings` names the class of `world`, or names no world."""
    return WORLD.name not in settings or resolve_world_class(settings[WORLD.name]) is type(world)
