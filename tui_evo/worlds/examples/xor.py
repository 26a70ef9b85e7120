"""A brain learns to tell whether two bits differ.

The four cases are not linearly separable, so a hidden unit is needed. Each case is an episode of
one step, so they share no state. Fitness is (4 - the summed error)², at most 16.
The task is that of Stanley and Miikkulainen (2002).
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from tui_evo.kit import Box, Disc, Ending, Fixed, Ink, Label, Measure, Random, Shape, Trait

SENSES = ("first bit", "second bit")  # each 0 or 1
CONTROLS = ("answer",)  # -1 stands for 0, and 1 for 1
KEYS = {"left": {"answer": -1}, "right": {"answer": 1}}
CASES = ((0, 0), (0, 1), (1, 0), (1, 1))
EPISODES = len(CASES)
STEPS = 1
RATE = 1
DEFAULTS = {"population": 150, "mutation": 0.8}  # a lower rate stalls at three right answers
MEASURES = {
    "right": Measure("", "the share of the four answers that are on the right side of the middle"),
    "error": Measure("", "how far an answer is from the truth, on average"),
}
BEHAVIOUR = (Trait("answer if alike", 0, 1), Trait("answer if different", 0, 1))

LOW, HIGH = -0.25, 1.25  # the drawn range of each input
CAMERA = Fixed(-1.4, LOW, 2.4, HIGH)
GRID_SIZE = 40  # cells along each side of the decision surface


class State(NamedTuple):
    """The two input bits and the network's answer."""

    first: float
    second: float
    answer: float = 0.5  # from 0 to 1


def start(random: Random) -> State:
    """Return the case that belongs to this episode."""
    first, second = CASES[random.episode % len(CASES)]
    return State(first, second)


def sense(state: State) -> tuple[float, float]:
    """Return the two bits."""
    return state.first, state.second


def step(state: State, controls: Sequence[float]) -> tuple[State, float, bool]:
    """Return the answered state, a reward of 1 minus the error, and the end of the episode."""
    next_state = State(state.first, state.second, (controls[0] + 1) / 2)
    return next_state, 1 - compute_error(next_state), True


def compute_target(state: State) -> float:
    """Return the XOR of the two bits."""
    return abs(state.first - state.second)


def compute_error(state: State) -> float:
    """Return the absolute error of the answer."""
    return abs(state.answer - compute_target(state))


def combine(scores: Any) -> Any:
    """Return the squared sum of each row of `scores`, of shape (genomes, episodes)."""
    total = scores.sum(axis=1)
    return total * total


def measure(state: State) -> tuple[float, float]:
    """Return the MEASURES of a final state."""
    return (1.0 if compute_error(state) < 0.5 else 0.0), compute_error(state)


def behaviour(state: State) -> tuple[float, float]:
    """Return the answer by target, doubled because only two of the four averaged cases count."""
    return (0.0, 2 * state.answer) if compute_target(state) else (2 * state.answer, 0.0)


def solved(trial: Callable[[], Sequence[Ending]]) -> bool:
    """Return whether all four answers round to their targets."""
    return all(compute_error(ending.state) < 0.5 for ending in trial())


def draw(state: State, brain: Any) -> list[Shape | Label]:
    """Return the decision surface and the four cases, each marked as right or wrong."""
    shapes: list[Shape | Label] = [*draw_decision_surface(brain)] if brain else []
    for first, second in CASES:
        case = State(first, second, query_network(brain, first, second) if brain else 0.5)
        mark = "" if not brain else " ✓" if compute_error(case) < 0.5 else " ✗"
        ink = Ink.STAR if compute_target(case) else Ink.MASS
        label_x = first + (0.85 if first else -0.85)
        shapes.append(Disc(ink, first, second, 0.06))
        shapes.append(
            Label(ink, label_x, second, f"{first}{second} → {compute_target(case):.0f}{mark}")
        )
    return shapes


def scenery() -> list[Shape]:
    """Return the border of the input space."""
    return [Box(Ink.FAINT, LOW, LOW, HIGH, HIGH, filled=False)]


@lru_cache(maxsize=4)
def draw_decision_surface(brain: Any) -> list[Shape]:
    """Return boxes that cover the inputs for which `brain` answers more than 0.5."""
    cell_size = (HIGH - LOW) / GRID_SIZE
    edges = [LOW + cell_size * cell for cell in range(GRID_SIZE + 1)]
    boxes: list[Shape] = []
    for y in edges[:-1]:
        answers = [query_network(brain, x + cell_size / 2, y + cell_size / 2) for x in edges[:-1]]
        for ink, run in groupby(range(GRID_SIZE), lambda column: select_ink(answers[column])):  # noqa: B023
            if ink:
                cells = list(run)
                boxes.append(Box(ink, edges[cells[0]], y, edges[cells[-1] + 1], y + cell_size))
    return boxes


def select_ink(answer: float) -> Ink | None:
    """Return a brighter ink for a higher `answer`, or None up to 0.5."""
    return Ink.PUSH if answer > 0.8 else Ink.BONE if answer > 0.5 else None


def query_network(brain: Any, first: float, second: float) -> float:
    """Return the answer of `brain`, in 0..1, from its initial state."""
    brain.reset()
    return (float(brain((first, second))[0]) + 1) / 2
