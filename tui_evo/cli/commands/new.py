"""`tui-evo new`: writes a template world file."""

import os
import shlex

import click

from tui_evo.cli import print_result
from tui_evo.errors import FileError, SettingError, escape_unprintable
from tui_evo.files.paths import expand_user_path
from tui_evo.files.writing import require_writable
from tui_evo.worlds.world_file import WORLD_FILE_SUFFIX, is_world_file, write_template


@click.command()
@click.argument("path", metavar="FILE.py")
@click.option("--force", is_flag=True, help="Replace a file of that name.")
def command(path: str, force: bool) -> None:
    """Write a short world, a rocket that learns to land, to change into one of your own."""
    if not is_world_file(path):
        raise SettingError(
            f"a world's file needs a name that ends in {WORLD_FILE_SUFFIX}, not {path}"
        )
    if os.path.lexists(expand_user_path(path)) and not force:
        raise FileError(f"{path}: it exists; choose another name, or add --force")
    require_writable(path)
    write_template(path)
    print_result(
        escape_unprintable(f"wrote {path}; to watch it learn: tui-evo --world {shlex.quote(path)}")
    )
