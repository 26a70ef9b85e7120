"""Computes the scores that `golden-scores.json` pins."""

import json

from tests.support.paths import DATA_DIRECTORY
from tests.support.runs import create_evolved_run, create_genomes
from tui_evo import Flappy, Walker

GOLDEN_SCORES = json.loads((DATA_DIRECTORY / "golden-scores.json").read_text())
WORLDS = {
    "walker": Walker(),
    "worm hills jump": Walker(body="worm", terrain="hills", objective="jump"),
    "biped steps upright": Walker(body="biped", terrain="steps", objective="upright", gravity=7),
    "wheel rough efficient": Walker(body="wheel", terrain="rough", objective="efficient"),
    "quadruped slope": Walker(body="quadruped", terrain="slope", friction=1.5),
    "wedge": Walker(body="wedge"),
    "flappy": Flappy(),
    "flappy classic": Flappy(level="classic", gap=150),
}


def compute_scores():
    """Return, for each world, five fixed genomes' scores and a short run's best fitness."""
    return {
        name: [
            *world.evaluate(create_genomes(world, 5)).tolist(),
            create_evolved_run(world, 12, population=20, seed=7).champion.fitness,
        ]
        for name, world in WORLDS.items()
    }
