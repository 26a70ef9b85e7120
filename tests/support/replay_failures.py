"""A small world file with a draw function, for tests that inject replay errors."""

from tests.support.kit_samples import MINIMAL_SOURCE, load_source
from tests.support.runs import create_evolved_run

DRAWN_SOURCE = (
    MINIMAL_SOURCE
    + "from tui_evo.kit import *\ndef draw(state): return Disc(Ink.STAR, state.x, 0, 1)\n"
)


def raise_error(*args, **kwargs):
    raise RuntimeError("boom")


def evolve_world(source=DRAWN_SOURCE):
    """Return a run of two generations in the world that `source` defines."""
    return create_evolved_run(load_source(source), 2, population=4)
