"""Fitness formulas: arithmetic over named metrics, which is never executed as Python."""

import ast
import re
import warnings
from collections.abc import Callable, Collection
from difflib import get_close_matches
from functools import reduce
from typing import Any, NoReturn

import numpy as np

from tui_evo.errors import SettingError, quote_value

MAX_LENGTH, MAX_DEPTH, MAX_POWER = 1000, 100, 8
MAX_SCORE = 1e30  # a larger one would overflow a chart or a float32
_SYMBOL_TRANSLATION = str.maketrans({"×": "*", "·": "*", "÷": "/", "−": "-", "–": "-", "^": "**"})
_OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
}
_REDUCTIONS: dict[str, Any] = {"min": np.minimum, "max": np.maximum}
_DIGITS_BEFORE_COMMA = re.compile(r"-?\d+(?=,\d)")
_TOO_DEEP = f"it is nested or chained more than {MAX_DEPTH} deep"
_MISSING_TOKEN = "a number, a name or a sign such as * is missing"
_NOT_ARITHMETIC = "only numbers, measures, + - * /, min, max and abs are allowed"
_MISPLACED_COMMA = "a comma is out of place; write 0.5, not 0,5, and 1000, not 1,000"

MetricLookup = Callable[[str], Any]  # returns a metric's values, given its name
_Evaluator = Callable[[MetricLookup], Any]


class Formula:
    """The arithmetic expression `user_text`, over metrics that are among `known_metrics`.

    Attributes:
        text: The canonical spelling.
        metric_names: The metrics that the formula uses.

    Raises:
        SettingError: If `user_text` is invalid. The message marks the position of the error.
    """

    def __init__(self, user_text: str, known_metrics: Collection[str]) -> None:
        if len(user_text) > MAX_LENGTH:
            raise SettingError(
                f"the formula has {len(user_text):,} characters; the limit is {MAX_LENGTH:,}"
            )
        self._user_text = text = re.sub(r"\s", " ", user_text)
        start = len(text) - len(text.lstrip().removeprefix("=").lstrip())
        pieces = [char.lower().translate(_SYMBOL_TRANSLATION) for char in text[start:].rstrip()]
        self._source = "".join(pieces)
        # The offset in the user's text of each character of `_source`, and then of its end.
        self._user_offsets = [offset for offset, piece in enumerate(pieces, start) for _ in piece]
        self._user_offsets.append(start + len(pieces))
        self._known_metrics = known_metrics
        self.metric_names: set[str] = set()
        tree = self._parse_source()
        self._evaluate = self._compile_node(tree, 0)
        if not self.metric_names:
            raise SettingError(
                f"the formula {quote_value(user_text)} names no measure; {self._metrics_hint}"
            )
        self.text = ast.unparse(tree)
        if len(f"({self.text})") > MAX_LENGTH:  # a CSV may parenthesize it
            raise SettingError(f"the formula takes over {MAX_LENGTH:,} characters with its spaces")

    def __call__(self, get_metric: MetricLookup) -> Any:
        """Return the formula's values, with NaN where one is not finite or reaches `MAX_SCORE`."""
        with np.errstate(all="ignore"):
            values = self._evaluate(get_metric)
            return np.where(abs(values) < MAX_SCORE, values, np.nan)

    @property
    def _metrics_hint(self) -> str:
        return f"the measures are {', '.join(self._known_metrics)}"

    def _parse_source(self) -> ast.expr:
        if match := re.search(r"[^a-z0-9_ .,+\-*/()]", self._source):
            self._raise_error(f"{match[0]!r} has no place in arithmetic", match.start())
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self._source, mode="eval").body
        except SyntaxError as error:
            cause = _MISSING_TOKEN
            if "never closed" in error.msg or "unmatched" in error.msg:
                cause = "a bracket lacks its partner"
            elif "nested" in error.msg:
                cause = _TOO_DEEP
            elif "leading zeros" in error.msg:
                cause = "a whole number cannot begin with 0; write 1000, not 1,000"
            self._raise_error(cause, (error.offset or len(self._source) + 1) - 1)
        except RecursionError, MemoryError:
            self._raise_error(_TOO_DEEP, 0)

    def _compile_node(self, node: ast.expr, depth: int) -> _Evaluator:
        if depth > MAX_DEPTH:
            self._raise_error(_TOO_DEEP, node.col_offset)
        match node:
            case ast.Constant(int() | float() as number) if abs(number) < 1e300:
                return lambda _: float(number)
            case ast.Constant(int() | float()):
                self._raise_error("the number is too large", node.col_offset)
            case ast.Name(name):
                return self._compile_metric(name, node.col_offset)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._compile_node(operand, depth + 1)
            case ast.UnaryOp(ast.USub(), operand):
                evaluate = self._compile_node(operand, depth + 1)
                return lambda get_metric: -evaluate(get_metric)
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return self._compile_reduction(_OPERATORS[type(operator)], [left, right], depth)
            case ast.BinOp(left, ast.Pow(), ast.Constant(int(power))) if 1 <= power <= MAX_POWER:
                # Unlike `pow`, repeated multiplication gives the same bits on every machine.
                evaluate = self._compile_node(left, depth + 1)
                return lambda get_metric: reduce(np.multiply, [evaluate(get_metric)] * power)
            case ast.BinOp(_, ast.Pow(), right):
                cause = f"a power must be a whole number from 1 to {MAX_POWER}"
                self._raise_error(cause, right.col_offset)
            case ast.Call(ast.Name("abs"), [operand], []):
                evaluate = self._compile_node(operand, depth + 1)
                return lambda get_metric: abs(evaluate(get_metric))
            case ast.Call(ast.Name(name), [_, _, *_] as operands, []) if name in _REDUCTIONS:
                self._reject_decimal_commas(operands)
                return self._compile_reduction(_REDUCTIONS[name], operands, depth)
            case ast.BinOp(left, ast.FloorDiv()):
                offset = self._source.index("//", left.end_col_offset)
                self._raise_error("divide with one /", offset)
            case ast.Call(ast.Name(name)) if name not in self._known_metrics:
                cause = "the functions are min(a, b), max(a, b) and abs(a)"
                self._raise_error(cause, node.col_offset)
            case ast.Call(factor):  # an implicit multiplication, such as 2(distance)
                self._raise_error(_MISSING_TOKEN, self._source.index("(", factor.end_col_offset))
            case ast.Tuple([first, *_]):
                self._raise_error(_MISPLACED_COMMA, first.end_col_offset or 0)
        return self._raise_error(_NOT_ARITHMETIC, node.col_offset)

    def _reject_decimal_commas(self, operands: list[ast.expr]) -> None:
        """Reject min(distance, 2,5), whose last comma is probably a decimal separator."""
        if len(operands) > 2:
            for operand in operands:
                if match := _DIGITS_BEFORE_COMMA.match(self._source, operand.col_offset):
                    self._raise_error(_MISPLACED_COMMA, match.end())

    def _compile_reduction(self, ufunc: Any, operands: list[ast.expr], depth: int) -> _Evaluator:
        evaluators = [self._compile_node(operand, depth + 1) for operand in operands]
        return lambda get_metric: reduce(ufunc, [evaluate(get_metric) for evaluate in evaluators])

    def _compile_metric(self, name: str, offset: int) -> _Evaluator:
        if name not in self._known_metrics:
            suggestions = get_close_matches(name, self._known_metrics, 1)
            hint = f"did you mean {suggestions[0]}?" if suggestions else self._metrics_hint
            self._raise_error(f"there is no measure {quote_value(name)}; {hint}", offset)
        self.metric_names.add(name)
        return lambda get_metric: get_metric(name)

    def _raise_error(self, cause: str, source_offset: int) -> NoReturn:
        """Raise a `SettingError` that quotes the user's text around `source_offset`."""
        offset = self._user_offsets[min(source_offset, len(self._source))]
        excerpt = f"{self._user_text[:offset][-24:]}▸{self._user_text[offset:][:24]}"
        raise SettingError(f"the formula, at column {offset + 1} ({excerpt}): {cause}") from None
