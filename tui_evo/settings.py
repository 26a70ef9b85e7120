"""Setting declarations. Each defines a flag, a control, validation and a stored form."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from numbers import Real
from typing import Any, NoReturn

from tui_evo.errors import SettingError, quote_value

_GROUPED_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_SWITCH_VALUES: dict[Hashable, bool] = {
    **dict.fromkeys(("on", "yes", "true", "1", True), True),
    **dict.fromkeys(("off", "no", "false", "0", False), False),
}


class ApplyTime(Enum):
    """When a change to a setting takes effect. The values are the app's labels."""

    NOW = "applies at once"
    NEXT_GENERATION = "from next breeding"
    NEXT_RESET = "at the next reset"
    NEW_RUN = "starts a new run"

    @property
    def is_live(self) -> bool:
        """Whether a change affects the current run without a reset."""
        return self in (ApplyTime.NOW, ApplyTime.NEXT_GENERATION)


@dataclass(frozen=True, eq=False)
class Setting(ABC):
    """A setting's `name`, `default`, one-line `help`, and when a change `applies`."""

    name: str
    default: Any
    help: str
    _: KW_ONLY
    applies: ApplyTime = ApplyTime.NEW_RUN

    @property
    def label(self) -> str:
        """The name as the app shows it, such as "Mutation size"."""
        return self.name.replace("_", " ").capitalize()

    @property
    def flag(self) -> str:
        """The command-line option, such as `--mutation-size`."""
        return "--" + self.name.replace("_", "-")

    @property
    def metavar(self) -> str:
        """The value's placeholder in `--help`."""
        return "N"

    @property
    def accepts_text(self) -> bool:
        """Whether the app's control accepts typed text."""
        return False

    def is_path(self, value: Any) -> bool:
        """Return whether the unparsed `value` names a file."""
        return False

    @property
    @abstractmethod
    def allowed_values(self) -> str:
        """A description of the valid values, to follow "must be"."""

    @abstractmethod
    def parse(self, value: Any) -> Any:
        """Return the validated form of `value`, which is text or a Python value.

        Raises:
            SettingError: If `value` is invalid.
        """

    @abstractmethod
    def step_value(self, value: Any, direction: int) -> Any:
        """Return the value that an arrow key selects after `value`. `direction` is -1 or 1."""

    def format_value(self, value: Any) -> str:
        """Return the parsed `value` as text for display."""
        return str(value)

    def to_json(self, value: Any) -> Any:
        """Return the parsed `value` as saved files hold it."""
        return value

    def from_json(self, stored: Any) -> Any:
        """Return the validated value for `stored`, which `to_json` returned."""
        return self.parse(stored)

    def raise_invalid_value(self, value: object) -> NoReturn:
        """Raise a `SettingError` that names this setting, its allowed values and `value`."""
        raise SettingError(
            f"{self.label.lower()} must be {self.allowed_values}, not {quote_value(value)}"
        ) from None


@dataclass(frozen=True, eq=False)
class Number(Setting):
    """A number from `low` to `high`, inclusive. It is an integer if `high` is an int."""

    low: float
    high: float
    stops: tuple[float, ...] = ()  # values that arrow keys select; empty means round numbers

    @property
    def is_integer(self) -> bool:
        """Whether only integers are valid."""
        return isinstance(self.high, int)

    @property
    def allowed_values(self) -> str:
        if self.is_integer:
            return f"a whole number from {self.low:,} to {self.high:,}"
        return f"a number from {self.low:g} to {self.high:g}"

    def parse(self, value: Any) -> int | float:
        number: Any = value
        if isinstance(value, str):
            is_grouped = self.is_integer and _GROUPED_THOUSANDS.fullmatch(value.strip())
            try:
                number = float(value.replace(",", "") if is_grouped else value)
            except ValueError:
                self.raise_invalid_value(value)
        elif isinstance(value, bool) or not isinstance(value, Real):
            self.raise_invalid_value(value)
        if not self.low <= number <= self.high or (self.is_integer and number != int(number)):
            self.raise_invalid_value(value)
        return int(number) if self.is_integer else float(number)

    def step_value(self, value: float, direction: int) -> float:
        stops = self.stops or self._list_nearby_stops(value)
        candidates = [stop for stop in stops if (stop - value) * direction > 0]
        return self.parse(min(candidates, key=lambda stop: abs(stop - value), default=value))

    def _list_nearby_stops(self, value: float) -> list[float]:
        """Return the bounds, the default, and the multiples of the step size around `value`.

        The step size is 1 for integers. For floats it is the power of ten that divides the range
        into 5 to 50 steps.
        """
        span = self.high - self.low
        exponent = (
            0 if self.is_integer or not 0 < span < math.inf else math.floor(math.log10(span / 5))
        )
        nearest = round(value / 10**exponent)
        multiples = (round((nearest + offset) * 10**exponent, -exponent) for offset in (-1, 0, 1))
        default = value if self.default is None else self.parse(self.default)
        stops = self.low, self.high, default, *multiples
        return [stop for stop in stops if self.low <= stop <= self.high]

    def format_value(self, value: float) -> str:
        if self.is_integer:
            return str(value) if value < 10_000 or not self.stops else f"{value:,}"
        return f"{value:.2f}" if round(value, 2) == value else f"{value:g}"


@dataclass(frozen=True, eq=False)
class Choice(Setting):
    """One of the names in `choices`."""

    choices: Mapping[str, str]  # descriptions by name

    @property
    def metavar(self) -> str:
        return "|".join(self.choices)

    @property
    def allowed_values(self) -> str:
        *others, last = self.choices
        return f"{', '.join(others)} or {last}" if others else last

    def find_name(self, value: object) -> str | None:
        """Return the declared name that `value` spells, or None.

        Case matters only where two names differ in nothing else.
        """
        if not isinstance(value, str):
            return None
        if value in self.choices:
            return value
        folded = value.strip().casefold()
        matches = [name for name in self.choices if name.strip().casefold() == folded]
        return matches[0] if len(matches) == 1 else None

    def parse(self, value: Any) -> Any:
        name = self.find_name(value)
        if name is None:
            self.raise_invalid_value(value)
        return name

    def step_value(self, value: Any, direction: int) -> Any:
        names = list(self.choices)
        return names[(names.index(value) + direction) % len(names)]


@dataclass(frozen=True, eq=False)
class Switch(Setting):
    """A boolean, which also accepts on, off, yes, no, true, false, 1 and 0."""

    @property
    def metavar(self) -> str:
        return "[on|off]"

    @property
    def allowed_values(self) -> str:
        return "on or off"

    def parse(self, value: Any) -> bool:
        word = value.strip().lower() if isinstance(value, str) else value
        if not isinstance(word, Hashable) or word not in _SWITCH_VALUES:
            self.raise_invalid_value(value)
        return _SWITCH_VALUES[word]

    def step_value(self, value: bool, direction: int) -> bool:
        return not value

    def format_value(self, value: bool) -> str:
        return "on" if value else "off"


def resolve_settings(
    declared: Iterable[Setting], values: Mapping[str, Any], owner: str
) -> dict[str, Any]:
    """Return the parsed value of every `declared` setting, by name.

    Args:
        declared: The settings.
        values: Unparsed values by name. A missing value, or None, means the default.
        owner: Names the settings' owner in an error message.

    Raises:
        SettingError: If a name is unknown or a value is invalid.
    """
    settings = {setting.name: setting for setting in declared}
    if unknown_names := values.keys() - settings.keys():
        name = min(unknown_names, key=str)
        raise SettingError(
            f"{owner} has no setting {quote_value(name)} (it has {', '.join(settings) or 'none'})"
        )
    parsed_values = {}
    for name, setting in settings.items():
        value = setting.default if values.get(name) is None else values[name]
        parsed_values[name] = None if value is None else setting.parse(value)
    return parsed_values
