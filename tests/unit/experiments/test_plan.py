import pytest

from tui_evo import Flappy, UserError, Walker, compare
from tui_evo.experiments.plan import make_plan


@pytest.mark.parametrize(
    ("vary", "fixed", "inherited", "expected_objectives"),
    [
        ({"objective": ["flaps", "jump", "room"]}, {}, {}, ["jump", "flaps", "room"]),
        ({"objective": ["distance", "jump"]}, {}, {}, ["distance", "jump", "pipes"]),
        ({}, {"objective": "jump"}, {}, ["jump", "pipes"]),
        ({}, {}, Flappy(objective="room").to_settings(), ["distance", "room"]),
    ],
)
def test_each_world_gets_only_its_own_objectives(vary, fixed, inherited, expected_objectives):
    arms = make_plan({"world": ["walker", "flappy"], **vary}, 1, 64, fixed, inherited).arms
    assert [arm.world.settings["objective"] for arm in arms] == expected_objectives


@pytest.mark.parametrize(
    ("populations", "expected_trials"),
    [([64], 50_048), ([16, 1024], 50_176), ([64, 1000, 30_000], 60_000), ([97, 101, 103], 50_058)],
)
def test_budgets_are_nearly_equal_for_any_population_sizes(populations, expected_trials):
    arms = make_plan({"population": populations}, 2, 50_000, {}).arms
    assert arms[-1].trials == expected_trials
    for arm, population in zip(arms, populations, strict=True):
        assert arm.trials % population == 0
        assert expected_trials <= arm.trials <= 1.01 * expected_trials


def test_setting_is_omitted_from_arms_that_ignore_it():
    plan = make_plan({"world": ["walker", "flappy"], "terrain": ["flat", "hills"]}, 2, 9, {})
    assert [arm.label for arm in plan.arms][1:] == ["world=walker terrain=hills", "world=flappy"]


@pytest.mark.parametrize("vary", ["mutation=0.1", {"mutation": 0.1}, {"mutation": []}])
def test_compare_requires_mapping_of_lists(vary):
    with pytest.raises(UserError, match="values"):
        compare(vary=vary)


def test_compare_rejects_world_that_cannot_be_serialized():
    class Unserializable(Walker):
        def to_json(self):
            raise UserError("Unserializable cannot be reopened")

    with pytest.raises(UserError, match="Unserializable"):
        compare(Unserializable(), vary={"elites": [1]}, seeds=1, trials=64)
