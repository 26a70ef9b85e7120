"""Flappy Bird's episode loop, one (genome, course) pair per SIMD lane, and its callers.

The rules are in docs/reference/model.md.
"""

import numpy as np

from tui_evo.arrays import FloatArray, RandomKey
from tui_evo.jit.batches import NO_TRAJECTORY, allocate_scratch, store_batch
from tui_evo.jit.decorators import inline, kernel
from tui_evo.jit.lanes import (
    LANES,
    Mask,
    Rows,
    as_floats,
    broadcast,
    fetch_add,
    fma,
    get_aligned_rows,
    is_any_lane_set,
    minimum,
    skip_rows,
    where,
)
from tui_evo.jit.random import sample_uniform
from tui_evo.jit.seeds import FIRST_COURSE_STREAM
from tui_evo.networks.base import CompiledNetwork, GenomeBatch
from tui_evo.networks.inference import load_batch, run_forward_pass
from tui_evo.parallel.threads import Threads, WorkCounter
from tui_evo.worlds.flappy.rules import (
    ALIVE,
    CLEARANCE_SUM,
    FIRST_OBSERVATION,
    FLAP,
    FLAPS,
    FRAMES_IN_GAP,
    GAP_MIDDLE,
    GLIDE,
    HEIGHT,
    MIN_CLEARANCE,
    OFFSET,
    OFFSET_SUM,
    SPEED,
    SURVIVED,
    TIE_BREAK,
    Level,
)

_NO_PRESSES = np.empty(0, np.float32)
# A bird climbs faster than it falls, so it runs short of clearance above it first.
LOWER_CLEARANCE_WEIGHT = 3.0
# A frame is one dependency chain, so two SIMD batches are interleaved to hide its latency.
INTERLEAVED_BATCH_COUNT = 2


@kernel
def simulate_flights(
    network: CompiledNetwork,
    counter: WorkCounter,
    scratch: FloatArray,
    level: Level,
    gap_tops: FloatArray,
    frame_count: int,
    presses: FloatArray,
    results: FloatArray,
    trajectory: FloatArray,
) -> None:
    """Simulate each genome on each course for up to `frame_count` frames.

    Args:
        counter: The next unclaimed episode, shared between threads.
        gap_tops: The courses, of shape (courses, pipes + 1).
        presses: Keyboard input that replaces the network, 1 for a flap; shape (frames or 0,).
        results: Receives the final state's leading rows; shape (episodes or 0, 1, rows).
        trajectory: Receives every state; shape (episodes or 0, frames + 1, rows).
    """
    rows, stride = get_aligned_rows(scratch), FLAP + network.row_count
    episode_count = network.genomes.shape[0] * gap_tops.shape[0]
    is_detailed = results.shape[2] > FLAPS  # skip the metrics that the caller does not read
    while True:
        first = fetch_add(counter, INTERLEAVED_BATCH_COUNT * LANES)
        if first >= episode_count:
            return
        batch_count = INTERLEAVED_BATCH_COUNT if first + LANES < episode_count else 1
        for batch in range(batch_count):
            batch_rows = skip_rows(rows, batch * stride)
            load_batch(
                network, skip_rows(batch_rows, FLAP), first + batch * LANES, gap_tops.shape[0]
            )
            reset_state(batch_rows, level)
            load_gaps(batch_rows, level, gap_tops, first + batch * LANES, 0)

        pipe, pipe_left = 0, level.width
        active_mask = 2**batch_count - 1  # one bit per batch with a live bird
        for frame in range(frame_count):
            observed_left, pipe_left = pipe_left, pipe_left - level.speed
            has_passed_pipe = pipe_left + level.pipe_width <= level.bird_x - level.half_width
            if has_passed_pipe:
                pipe, pipe_left = pipe + 1, pipe_left + level.spacing
            for batch in range(batch_count):
                if active_mask >> batch & 1:
                    batch_rows = skip_rows(rows, batch * stride)
                    first_episode = first + batch * LANES
                    write_observations(batch_rows, level, observed_left)
                    run_forward_pass(network, skip_rows(batch_rows, FLAP))
                    flaps = (
                        broadcast(presses[frame]) > 0.0
                        if len(presses)
                        else batch_rows[FLAP] > batch_rows[GLIDE]
                    )
                    if len(trajectory):
                        store_batch(batch_rows, first_episode, trajectory, frame)
                    if has_passed_pipe:
                        load_gaps(batch_rows, level, gap_tops, first_episode, pipe)
                    alive = step_physics(batch_rows, level, flaps, pipe_left, is_detailed)
                    if not is_any_lane_set(alive):
                        active_mask -= 1 << batch
            if not active_mask:
                break

        for batch in range(batch_count):
            batch_rows = skip_rows(rows, batch * stride)
            write_tie_break(batch_rows, level)
            store_batch(batch_rows, first + batch * LANES, trajectory, frame_count)
            store_batch(batch_rows, first + batch * LANES, results, 0)


@inline
def reset_state(rows: Rows, level: Level) -> None:
    """Write the initial state into `rows`."""
    for row in range(FLAP):
        rows[row] = broadcast(0.0)
    rows[HEIGHT], rows[ALIVE] = broadcast(level.height / 2), broadcast(1.0)
    rows[MIN_CLEARANCE] = broadcast(2 * get_max_offset(level))


@inline
def get_max_offset(level: Level) -> float:
    """Return the largest distance from a gap's middle at which a bird clears the pipes."""
    return level.gap / 2 - level.half_height


@inline
def load_gaps(
    rows: Rows, level: Level, gap_tops: FloatArray, first_episode: int, pipe: int
) -> None:
    """Write the middle of the gap of `pipe`, and its observation, for each lane's course."""
    tops, course = as_floats(skip_rows(rows, GAP_MIDDLE)), first_episode % gap_tops.shape[0]
    for lane in range(LANES):
        tops[lane] = gap_tops[course, pipe]
        course = course + 1 if course + 1 < gap_tops.shape[0] else 0
    rows[GAP_MIDDLE] += level.gap / 2
    rows[FIRST_OBSERVATION + 1] = fma(rows[GAP_MIDDLE], 8 / level.height, -4.0)


@inline
def write_observations(rows: Rows, level: Level, pipe_left: float) -> None:
    """Write all observations except the gap's, which `load_gaps` writes."""
    observations = skip_rows(rows, FIRST_OBSERVATION)
    observations[0] = fma(rows[HEIGHT], 8 / level.height, -4.0)
    observations[2] = broadcast((pipe_left + level.pipe_width / 2) * (1 / level.width) - 0.5)
    observations[3] = rows[SPEED] * 0.1


@inline
def step_physics(
    rows: Rows, level: Level, flaps: Mask, pipe_left: float, is_detailed: bool
) -> Mask:
    """Advance by one frame, and return the mask of the birds that are still alive."""
    alive, y, speed = rows[ALIVE] > 0.0, rows[HEIGHT], rows[SPEED]
    speed = where(flaps, fma(speed, level.flap_retention, level.flap), speed)
    speed = (speed + level.gravity) * level.drag
    y = where(alive, y + speed, y)
    offset = where(alive, y - rows[GAP_MIDDLE], rows[OFFSET])
    alive = alive & (y >= level.ceiling) & (y <= level.floor)
    if pipe_left < level.bird_x + level.half_width:
        above, below = offset + get_max_offset(level), get_max_offset(level) - offset
        rows[MIN_CLEARANCE] = minimum(
            rows[MIN_CLEARANCE], minimum(above, below * LOWER_CLEARANCE_WEIGHT)
        )
        alive = alive & (abs(offset) <= get_max_offset(level))
        if is_detailed:
            rows[CLEARANCE_SUM] += where(alive, minimum(above, below), 0.0)
            rows[FRAMES_IN_GAP] += where(alive, 1.0, 0.0)
    rows[HEIGHT], rows[SPEED], rows[OFFSET], rows[ALIVE] = y, speed, offset, where(alive, 1.0, 0.0)
    rows[SURVIVED] += rows[ALIVE]
    if is_detailed:
        rows[FLAPS] += where(alive & flaps, 1.0, 0.0)
        rows[OFFSET_SUM] += where(alive, offset, 0.0)
    return alive


@inline
def write_tie_break(rows: Rows, level: Level) -> None:
    """Write a tie-break below 1: a survivor's minimum clearance, or else proximity to the gap."""
    clearance = rows[MIN_CLEARANCE] / (2 * get_max_offset(level))
    proximity = level.gap / (abs(rows[OFFSET]) + level.gap)
    rows[TIE_BREAK] = where(rows[ALIVE] > 0.0, clearance, proximity) * 0.99


def create_courses(level: Level, key: RandomKey, course_count: int, pipe_count: int) -> FloatArray:
    """Return the y of each gap's top, of shape (course_count, pipe_count + 1).

    A course ends at the face of its extra pipe.
    """
    samples = sample_uniform(key, course_count, pipe_count + 1, FIRST_COURSE_STREAM)
    fractions = (samples.astype(np.float64) + 1) / 2
    span = level.lowest_bottom - level.gap - level.highest_top
    return (level.highest_top + fractions * span).astype(np.float32)


def simulate_courses(
    batch: GenomeBatch, level: Level, gap_tops: FloatArray, is_detailed: bool, threads: Threads
) -> FloatArray:
    """Return the final states, of shape (genomes, courses, rows).

    They hold the rows before HEIGHT if `is_detailed`, and otherwise those before FLAPS.
    """
    frame_count = level.count_frames(gap_tops.shape[1] - 1)
    row_count = HEIGHT if is_detailed else FLAPS
    results = np.empty((len(batch), len(gap_tops), row_count), np.float32)

    def run_slice(indices: slice, counter: WorkCounter) -> None:
        network = batch.network.compile_network(batch.genomes[indices])
        out = results[indices].reshape(-1, 1, row_count)
        scratch = allocate_scratch(INTERLEAVED_BATCH_COUNT * (FLAP + network.row_count))
        simulate_flights(
            network, counter, scratch, level, gap_tops, frame_count, _NO_PRESSES, out, NO_TRAJECTORY
        )

    threads.run_parallel(
        len(batch), batch.network.step_cost * frame_count * len(gap_tops), run_slice
    )
    return results


def record_trajectories(
    batch: GenomeBatch,
    level: Level,
    gap_tops: FloatArray,
    row_count: int,
    presses: FloatArray = _NO_PRESSES,
) -> tuple[FloatArray, FloatArray]:
    """Return each genome's trajectory on the course `gap_tops`, and its frames survived.

    The shapes are (genomes, frames + 1, row_count) and (genomes,).
    """
    frame_count = level.count_frames(len(gap_tops) - 1)
    network = batch.network.compile_network(batch.genomes)
    trajectory = np.zeros((len(batch), frame_count + 1, row_count), np.float32)
    counter = np.zeros(1, np.int64)
    scratch = allocate_scratch(INTERLEAVED_BATCH_COUNT * (FLAP + network.row_count))
    simulate_flights(
        network,
        counter,
        scratch,
        level,
        gap_tops[None],
        frame_count,
        presses,
        NO_TRAJECTORY,
        trajectory,
    )
    return trajectory, trajectory[:, -1, SURVIVED]
