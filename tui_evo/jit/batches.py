"""What kernels use to process a batch: scratch memory, and loops with explicit LLVM hints."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from tui_evo.arrays import FloatArray
from tui_evo.jit.decorators import inline
from tui_evo.jit.lanes import LANES, Rows, as_floats

NO_TRAJECTORY = np.empty((0, 0, 0), np.float32)  # the buffer for a kernel that records nothing
_INTERLEAVE_COUNT = ir.IntType(32)(2)

# LLVM does not vectorize fewer than 16 iterations, and without AVX-512 `sum_over_lanes` has 8.
binding.set_option("tui-evo", "--vectorizer-min-trip-count=8")

count_trailing_zeros: Callable[[Any], int] = trailing_zeros  # for iterating over set bits


def allocate_scratch(row_count: int) -> FloatArray:
    """Return one thread's zeroed memory: `row_count` rows, and one more for alignment."""
    return np.zeros((row_count + 1) * LANES, np.float32)


@inline
def store_batch(rows: Rows, first_genome: int, out: FloatArray, step: int) -> None:
    """Copy each lane's leading rows to `out[first_genome + lane, step]`.

    `out` has shape (genomes, steps, rows). Lanes beyond its last genome are skipped.
    """
    floats = as_floats(rows)
    remaining_count = out.shape[0] - first_genome
    for lane in range(LANES if remaining_count > LANES else remaining_count):
        for row in range(out.shape[2]):
            out[first_genome + lane, step, row] = floats[row * LANES + lane]


def _emit_for_each(typing_context: Any, plan: Any, count: Any, body: Any, arguments: Any) -> Any:
    """Call `body(index, *arguments)` for each index below `count`.

    If `plan` is not a pointer, it must be a constant that determines `count`, and the loop is
    fully unrolled. Otherwise the caller is optimized for size.
    """
    signature = body.get_call_type(typing_context, (types.intp, *arguments), {})

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        emit_body = context.get_function(body, signature)
        argument_values = cgutils.unpack_tuple(builder, values[3])
        with cgutils.for_range(builder, values[1]) as loop:
            emit_body(builder, [loop.index, *argument_values])
            latch = builder.block
        if isinstance(plan, types.CPointer):
            builder.function.attributes.add("optsize")
        else:
            _set_loop_hints(latch, {"llvm.loop.unroll.full": ()})
        return context.get_dummy_value()

    return types.none(plan, types.intp, body, arguments), emit


for_each: Callable[[Any, int, Callable[..., None], tuple[Any, ...]], None] = intrinsic(
    _emit_for_each
)


def _sum_over_lanes(
    typing_context: Any, first_lane: Any, count: Any, body: Any, arguments: Any
) -> Any:
    """Return the sum of `body(lane, *arguments)` over `count` lanes from `first_lane`.

    The loop is not unrolled, so that LLVM vectorizes it, with two vectors interleaved.
    """
    signature = body.get_call_type(typing_context, (types.intp, *arguments), {})

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        emit_body = context.get_function(body, signature)
        argument_values = cgutils.unpack_tuple(builder, values[3])
        total = cgutils.alloca_once(builder, cgutils.intp_t)
        builder.store(cgutils.intp_t(0), total)
        with cgutils.for_range(builder, values[1]) as loop:
            result = emit_body(builder, [builder.add(values[0], loop.index), *argument_values])
            builder.store(builder.add(builder.load(total), result), total)
            latch = builder.block
        _set_loop_hints(
            latch,
            {"llvm.loop.unroll.disable": (), "llvm.loop.interleave.count": (_INTERLEAVE_COUNT,)},
        )
        return builder.load(total)

    return types.intp(types.intp, types.intp, body, arguments), emit


sum_over_lanes: Callable[[int, int, Callable[..., int], tuple[Any, ...]], int] = intrinsic(
    _sum_over_lanes
)


def _set_optsize(_: Any) -> Any:
    """Disable unrolling and vectorization in the calling kernel, to save compile time."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return types.none(), emit


optimize_for_size: Callable[[], None] = intrinsic(_set_optsize)


def _set_loop_hints(latch: Any, hints: dict[str, tuple[Any, ...]]) -> None:
    """Attach `hints` to the loop whose back edge is in the block `latch`."""
    module = latch.module
    entries = [module.add_metadata([name, *values]) for name, values in hints.items()]
    node = ir.MDValue(module, entries, name=str(len(module.metadata)))
    node.operands = (node, *entries)  # LLVM requires a loop's node to start with itself
    latch.terminator.set_metadata("llvm.loop", node)
