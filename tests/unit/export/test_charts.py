"""The data of charts."""

from tui_evo import Flappy
from tui_evo.experiments.comparison import ArmResult, Comparison
from tui_evo.experiments.job import JobResult
from tui_evo.experiments.plan import make_plan
from tui_evo.export.charts import create_comparison_chart


def test_create_comparison_chart_steps_at_solutions_and_omits_unstarted_arms():
    settings = {"world": Flappy.name, "population": 10}
    started, unstarted = make_plan(
        {"mutation": [0.1, 0.2]}, 4, 100, settings, until_solved=True
    ).arms
    results = {
        seed: JobResult(curve=[1.0], champion=None, seconds=0, solved=solved)
        for seed, solved in enumerate([30, None, 10, 30])
    }
    chart = create_comparison_chart(
        Comparison([ArmResult(started, results), ArmResult(unstarted, {})])
    )
    [curve] = chart.plots[0].curves
    assert (curve.x, curve.y) == ([0, 10, 30, 100], [0, 25, 75, 75])
    assert chart.caption == "Seeds in each arm: 0 to 4. All arms: population=10"
