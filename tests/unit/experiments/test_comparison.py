from tui_evo.experiments.comparison import ArmResult, Comparison
from tui_evo.experiments.job import JobResult
from tui_evo.experiments.plan import make_plan


def create_arm_result(arm, trials_to_solve):
    results = (JobResult([1.0], 0, None, trials) for trials in trials_to_solve)
    return ArmResult(arm, dict(enumerate(results)))


def test_until_solved_prefers_fewer_trials_and_counts_failure_as_budget():
    plan = make_plan({"mutation": [0.1, 0.2]}, 8, None, {"world": "flappy"}, until_solved=True)
    slow = create_arm_result(plan.arms[0], [*range(1000, 8000, 1000), None])
    fast = create_arm_result(plan.arms[1], range(100, 900, 100))
    assert (slow.mean, slow.median, slow.share_solved) == ((28_000 + 250_048) / 8, 4500, 7 / 8)
    assert slow.format_cells()[1:4] == ["7 of 8", "34,756", "4,500"]
    assert Comparison([slow, fast]).verdict == "mutation=0.2 is clearly the best."
