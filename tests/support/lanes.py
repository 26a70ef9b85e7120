"""Runs a function of `Lanes` on ordinary arrays."""

import numpy as np
from numba import njit

from tui_evo.jit.batches import allocate_scratch, store_batch
from tui_evo.jit.lanes import LANES, as_floats, get_aligned_rows


def apply_to_lanes(function, operands):
    """Return the inline `function(rows)` for each row of `operands`, of shape (n, row_count)."""

    @njit
    def run_batches(operands, scratch, out):
        rows = get_aligned_rows(scratch)
        floats = as_floats(rows)
        for start in range(0, len(operands), LANES):
            for lane in range(min(LANES, len(operands) - start)):
                for row in range(operands.shape[1]):
                    floats[row * LANES + lane] = operands[start + lane, row]
            rows[0] = function(rows)
            store_batch(rows, start, out, 0)

    operands = np.array(operands, np.float32)
    out = np.empty((len(operands), 1, 1), np.float32)
    run_batches(operands, allocate_scratch(operands.shape[1]), out)
    return out.ravel()
