"""Environments with one unusual behavior each, as `gym:tests.support.gym_samples:NAME`."""

import os
import random

import gymnasium
import numpy as np
from gymnasium import spaces

IMPORT_TIME_BONUS = np.random.uniform()
PROCESS_ID = os.getpid()


class Point(gymnasium.Env):
    """Move a point to the origin in `step_limit` steps."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space, action_space = spaces.Box(-9, 9, (2,)), spaces.Box(-1, 1, (1,))
    step_limit = 6

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.step_count = self.np_random.uniform(-1, 1), 0
        return self.get_observation(), {}

    def step(self, action):
        self.position += 0.2 * float(action[0])
        self.step_count += 1
        truncated = self.step_count >= self.step_limit
        return self.get_observation(), self.get_reward(), False, truncated, {}

    def get_observation(self):
        return np.array([self.position, 1], np.float32)

    def get_reward(self):
        return -abs(self.position)

    def render(self):
        frame = np.full((40, 100, 3), 255, np.uint8)
        column = int(50 + 15 * self.position)
        frame[15:25, column - 3 : column + 3] = 0
        return frame


class GlobalRandom(Point):
    def get_reward(self):
        return super().get_reward() + random.gauss() + np.random.normal() + IMPORT_TIME_BONUS


class DependsOnProcess(Point):
    def get_reward(self):
        return super().get_reward() + PROCESS_ID


class RenderAborts(Point):
    def render(self):
        os.kill(os.getpid(), 9)


for environment_class in Point, *Point.__subclasses__():
    gymnasium.register(f"{environment_class.__name__}-v0", environment_class)
