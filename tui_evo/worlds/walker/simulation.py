"""Runs the walker's kernels: settles a body, evaluates genomes and records trajectories."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tui_evo.arrays import FloatArray
from tui_evo.bodies.body import Body
from tui_evo.errors import SettingError
from tui_evo.jit.batches import NO_TRAJECTORY, allocate_scratch
from tui_evo.jit.decorators import create_kernel_copy
from tui_evo.networks.base import GenomeBatch
from tui_evo.networks.mlp import MlpSpec
from tui_evo.parallel.threads import Threads, WorkCounter
from tui_evo.worlds.walker.config import (
    DISTANCE_ONLY,
    GRAVITY,
    PARAMETER_HELPERS,
    SETTLING_SECONDS,
    STEPS_PER_SECOND,
    TRIAL_SECONDS,
    SimulationConfig,
    compute_clock_table,
    create_config,
    get_mass_states,
    write_parameters,
)
from tui_evo.worlds.walker.kernel import (
    get_per_lane_step_routines,
    get_step_routines,
    run_episodes,
    settle_and_run_episodes,
)
from tui_evo.worlds.walker.stability import describe_stability_fix
from tui_evo.worlds.walker.topology import METRIC_ROWS, VX, VY, Y

write_parameters_compiled = create_kernel_copy(write_parameters, PARAMETER_HELPERS, __name__)


def simulate_batch(
    batch: GenomeBatch, config: SimulationConfig, metric_level: int, threads: Threads
) -> FloatArray:
    """Return the final metrics, of shape (genomes, METRIC_ROWS), for a settled `config`."""
    final_metrics = np.empty((len(batch), 1, METRIC_ROWS), np.float32)
    routines = get_step_routines(config.topology, metric_level, len(batch))

    def run_slice(indices: slice, counter: WorkCounter) -> None:
        network = batch.network.compile_network(batch.genomes[indices])
        scratch = allocate_scratch(config.topology.layout.actions + network.row_count)
        run_episodes(
            network,
            counter,
            scratch,
            routines,
            config.parameters[0],
            config.clock,
            final_metrics[indices],
            NO_TRAJECTORY,
        )

    threads.run_parallel(len(batch), _estimate_cost(batch, config), run_slice)
    return final_metrics[:, 0]


def simulate_shapes(
    batch: GenomeBatch, config: SimulationConfig, metric_level: int, push: float, threads: Threads
) -> FloatArray:
    """Return the final metrics where `config` has one unsettled parameter vector per genome.

    `push` is the x velocity added after settling, in lengths per second.
    """
    final_metrics = np.empty((len(batch), 1, METRIC_ROWS), np.float32)
    settling_steps, push_per_step = SETTLING_SECONDS * config.rate, np.float32(push / config.rate)
    routines = get_per_lane_step_routines(config.topology, metric_level)

    def run_slice(indices: slice, counter: WorkCounter) -> None:
        network = batch.network.compile_network(batch.genomes[indices])
        parameters = config.parameters[indices]
        scratch = allocate_scratch(
            config.topology.layout.actions + network.row_count + parameters.shape[1]
        )
        settle_and_run_episodes(
            network,
            counter,
            scratch,
            routines,
            parameters,
            config.clock,
            settling_steps,
            push_per_step,
            final_metrics[indices],
        )

    threads.run_parallel(len(batch), _estimate_cost(batch, config), run_slice)
    return final_metrics[:, 0]


def _estimate_cost(batch: GenomeBatch, config: SimulationConfig) -> int:
    return (
        batch.network.step_cost + 4 * (len(config.topology.ends) + len(config.topology.corners))
    ) * len(config.clock)


def record_trajectory(
    batch: GenomeBatch, config: SimulationConfig, metric_level: int = DISTANCE_ONLY
) -> FloatArray:
    """Return the first genome's states before their actions take effect: (steps + 1, rows)."""
    trajectory = np.empty((len(config.clock) + 1, config.topology.layout.end), np.float32)
    network = batch.network.compile_network(batch.first_only.genomes)
    routines = get_step_routines(config.topology, metric_level, 0)
    scratch = allocate_scratch(config.topology.layout.actions + network.row_count)
    run_episodes(
        network,
        np.zeros(1, np.int64),
        scratch,
        routines,
        config.parameters[0],
        config.clock,
        NO_TRAJECTORY,
        trajectory[None],
    )
    return trajectory


def record_passive_trajectory(config: SimulationConfig) -> FloatArray:
    """Return the trajectory with all actions at 0, of shape (steps + 1, rows)."""
    network = MlpSpec(spaces=config.topology.observations.spaces, hidden=1)
    return record_trajectory(GenomeBatch(network, np.zeros((1, network.genome_size))), config)


def simulate_passive_body(
    body: Body, seconds: int = SETTLING_SECONDS + TRIAL_SECONDS
) -> NDArray[np.float64]:
    """Return states of shape (steps + 1, masses, MASS_ROWS) on flat ground, with actions at 0."""
    config = create_config(body)._replace(clock=compute_clock_table(seconds, STEPS_PER_SECOND))
    return get_mass_states(record_passive_trajectory(config), config).astype(np.float64)


def settle_body(config: SimulationConfig, seconds: int) -> SimulationConfig:
    """Return a config that starts where the settling phase `config` ends, and lasts `seconds`."""
    settled_state = get_mass_states(record_passive_trajectory(config), config)[-1]
    return config.replace_initial_state(settled_state)._replace(
        clock=compute_clock_table(seconds, config.rate)
    )


@lru_cache(maxsize=64)
def require_stable(body: Body) -> None:
    """Raise `SettingError` if the passive `body` gains energy, which means it is too stiff."""
    states = simulate_passive_body(body, SETTLING_SECONDS)
    kinetic_energy = (states[:, :, VX] ** 2 + states[:, :, VY] ** 2) * STEPS_PER_SECOND**2 / 2
    energy = (kinetic_energy + GRAVITY * states[:, :, Y]).mean(axis=1)
    has_gained_energy = ~(energy <= energy[0] + 0.1)
    if has_gained_energy.any():
        mass = kinetic_energy[has_gained_energy.argmax()].argmax()
        raise SettingError(
            f"the body blows up while settling, first at mass {mass}; "
            f"{describe_stability_fix(body)}"
        )
