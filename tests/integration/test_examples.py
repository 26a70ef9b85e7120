import runpy

import pytest

from tests.support.paths import ROOT
from tui_evo import Champion

EXAMPLES_DIRECTORY = ROOT / "examples"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("library", ["pycma", "pyribs"])
def test_example_saves_champion_that_beats_baseline(library):
    runpy.run_path(str(EXAMPLES_DIRECTORY / f"with_{library}.py"))
    champion = Champion.load(f"{library}.json")
    assert champion.fitness > 2 * champion.baseline.fitness > 0
