"""Opens champion, body and world files in the app, and reloads an edited world file."""

import os
from pathlib import Path
from typing import Any

from tui_evo.errors import SettingError, UserError
from tui_evo.evolution.champion import Champion
from tui_evo.parallel.tasks import run_in_background
from tui_evo.run import Run
from tui_evo.storage.champion_files import DATA_SUFFIXES, open_data_file
from tui_evo.ui.dialogs import ConfirmDialog
from tui_evo.ui.dialogs.paths import get_working_directory, parse_path
from tui_evo.ui.screens.base import BaseScreen
from tui_evo.ui.session import Session
from tui_evo.worlds.base import World
from tui_evo.worlds.registry import (
    WORLD,
    create_with_stored_settings,
    is_stored_as,
    resolve_world_class,
    serialize_world,
)
from tui_evo.worlds.world_file import FileWorld, is_world_file
lazy from tui_evo.ui.dialogs.open_picker import OpenPicker


async def open_into_session(session: Session, screen: BaseScreen[Any], path: Path | None) -> None:
    """Start a run from the champion, body or world file at `path`; if None, ask for a path."""
    path = path or await screen.show_dialog(OpenPicker())
    if path is None:
        return
    if is_world_file(path):
        await confirm_and_open_world(session, screen, path)
        return
    content = await run_in_background(lambda: open_data_file(path))
    if isinstance(content, Champion):
        session.restart(ancestor=content)
    else:
        session.restart(session.get_world(content.pop(WORLD.name)).replace_settings(**content))
        screen.notify_import_notes(session.run.world.notes)


def parse_pasted_path(text: str) -> Path:
    """Return the path in pasted `text`.

    Raises:
        UserError: If `text` is not one path or, over SSH, names no file on this host.
    """
    path = parse_path(text, get_working_directory(), DATA_SUFFIXES)
    if "SSH_CONNECTION" in os.environ and not os.path.lexists(path):
        raise UserError(
            f"{path}: no such file here. Over SSH a dropped path names a file on your own "
            "machine; copy it over first, with scp."
        )
    return path


async def confirm_and_open_world(session: Session, screen: BaseScreen[Any], path: Path) -> None:
    """Warn that the world file at `path` is code, and open it if the user confirms."""
    question = f"{path.name} is Python code. Opening it runs it, with all your rights. Run it?"
    if await screen.show_dialog(ConfirmDialog(question, "Run it")):
        await open_world_file(session, path)


async def open_world_file(session: Session, path: Path) -> None:
    """Execute the world file at `path`, and switch `session` to its world."""
    session.switch_world(await run_in_background(lambda: resolve_world_class(path)))


async def reload_world_file(session: Session, screen: BaseScreen[Any]) -> None:
    """Reload the current run's world file, if it has one and its code has changed.

    The current run is replaced only after the new one has compiled, so an error loses nothing.
    """
    old_run, world = session.run, session.run.world
    if not isinstance(world, FileWorld):
        return
    file_name = world.path.name
    world_class = await run_in_background(lambda: resolve_world_class(world.path))
    if world_class is type(world):
        screen.notify_info(f"{file_name} has not changed.")
        return
    if await run_in_background(lambda: is_stored_as(world_class, serialize_world(world))):
        screen.notify_info(
            f"{file_name} has changed only in comments or layout, so the run goes on."
        )
        return

    def create_compiled_run() -> tuple[Run, str]:
        edited_world = create_with_stored_settings(world_class, serialize_world(world))
        ancestor, message_suffix = _try_transfer_champion(old_run.champion, edited_world)
        run = session.create_run(edited_world, ancestor)
        run.compile_kernels()
        return run, message_suffix

    screen.notify_info(f"Compiling {file_name}")
    # Evolution would slow the compiler, and could replace the champion being transferred.
    session.worker.set_suspended(True)
    try:
        run, message_suffix = await run_in_background(create_compiled_run)
    finally:
        session.worker.set_suspended(False)
    if session.run is old_run:
        status = session.worker.get_status()
        session.switch_run(run)
        session.worker.set_running(status.running or bool(status.error_message))
        screen.app.clear_notifications()
        screen.notify_info(f"Reloaded {file_name}{message_suffix}.")


def _try_transfer_champion(champion: Champion | None, world: World) -> tuple[Champion | None, str]:
    """Return `champion` scored in `world`, or None if it does not fit, and a message suffix."""
    if champion is None:
        return None, ""
    try:
        transferred = champion.transfer_to_world(world)
    except SettingError as error:
        return None, f"; evolution starts afresh, since {error}"
    score = world.format_fitness(transferred.fitness)
    return transferred, f"; the champion is carried over, and scores {score}"
