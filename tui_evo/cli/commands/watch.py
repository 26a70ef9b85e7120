"""`tui-evo watch`: shows a run that another process is evolving."""

import click

from tui_evo.cli.commands.app import require_terminal
from tui_evo.cli.options import add_stored_world_option, create_option
from tui_evo.jit.compiler_process import compiler_client
from tui_evo.ui.preferences import GLYPHS
lazy from tui_evo.storage.monitoring import RunFollower
lazy from tui_evo.ui.launch import launch_watch


@click.command()
@click.argument("name")
@add_stored_world_option
@create_option(GLYPHS)
def command(name: str, world: str | None, glyphs: str | None) -> None:
    """Show, live and read-only, the run NAME (or 'last') while another process evolves it."""
    compiler_client.is_enabled = True
    follower = RunFollower(name, world)
    require_terminal()
    launch_watch(follower, glyphs)
