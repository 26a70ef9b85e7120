from tui_evo.experiments.flags import parse_vary, split_grid


def test_parse_vary_does_not_split_formulas():
    line = ' objective="distance - 2 * effort, max(1,000.5, min(turns, 5))"  hidden = 0, 8 '
    assert parse_vary(split_grid(line)) == {
        "objective": ["distance - 2 * effort", "max(1,000.5, min(turns, 5))"],
        "hidden": ["0", "8"],
    }
