"""Creates the evolved runs that the tests of screens share."""

from functools import cache

from tests.support.runs import create_evolved_run
from tui_evo import Walker
from tui_evo.worlds.registry import resolve_world_class


def create_body_evolution_run():
    """Return a run whose champion has a different topology from the initial body."""
    run = create_evolved_run(Walker(body="random"), 6, evolve_body=True, population=16)
    assert run.champion.world.spaces != run.world.spaces
    return run


def create_neat_run(generations=30, **settings):
    """Return a NEAT run on XOR after `generations`."""
    return create_evolved_run(
        resolve_world_class("xor")(), generations, strategy="neat", **settings
    )


@cache
def get_neat_state():
    """Return the shared, immutable state of a NEAT run that has grown hidden nodes."""
    return create_neat_run().state
