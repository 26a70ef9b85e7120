"""Entry points that run the app and then exit the process."""

import os
import sys
import termios
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from tui_evo.errors import UserError, escape_unprintable
from tui_evo.parallel.shutdown import ShutdownGuard, exit_now, install_signal_handlers
from tui_evo.parallel.tasks import run_in_background
from tui_evo.run import Run
from tui_evo.storage.autosave import STOPPED_ON_REQUEST, Autosave
from tui_evo.ui import tuning
from tui_evo.ui.app import LabApp
from tui_evo.ui.deferred_load import DeferredLoad
from tui_evo.ui.screens.base import AnimatedScreen
from tui_evo.ui.screens.main import LoadingScreen, MainScreen
from tui_evo.ui.session import Session
lazy from tui_evo.ui.screens.race import ChampionRaceScreen
lazy from tui_evo.ui.screens.watch import WatchScreen

if TYPE_CHECKING:
    from tui_evo.analysis.race import Race
    from tui_evo.storage.monitoring import RunFollower

_Home = tuple[AnimatedScreen[None], Session | None]

_SHUTDOWN_WAIT_SECONDS = 5  # longer than the shutdown guard takes to end the process


def launch_lab(
    deferred_load: DeferredLoad[Run], autosave: Autosave[Run], pace: str, glyphs: str | None
) -> NoReturn:
    """Show the main screen for the run that `deferred_load` produces.

    Args:
        deferred_load: The run, which may still be waiting for the compiler.
        autosave: Saves the session's runs.
        pace: A choice of `PACE`.
        glyphs: A choice of `GLYPHS`, or None for the saved one.

    Raises:
        UserError: If loading fails.
    """

    def create_home(run: Run) -> _Home:
        session = Session(run, autosave, pace)
        return MainScreen(session), session

    _run_app(_create_app(deferred_load, create_home, glyphs), autosave)


def launch_watch(follower: RunFollower, glyphs: str | None) -> NoReturn:
    """Show the run that `follower` reads, which another process is evolving."""
    tuning.lower_gc_threshold()
    _run_app(LabApp(WatchScreen(follower), None, glyphs))


def launch_race(deferred_load: DeferredLoad[Race], glyphs: str | None) -> NoReturn:
    """Show the race that `deferred_load` produces. Raise `UserError` if loading fails."""
    tuning.lower_gc_threshold()
    _run_app(_create_app(deferred_load, lambda race: (ChampionRaceScreen(race), None), glyphs))


def _create_app[T](
    deferred_load: DeferredLoad[T], create_home: Callable[[T], _Home], glyphs: str | None
) -> LabApp:
    """Return an app on the home screen, or on a loading screen if kernels must compile first."""
    if not deferred_load.needs_compiler:
        return LabApp(*create_home(deferred_load.finish()), glyphs)
    loading_screen = LoadingScreen(escape_unprintable(deferred_load.subject))
    app = LabApp(loading_screen, None, glyphs)

    async def finish_loading() -> None:
        try:
            loaded = await run_in_background(deferred_load.finish)
        except UserError as error:
            app.startup_error = error
            app.exit()
            return
        await app.replace_home(*create_home(loaded))
        for notice in deferred_load.notices:
            # The main screen shows the world's notes itself.
            if not (app.session and notice in app.session.run.world.notes):
                app.home_screen.notify_info(notice)
        if app.session and loading_screen.is_start_requested:
            app.session.worker.set_running(True)

    app.after_first_frame = finish_loading
    return app


def _run_app(app: LabApp, autosave: Autosave[Run] | None = None) -> NoReturn:
    """Run `app`, then exit. On every exit path, save its runs and restore the terminal."""
    tuning.shorten_gil_switch_interval()
    tuning.freeze_loaded_objects()
    terminal_modes = termios.tcgetattr(0)

    def close_session() -> None:
        if app.session:
            app.session.close()

    def restore_terminal_modes() -> None:
        app.terminal.wait_for_restore()
        with suppress(OSError, termios.error):
            if os.tcgetpgrp(0) == os.getpgrp():
                termios.tcsetattr(0, termios.TCSANOW, terminal_modes)

    guard = ShutdownGuard(app.exit_from_thread, close_session, restore_terminal_modes)

    def on_signal() -> None:
        guard.trigger()
        with suppress(OSError):
            # A background job would stop itself again, so block until the guard has exited.
            if os.tcgetpgrp(0) != os.getpgrp():
                time.sleep(_SHUTDOWN_WAIT_SECONDS)

    install_signal_handlers(on_signal, override_nohup=True)
    app.request_exit = guard.trigger
    if autosave:
        autosave.on_stop_request = guard.trigger
    try:
        app.run()
    finally:
        close_session()
    if app.startup_error:
        raise app.startup_error
    with suppress(OSError):
        if app.session and app.session.autosave.stop_requested:
            print(f"tui-evo: {STOPPED_ON_REQUEST}", file=sys.stderr)
        sys.stdout.flush()
        sys.stderr.flush()
    # A thread may be inside the compiler, which cannot be interrupted.
    exit_now(app.return_code or guard.exit_code or 0)
