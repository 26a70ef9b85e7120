from tests.support.lanes import apply_to_lanes
from tui_evo.jit.decorators import inline
from tui_evo.jit.lanes import fma


def test_software_fma_rounds_once(monkeypatch):
    above_one, min_subnormal = 1 + 2.0**-23, 2.0**-149
    below_one = 2 - above_one
    # Each is a, b, c and the expected a · b + c. In the first three, a · b misses a float32 tie
    # by less than a float64 sum can represent.
    cases = [
        (above_one * 2.0**-24, below_one, above_one, above_one),
        (-above_one * 2.0**-24, below_one, -above_one, -above_one),
        (above_one * 2.0**-75, below_one * 2.0**-75, 2049 * min_subnormal, 2049 * min_subnormal),
        (2.0**-24, 1, above_one, 1 + 2.0**-22),
        (3, 5, 7, 22),
    ]
    monkeypatch.setattr("tui_evo.jit.lanes._HAS_FMA", False)
    results = apply_to_lanes(inline(lambda rows: fma(rows[0], rows[1], rows[2])), cases)
    assert results.tolist() == [case[3] for case in cases]
