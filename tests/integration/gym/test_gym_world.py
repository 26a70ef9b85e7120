"""Gymnasium environments as worlds: scores, policies, errors and replays."""

import os
import shutil
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from tests.support.gym_helpers import create_gym_batch, load_exported_policy
from tui_evo import Run, load_world
from tui_evo.errors import UserError
from tui_evo.export.policy_source import generate_c_source
from tui_evo.jit.seeds import GYM_PLAY_SEEDS, GYM_STANDARD_SEEDS
from tui_evo.networks.inference import Policy
from tui_evo.parallel.threads import Interrupted, Threads
from tui_evo.worlds.capabilities import Playable, Solvable, supports
from tui_evo.worlds.gym.world import create_gym_world_class
from tui_evo.worlds.plotted import PlottedReplay

MATRIX_SPACE = spaces.Box(-1, 1, (2, 2))


class Toy(gymnasium.Env):
    """Rewards the sum of the action, or `get_reward()` if given. It never terminates."""

    def __init__(self, observation_space=MATRIX_SPACE, action_space=MATRIX_SPACE, get_reward=None):
        self.observation_space, self.action_space, self.get_reward = (
            observation_space,
            action_space,
            get_reward,
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.is_scored = bool(seed)  # inspection at load uses seed 0
        return self.sample_observation(), {}

    def sample_observation(self):
        if isinstance(self.observation_space, spaces.Discrete):
            return self.observation_space.start + self.np_random.integers(self.observation_space.n)
        return self.np_random.uniform(-1, 1, (2, 2)).astype(np.float32)

    def step(self, action):
        assert self.action_space.contains(action)
        reward = (
            self.get_reward()
            if self.get_reward and self.is_scored
            else float(np.sum(action, dtype=float))
        )
        return self.sample_observation(), reward, False, False, {}


@pytest.fixture
def create_world(monkeypatch):
    def create(steps=5, threshold=None, **options):
        spec = gymnasium.envs.registration.EnvSpec(
            "Toy-v0", lambda: Toy(**options), threshold, max_episode_steps=steps
        )
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        return create_gym_world_class.__wrapped__(spec.id)()

    return create


def compute_reference_score(id, policy, seeds=GYM_STANDARD_SEEDS):
    environment, total = gymnasium.make(id, disable_env_checker=True), 0
    for seed in seeds:
        observation, is_done = environment.reset(seed=seed)[0], False
        while not is_done:
            action = np.array(policy(observation), environment.action_space.dtype)[()]
            observation, reward, terminated, truncated, _ = environment.step(action)
            total, is_done = total + reward, terminated or truncated
    return total / len(seeds)


@pytest.mark.parametrize("policy", [Policy, load_exported_policy])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"observation_space": spaces.Discrete(3, start=-1)},
        {"action_space": spaces.Discrete(4, start=2)},
    ],
    ids=["matrices", "discrete observations", "discrete actions"],
)
def test_policy_reproduces_score_in_gymnasium(create_world, options, policy):
    world = create_world(**options)
    batch = create_gym_batch(world)
    assert compute_reference_score("Toy-v0", policy(batch)) == pytest.approx(
        world.score(batch, Threads())[0]
    )


@pytest.mark.parametrize("policy", [Policy, load_exported_policy])
@pytest.mark.parametrize("state", [-2, 2, 0.5])
def test_policy_rejects_invalid_discrete_observation(create_world, policy, state):
    with pytest.raises(ValueError, match="a state is from -1 to 1"):
        policy(create_gym_batch(create_world(observation_space=spaces.Discrete(3, start=-1))))(
            state
        )


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_exported_c_accepts_discrete_observation(create_world, tmp_path):
    batch = create_gym_batch(
        create_world(
            observation_space=spaces.Discrete(3, start=-1), action_space=spaces.Box(-1, 1, (1,))
        )
    )
    (tmp_path / "main.c").write_text(
        generate_c_source(batch.network.build_graph(batch.genomes[0]), "a test")
        + """#include <stdio.h>
        int main(void) {
            Policy policy; float senses[3], controls[1];
            policy_reset(&policy); policy_observe(1, senses);
            policy_step(&policy, senses, controls); printf("%.9g", controls[0]);
        }"""
    )
    subprocess.run(["cc", "-std=c99", "main.c", "-lm"], cwd=tmp_path, check=True)
    assert float(subprocess.check_output(tmp_path / "a.out")) == pytest.approx(Policy(batch)(1)[0])


def test_run_resumed_on_workers_matches_uninterrupted_run(tmp_path):
    world = load_world("gym:CartPole-v1")
    uninterrupted, interrupted = (Run(world, population=4, threads=1) for _ in range(2))
    interrupted.step()
    interrupted.save(tmp_path / "saved.run")
    resumed = Run.load(tmp_path / "saved.run")
    resumed.threads = 2
    for run in uninterrupted, uninterrupted, resumed:
        run.step()
    assert (
        resumed.state.population.scores.tolist() == uninterrupted.state.population.scores.tolist()
    )
    assert resumed.champion.fitness == uninterrupted.champion.fitness
    release_2_seeds = range(2**32, 2**32 + 20)
    assert resumed.champion.fitness == compute_reference_score(
        "CartPole-v1", resumed.champion.policy(), release_2_seeds
    )


@pytest.mark.parametrize("count", [1, 2])
def test_interruption_within_episode_does_not_affect_later_episodes(count):
    world, polls = load_world("gym:CartPole-v1"), iter(range(1000))
    batch = create_gym_batch(world, 2)
    with pytest.raises(Interrupted):
        world.evaluate_training(batch, (1, 1), Threads(count, lambda: next(polls) == 8))
    scores = [
        world.evaluate_training(batch, (1, 1), Threads(thread_count)).tolist()
        for thread_count in (1, count)
    ]
    assert scores[0] == scores[1]


def test_training_episodes_change_by_generation(create_world):
    world = create_world()
    scores = [
        world.evaluate_training(create_gym_batch(world), (1, generation), Threads())[0]
        for generation in (1, 1, 2)
    ]
    assert scores[0] == scores[1] != scores[2]


def test_unlimited_environment_gets_default_time_limit(create_world):
    world = create_world(steps=None).replace_settings(objective="steps")
    assert world.evaluate_training(create_gym_batch(world), (1, 1), Threads())[0] == 1000


def test_non_finite_reward_gives_nan_score(create_world):
    world = create_world(get_reward=lambda: np.inf)
    for variant in world, world.replace_settings(objective="steps"):
        assert np.isnan(variant.score(create_gym_batch(variant), Threads())[0])


def test_world_is_solvable_only_with_reward_threshold(create_world):
    assert not supports(create_world(), Solvable)
    for threshold, solved in (5, True), (6, False):
        world = create_world(threshold=threshold, action_space=spaces.Discrete(1, start=1))
        assert world.is_solved_by(create_gym_batch(world), 100) is solved


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observation_space": spaces.Tuple([MATRIX_SPACE])}, "has Tuple observations"),
        ({"action_space": spaces.MultiBinary(2)}, "has MultiBinary actions"),
        ({"action_space": spaces.Box(0, np.inf)}, "within bounds"),
        ({"observation_space": spaces.Box(0, 1, (96, 96, 3))}, "27,648 senses"),
        ({"get_reward": lambda: 1 / 0}, "gym:Toy-v0 raised ZeroDivisionError"),
    ],
)
def test_unsupported_or_failing_environment_raises_user_error(create_world, options, message):
    with pytest.raises(UserError, match=message):
        world = create_world(**options)
        world.score(create_gym_batch(world), Threads())


@pytest.mark.parametrize(
    ("id", "blocked_module", "message"),
    [
        ("CartPol-v1", "nothing", "Did you mean: `CartPole`"),
        ("no_such_module:Toy-v0", "nothing", "needs the module 'no_such_module'"),
        ("CartPole-v1", "gymnasium.error", "need Gymnasium"),
        ("LunarLander-v3", "Box2D", "needs another package: Box2D"),
    ],
)
def test_error_names_missing_environment_or_package(monkeypatch, id, blocked_module, message):
    monkeypatch.setitem(sys.modules, blocked_module, None)
    with pytest.raises(UserError, match=message):
        create_gym_world_class.__wrapped__(id)


def test_replay_shows_silhouette_at_rendered_position(capfd):
    world, before = load_world("gym:CartPole-v1"), dict(os.environ)
    trace = world.record_trace(create_gym_batch(world))
    assert trace.replay.result == len(trace.observations)
    shapes = trace.replay.draw_individual(0)
    assert 30 < max(box.top for box in shapes) - min(box.bottom for box in shapes) < 50
    assert trace.replay.get_position(0)[0] == pytest.approx(100, abs=5)  # the middle of 200 pixels
    assert capfd.readouterr() == ("", "")
    assert dict(os.environ) == before


def test_replay_is_plotted_without_rendering(create_world):
    world = create_world()
    assert isinstance(world.record_replay(create_gym_batch(world)), PlottedReplay)
    assert not supports(world, Playable)


@pytest.mark.parametrize(
    ("id", "idle_actions", "pressed_action", "steps"),
    [("MountainCarContinuous-v0", [[0.0]], [1.0], 15), ("CartPole-v1", [0, 1], 1, 2)],
)
def test_keyboard_episode_matches_gymnasium(id, idle_actions, pressed_action, steps):
    world, environment = load_world(f"gym:{id}"), gymnasium.make(id)
    environment.reset(seed=GYM_PLAY_SEEDS[7])
    actions, total = (idle_actions * 99)[:40], 0.0
    actions[3 : 3 + steps] = [pressed_action] * steps
    for action in actions:
        _, reward, terminated, _, _ = environment.step(action)
        total += reward
        if terminated:
            break
    replay = world.record_keyboard_episode([], 7)
    rate = environment.spec.max_episode_steps / replay.seconds
    start = replay.get_position(2.5 / rate)
    # A key press after the steps already taken continues the same episode.
    assert world.record_keyboard_episode([(2.5 / rate, "right")], 7) is replay
    assert replay.get_running_score(40 / rate) == pytest.approx(total)
    assert replay.get_position(40 / rate) != start
    assert (replay.seconds < 40 / rate) == terminated
    assert world.record_keyboard_episode([], 7) is not replay


def test_policy_episode_result_is_known_before_playback():
    world = load_world("gym:CartPole-v1")
    replay = world.record_policy_episode(create_gym_batch(world), 7, is_long=False)
    assert replay.result == replay.get_running_score(replay.seconds) > 0
