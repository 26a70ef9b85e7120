"""The walker's episode loop, one genome per SIMD lane, and the routines of its physics step.

A step is a sequence of passes from `physics.py`, each compiled on first use. The rules are in
docs/reference/model.md.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from tui_evo.arrays import FloatArray, IndexArray
from tui_evo.jit.batches import optimize_for_size, store_batch
from tui_evo.jit.compiler_process import CompileRequest
from tui_evo.jit.decorators import (
    FLOAT_POINTER_TYPE,
    INT_POINTER_TYPE,
    ROW_POINTER_TYPE,
    FloatPointer,
    IntPointer,
    Routine,
    call_routine,
    inline,
    kernel,
)
from tui_evo.jit.lanes import (
    LANES,
    Rows,
    as_floats,
    broadcast,
    fetch_add,
    get_aligned_rows,
    insert_barrier,
    skip_rows,
    where,
)
from tui_evo.networks.base import CompiledNetwork
from tui_evo.networks.inference import get_genome_index, load_batch, run_forward_pass
from tui_evo.parallel.threads import WorkCounter
from tui_evo.worlds.walker.config import ALL_METRICS, CONTACT_DISTANCE, WITH_DESCRIPTORS
from tui_evo.worlds.walker.physics import (
    apply_area_forces,
    compute_distance,
    get_mass_rows,
    measure_links,
    move_masses,
    move_on_terrain,
    update_descriptor_metrics,
    update_other_metrics,
)
from tui_evo.worlds.walker.topology import (
    ACTION_ROW,
    ALWAYS_UPRIGHT,
    CLOCK_ROW,
    CONTACT_ROW,
    DISTANCE,
    GROUND,
    HAS_TERRAIN,
    INITIAL_STATE,
    MASS_COUNT,
    MASS_ROWS,
    MAX_TENSION,
    METRIC_ROWS,
    OBSERVATION_ROW,
    TENSION_LIMIT,
    VX,
    ParameterPointer,
    Topology,
    Y,
)

_PASSES = (
    apply_area_forces,
    move_masses,
    move_on_terrain,
    measure_links,
    update_descriptor_metrics,
    update_other_metrics,
)
(
    _apply_area_forces,
    _move_masses,
    _move_on_terrain,
    _measure_links,
    _update_descriptor_metrics,
    _update_other_metrics,
) = map(inline, _PASSES)
_SHARED_SIGNATURE = (FLOAT_POINTER_TYPE, ROW_POINTER_TYPE, INT_POINTER_TYPE, FLOAT_POINTER_TYPE)
_PER_LANE_SIGNATURE = (ROW_POINTER_TYPE, ROW_POINTER_TYPE, INT_POINTER_TYPE, FLOAT_POINTER_TYPE)

# A small, heavily used body gets an unrolled step, which takes 0.5 s to compile.
_MAX_UNROLLED_LINKS, _UNROLL_AFTER_EPISODES = 32, 4096
_episode_counts = Counter[tuple[bytes, bytes, int]]()


class StepRoutines(NamedTuple):
    """A topology's tables, and the addresses of the compiled routines that simulate it."""

    topology: IndexArray
    constants: FloatArray
    measure: int  # the address of `measure_links`
    passes: IndexArray  # the address of each pass
    sensors: IndexArray  # (sensors with a kernel, 2): routine address, first output row


def get_step_routines(topology: Topology, metric_level: int, episode_count: int) -> StepRoutines:
    """Return the routines for genomes that share one parameter vector.

    `episode_count` is the number of episodes about to run, which counts toward unrolling.
    """
    if len(topology.ends) <= _MAX_UNROLLED_LINKS:
        key = topology.table.tobytes(), topology.constants.tobytes(), metric_level
        _episode_counts[key] += episode_count
        if _episode_counts[key] > _UNROLL_AFTER_EPISODES:
            return _build_unrolled_routines(topology, metric_level)
    return _build_routines(topology, metric_level, _SHARED_SIGNATURE)


def get_per_lane_step_routines(topology: Topology, metric_level: int) -> StepRoutines:
    """Return the routines for genomes that each have their own parameter vector."""
    return _build_routines(topology, metric_level, _PER_LANE_SIGNATURE)


def _select_passes(topology: Topology, metric_level: int) -> tuple[bool, ...]:
    """Return whether each of `_PASSES` is needed."""
    return (
        len(topology.corners) > 0,
        True,
        not topology.is_flat,
        True,
        metric_level >= WITH_DESCRIPTORS,
        metric_level == ALL_METRICS,
    )


@lru_cache(maxsize=256)
def _build_routines(
    topology: Topology, metric_level: int, signature: tuple[Any, ...]
) -> StepRoutines:
    passes = [
        _get_routine(function, signature).address
        for function in compress(_PASSES, _select_passes(topology, metric_level))
    ]
    measure = _get_routine(measure_links, signature).address
    sensors = [
        (
            _get_routine(sensor.get_kernel(), (*signature, ROW_POINTER_TYPE)).address,
            topology.get_sensor_rows(sensor).start,
        )
        for sensor in topology.observations.slices
        if sensor.get_kernel
    ]
    sensor_table = np.array(sensors, np.int64).reshape(-1, 2)
    return StepRoutines(topology.table, topology.constants, measure, np.array(passes), sensor_table)


_get_routine = cache(Routine)  # cached, because the machine code is freed with its Routine


@lru_cache(maxsize=256)
def _build_unrolled_routines(topology: Topology, metric_level: int) -> StepRoutines:
    tables = (
        topology.table.tolist(),
        topology.constants.tolist(),
        _select_passes(topology, metric_level),
    )
    step = _build_unrolled_step(*map(tuple, tables))
    return _build_routines(topology, metric_level, _SHARED_SIGNATURE)._replace(
        passes=np.array([step.address])
    )


@cache
def _build_unrolled_step(*tables: tuple[Any, ...]) -> Routine:
    """Return a routine that inlines all passes for a constant topology; results are identical."""
    topology, constants = np.array(tables[0]), np.array(tables[1], np.float32)
    is_solid, _, has_terrain, _, has_descriptors, has_all_metrics = tables[2]

    def step(
        parameters: ParameterPointer, rows: Rows, _topology: IntPointer, _constants: FloatPointer
    ) -> None:
        if is_solid:
            _apply_area_forces(parameters, rows, topology, constants)
        _move_masses(parameters, rows, topology, constants)
        if has_terrain:
            _move_on_terrain(parameters, rows, topology, constants)
        insert_barrier()
        _measure_links(parameters, rows, topology, constants)
        if has_descriptors:
            _update_descriptor_metrics(parameters, rows, topology, constants)
        if has_all_metrics:
            _update_other_metrics(parameters, rows, topology, constants)

    return Routine(
        step, _SHARED_SIGNATURE, CompileRequest(__name__, compile_unrolled.__name__, tables)
    )


def compile_unrolled(*tables: Sequence[Any]) -> None:
    """Compile the unrolled step for `tables`. The compiler process calls this by name."""
    _build_unrolled_step(*map(tuple, tables)).compile(_SHARED_SIGNATURE)


@kernel
def run_episodes(
    network: CompiledNetwork,
    counter: WorkCounter,
    scratch: FloatArray,
    routines: StepRoutines,
    parameters: FloatArray,
    clock: FloatArray,
    final_metrics: FloatArray,
    trajectory: FloatArray,
) -> None:
    """Simulate each genome of `network` for as many steps as `clock` has rows.

    Args:
        counter: The next unclaimed genome, shared between threads.
        parameters: The parameter vector that all genomes share.
        final_metrics: Receives the final state's leading rows; shape (genomes or 0, 1, rows).
        trajectory: Receives every state; shape (genomes or 0, steps + 1, rows).
    """
    optimize_for_size()
    rows, topology = get_aligned_rows(scratch), routines.topology
    while True:
        first_genome = fetch_add(counter, LANES)
        if first_genome >= network.genomes.shape[0]:
            return
        load_batch(network, skip_rows(rows, topology[ACTION_ROW]), first_genome, 1)
        reset_state(parameters, rows, routines)
        for step in range(clock.shape[0]):
            compute_actions(network, parameters, rows, routines, clock, step)
            if trajectory.shape[0]:
                rows[DISTANCE] = compute_distance(parameters, rows, topology)
                store_batch(rows, first_genome, trajectory, step)
            step_physics(parameters, rows, routines)
        rows[DISTANCE] = compute_distance(parameters, rows, topology)
        store_batch(rows, first_genome, final_metrics, 0)
        store_batch(rows, first_genome, trajectory, clock.shape[0])


@kernel
def settle_and_run_episodes(
    network: CompiledNetwork,
    counter: WorkCounter,
    scratch: FloatArray,
    routines: StepRoutines,
    lane_parameters: FloatArray,
    clock: FloatArray,
    settling_steps: int,
    push: np.float32,
    final_metrics: FloatArray,
) -> None:
    """Settle and simulate one shape per genome, with the same results as `run_episodes`.

    Args:
        lane_parameters: The unsettled parameters, of shape (genomes, parameter count).
        push: The x velocity added after settling, in lengths per step.
    """
    optimize_for_size()
    rows, topology = get_aligned_rows(scratch), routines.topology
    parameters = skip_rows(rows, topology[ACTION_ROW] + network.row_count)
    while True:
        first_genome = fetch_add(counter, LANES)
        if first_genome >= len(lane_parameters):
            return
        load_batch(network, skip_rows(rows, topology[ACTION_ROW]), first_genome, 1)
        for lane in range(LANES):
            genome = get_genome_index(first_genome + lane, 1, len(lane_parameters))
            for index in range(lane_parameters.shape[1]):
                as_floats(parameters)[index * LANES + lane] = lane_parameters[genome, index]
        reset_state(parameters, rows, routines)
        for _ in range(settling_steps):
            step_physics(parameters, rows, routines)
        for row in range(MASS_ROWS * topology[MASS_COUNT]):
            settled = rows[METRIC_ROWS + row]
            parameters[INITIAL_STATE + row] = settled + push if row % MASS_ROWS == VX else settled
        reset_state(parameters, rows, routines)
        for step in range(clock.shape[0]):
            compute_actions(network, parameters, rows, routines, clock, step)
            step_physics(parameters, rows, routines)
        rows[DISTANCE] = compute_distance(parameters, rows, topology)
        store_batch(rows, first_genome, final_metrics, 0)


@inline
def reset_state(parameters: ParameterPointer, rows: Rows, routines: StepRoutines) -> None:
    """Load the initial state into `rows`, with all metrics and actions at 0."""
    topology = routines.topology
    for row in range(topology[OBSERVATION_ROW]):
        rows[row] = broadcast(0.0)
    rows[ALWAYS_UPRIGHT], rows[TENSION_LIMIT] = broadcast(1.0), broadcast(parameters[MAX_TENSION])
    for row in range(MASS_ROWS * topology[MASS_COUNT]):
        rows[METRIC_ROWS + row] = broadcast(parameters[INITIAL_STATE + row])
    for index in range(topology[MASS_COUNT]):
        mass = get_mass_rows(rows, index)
        contact_distance = CONTACT_DISTANCE if topology[HAS_TERRAIN] else 0.0
        rows[topology[CONTACT_ROW] + index] = where(
            mass[Y] - mass[GROUND] <= contact_distance, 1.0, 0.0
        )
    call_routine(routines.measure, (parameters, rows, topology, routines.constants))


@inline
def compute_actions(
    network: CompiledNetwork,
    parameters: ParameterPointer,
    rows: Rows,
    routines: StepRoutines,
    clock: FloatArray,
    step: int,
) -> None:
    """Write the observations that the physics step does not, and run the network on them."""
    topology, sensors = routines.topology, routines.sensors
    clock_rows = skip_rows(rows, topology[CLOCK_ROW])
    clock_rows[0], clock_rows[1] = broadcast(clock[step, 0]), broadcast(clock[step, 1])
    for index in range(sensors.shape[0]):
        output = skip_rows(rows, sensors[index, 1])
        call_routine(sensors[index, 0], (parameters, rows, topology, routines.constants, output))
    run_forward_pass(network, skip_rows(rows, topology[ACTION_ROW]))


@inline
def step_physics(parameters: ParameterPointer, rows: Rows, routines: StepRoutines) -> None:
    """Run the passes of one step."""
    for index in range(routines.passes.shape[0]):
        call_routine(
            routines.passes[index], (parameters, rows, routines.topology, routines.constants)
        )
