"""A compiled world file must mean what it means in CPython."""

import math
from pathlib import Path

import numpy as np
import pytest

from tests.support.kit_samples import (
    COMMON_PYTHON_SOURCE,
    FULL_FEATURED_SOURCE,
    MINIMAL_SOURCE,
    REWARD_LINE,
    create_random_batch,
    evaluate_source,
    load_source,
)
from tui_evo import load_world
from tui_evo.parallel.threads import Threads
from tui_evo.worlds.kit import interpreter
from tui_evo.worlds.kit.diagnostics import WorldError

TEMPLATE = """\
from typing import NamedTuple
import numpy as np
from tui_evo.kit import Number
SENSES, CONTROLS, STEPS = ("x",), ("push",), 10
class State(NamedTuple):
    value: {field_type}
    index: int = 0
def sense(state):
    return (0.0,)
def step(state, controls, world):
    value, reward = {step}
    return State(value, state.index + 1), reward, False
def start(random, world):
    return State({start})
"""
SETUP = "class World(NamedTuple):\n    food: object\ndef setup(settings):\n    return World({})\n"


def create_source(step, start=0, field_type="int", extra=""):
    return TEMPLATE.format(step=step, start=start, field_type=field_type) + extra


def test_common_constructs_match_cpython():
    world = load_source(COMMON_PYTHON_SOURCE)
    definition = world.definition
    expected = sum(definition.module.step(definition.State(0, age), [0])[1] for age in range(20))
    assert evaluate_source(COMMON_PYTHON_SOURCE) == pytest.approx(expected, rel=1e-14)


def test_list_append_is_compiled():
    body = "    gains = [0.5]\n    gains.append(state.age)\n    gain = sum(gains)\n"
    assert evaluate_source(MINIMAL_SOURCE.replace(REWARD_LINE, body)) == 10 + sum(range(20))


def test_int_field_keeps_64_bits_in_scores_and_traces():
    step = "state.value ^ 1 << 62 - state.index, state.value & 1"
    world = load_source(create_source(step, start=-(2**63) + 1))
    values = world.record_trace(create_random_batch(world, 1)).state["value"]
    assert values[:2].tolist() == [-(2**63) + 1, -(2**62) + 1]
    assert world.evaluate(create_random_batch(world, 1).genomes).tolist() == [10]


def test_intermediate_overflow_gives_cpython_result_on_every_lane():
    seeds = [123456789]
    for _ in range(10):
        seeds.append((seeds[-1] * 25214903917 + 11) % 281474976710597)
    step = "(state.value * 25214903917 + 11) % 281474976710597, state.value % 1000"
    world = load_source(create_source(step, seeds[0]))
    scores = world.evaluate(create_random_batch(world, 70).genomes, threads=2)
    assert {*scores} == {sum(seed % 1000 for seed in seeds[:10])}


def test_bool_field_keeps_a_count():
    source = create_source("state.value + (state.index > 3), state.value", False, "bool")
    assert evaluate_source(source) == 15


def test_deferred_calls_match_compiled_calls_bit_for_bit():
    deferring = FULL_FEATURED_SOURCE.replace(
        "    rays =", "    state.bumps % 2 and state.bumps + 2**64\n    rays ="
    )
    for header in ("def step(state, controls, world):\n", "def measure(state):\n"):
        deferring = deferring.replace(header, f"{header}    state.x > 0 and state.x + 2**64\n")
    results = [
        world.evaluate_with_descriptors(create_random_batch(world, 20), (1, 1), Threads(1))
        for world in map(load_source, (FULL_FEATURED_SOURCE, deferring))
    ]
    assert all(map(np.array_equal, *results, strict=True))


@pytest.mark.parametrize("name", ["car", "maze", "poles", "xor"])
def test_built_in_world_defers_no_call(name, monkeypatch):
    monkeypatch.setattr(
        interpreter.Fallback, "_run_calls", lambda *_: pytest.fail("a call was deferred")
    )
    world = load_world(name)
    assert np.isfinite(world.evaluate(create_random_batch(world, 20).genomes)).all()


def test_list_from_setup_keeps_list_semantics():
    step = "0, len(world.food * 2) + world.food[1]"
    assert evaluate_source(create_source(step, extra=SETUP.format("[1, 5]"))) == 10 * (4 + 5)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (create_source("state.value << 9, 0", 1), "line 12: .* overflows 64 bits"),
        (
            create_source("state.value * 25214903917 % (2**48 - 59), 0", 123456789, "float"),
            "line 10: compiled, step gives .* for value, but CPython gives",
        ),
        (
            create_source("0, eat(world.food)", extra=SETUP.format("np.ones(2)"))
            + "def eat(food):\n    food[0] = 0\n    return 1",
            "line 20: `world` and the globals that a step reads cannot be changed",
        ),
        (
            create_source("0, 0", "world.food.pop()", extra=SETUP.format("[1, 2]")),
            "line 14: `world` and the globals",
        ),
        (
            create_source("0, TARGET[0]", "pick(random)")
            + "TARGET = [0]\ndef pick(random):\n    TARGET[0] = random.random()\n    return 0",
            "line 11: TARGET has changed",
        ),
    ],
    ids=["overflow", "int in a float field", "write to an array", "write to a list", "global"],
)
def test_result_that_would_differ_from_cpython_is_an_error(source, message):
    with pytest.raises(WorldError, match=f"^mine.py, {message}"):
        evaluate_source(source)


def test_global_set_by_setup_is_private_to_each_instance():
    setup = SETUP.format("0").replace(
        "    return", "    global PULL\n    PULL = settings.pull\n    return"
    )
    settings = "PULL, SETTINGS = 1.0, (Number('pull', 1.0, '', 0.0, 9.0),)\n"
    Path("mine.py").write_text(create_source("0, PULL", extra=settings + setup))
    worlds = [load_world("mine.py", pull=pull) for pull in (1, 9)]
    scores = [world.evaluate(create_random_batch(world, 1).genomes)[0] for world in worlds]
    assert scores == [10, 90]


def test_edit_within_a_large_closed_over_array_is_compiled():
    lookup = """
def create_lookup():
    table = np.zeros(2000)
    table[1000] = {}
    return lambda index: table[index]
look_up = create_lookup()
"""
    source = create_source("state.value, look_up(state.value)", 1000, extra=lookup)
    assert [evaluate_source(source.format(value)) for value in (2, 3)] == [20, 30]


def test_validate_policy_detects_mismatch_with_cpython():
    world = load_source(COMMON_PYTHON_SOURCE)
    batch = create_random_batch(world, 1)
    world.validate_policy(batch)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(WorldError, match="for the reward"):
        patch.setattr(math, "fabs", lambda value: abs(value) + 1e-6)
        world.validate_policy(batch)
