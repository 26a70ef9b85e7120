"""The lesson definitions. docs/tutorials/lessons.md has their expected results."""

from collections.abc import Mapping
from typing import NamedTuple

ROCKET_FILE_NAME = "rocket.py"


class LessonExperiment(NamedTuple):
    """The experiment that a lesson opens on the Compare screen.

    Attributes:
        vary: The varied settings, as space-separated `NAME=VALUE,VALUE` terms.
        seeds: The number of seeds per arm.
        trials: The evaluation budget per run.
        until_solved: Whether to compare trials to the first solution instead of scores.
    """

    vary: str
    seeds: int
    trials: int
    until_solved: bool = False


class Lesson(NamedTuple):
    """A question and the run or experiment that answers it.

    Attributes:
        title: The label in the lesson list.
        question: The question that the lesson answers.
        instructions: The text under "Do".
        observation_hint: The text under "Look for".
        settings: The non-default settings by name, with values as on the command line.
        experiment: The experiment to open, or None for a single run.
    """

    title: str
    question: str
    instructions: str
    observation_hint: str
    settings: Mapping[str, str]
    experiment: LessonExperiment | None = None


LESSONS = (
    Lesson(
        "Selection",
        "Does selection beat random search?",
        "Press space. Three ways to search each get the same number of trials, 10 times over: "
        "new random brains, mutants of the one best brain, and a population that breeds.",
        "The shape of the curves as well as their ends. Which flattens first? "
        "Could one run of each have misled you?",
        {},
        LessonExperiment("strategy=random,climb,ga", seeds=10, trials=10_000),
    ),
    Lesson(
        "Mutation",
        "How much mutation?",
        "Press space. Each gene of a child changes never, seldom, often or always.",
        "A peak, and then whether the intervals let you believe in it.",
        {},
        LessonExperiment("mutation=0,0.01,0.1,1", seeds=10, trials=10_000),
    ),
    Lesson(
        "Overfitting",
        "Did the champion learn, or overfit?",
        "Set Pace to fast and press space. Some way past generation 700, pause, and press x for "
        "the exam. Then turn Robust on in Settings (u), and do the same.",
        "The finer time steps. They leave the physics as it is, so any loss there is the "
        "champion using a quirk of the simulation.",
        {"strategy": "es"},
    ),
    Lesson(
        "Brain size and memory",
        "Is a bigger brain a better one?",
        "Press space. A cart must balance a pole, and senses positions but no speeds. "
        "Its brain has 1 or 4 hidden units, with or without memory.",
        "Which brains ever solve it, and whether more units make up for having no memory.",
        {
            "world": "poles",
            "poles": "1",
            "velocities": "off",
            "strategy": "cma",
            "population": "16",
        },
        LessonExperiment("hidden=1,4 memory=off,on", seeds=6, trials=800, until_solved=True),
    ),
    Lesson(
        "A fitness that backfires",
        "Do you get what you meant, or what you asked for?",
        "We want a thrifty walker, so fitness is distance - 5 * effort. Guess what will evolve, "
        "and press space. Then set the objective to efficient in Settings (u).",
        "Whether the creature gets anywhere while its fitness rises.",
        {"objective": "distance - 5 * effort"},
    ),
    Lesson(
        "Species",
        "Why do species matter?",
        "Press space. XOR needs a hidden unit, which neat has to grow, with species and without. "
        "Then go back, evolve a little, and press g for the species and d for their children.",
        "How long the slowest runs take.",
        {"world": "xor", "strategy": "neat"},
        LessonExperiment("species=on,off", seeds=60, trials=20_000, until_solved=True),
    ),
    Lesson(
        "Novelty",
        "When does the objective mislead?",
        "Fitness is how near the goal a robot ends, and the goal lies behind a dead end. Press "
        "space, and wait until it is solved. Then set Strategy to novelty, and run it again.",
        "The marks where robots ended: do they pile up, or spread? And the trials to the goal.",
        {"world": "maze", "strategy": "ga"},
    ),
    Lesson(
        "Bodies",
        "Can evolution improve on a designed body?",
        "Press space, and let the worm's body evolve with its brain for 100 generations. Press a "
        "for its ancestors. Then turn Evolve body off in Settings (u), and run it again.",
        "Which changes of shape last, and how far each of the two champions gets.",
        {"body": "worm", "evolve_body": "on"},
    ),
    Lesson(
        "A world of your own",
        "What does evolution need to know about a task?",
        f"This opens {ROCKET_FILE_NAME} in the present folder, and first writes it if it is not "
        "there. Press space, and the rocket learns to land. Then change ENGINE or the reward in "
        "an editor, and press Ctrl+R here.",
        "Whether the old champion copes with your change, and how soon its children do.",
        {"world": ROCKET_FILE_NAME},
    ),
)
