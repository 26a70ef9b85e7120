"""The app's lessons match the lessons page."""

import pytest

from tests.support.docs import extract_examples
from tests.support.lessons import SECTIONS
from tui_evo.classroom.lessons import LESSONS


def parse_flags(arguments):
    """Return each flag's values, space-separated, by setting name. A bare flag is "on"."""
    flags = {}
    for argument, next_argument in zip(arguments, [*arguments[1:], "--"], strict=True):
        if argument.startswith("--"):
            value = "on" if next_argument.startswith("--") else next_argument
            flags.setdefault(argument[2:].replace("-", "_"), []).append(value)
    return {name: " ".join(values) for name, values in flags.items()}


@pytest.mark.parametrize(
    ("lesson", "section"),
    [*zip(LESSONS, SECTIONS, strict=True)],
    ids=[lesson.title for lesson in LESSONS],
)
def test_lesson_matches_documented_question_and_settings(lesson, section):
    assert section.startswith(f"{LESSONS.index(lesson) + 1}. {lesson.title}\n\n**{lesson.question}")
    command, *arguments = next(
        example for example in extract_examples(section) if example[0] != "new"
    )
    flags, expected = parse_flags(arguments), dict(lesson.settings)
    if experiment := lesson.experiment:
        expected |= {
            "vary": experiment.vary,
            "seeds": str(experiment.seeds),
            "trials": str(experiment.trials),
        }
        if experiment.until_solved:
            expected["until_solved"] = "on"
    else:
        for name in ("trials", "generations", "until_solved", "out"):
            flags.pop(name, None)
    assert (command, flags) == ("compare" if experiment else "evolve", expected)
