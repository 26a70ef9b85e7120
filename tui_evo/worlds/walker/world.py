"""The walker world: its settings, evaluation, replays and help text."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tui_evo.arrays import FloatArray, RandomKey, ScoreArray
from tui_evo.bodies.body import RANDOM_BODY_NAME, Body, Link
from tui_evo.networks.base import GenomeBatch
from tui_evo.networks.spaces import SpaceNames
from tui_evo.parallel.threads import Threads
from tui_evo.settings import Choice, Number, Switch
from tui_evo.shapes import Ink
from tui_evo.worlds.base import Guide, World
from tui_evo.worlds.capabilities import (
    Condition,
    HasBody,
    HasDescriptors,
    ShakeResult,
    SupportsBodyEvolution,
    SupportsGeneralizationTest,
    Trace,
    Traceable,
    Trait,
)
from tui_evo.worlds.replay import Replay
from tui_evo.worlds.walker.body_files import BODY, parse_body, validate_body
from tui_evo.worlds.walker.config import (
    FRICTION,
    GRAVITY,
    NO_PERTURBATION,
    STEPS_PER_SECOND,
    TEST_PERTURBATIONS,
    TRAINING_PERTURBATIONS,
    TRIAL_SECONDS,
    WITH_DESCRIPTORS,
    Perturbation,
    SimulationConfig,
    compute_clock_table,
    compute_parameters,
    create_config,
    get_mass_states,
    has_diverged,
)
from tui_evo.worlds.walker.objectives import OBJECTIVE, OBJECTIVES, Scorer
from tui_evo.worlds.walker.observations import CONTACT, CORE_SENSORS, ObservationLayout, Sensor
from tui_evo.worlds.walker.replay import WalkerReplay, create_initial_trajectory
from tui_evo.worlds.walker.stability import (
    find_stiffness,
    require_evolvable,
    require_evolvable_body,
    run_shake_test,
)
from tui_evo.worlds.walker.terrain import TERRAINS
from tui_evo.worlds.walker.topology import AIRBORNE_TIME, ROTATION, VX, X, Y
lazy from tui_evo.worlds.walker.simulation import (
    record_passive_trajectory,
    record_trajectory,
    settle_body,
    simulate_batch,
    simulate_shapes,
    write_parameters_compiled,
)

_DROP_HEIGHT, _DROP_SECONDS = 0.25, 3
_DESCRIPTOR_UNITS = np.array([1, math.tau], np.float32)  # (seconds, radians) -> (seconds, turns)


class Walker(
    World, HasDescriptors, Traceable, SupportsGeneralizationTest, HasBody, SupportsBodyEvolution
):
    """A mass-spring body that a network drives over a terrain for 6 seconds.

    The keyword arguments are the `SETTINGS`: `body`, `terrain`, `objective`, `gravity`, `friction`
    and `robust`. An invalid one raises `UserError`.
    """

    name = "walker"
    summary = "a body of masses and springs learns to move"
    SETTINGS = (
        BODY,
        Choice(
            "terrain",
            "flat",
            "The ground.",
            {name: terrain.description for name, terrain in TERRAINS.items()},
        ),
        OBJECTIVE,
        Number("gravity", GRAVITY, "The pull downwards.", 0.1, 50.0, (1.6, 3.7, 7, 9.8, 15, 24.8)),
        Number(
            "friction", FRICTION, "The ground's grip.", 0.0, 10.0, (0, 0.1, 0.3, 0.6, 0.9, 1.5, 3)
        ),
        Switch("robust", False, "Also train with finer steps, pushes and other forces."),
    )
    body_setting: Choice = BODY
    sensors: tuple[Sensor, ...] = CORE_SENSORS  # in the order of the observation vector
    descriptors = Trait("seconds in the air", 0, 5), Trait("turns forward", -2, 6)
    legend = (
        (Ink.MASS, "● mass"),
        (Ink.CONTACT, "● on ground"),
        (Ink.PULL, "─ pulls"),
        (Ink.PUSH, "┄ pushes"),
    )

    def __init__(self, /, **settings: Any) -> None:
        super().__init__(**settings)
        self._init_body()

    def _init_body(self) -> None:
        self.body: Body = self.settings["body"]
        self.notes = self.body.notes
        self._scorer = Scorer(self.settings["objective"], self.body)
        self.unit, self.formula = self._scorer.unit, self._scorer.formula
        self.has_harder_training = self.settings["robust"]
        self.validation_candidate_count = 1 if self.has_harder_training else 0
        self._unsettled_config = self._create_unsettled_config(NO_PERTURBATION)
        self.spaces = self._unsettled_config.topology.observations.spaces
        self._settled_configs: dict[Perturbation, SimulationConfig] = {}
        self._shapes: NDArray[np.float64] | None = None

    @classmethod
    def parse_settings_file(cls, content: bytes, file_name: str) -> dict[str, Any] | None:
        body = parse_body(content, file_name)
        return {BODY.name: validate_body(body)} if body else None

    def replace_body(self, body: Body) -> Self:
        other = copy(self)
        other.settings = frozendict({**self.settings, BODY.name: body})
        vars(other).pop("default_network", None)
        other._init_body()
        return other

    def get_port_names(self, masses: Sequence[int], springs: Sequence[Link]) -> SpaceNames:
        return ObservationLayout(self.sensors, masses, springs).spaces.names

    def assign_shapes(self, shapes: NDArray[np.float64]) -> Self:
        world = object.__new__(type(self))  # `copy` would add 5% to a generation's time
        vars(world).update(vars(self), _shapes=shapes)
        return world

    def require_evolvable_body(self, max_links_per_mass: int) -> None:
        require_evolvable_body(self.body, max_links_per_mass)

    def require_evolvable(self) -> None:
        require_evolvable(self.body)

    def score(self, batch: GenomeBatch, threads: Threads) -> ScoreArray:
        return self._evaluate_perturbed(NO_PERTURBATION, batch, threads)

    def evaluate_training(self, batch: GenomeBatch, key: RandomKey, threads: Threads) -> ScoreArray:
        perturbation = TRAINING_PERTURBATIONS[key[1] % len(TRAINING_PERTURBATIONS)]
        return self._apply_worst_case(self.score(batch, threads), batch, [perturbation], threads)

    def evaluate_with_descriptors(
        self, batch: GenomeBatch, key: RandomKey, threads: Threads
    ) -> tuple[ScoreArray, FloatArray]:
        metric_level = max(self._scorer.metric_level, WITH_DESCRIPTORS)
        metrics = self._simulate(NO_PERTURBATION, batch, threads, metric_level)
        descriptors = metrics[:, AIRBORNE_TIME : ROTATION + 1] / _DESCRIPTOR_UNITS
        scores = self._compute_scores(metrics)
        return self._apply_worst_case(scores, batch, TRAINING_PERTURBATIONS, threads), descriptors

    def record_replay(self, batch: GenomeBatch) -> Replay:
        return self._record_perturbed(NO_PERTURBATION, batch)

    def record_trace(self, batch: GenomeBatch) -> Trace:
        config = self._get_settled_config(NO_PERTURBATION)
        trajectory = record_trajectory(batch, config, self._scorer.metric_level)
        replay, layout = self._create_replay(trajectory, config), config.topology.layout
        steps = np.nan_to_num(trajectory[: round(replay.seconds * STEPS_PER_SECOND)])
        masses = get_mass_states(steps, config)
        contacts = steps[:, config.topology.get_sensor_rows(CONTACT)].T
        return Trace(
            replay,
            STEPS_PER_SECOND,
            observations=steps[:, layout.observations :],
            actions=steps[:, layout.actions : layout.observations],
            state={
                f"{axis}{mass}": masses[:, mass, row]
                for mass in range(len(self.body.masses))
                for axis, row in (("x", X), ("y", Y))
            },
            event_title="Footfalls",
            event_tracks={
                str(mass): contact for mass, contact in enumerate(contacts) if contact.any()
            },
        )

    def iter_test_conditions(self, batch: GenomeBatch) -> Iterator[Condition]:
        for name, perturbation in TEST_PERTURBATIONS.items():
            # Scaling zero friction changes nothing.
            if perturbation.friction == 1 or self.settings["friction"]:
                [total] = self._evaluate_perturbed(perturbation, batch, Threads(1)).tolist()
                score = self._scorer.normalize_duration(total, perturbation.length)
                if score is not None:
                    record = partial(self._record_perturbed, perturbation, batch)
                    yield Condition(name, score, record)

    def get_initial_replay(self) -> Replay:
        config = self._unsettled_config
        return self._create_replay(create_initial_trajectory(config), config)

    def run_drop_test(self) -> Replay:
        start = self._unsettled_config.initial_state.copy()
        clock = compute_clock_table(_DROP_SECONDS, STEPS_PER_SECOND)
        start[:, Y] += _DROP_HEIGHT
        config = self._unsettled_config.replace_initial_state(start)._replace(clock=clock)
        return self._create_replay(record_passive_trajectory(config), config)

    def run_shake_test(self) -> ShakeResult:
        return run_shake_test(self, self.body)

    def find_stiffness(self, body: Body) -> float:
        return find_stiffness(self, body)

    def get_guide(self) -> Guide:
        return _build_guide(
            self._unsettled_config.topology.observations, self.settings["objective"]
        )

    def describe_subject(self) -> str:
        subject = f"{self.body.name} on {self.settings['terrain']}"
        return f"{subject}, by {self.formula.text}" if self.formula else subject

    def describe_task(self) -> str:
        return "move a body" if self.body.name == RANDOM_BODY_NAME else f"move the {self.body.name}"

    def get_overfitting_hint(self) -> str:
        if self.settings["robust"]:
            return super().get_overfitting_hint()
        return "Train it under varied conditions: turn Robust on in Settings, or pass --robust."

    def _create_replay(self, trajectory: FloatArray, config: SimulationConfig) -> Replay:
        return WalkerReplay(self.body, config, trajectory, self._scorer)

    def _record_perturbed(self, perturbation: Perturbation, batch: GenomeBatch) -> Replay:
        config = self._get_settled_config(perturbation)
        trajectory = record_trajectory(batch, config, self._scorer.metric_level)
        return self._create_replay(trajectory, config)

    def _create_unsettled_config(self, perturbation: Perturbation) -> SimulationConfig:
        return create_config(
            self.body,
            TERRAINS[self.settings["terrain"]],
            self.settings["gravity"] * perturbation.gravity,
            self.settings["friction"] * perturbation.friction,
            STEPS_PER_SECOND * perturbation.substeps,
            self.sensors,
        )

    def _get_settled_config(self, perturbation: Perturbation) -> SimulationConfig:
        if perturbation not in self._settled_configs:
            config = settle_body(
                self._create_unsettled_config(perturbation), TRIAL_SECONDS * perturbation.length
            )
            config.initial_state[:, VX] += perturbation.push / config.rate
            self._settled_configs[perturbation] = config
        return self._settled_configs[perturbation]

    def _evaluate_perturbed(
        self, perturbation: Perturbation, batch: GenomeBatch, threads: Threads
    ) -> ScoreArray:
        metrics = self._simulate(perturbation, batch, threads, self._scorer.metric_level)
        return self._compute_scores(metrics)

    def _simulate(
        self, perturbation: Perturbation, batch: GenomeBatch, threads: Threads, metric_level: int
    ) -> FloatArray:
        """Return the final metrics, with one shape per genome if `assign_shapes` set them."""
        if self._shapes is None:
            config = self._get_settled_config(perturbation)
            return simulate_batch(batch, config, metric_level, threads)
        config = (
            self._unsettled_config
            if perturbation == NO_PERTURBATION
            else self._create_unsettled_config(perturbation)
        )
        config = config._replace(
            parameters=compute_parameters(
                self._shapes, config, self.body.stiffness, write_parameters_compiled
            ),
            clock=compute_clock_table(TRIAL_SECONDS * perturbation.length, config.rate),
        )
        return simulate_shapes(batch, config, metric_level, perturbation.push, threads)

    def _compute_scores(self, metrics: FloatArray) -> ScoreArray:
        """Return the scores for `metrics`, with NaN where the simulation diverged."""
        scores = self._scorer(metrics)
        scores[has_diverged(metrics)] = np.nan
        return scores

    def _apply_worst_case(
        self,
        scores: ScoreArray,
        batch: GenomeBatch,
        perturbations: Sequence[Perturbation],
        threads: Threads,
    ) -> ScoreArray:
        """Return `scores`, or with `robust` their minimum with the scores under `perturbations`."""
        if self.settings["robust"]:
            for perturbation in perturbations:
                scores = np.minimum(scores, self._evaluate_perturbed(perturbation, batch, threads))
        return scores


def _build_guide(observations: ObservationLayout, objective: str) -> Guide:
    """Return the help sections for a body's `observations` and the current `objective`."""
    spring_count = len(observations.spaces.action_names)
    sensor_lines = "".join(
        f"• {sensor.description.format(count=indices.stop - indices.start)}\n"
        for sensor, indices in observations.slices.items()
    )
    rule = OBJECTIVES[objective].rule if objective in OBJECTIVES else f"{objective}."
    return [
        (
            "What you see",
            "The best creature of generation 1 and the best so far replay the "
            "same 6 seconds on one scale, and each camera follows its creature over ground ticks "
            "numbered in widths of the default box. Discs are masses, and a mass that touches the "
            "ground lights up. A spring is solid and warm while it pulls, dotted and cool while "
            "it pushes, and grey while slack. Bones are grey too: no brain drives them. A large "
            "body colours only the springs that work hardest. The specks of the trail lie farther "
            "apart the faster a creature goes. The faint ghost is the first champion, which is ○ "
            "on the bar, where the best is ●.",
        ),
        (
            "Senses and controls",
            "The brain runs 120 times a second. Its weights are the genome.\n"
            f"{sensor_lines}"
            f"• {spring_count} controls: each sets one spring's rest length, from a quarter "
            "shorter to a quarter longer than it is drawn.",
        ),
        (
            "Fitness",
            f"The body settles for 1 second, then the brain drives it for 6. Fitness is {rule}"
            + "".join(
                f"\n• With the objective {name}, it is {other.rule}"
                for name, other in OBJECTIVES.items()
                if name != objective
            ),
        ),
        OBJECTIVE.get_guide_section(),
        (
            "What this model leaves out",
            "A body passes through itself: there is no self-collision. Distance gives no reward "
            "for walking upright, so rolling counts. There is no guarantee of improvement.",
        ),
    ]
