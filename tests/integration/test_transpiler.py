"""Each group is one function with a branch for each case, so that it is compiled once."""

from textwrap import indent

import pytest
from numba.core.runtime import _nrt_python, rtsys

from tests.support.transpiler_harness import (
    DEFERRED,
    call_interpreted,
    compile_probe,
    is_equivalent,
)
from tui_evo.jit.transpiler.errors import UnsupportedConstructError

PLAIN_GLOBALS = """
EXPONENT, POINTS, SIZES, NAME, DEBUG = -3, (5.0, 1, 3.0), {"car": 3}, "hard", False
GRID, FOOD, CELLS = ((1, 2), (3, 4.5), (50, 60)), [(0, 1), (4.5, 9)], {1, -3}
row = count = 10
ORIGIN = State(0, 0)
class Mode(Enum):
    EASY = 1
    HARD = 2
MODE = Mode.HARD
class Config:
    mass, sizes = 2.0, (1, 2.5)
class Point(NamedTuple):
    x: float
    y: float = 2.0
def all(items):
    return 42.0
def scale(value, *, factor=2.0):
    return value * factor
def create_scale(factor):
    return lambda value: factor * value
DOUBLE, HALVE, NEGATE = create_scale(2.0), lambda value: value / 2, lambda value: -value
def apply(function, value):
    return function(value)
"""
NUMPY_GLOBALS = """
POINTS = (5.0, 1, 3.0)
VECTOR, MATRIX = np.array([1.0, 2.0]), np.array([[1.0, 2.0], [3.0, 4.0]])
BYTES, SINGLES = np.array([3, 5], np.uint8), np.array([0.1], np.float32)
def add_item(items, value):
    items += [value]
"""

# Each is called with x = 2.5 and n = -3. It must give CPython's result without deferring.
PLAIN_CASES = [
    "return x * 10 ** EXPONENT + 2.0 ** -abs(n) + n**2",
    "return -10 * any((-n, 0)) + all([x, x])",
    "return sum(sum(v * x for v in row) for row in GRID)",
    "def add_up(count):\n    return sum(k for k in range(count)) + x\nreturn add_up(count=3)",
    "return sum(min(POINTS, key=lambda k: abs(k - x)) * k for k in range(3))",
    "best = min(POINTS, key=lambda x: -x)\nreturn best + x",
    "return max(POINTS, key=lambda p: [p * x, p]) + min((k for k in range(n)), default=7)",
    "mode = Mode.EASY if x < 0 else MODE\nreturn (mode is Mode.HARD) + 10 * (MODE == Mode.HARD)",
    "return (n % 5) + 10 * (n // 2) + 100 * (-x % 2) + 1000 * (-x // 2) + divmod(n, 2)[1]",
    "return sum(x / 25 for _ in range(10)) >= 1.0",
    "return round(x) + 10 * round(x + 1) + round(x / 3, 2) + round(1234 * x, -2)",
    "return Point(x)._replace(y=3.0).y + (ORIGIN if n > 0 else State(x))._replace(x=n).x",
    "return scale(x) + scale(x, factor=3) + DOUBLE(x) + apply(HALVE, x) + 10 * NEGATE(x)",
    "return max(math.nan * x, 1.0) != 1.0",
    "total = 0.0\nwhile (n := n + 1) < 2:\n    total += n * x\nelse:\n    total += 9\nreturn total",
    "match n:\n    case -3 | 4 if x > 0:\n        return 1.0\n    case _:\n        return 2.0",
    "return -(x > 0) + ((x < 0) - (x > 1)) * 100 + (x * 2).is_integer() + (n in CELLS)",
    "if DEBUG:\n    open('log')\nprint(f'{x:.2f}', n)\nreturn 2.0 if NAME == 'hard' else 1.0",
    "return Config.mass * x + Config.sizes[n + 4] + SIZES['car'] // n + SIZES.get('bus', 1)",
    "return math.fmod(-x, 2) + math.log(8.0, x) + math.dist((0, 0), (3, x)) + math.isclose(x, 2.5)",
    "return int(-x) + 10 * math.floor(-x) + 100 * math.ceil(-x) + (1 << 62 >> -n) % 7",
    "return sum(i * a * b for i, (a, b) in enumerate(zip(reversed(FOOD[0]), [x, n]), 1))",
    "return sum(i * k for i, k in enumerate(reversed(range(n, 4, 2)))) + math.prod((x, n))",
    "try:\n    ratio = x / n\nexcept ZeroDivisionError:\n    ratio = 0.0\nreturn ratio",
    "if n < 0:\n    bonus = 5.0\nreturn bonus + 1",
    "return State(*[k * n for k in range(2)]).n + len([*POINTS, x]) + ((4.5, 3 * n) in FOOD)",
]
NUMPY_CASES = [
    "return np.dot(VECTOR, VECTOR) * x + (MATRIX @ VECTOR)[1] + np.linalg.norm((x, n))",
    "return np.argmax((x, 7.0, n)) + np.clip(x, 0, 1) + np.clip(n, None, 2) + MATRIX.sum()",
    "return (BYTES[n + 3] == 3) + int(BYTES[1]) * 100 + MATRIX.flat[-n]",
    "items = [x]\nadd_item(items, 10.0)\nother = items\nother += [1.0]\nreturn sum(items)",
    "return sorted([x, -1.0, 1.0], key=abs)[0] + sorted(k * x for k in range(n, 0))[1]",
    "return np.array([[1, x], [0, 1]]).dot(np.array([x, 1]))[0] + sum(map(abs, (x, n)))",
    "values = np.arange(4.0)\ntail = values[1:]\ntail += values[:-1]\nreturn values[3]",
]
# CPython raises for these, or gives what machine arithmetic does not.
DEFERRED_PLAIN_CASES = [
    "return 10 ** n",
    "return (abs(n) * 10**18 * 7) % 1000",
    "return 10 ** (7 * abs(n))",
    "return 1 << (abs(n) + 60)",
    "return (n + 2**64) % 7",
    "return (2**62 - n + 2**62) % 7",
    "return 7 // (n + 3)",
    "return min(1.0, x / (n + 3))",
    "return math.sqrt(n) < 1",
    "return abs((-x) ** 0.5) > 1",
    "return (-1.5) ** 0.5 == x",
    "return int(math.inf * x - math.inf) % 10",
    "return round(x / 50, 1)",
    "return ~(x > 0)",
    "return 2**53 - n > 2.0**53 + 2 * x - 1",
    "return max(2**60 - n, x) % 2",
    "return [x, x] == (x, x)",
    "return POINTS[-n]",
    "return State(x, x).n",
    "return State(x)._replace(is_done=-n).is_done",
    "if n > 0:\n    bonus = 5.0\nreturn bonus + 1",
    "assert n > 0, f'{n} is negative'\nreturn x",
    "print(scale(x) / (n + 3))\nreturn x",
]
DEFERRED_NUMPY_CASES = [
    "return 2 ** -np.arange(-n)[1]",
    "return POINTS[BYTES[1]]",
    "return BYTES[0] - BYTES[n + 4]",
    "return (BYTES[n + 3] if x > 0 else 0) - 5",
    "return SINGLES[n + 3] == 0.1",
    "return (VECTOR[n + 3] < x) + (VECTOR[n + 4] < x)",
    "return MATRIX.flat[-2 * n]",
    "return MATRIX.flat[n]",
    "return VECTOR[-2 * n]",
    "return VECTOR[np.array([0, -n])].sum()",
    "counts = [0] * -n\ncounts[0] = x\nreturn counts[0]",
    "counts = [1] * -n\nreturn counts[-n]",
]


def compile_cases(definitions, cases):
    """Return `probe` in both forms. The thousands of `n` choose a case."""
    source = definitions
    for index, body in enumerate(cases):
        source += f"def case{index}(x, n):\n{indent(body, '    ')}\n"
    source += "def probe(x, n):\n"
    for index in range(len(cases)):
        source += f"    if n == {1000 * index - 3}: return 1.0 * case{index}(x, -3 + int(x) - 2)\n"
    return compile_probe(source + "    return math.nan\n")


@pytest.mark.parametrize(
    ("definitions", "compiled_cases", "deferred_cases"),
    [
        (PLAIN_GLOBALS, PLAIN_CASES, DEFERRED_PLAIN_CASES),
        (NUMPY_GLOBALS, NUMPY_CASES, DEFERRED_NUMPY_CASES),
    ],
    ids=["plain", "numpy"],
)
def test_call_gives_cpython_result_or_is_deferred(definitions, compiled_cases, deferred_cases):
    cases = [*compiled_cases, *deferred_cases]
    probe, call_compiled = compile_cases(definitions, cases)
    for index, case in enumerate(cases):
        actual = call_compiled(2.5, 1000 * index - 3)
        assert (actual is DEFERRED) == (case in deferred_cases), case
        assert is_equivalent(actual, call_interpreted(probe, 2.5, 1000 * index - 3)), case


def test_deferred_call_releases_its_lists_and_arrays():
    source = """
def divide(items, n):
    return len(items) / n
def probe(x, n):
    values = np.zeros(100)
    return divide([x, x], n) + values[0]
"""
    _, call_compiled = compile_probe(source)
    _nrt_python.memsys_enable_stats()
    before = rtsys.get_allocation_stats()
    assert [call_compiled(1, 0), call_compiled(1, 4)] == [DEFERRED, 0.5]
    after = rtsys.get_allocation_stats()
    assert after.alloc - before.alloc == after.free - before.free > 0


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return {1: x}[1]", "`{1: x}` cannot be compiled"),
        ("return SIZES[n]", "SIZES is or holds a dict"),
        ("return hash(x)", "the call of hash cannot be compiled"),
        ("return probe(x, n - 1)", "recursive"),
        ("with open('log'): return x", "`with open('log'):` cannot be compiled"),
        ("global count; count = 1", "cannot change the global count"),
        ("FOOD[0] = x", "cannot change FOOD"),
        ("FOOD.append(x)", "cannot change FOOD"),
        ("Config.mass = x", "`Config.mass` cannot be assigned to"),
        ("return np.random.rand()", "only start and setup may use random numbers"),
        ("return [(n := k) for k in range(3)][0] + n", "`:=` in a comprehension"),
        ("return apply(lambda v: v + n, x)", "reads outer variables can only be called"),
        ("view = VECTOR; view += 1; return x", "view += 1; return x` cannot be compiled"),
        ("view = MATRIX[0]; view[0] = x; return x", "cannot change an array"),
        ("view = VECTOR; view.fill(x); return x", "cannot change an array"),
        ("return (x, x) if n else x", "one type"),
    ],
)
def test_construct_outside_allowlist_is_rejected_with_its_line(body, message):
    definitions = PLAIN_GLOBALS + NUMPY_GLOBALS
    with pytest.raises(UnsupportedConstructError) as caught:
        compile_probe(f"{definitions}def probe(x, n):\n    {body}\n")
    assert message in caught.value.message
    assert caught.value.line == definitions.count("\n") + 6
