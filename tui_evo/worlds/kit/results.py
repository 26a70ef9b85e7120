"""The layout of the kernel's output, and its decoding into a trajectory.

For each episode the kernel keeps a vector of float64, called its rows: those named below, the
State's fields, the fitness, and then the values in `Script.result_columns`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tui_evo.arrays import FloatArray, IndexArray, ScoreArray
from tui_evo.worlds.kit.definition import Definition, Episode

ALIVE_ROW = 0  # 1 while the episode is running, 0 after it, or DEFERRED
REWARD_ROW = 1  # of the last step
TOTAL_REWARD_ROW = 2
STEP_COUNT_ROW = 3
OBSERVATION_SUMS_ROW = 4  # three sums over the steps: of observation 0, 1, and all the others
STATE_ROW = 7  # the first field of the State; an int or bool field holds the bits of an int64

DEFERRED = 2.0  # in ALIVE_ROW: CPython must repeat this lane's call
SENSE_PHASE, STEP_PHASE, FINISH_PHASE = range(3)  # the calls that can be deferred

MAX_RECORDED_STEPS = 3000


class Trajectory(NamedTuple):
    """One episode of several genomes, padded to the longest by repeating each one's last values.

    `rewards` is padded with zeros.
    """

    states: NDArray[Any]  # (genomes, steps + 1), of `Definition.state_dtype`
    observations: FloatArray  # (genomes, steps, observations)
    actions: FloatArray  # (genomes, steps, actions)
    rewards: ScoreArray  # (genomes, steps)
    lengths: IndexArray  # (genomes,): the number of recorded steps
    is_truncated: bool  # whether the first genome's episode is longer than the recording
    episode: Episode
    result: float  # the first genome's fitness, over its whole episode


def decode_trajectory(
    definition: Definition,
    buffer: ScoreArray,
    final_rows: ScoreArray,
    episode: Episode,
    result: float,
) -> Trajectory:
    """Return the trajectory in `final_rows` and `buffer`, from `Engine.record_episode`."""
    lengths = np.minimum(final_rows[:, 0, STEP_COUNT_ROW], buffer.shape[1] - 1).astype(np.int64)
    genome_indices, frames = np.arange(len(buffer))[:, None], np.arange(lengths.max() + 1)
    fields = buffer[..., STATE_ROW : STATE_ROW + len(definition.fields)]
    fields = fields[genome_indices, np.minimum(frames, lengths[:, None])]
    states = np.ascontiguousarray(fields).view(definition.state_dtype)[..., 0]
    network_values = buffer[..., final_rows.shape[2] :][
        genome_indices, np.minimum(frames[:-1], lengths[:, None] - 1)
    ]
    actions, observations = np.split(
        network_values.astype(np.float32), [len(definition.spaces.action_names)], axis=2
    )
    rewards = np.where(frames[1:] <= lengths[:, None], buffer[:, 1 : len(frames), REWARD_ROW], 0.0)
    is_truncated = bool(final_rows[0, 0, STEP_COUNT_ROW] > lengths[0])
    return Trajectory(
        states, observations, actions, rewards, lengths, is_truncated, episode, result
    )
