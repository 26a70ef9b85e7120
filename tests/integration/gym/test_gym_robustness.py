"""Environments that break Gymnasium's API, use global state, never end or fail to render."""

import os
import random
import shutil
import subprocess
import sys
from itertools import combinations, count
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from tests.support.gym_helpers import create_gym_batch, load_exported_policy
from tests.support.gym_samples import Point
from tui_evo import UserError, load_world
from tui_evo.export.policy_source import generate_c_source
from tui_evo.jit import seeds
from tui_evo.networks.inference import Policy
from tui_evo.parallel.threads import Threads
from tui_evo.worlds.gym import probing
from tui_evo.worlds.gym.replay import SilhouetteReplay
from tui_evo.worlds.gym.world import create_gym_world_class
from tui_evo.worlds.plotted import PlottedReplay

_variant_numbers = count()


@pytest.fixture
def create_world(monkeypatch):
    """Return a factory of worlds for subclasses of `Point` with the given members."""

    def create(threshold=None, **members):
        environment_class = type("Variant", (Point,), members)
        id = f"Variant{next(_variant_numbers)}-v0"
        spec = gymnasium.envs.registration.EnvSpec(id, environment_class, threshold)
        monkeypatch.setitem(gymnasium.registry, id, spec)
        return create_gym_world_class(id)()

    return create


def load_sample(name):
    return load_world(f"gym:tests.support.gym_samples:{name}")


def compute_scores(world, thread_count=1):
    return world.score(create_gym_batch(world, 2), Threads(thread_count)).tolist()


def get_global_random_state():
    return random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2:]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"reset": lambda *_, **__: np.zeros(2)}, r"reset\(\) .* \(observation, info\)"),
        ({"reset": lambda *_, **__: [0.0, 1.0]}, r"reset\(\) .* \(observation, info\)"),
        ({"observation_space": spaces.Box(0, 1, (3,))}, r"shape \(2,\) as observation; .* \(3,\)"),
        ({"get_reward": lambda _: np.zeros(1)}, r"shape \(1,\) as reward; expected a float"),
        ({"get_reward": lambda _: None}, "None as reward"),
        ({"step": lambda *_: (np.zeros(2), 0, True, {})}, "4 values, .* terminated, truncated"),
        ({"observation_space": spaces.Discrete(2), "get_observation": lambda _: 2}, "not in obs"),
    ],
)
def test_api_violation_is_named_at_load(create_world, members, message):
    with pytest.raises(UserError, match=message):
        create_world(**members)


def test_api_violation_in_later_episode_is_named(create_world):
    world = create_world()
    world.environment_info.spec.entry_point.get_reward = lambda self: (
        [0, 1] if self.step_count == 3 else 0
    )
    with pytest.raises(UserError, match=r"\[0, 1\] as reward"):
        compute_scores(world)


def test_id_without_version_loads_latest_version():
    assert load_world("gym:CartPole") == load_world("gym:CartPole-v1")


def test_module_in_working_directory_is_found(monkeypatch):
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path])
    Path("local_registration.py").write_text("import gymnasium.envs.classic_control")
    assert load_world("gym:local_registration:Pendulum").name.endswith(":Pendulum-v1")


def test_seeds_have_32_bits_and_one_purpose_each(create_world):
    used_seeds = []

    def reset(self, *, seed=None, options=None):
        used_seeds.append(seed)
        return Point.reset(self, seed=seed)

    world = create_world(threshold=-99, reset=reset)
    batch = create_gym_batch(world)
    calls = [
        lambda: [
            world.evaluate_training(batch, (1, generation), Threads()) for generation in range(30)
        ],
        lambda: world.score(batch, Threads()),
        lambda: world.run_test(batch, Threads()),
        lambda: world.is_solved_by(batch, 0),
        lambda: world.record_policy_episode(batch, 2**40, is_long=False),
    ]
    seed_sets = []
    for call in calls:
        used_seeds.clear()
        call()
        seed_sets.append(set(used_seeds))
    assert all(0 <= min(seed_set) <= max(seed_set) < 2**32 for seed_set in seed_sets)
    assert not any(seed in seeds.GYM_RESERVED_SEEDS for seed in seed_sets[0])
    ranges = [
        seeds.GYM_STANDARD_SEEDS,
        seeds.GYM_TEST_SEEDS,
        seeds.GYM_CONFIRMATION_SEEDS,
        seeds.GYM_PLAY_SEEDS,
    ]
    for used, expected in zip(seed_sets[1:], ranges, strict=True):
        assert all(seed in expected and seed in seeds.GYM_RESERVED_SEEDS for seed in used)
    for first, second in combinations([*ranges, seeds.GYM_EXAM_SEEDS], 2):
        assert first.stop <= second.start or second.stop <= first.start


def test_test_score_estimates_expected_reward(create_world):
    world = create_world(get_reward=lambda self: self.np_random.normal(2, 1))
    score, standard_error, episode_count = world.run_test(create_gym_batch(world), Threads())
    assert standard_error == pytest.approx((6 / episode_count) ** 0.5, rel=0.25)
    assert score == pytest.approx(12, abs=3 * standard_error)


def test_exam_has_no_conditions_if_seeds_change_nothing(create_world):
    varied = create_world()
    constant = create_world(get_observation=lambda _: np.ones(2), get_reward=lambda _: 1)
    assert [
        len(list(world.iter_test_conditions(create_gym_batch(world))))
        for world in (varied, constant)
    ] == [4, 0]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_actions_stay_in_their_space_in_world_and_exports(create_world, dtype):
    space = spaces.Box(-0.1, 0.1, (1,), dtype)

    def step(self, action):
        assert space.contains(action)
        return Point.step(self, action)

    world = create_world(action_space=space, step=step)
    outputs = np.array([[-1], [-0.3], [1e-4], [1]], np.float32)
    expected = world.spaces.action_space.decode_batch(outputs)
    assert all(map(space.contains, expected))
    batch = create_gym_batch(world)
    action = np.array(load_exported_policy(batch)([0.5, 1]))
    assert space.contains(action)
    assert action == Policy(batch)([0.5, 1])
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    main = """#include <stdio.h>
        int main(void) {
            float controls[] = {-1, -0.3f, 1e-4f, 1}, action;
            for (int i = 0; i < 4; i++) {
                policy_action(controls + i, &action); printf("%.17g ", action);
            }
        }"""
    source = generate_c_source(batch.network.build_graph(batch.genomes[0]), "a test") + main
    subprocess.run(["cc", "-std=c99", "-xc", "-", "-lm"], input=source, text=True, check=True)
    actual = list(map(float, subprocess.check_output("./a.out").split()))
    assert space.low.item() <= min(actual) <= max(actual) <= space.high.item()
    assert actual == pytest.approx(expected.ravel().tolist(), rel=1e-7)


def test_global_random_gives_equal_scores_with_any_worker_count(monkeypatch):
    # This process imported the module without a seed, as a user's own program may.
    bonus = np.random.RandomState(np.random.MT19937(0)).uniform()
    monkeypatch.setattr("tests.support.gym_samples.IMPORT_TIME_BONUS", bonus)
    np.random.normal()  # leaves a cached value
    expected_state = get_global_random_state()
    world = load_sample("GlobalRandom")
    assert not world.notes
    assert world.environment_info.reference
    assert compute_scores(world, 1) == compute_scores(world, 2)
    assert get_global_random_state() == expected_state


@pytest.mark.parametrize("draw", [random.random, np.random.normal])
def test_global_random_first_used_after_load_is_isolated(create_world, draw):
    world = create_world()
    world.environment_info.spec.entry_point.get_reward = lambda _: draw()
    expected_state = get_global_random_state()
    first, second = compute_scores(world)
    assert get_global_random_state() == expected_state
    draw()
    assert first == second == compute_scores(world)[0]


def test_irreproducible_environment_is_reported(create_world):
    unseeded = create_world(get_reward=lambda _: np.random.default_rng().normal())
    for world in unseeded, load_sample("DependsOnProcess"):
        [note] = world.notes
        assert "is not reproducible" in note


def test_environment_that_counts_its_own_steps_runs_to_its_end(create_world):
    world = create_world(step_limit=1100, get_reward=lambda _: 1)
    trace = world.record_trace(create_gym_batch(world))
    assert (len(trace.observations), trace.replay.result) == (1100, 1100)
    assert not (world.notes or trace.replay.truncation)


def test_default_time_limit_is_reported_and_can_be_changed(create_world, monkeypatch):
    monkeypatch.setattr(probing, "_MAX_DETECTED_LIMIT", 1200)
    world = create_world(step_limit=np.inf, get_reward=lambda _: 1)
    assert "truncated after 1,000 steps; --max-episode-steps" in world.notes[0]
    assert world.record_replay(create_gym_batch(world)).truncation == "truncated at 1,000 steps"
    longer = world.replace_settings(max_episode_steps=1300)
    assert (longer.record_replay(create_gym_batch(world)).result, longer.notes) == (1300, ())


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: np.dstack([frame, np.full(frame.shape[:2], 255, np.uint8)]),
        lambda frame: frame[..., 0],
        lambda frame: frame / 255,
        lambda frame: frame * (os.environ["SDL_VIDEODRIVER"] != "dummy"),
    ],
    ids=["rgba", "grayscale", "float", "blank under the dummy driver"],
)
def test_other_frame_formats_give_same_silhouette(create_world, convert):
    worlds = create_world(), create_world(render=lambda self: convert(Point.render(self)))
    expected, actual = (world.record_replay(create_gym_batch(world)) for world in worlds)
    assert isinstance(actual, SilhouetteReplay)
    assert actual.draw_individual(0.1) == expected.draw_individual(0.1) != []


@pytest.mark.parametrize(
    ("render", "message"),
    [
        (lambda _: 1 / 0, "raised ZeroDivisionError"),
        (lambda self: None if self.step_count > 2 else Point.render(self), "returned None"),
        (lambda _: np.ones((3, 8, 8)), "shape (3, 8, 8)"),
        (lambda _: np.zeros((8, 8, 3)), "only blank frames"),
        (None, "process died (Killed)"),
    ],
)
def test_render_failure_gives_plots_and_message(create_world, render, message):
    world = create_world(render=render) if render else load_sample("RenderAborts")
    trace = world.record_trace(create_gym_batch(world))
    assert isinstance(trace.replay, PlottedReplay)
    assert message in trace.replay.failure
    assert trace.replay.result == pytest.approx(trace.state["reward"].sum())
