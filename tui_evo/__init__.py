"""A neuroevolution lab. Each public name is imported on first use, so that commands start fast."""

lazy from tui_evo.analysis.verification import verify
lazy from tui_evo.errors import UserError
lazy from tui_evo.evolution.champion import Champion
lazy from tui_evo.experiments.runner import compare
lazy from tui_evo.run import Run
lazy from tui_evo.sources import __version__ as __version__
lazy from tui_evo.worlds.flappy.world import Flappy
lazy from tui_evo.worlds.registry import load_world
lazy from tui_evo.worlds.walker.world import Walker

__all__ = ["Champion", "Flappy", "Run", "UserError", "Walker", "compare", "load_world", "verify"]
