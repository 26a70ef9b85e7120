"""The world of a world file, which adds replays, keyboard play and help to its scoring."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from tui_evo.arrays import RandomKey
from tui_evo.errors import escape_unprintable
from tui_evo.jit.seeds import UNSEEN_SEED
from tui_evo.networks.base import GenomeBatch
from tui_evo.parallel.tasks import UserCodeTimeout, call_native_with_timeout
from tui_evo.parallel.threads import Threads
from tui_evo.worlds.base import Guide
from tui_evo.worlds.capabilities import (
    Condition,
    HasSpatialDescriptors,
    Playable,
    SupportsGeneralizationTest,
    Trace,
    Traceable,
)
from tui_evo.worlds.keyboard import (
    convert_presses_to_actions,
    create_default_key_map,
    describe_keys,
    is_key_map,
)
from tui_evo.worlds.kit import diagnostics
from tui_evo.worlds.kit.api import Fixed
from tui_evo.worlds.kit.drawing import DrawCallbacks, InvalidShapeError, parse_number
from tui_evo.worlds.kit.drawn import DrawnReplay
from tui_evo.worlds.kit.results import MAX_RECORDED_STEPS, Trajectory, decode_trajectory
from tui_evo.worlds.kit.scoring import ScoringWorld
from tui_evo.worlds.plotted import PlottedReplay
from tui_evo.worlds.replay import FailedReplay, Replay
lazy from tui_evo.networks.inference import Policy


class KitWorld(
    ScoringWorld, HasSpatialDescriptors, Traceable, SupportsGeneralizationTest, Playable
):
    """A world defined by a Python file. `loading.py` creates a subclass for each file."""

    source: ClassVar[str]
    digest: ClassVar[str]  # of the source and the inputs that it read while loading
    _has_timed_out = False  # a played episode never returned, and its thread is still running

    def __init__(self, /, **settings: Any) -> None:
        super().__init__(**settings)
        self.restrict_capabilities(
            {
                HasSpatialDescriptors: self.definition.has("behaviour_area"),
                Playable: self.definition.max_steps > 1,
            }
        )
        if HasSpatialDescriptors in self.capabilities:
            self.descriptor_bounds = self._read_descriptor_bounds()

    def record_trajectory(
        self,
        batch: GenomeBatch,
        episode_key: RandomKey | None = None,
        actions: ArrayLike | None = None,
        max_steps: int = MAX_RECORDED_STEPS,
    ) -> Trajectory:
        """Run one whole episode of every genome, and record its first `max_steps` steps.

        Args:
            episode_key: The set whose first episode is run, or None for the display episode.
            actions: Shape (steps, actions), to override the network's. Later actions are 0.
        """
        definition, padded_actions = self.definition, None
        episode = definition.display_episode
        if episode_key:
            [episode] = definition.create_episodes(episode_key, 1)
        if actions is not None:
            action_count = len(self.spaces.action_names)
            padded_actions = np.zeros((definition.max_steps, action_count), np.float32)
            rows = np.reshape(actions, (-1, action_count))[: definition.max_steps]
            padded_actions[: len(rows)] = rows
        frame_count = min(definition.max_steps, max_steps) + 1
        results, buffer = self._engine.record_episode(
            batch, episode, frame_count, padded_actions, definition.max_steps
        )
        if definition.is_stochastic or actions is not None or definition.episode_count == 1:
            fitness = self.compute_fitness(results[:1])[0]
        else:  # fixed episodes are the cases of one task, and have a score only together
            fitness = self.score(batch.first_only, Threads(1))[0]
        return decode_trajectory(definition, buffer, results, episode, float(fitness))

    def record_replay(self, batch: GenomeBatch) -> Replay:
        self.validate_policy(batch)
        return self._create_replay(self.record_trajectory(batch), Policy(batch))

    def get_initial_replay(self) -> Replay:
        if not self.definition.has("draw"):
            return PlottedReplay.create_empty(self.spaces)
        start, world = self.definition.display_episode
        callbacks = self._create_callbacks(world, None)
        replay = DrawnReplay(
            callbacks, lambda index, step: start, [0], 1, lambda step: 0.0, self.format_fitness
        )
        replay.get_plots = partial(PlottedReplay.create_empty, self.spaces)
        return replay

    def record_trace(self, batch: GenomeBatch) -> Trace:
        trajectory = self.record_trajectory(batch.first_only, max_steps=self.definition.max_steps)
        length = int(trajectory.lengths[0])
        return Trace(
            self._create_replay(trajectory, Policy(batch)),
            self.definition.rate,
            observations=trajectory.observations[0, :length],
            actions=trajectory.actions[0, :length],
            state={name: trajectory.states[name][0, :length] for name in self.definition.fields},
        )

    def iter_test_conditions(self, batch: GenomeBatch) -> Iterator[Condition]:
        definition, batch = self.definition, batch.first_only
        episodes = definition.create_episode_sets(UNSEEN_SEED) if definition.is_stochastic else []
        standard_starts = {episode.start for episode in self.standard_episodes}
        if any(definition.is_generated or each.start not in standard_starts for each in episodes):
            results = self.run_episodes(batch, episodes, Threads(1))
            name = "new episodes"
            if measure := self.script.counted_measure:
                count = np.count_nonzero(results[..., self._get_result_row("measure", measure)])
                name = f"{count} of {results.shape[1]} unseen {measure.replace('_', ' ')}"
            fitness = float(self.compute_fitness(results)[0])
            yield Condition(name, fitness, partial(self._record_unseen_replay, batch))

    @property
    def key_descriptions(self) -> Mapping[str, str]:
        key_map = self._key_map
        return describe_keys(key_map) if is_key_map(key_map, self.spaces.action_names) else {}

    def record_keyboard_episode(self, presses: Sequence[tuple[float, str]], course: int) -> Replay:
        definition, key_map, names = self.definition, self._key_map, self.spaces.action_names
        if not is_key_map(key_map, names):
            self.script.raise_error_at(
                "KEYS", f'KEYS must be like {{"left": {{"{names[0]}": -1}}}}'
            )
        step_count = min(definition.max_steps, MAX_RECORDED_STEPS)
        actions = convert_presses_to_actions(presses, key_map, names, step_count, definition.rate)
        placeholder = GenomeBatch(self.default_network, np.zeros((1, self.genome_size)))

        def record_episode() -> Replay:
            trajectory = self.record_trajectory(placeholder, (UNSEEN_SEED, course), actions)
            return self._create_replay(trajectory, None, uses_future_steps=False)

        return self._record_with_timeout(record_episode)

    def record_policy_episode(self, batch: GenomeBatch, course: int, is_long: bool) -> Replay:
        """Ignore `is_long`, since an episode has one maximum length."""

        def record_episode() -> Replay:
            trajectory = self.record_trajectory(batch, key := (UNSEEN_SEED, course))
            if not self.definition.is_stochastic and self.episodes_per_sample > 1:
                # Repeat its actions, to score this episode alone, like a keyboard episode.
                trajectory = self.record_trajectory(batch, key, trajectory.actions[0])
            return self._create_replay(trajectory, Policy(batch))

        return self._record_with_timeout(record_episode)

    def format_score(self, score: float) -> str:
        is_integer = float(score).is_integer() and abs(score) < 1e9
        return f"{score:z,.0f}" if is_integer else super().format_score(score)

    def describe_subject(self) -> str:
        """Return the name, followed by each setting that is not at its default."""
        changed = (
            f"{setting.label.lower()} {setting.format_value(value)}"
            for setting in self.SETTINGS
            if (value := self.settings[setting.name]) not in (None, setting.default)
        )
        return ", ".join([self.name, *changed])

    def get_guide(self) -> Guide:
        """Add the file's docstring, after its first paragraph, and the help on formulas."""
        paragraphs = (self.script.module.__doc__ or "").strip().split("\n\n")[1:]
        rules = "\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)
        return [
            *super().get_guide(),
            *([("The rules", rules)] if rules else []),
            self.objective.get_guide_section(),
        ]

    @property
    def _key_map(self) -> Any:
        return self.script.get("KEYS", create_default_key_map(self.spaces.action_names))

    def _read_descriptor_bounds(self) -> Fixed:
        hook = "behaviour_area"
        if len(self.script.traits) < 2:
            self.script.raise_error_at(hook, f"{hook} needs a BEHAVIOUR of two traits, x and y")
        bounds = self.definition.call(hook, world=self.definition.display_episode.world)
        if not isinstance(bounds, Fixed):
            self.script.raise_error_at(hook, f"{hook} must return Fixed(left, bottom, right, top)")
        try:
            return Fixed(*map(parse_number, bounds))
        except InvalidShapeError as error:
            self.script.raise_error_at(hook, f"{hook} {error}")

    def _record_unseen_replay(self, batch: GenomeBatch) -> Replay:
        return self._create_replay(self.record_trajectory(batch, (UNSEEN_SEED, 0)), Policy(batch))

    def _record_with_timeout(self, record_episode: Callable[[], Replay]) -> Replay:
        """Return `record_episode()`, or a `FailedReplay` after an error or any timeout so far."""
        if not self._has_timed_out:
            try:
                return call_native_with_timeout(record_episode, diagnostics.TIMEOUT_SECONDS)
            except diagnostics.WorldError as error:
                return FailedReplay(str(error))
            except UserCodeTimeout:
                self._has_timed_out = True
        name, seconds = Path(self.script.file).name, diagnostics.TIMEOUT_SECONDS
        return FailedReplay(f"{name}: an episode took over {seconds:g} s; does each loop end?")

    def _create_replay(
        self, trajectory: Trajectory, policy: Policy | None, uses_future_steps: bool = True
    ) -> Replay:
        """Return `trajectory` as drawn by the file's hooks, or as plots if it has no `draw`."""
        definition, length = self.definition, int(trajectory.lengths[0])
        get_score, format_score = self._create_score_getter(trajectory), self._format_with_unit
        truncation = f"first {length:,} steps" if trajectory.is_truncated else ""
        # The closures hold copies and `states`, so the population's other arrays can be freed.
        observations, actions, rewards = (
            array[0, :length].copy()
            for array in (trajectory.observations, trajectory.actions, trajectory.rewards)
        )
        states = trajectory.states

        @cache
        def get_plots() -> Replay:
            plots = PlottedReplay(self.spaces, observations, actions, rewards, definition.rate)
            plots.truncation = truncation
            return plots.replace_scoring(get_score, format_score)

        def get_state(index: int, step: int) -> Any:
            return definition.create_state(states[index, step].tolist())

        if not definition.has("draw"):
            return get_plots()
        if policy and "brain" in self.script.get_parameters("draw"):
            policy(np.zeros(len(policy.senses)))  # compile it now, since `draw` has a timeout
            policy.reset()
        callbacks = self._create_callbacks(trajectory.episode.world, policy)
        lengths = trajectory.lengths.tolist()
        replay = DrawnReplay(
            callbacks,
            get_state,
            lengths,
            definition.rate,
            get_score,
            format_score,
            uses_future_steps,
        )
        replay.get_plots, replay.truncation = get_plots, truncation
        return replay

    def _create_callbacks(self, world: Any, policy: Policy | None) -> DrawCallbacks:
        namespace, file_name = vars(self.script.module), Path(self.script.file).name
        settings = self.definition.settings
        return DrawCallbacks(namespace, file_name, world=world, settings=settings, brain=policy)

    def _create_score_getter(self, trajectory: Trajectory) -> Callable[[int], float]:
        """Return a function from a step to the first genome's score after it.

        The score is constant if it is a formula, or is defined only over several episodes.
        """
        definition, world = self.definition, trajectory.episode.world
        length, result = int(trajectory.lengths[0]), trajectory.result
        totals = np.cumsum([0.0, *trajectory.rewards[0, :length]])
        states = trajectory.states[0].copy()
        is_per_episode = definition.is_stochastic or definition.episode_count == 1

        def get_score(step: int) -> float:
            if step >= length or self.formula or not is_per_episode:
                return result
            if not definition.has("fitness"):
                return float(totals[step])
            earlier_step = max(step - definition.lookback, 0)
            try:
                state = definition.create_state(states[step].tolist())
                earlier = definition.create_state(states[earlier_step].tolist())
                return float(definition.call("fitness", state, earlier=earlier, world=world))
            except Exception:  # `fitness` expects a final state, and may divide by a time of 0
                return 0.0

        return get_score

    def _format_with_unit(self, fitness: float) -> str:
        text = self.format_fitness(fitness)
        return text if math.isnan(fitness) else f"{text} {escape_unprintable(self.unit)}"
