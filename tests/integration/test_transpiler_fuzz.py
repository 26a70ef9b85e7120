"""Generates programs in the allowed subset, and compares compiled results with CPython's."""

import itertools
import math
import random
import re

from hypothesis import given, note, settings
from hypothesis import strategies as st

from tests.support.transpiler_harness import (
    call_interpreted,
    compile_probe,
    is_equivalent,
)
from tui_evo.jit.transpiler.errors import UnsupportedConstructError

GLOBALS = """
class Point(NamedTuple):
    x: float
    n: int
class Config:
    rate, sizes = 0.75, (4, -1, 0)
k = v = 17
EXPONENT, MIXED, INTS, TABLE = -2, (1, -2.5, 0), [3, 0, -7, 2**40], {"a": 5, "b": 0.5}
PAIRS = ((1, 2.5), (0, -1), (4, 0.1))
VECTOR, MATRIX = np.array([0.5, -2.0, 0.0]), np.array([[1, -4], [0, 9]])
BYTES, SINGLES = np.array([3, 250], np.uint8), np.array([0.1, 2.5], np.float32)
def blend(first, second=0.5, *, weight=2):
    return first * weight - second
"""
# The productions of each type: {i}nt, {f}loat, {n}umber, {b}ool, {s}equence, {g}enerator.
# Each is exactly rounded, so that no comparison depends on the last bit.
GRAMMAR = {
    "i": """{i} + {i}; {i} - {i}; {i} * {i}; {i} // {i}; {i} % {i}; {i} & {i}; {i} | {i};
        {i} ^ {i}; {i} << ({i} % 70); {i} >> {i}; {i} ** ({i} % 9); -{i}; ~{i}; abs({i}); int({n});
        round({n}); math.floor({n}); math.ceil({n}); math.trunc({n}); {b} + {b}; {b} - {b}; -{b};
        {b} * {i}; min({i}, {i}); max({i}, {i}, {i}); {i} if {b} else {i}; {i} or {i}; {i} and {i};
        INTS[{i}]; Config.sizes[{i} % 4]; len({s}); len(range({i} % 9, {i} % 9, {i}));
        divmod({i}, {i})[1]; sum({i} for k in range({i} % 4)); sum({b} for k in (1, -2));
        Point({f}, {i}).n; State({n}, {i})._replace(is_done={b}).n; (lambda k: {i})({i});
        [{i}, {i}][{i} % 3]""",
    "f": """{n} + {f}; {f} - {n}; {n} * {f}; {n} / {f}; {f} // {n}; {n} % {f}; -{f}; abs({f});
        float({n}); math.sqrt({n}); math.fabs({n}); math.fmod({n}, {n}); math.exp({n});
        math.log({n}); math.sin({n}); math.acos({n}); round({f}, {i} % 5); round({f}, -1);
        Point({f}, 1).x; Point(1.0, {i})._replace(x={f}).x; blend({f}); blend({n}, weight={f});
        {f} if {b} else {f}""",
    "n": """{i}; {f}; {f}; min({n}, {n}); max({n}, {n}); {n} if {b} else {n}; {n} or {n};
        {n} and {n}; {s}[{i} % 3]; MIXED[{i}]; PAIRS[{i} % 3][1]; max({s}); min({g}, default={n});
        sum({g}); min({s}, key=lambda v: {n}); max({s}, key=abs); sum({s}, {i}); 2 ** -({i} % 9);
        max((v * k for k, v in PAIRS if {b}), default=0); (lambda v, k=2: {n})({n})""",
    "b": """{n} < {n}; {n} == {n}; {n} != {n}; {n} <= {n} < {n}; not {n}; {b} and {b}; {b} or {b};
        {b} ^ {b}; bool({n}); {n} in {s}; {i} not in INTS; any({g}); all({s}); math.isnan({n});
        ({n}, {i}) < ({n}, {i}); [{i}, {i}] == [{i}, {i}]; ({i}, {n}) in PAIRS;
        {i} in range(-2, 9, 3); math.isclose({n}, {n}); {f}.is_integer()""",
    "s": "({n}, {n}); [{n}, {n}, {n}]; MIXED; [{n} for v in MIXED]; ({n}, *MIXED[1:])",
    "g": """{n} for v in {s}; {n} for k in range({i} % 4) if {b}; {n} for k, v in enumerate({s});
        {n} for k, v in zip(INTS, reversed({s})); {n} for k in range(2) for v in {s}""",
}
NUMPY_GRAMMAR = {
    "i": "MATRIX[{i} % 3, {i}]; MATRIX.flat[{i}]; BYTES[{i} % 2]; int(BYTES[{i}]); np.argmax({s})",
    "f": """VECTOR[{i}]; SINGLES[{i} % 2] * 1.0; np.sqrt({f}); (VECTOR * {n})[1];
        np.max(VECTOR / {n})""",
    "n": "np.clip({n}, -1, {n}); np.minimum({n}, {n}); np.abs({n}); sorted({s})[1]; np.sign({n})",
    "b": "{n} in VECTOR; (VECTOR > {n}).any(); BYTES[0] < {n}",
}
LEAVES = {
    "i": "n; n; a; k; 0; 1; 2; -3; 7; 63; EXPONENT; TABLE['a']; 10**9; 2**62",
    "f": "x; x; y; 0.0; 0.1; -1.5; 3.0; 1e200; Config.rate",
    "n": "n; x; a; y; v; 1; 0.5",
    "b": "x > 0; n < 2; True; a == 1",
    "s": "MIXED; (x, n)",
    "g": "v for v in MIXED",
}
STATEMENTS = [
    "a = {i}",
    "y = {f}",
    "a += {i}",
    "y *= {n}",
    "a, y = {i}, {f}",
    "if {b}:\n    a = {i}\nelse:\n    y = {f}",
    "if {b}:\n    return {n}",
    "for _ in range({i} % 5):\n    a -= {i}\n    if {b}:\n        break\nelse:\n    y = {f}",
    "for item in {s}:\n    if {b}:\n        continue\n    y += item",
    "count = 0\nwhile (count := count + 1) < 4 and {b}:\n    a *= {i}",
    "try:\n    y = {f}\nexcept ArithmeticError:\n    y = 1.0",
    "if {b}:\n    bonus = {i}\nif {b}:\n    a = bonus",
    "match {i}:\n    case 0 | 1:\n        a = {i}\n    case _:\n        y = {f}",
]
# These may differ in the last bits, so nothing is computed from them.
RESULTS = ["{n}", "a % 1000003", "y", "{f} ** {n}", "{i} / {i}", "math.hypot({n}, {n})"]
INPUTS = [
    *itertools.product(
        (0.0, 1.0, 2.5, -0.3, 0.05, 7.0, -1e17, math.inf),
        (0, 1, 2, -1, -3, 5, 64, 2**53 + 1, -(2**63)),
    )
]


def generate_program(seed):
    generator = random.Random(seed)
    uses_numpy = generator.random() < 0.3

    def expand(template, depth):
        def expand_symbol(match):
            symbol, is_leaf = match[1], depth <= 0 or generator.random() < 0.25
            choices = LEAVES[symbol] if is_leaf else GRAMMAR[symbol]
            if uses_numpy and not is_leaf and generator.random() < 0.3:
                choices = NUMPY_GRAMMAR.get(symbol, choices)
            return f"({expand(generator.choice(choices.split(';')).strip(), depth - 1)})"

        return re.sub(r"\{([ifnbsg])\}", expand_symbol, template)

    statements = generator.choices(STATEMENTS, k=generator.randint(0, 3))
    lines = "\n".join(["a, y = n, x", *statements, f"return {generator.choice(RESULTS)}"])
    body = expand(lines, generator.randint(1, 3)).replace("\n", "\n    ")
    return f"def probe(x, n):\n    {body}\n"


def find_mismatches(program):
    """Return the arguments, actual result and expected result of each wrong compiled call."""
    try:
        probe, call_compiled = compile_probe(GLOBALS + program)
    except UnsupportedConstructError as error:
        # Rejection is allowed only for a line that always raises, or a constant beyond int64.
        if re.search(
            "tuple index out of range|before it is assigned|64 bits", f"{error} {error.__cause__}"
        ):
            return []
        raise
    results = [(args, call_compiled(*args), call_interpreted(probe, *args)) for args in INPUTS]
    return [result for result in results if not is_equivalent(*result[1:])]


@settings(max_examples=settings().max_examples // 8)
@given(st.integers(0, 2**32))
def test_generated_program_gives_cpython_result_or_is_deferred(seed):
    note(program := generate_program(seed))
    assert find_mismatches(program) == []
