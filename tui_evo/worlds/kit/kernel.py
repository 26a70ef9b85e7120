"""The kernel of world files, which joins their hooks to any network, with one episode per lane.

`generate_adapters` writes the functions that move one lane's values between the hooks and the
rows (see `results.py`). `create_kernel` builds the episode loop around them.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tui_evo.arrays import FloatArray, ScoreArray
from tui_evo.jit.batches import count_trailing_zeros, sum_over_lanes
from tui_evo.jit.decorators import call_routine, inline
from tui_evo.jit.lanes import (
    LANES,
    Rows,
    as_floats,
    broadcast,
    fetch_add,
    get_aligned_rows,
    skip_rows,
)
from tui_evo.jit.transpiler.backend import Linker
from tui_evo.networks.base import CompiledNetwork
from tui_evo.networks.inference import load_batch, run_forward_pass
from tui_evo.parallel.threads import WorkCounter
from tui_evo.worlds.kit.definition import Definition
from tui_evo.worlds.kit.results import (
    ALIVE_ROW,
    DEFERRED,
    FINISH_PHASE,
    OBSERVATION_SUMS_ROW,
    REWARD_ROW,
    SENSE_PHASE,
    STATE_ROW,
    STEP_COUNT_ROW,
    STEP_PHASE,
    TOTAL_REWARD_ROW,
)

# A step is one long dependency chain, so two SIMD batches are interleaved to hide instruction
# latency. Each is split into two halves, and a half with no running episode is skipped.
INTERLEAVED_BATCH_COUNT, HALF_BATCH_SIZE = 2, LANES // 2
DEFERRED_COUNT = 1024  # a deferred lane's result: greater than any count of running lanes


def generate_adapters(
    definition: Definition, hooks: Mapping[str, str]
) -> tuple[str, dict[str, type]]:
    """Return the source of the adapters, and the named tuple classes that it refers to.

    The source defines `create_world(values)`, `sense_lane`, `step_lane` and `finish_lane`. The last
    three return `DEFERRED_COUNT` if their call is deferred. Otherwise `step_lane` returns 1 while
    the episode is running, and all else is 0.

    Args:
        hooks: The name of each hook's translated function.
    """
    script, world = definition.script, definition.display_episode.world
    action_count, field_types = len(definition.spaces.action_names), [*script.field_types.values()]

    def format_state(cells: Iterable[str]) -> str:
        values = (
            cell if field_type is float else f"_kit_to_{field_type.__name__}(get_bits({cell}))"
            for cell, field_type in zip(cells, field_types, strict=False)
        )
        return "_kit_state_class" + _format_tuple(values)

    state_cells = [_format_cell(STATE_ROW + index) for index in range(len(field_types))]

    def format_call(hook: str, *arguments: str) -> str:
        takes_world = "world" in script.get_parameters(hook)[1:]
        arguments = format_state(state_cells), *arguments, *["world=world"] * takes_world
        return hooks[hook] + _format_tuple(arguments)

    observations = [f"observation{index}" for index in range(len(definition.observation_names))]
    used_observations = [
        f"float64({each})"
        for each, name in zip(observations, definition.observation_names, strict=True)
        if name
    ]
    sums = [*[*used_observations, "0.0"][:2], f"({' + '.join(used_observations[2:]) or 0.0})"]
    sense_source = _format_lane_function(
        "sense",
        [f"{_format_tuple(observations)} = {format_call('sense')}"],
        {
            _format_cell(row, "network_rows"): value
            for row, value in enumerate(used_observations, action_count)
        }
        | {
            _format_cell(row): f"{_format_cell(row)} + {value}"
            for row, value in enumerate(sums, OBSERVATION_SUMS_ROW)
        },
    )

    action_tuple = _format_tuple(
        f"float64({_format_cell(row, 'network_rows')})" for row in range(action_count)
    )
    fields = [f"field{index}" for index in range(len(field_types))]
    step_source = _format_lane_function(
        "step",
        [f"{_format_tuple(fields)}, reward, is_terminated = {format_call('step', action_tuple)}"],
        {
            cell: f"_kit_to_float({field})"
            if field_type is float
            else f"from_bits(_kit_to_int({field}))"
            for cell, field, field_type in zip(state_cells, fields, field_types, strict=True)
        }
        | {
            _format_cell(REWARD_ROW): "reward",
            _format_cell(TOTAL_REWARD_ROW): f"{_format_cell(TOTAL_REWARD_ROW)} + float64(reward)",
            _format_cell(STEP_COUNT_ROW): f"{_format_cell(STEP_COUNT_ROW)} + 1.0",
            _format_cell(ALIVE_ROW): "0.0 if is_terminated else 1.0",
        },
    )

    history_cells = (f"history[slot, {index}, lane]" for index in range(len(field_types)))
    earlier = [f"earlier={format_state(history_cells)}"] if definition.lookback else []
    fitness = (
        format_call("fitness", *earlier) if "fitness" in hooks else _format_cell(TOTAL_REWARD_ROW)
    )
    results = ["fitness"]
    lines = [
        f"step_count = int({_format_cell(STEP_COUNT_ROW)})",
        "slot = step_count % len(history) if step_count >= len(history) > 0 else 0",
        f"fitness = {fitness}",
    ]
    for hook, names in script.result_names.items():
        results += (variables := [f"{hook}{index}" for index in range(len(names))])
        lines.append(f"{_format_tuple(variables)} = {format_call(hook)}")
    first_row = STATE_ROW + len(field_types)
    stores = {_format_cell(row): name for row, name in enumerate(results, first_row)}
    finish_source = _format_lane_function("finish", lines, stores)

    # Named tuples cross into the kernel as plain ones, whose types the cache can compare.
    classes: dict[str, type] = {"World": type(world)}
    field_sources = []
    for index, field in enumerate(world):
        if hasattr(field, "_fields"):
            classes[f"Field{index}"] = type(field)
        field_sources.append(
            f"Field{index}(*values[{index}])" if hasattr(field, "_fields") else f"values[{index}]"
        )
    result = f"World{_format_tuple(field_sources)}" if field_sources else "0"
    world_source = f"def create_world(values):\n    return {result}\n"
    return world_source + sense_source + step_source + finish_source, classes


def _format_lane_function(hook: str, lines: list[str], stores: Mapping[str, str]) -> str:
    """Return `{hook}_lane`, which runs `lines` and then stores a value in each cell of `stores`.

    Every lane stores, if only its old values, because a masked store is slow on AVX2. For the same
    reason nothing branches after the call: LLVM would copy the stores into each branch.
    """
    parameters = f"lane, rows, {'history' if hook == 'finish' else 'network_rows'}, world"
    alive = _format_cell(ALIVE_ROW)
    condition, count = "True", "is_deferred"
    if hook != "finish":
        stores = {**stores, alive: stores.get(alive, alive)}
        condition, count = f"{alive} > 0.0", f"({alive} == {DEFERRED})"
    fallback = (
        f"{DEFERRED}" if cell == alive else f"values[{index}]" for index, cell in enumerate(stores)
    )
    return f"""
def call_{hook}({parameters}):
    {"\n    ".join(lines)}
    return {_format_tuple(f"float64({value})" for value in stores.values())}

def {hook}_lane({parameters}):
    values = {_format_tuple(f"float64({cell})" for cell in stores)}
    if {condition}:
        is_deferred, values = try_call(call_{hook}, ({parameters}), {_format_tuple(fallback)})
    {_format_tuple(stores)} = values
    return {DEFERRED_COUNT} * {count} + {f"({condition})" if hook == "step" else 0}
"""


def _format_cell(row: int, array: str = "rows") -> str:
    return f"{array}[{row * LANES} + lane]"


def _format_tuple(items: Iterable[str]) -> str:
    return "(" + "".join(f"{item}, " for item in items) + ")"


def create_kernel(linker: Linker) -> Callable[..., None]:
    """Return the uncompiled kernel, as a closure over the adapters in `linker`."""
    names = "create_world", "sense_lane", "step_lane", "finish_lane"
    create_world, sense, step, finish = map(linker.get_adapter, names)

    def run_kit_episodes(
        network: CompiledNetwork,
        counter: WorkCounter,
        scratch: FloatArray,
        rows: ScoreArray,
        world_fields: tuple[Any, ...],
        start_states: ScoreArray,
        max_steps: int,
        actions: FloatArray,
        final_rows: ScoreArray,
        trajectory: ScoreArray,
        history: ScoreArray,
        should_defer_all: bool,
        callback: int,
    ) -> None:
        """Run each genome from each start state for up to `max_steps` steps.

        Args:
            scratch: Working memory for the network's rows, one block per interleaved batch.
            rows: Working memory, with shape (interleaved batches, rows × lanes).
            world_fields: The fields of the hooks' `world` argument.
            start_states: Shape (episodes, fields).
            actions: Shape (max_steps, actions), to override the network's; or (0, 0).
            final_rows: Output, with shape (genomes × episodes, rows).
            trajectory: Output, with shape (genomes, frames, rows + actions + observations); or
                empty, to record nothing.
            history: Working memory for a ring buffer of recent states, with shape
                (interleaved batches, lookback, fields, lanes).
            should_defer_all: Whether to pass every call to `callback`.
            callback: The address of `Fallback`'s function, which repeats deferred calls.
        """
        network_rows, world = get_aligned_rows(scratch), create_world(world_fields)
        fallback, stride = (should_defer_all, callback), network.row_count
        while True:
            first = fetch_add(counter, INTERLEAVED_BATCH_COUNT * LANES)
            if first >= len(final_rows):
                return
            active = 0  # one bit for each half batch with a running episode
            for batch in range(INTERLEAVED_BATCH_COUNT):
                offset = first + batch * LANES
                lane_count = _count_lanes(final_rows, offset)
                if lane_count > 0:
                    load_batch(
                        network, skip_rows(network_rows, batch * stride), offset, len(start_states)
                    )
                    _init_rows(rows[batch], start_states, offset, lane_count)
                    active |= (3 if lane_count > HALF_BATCH_SIZE else 1) << 2 * batch

            for frame in range(max_steps + 1):
                active = active if frame < max_steps else 0
                _run_active_halves(
                    sense, SENSE_PHASE, active, rows, network_rows, stride, world, fallback
                )
                for batch in range(INTERLEAVED_BATCH_COUNT):
                    batch_rows = skip_rows(network_rows, batch * stride)
                    if active >> 2 * batch & 3:
                        run_forward_pass(network, batch_rows)
                        for action in range(actions.shape[1]):
                            batch_rows[action] = broadcast(actions[frame, action])
                        if history.shape[1]:
                            _store_state(rows[batch], history[batch, frame % history.shape[1]])
                    if frame < trajectory.shape[1]:
                        _record_frame(
                            rows[batch], batch_rows, first + batch * LANES, trajectory, frame
                        )
                if not active:
                    break
                active = _run_active_halves(
                    step, STEP_PHASE, active, rows, network_rows, stride, world, fallback
                )

            for batch in range(INTERLEAVED_BATCH_COUNT):
                offset = first + batch * LANES
                for lane in range(_count_lanes(final_rows, offset)):
                    if should_defer_all or finish(lane, rows[batch], history[batch], world):
                        call_routine(callback, (FINISH_PHASE, batch, lane, 1))
                    for row in range(final_rows.shape[1]):
                        final_rows[offset + lane, row] = rows[batch, row * LANES + lane]

    return run_kit_episodes


@inline
def _count_lanes(outputs: ScoreArray, first: int) -> int:
    """Return the number of lanes in use in the batch that starts at index `first` of `outputs`."""
    return LANES if len(outputs) - first > LANES else len(outputs) - first


@inline
def _init_rows(rows: ScoreArray, start_states: ScoreArray, first: int, lane_count: int) -> None:
    for cell in range(len(rows)):
        rows[cell] = 0.0
    for lane in range(lane_count):
        rows[ALIVE_ROW * LANES + lane], start = 1.0, (first + lane) % len(start_states)
        for field in range(start_states.shape[1]):
            rows[(STATE_ROW + field) * LANES + lane] = start_states[start, field]


@inline
def _run_active_halves(
    adapter: Any,
    phase: int,
    active: int,
    rows: ScoreArray,
    network_rows: Rows,
    stride: int,
    world: Any,
    fallback: tuple[bool, int],
) -> int:
    """Call `adapter` on each half batch in the mask `active`; return the mask of nonzero sums."""
    remaining, (should_defer_all, callback) = 0, fallback
    while active:  # a loop over a range would be unrolled, with the world's code in it
        half = count_trailing_zeros(active)
        active &= active - 1
        network_values = as_floats(skip_rows(network_rows, half // 2 * stride))
        first, count = half % 2 * HALF_BATCH_SIZE, DEFERRED_COUNT
        if not should_defer_all:
            count = sum_over_lanes(
                first, HALF_BATCH_SIZE, adapter, (rows[half // 2], network_values, world)
            )
        if count >= DEFERRED_COUNT:
            call_routine(callback, (phase, half // 2, first, HALF_BATCH_SIZE))
            count = 0
            for lane in range(first, first + HALF_BATCH_SIZE):
                count += int(rows[half // 2, ALIVE_ROW * LANES + lane])
        if count:
            remaining |= 1 << half
    return remaining


@inline
def _store_state(rows: ScoreArray, slot: ScoreArray) -> None:
    for field in range(len(slot)):
        for lane in range(LANES):
            if rows[ALIVE_ROW * LANES + lane] > 0.0:
                slot[field, lane] = rows[(STATE_ROW + field) * LANES + lane]


@inline
def _record_frame(
    rows: ScoreArray, batch_rows: Rows, first: int, trajectory: ScoreArray, frame: int
) -> None:
    for lane in range(_count_lanes(trajectory, first)):
        for row in range(trajectory.shape[2]):
            cell = row * LANES + lane
            value = rows[cell] if cell < len(rows) else as_floats(batch_rows)[cell - len(rows)]
            trajectory[first + lane, frame, row] = value
