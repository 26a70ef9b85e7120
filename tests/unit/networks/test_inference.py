import numpy as np

from tests.support.lanes import apply_to_lanes
from tui_evo.jit.decorators import inline
from tui_evo.networks.inference import tanh


def test_tanh_is_within_error_bound_and_range():
    values = np.r_[np.linspace(-12, 12, 200_001), -1e30, 1e30].astype(np.float32)
    results = apply_to_lanes(inline(lambda rows: tanh(rows[0])), values[:, None])
    assert abs(results - np.tanh(values.astype(float))).max() < 5e-5
    assert abs(results).max() <= 1
