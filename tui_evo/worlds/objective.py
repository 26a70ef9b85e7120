"""The `objective` setting: a named objective, or a formula over a world's measures."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from tui_evo.errors import SettingError
from tui_evo.formula import Formula
from tui_evo.settings import Choice

FORMULA_UNIT = "points"


class Measure(NamedTuple):
    """The declaration of a metric that a formula can use."""

    unit: str
    meaning: str


@dataclass(frozen=True, eq=False)
class ObjectiveChoice(Choice):
    """A choice that also accepts a formula over `measures`."""

    measures: Mapping[str, Measure]

    @classmethod
    def create(cls, choices: Mapping[str, str], measures: Mapping[str, Measure]) -> ObjectiveChoice:
        """Return the setting for `choices`, which maps names to help. The first is the default."""
        measure_list = ", ".join(
            name if each.unit in (name, "") else f"{name} ({each.unit})"
            for name, each in measures.items()
        )
        help_text = (
            f"What fitness rewards: {', '.join(choices)}, or a formula with + - * /, min, max and "
            f"abs over {measure_list}."
        )
        return cls("objective", next(iter(choices)), help_text, choices, measures)

    @property
    def metavar(self) -> str:
        return "NAME|FORMULA"

    @property
    def allowed_values(self) -> str:
        return f"{', '.join(self.choices)} or a formula"

    @property
    def accepts_text(self) -> bool:
        return True

    def parse(self, value: Any) -> str:
        if not isinstance(value, str) or not value.strip():
            self.raise_invalid_value(value)
        if name := self.find_name(value):
            return name
        try:
            return Formula(value, self.measures).text
        except SettingError as error:
            if not value.strip().isidentifier():
                raise
            raise SettingError(f"objective must be {self.allowed_values}; in {error}") from None

    def step_value(self, value: str, direction: int) -> str:
        return str(super().step_value(value, direction) if value in self.choices else self.default)

    def parse_formula(self, value: str) -> Formula | None:
        """Return the formula in `value`, or None if `value` names an objective."""
        return None if value in self.choices else Formula(value, self.measures)

    def get_unit(self, formula: Formula) -> str:
        """Return the measure's unit if `formula` is a single measure, or else `FORMULA_UNIT`."""
        measure = self.measures.get(formula.text)
        return measure.unit if measure else FORMULA_UNIT

    def get_guide_section(self) -> tuple[str, str]:
        """Return the heading and the text of the help on formulas."""
        lines = (
            f"\n• {name} ({each.unit}): {each.meaning}." for name, each in self.measures.items()
        )
        return (
            "A fitness of your own",
            "Among the settings, type a formula as the objective, with + - * /, min, max and abs "
            "over these measures:" + "".join(lines),
        )
