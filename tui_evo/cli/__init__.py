"""The command line: the entry point, error reporting and exit codes.

Each command is a module in `commands/`, imported only when it is called.
"""

import gc
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module

lazy import click

from tui_evo.errors import SettingError, UserError, escape_unprintable
lazy from tui_evo.files.standard_streams import get_stdout, reserve_stdout
lazy from tui_evo.parallel.shutdown import (
    EXIT_INTERRUPTED,
    exit_now,
    install_signal_handlers,
    start_signal_relay,
)

COMMANDS = {
    "new": "Write a world of your own to start from.",
    "evolve": "Evolve without a screen.",
    "score": "Recompute the scores of one champion, or a table of many.",
    "verify": "Breed champions again, to check that each is what it claims.",
    "exam": "Score a champion under conditions that it never trained on.",
    "compare": "Compare settings over many seeds.",
    "chart": "Chart a run for a report, as SVG, PNG or CSV.",
    "export": "Write a champion as a GIF, as Python or C, or its trial as CSV.",
    "runs": "List, stop or delete saved runs.",
    "watch": "Look in on a run that another process is evolving.",
}
EXIT_FAILURE, EXIT_USAGE = 1, 2
_HELP_FLAGS = ["-h", "--help"]


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command in `arguments`, by default `sys.argv[1:]`, and exit with its code."""
    if sys.platform.startswith("win"):  # before any lazy import needs POSIX
        print_message("Windows is not supported; run tui-evo in WSL, or on Linux or macOS")
        sys.exit(EXIT_FAILURE)
    # Startup allocates many objects and little garbage, and no code uses BLAS threads.
    gc.set_threshold(500_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.exit(_run_command(list(sys.argv[1:] if arguments is None else arguments)))


def print_result(text: str) -> None:
    """Write `text` and a newline to stdout. `print` and `click.echo` reach only stderr."""
    print(text, file=get_stdout(), flush=True)


def print_message(message: object) -> None:
    """Write `message` to stderr as one escaped line, ignoring write errors."""
    if sys.stderr:
        with suppress(OSError):  # stderr may be a file on a full disk
            print(f"tui-evo: {escape_unprintable(message)}", file=sys.stderr, flush=True)


def create_print_callback(get_text: Callable[[click.Context], str]) -> Callable[..., None]:
    """Return a callback for a flag such as `--help`: it prints `get_text(context)` and exits."""

    def print_and_exit(context: click.Context, _: click.Parameter, requested: bool) -> None:
        if requested:
            print_result(get_text(context))
            context.exit()

    return print_and_exit


def _run_command(arguments: list[str]) -> int:
    """Run the command that `arguments` name, and return its exit code."""
    # The compiler's callbacks swallow KeyboardInterrupt. A command with unsaved state
    # replaces this handler with a ShutdownGuard.
    install_signal_handlers(exit_now, override_nohup=False)
    start_signal_relay()
    reserve_stdout()
    name = arguments.pop(0) if arguments and arguments[0] in COMMANDS else "app"
    program = "tui-evo" if name == "app" else f"tui-evo {name}"
    try:
        command: click.Command = import_module(f"tui_evo.cli.commands.{name}").command
        _redirect_help_to_stdout(command)
        exit_code = command.main(
            arguments,
            program,
            obj=[*program.split(), *arguments],
            standalone_mode=False,
            help_option_names=_HELP_FLAGS,
        )
    except click.UsageError as error:
        print_message(f"{error.format_message()} See '{program} --help'.")
        return EXIT_USAGE
    except UserError as error:
        print_message(error)
        return EXIT_USAGE if isinstance(error, SettingError) else EXIT_FAILURE
    except OSError as error:
        subject = "cannot write to stdout" if _discard_failed_stdout() else error.filename
        cause = (error.strerror or str(error)).lower()
        print_message(f"{subject}: {cause}" if subject else cause)
        return EXIT_FAILURE
    except click.Abort, KeyboardInterrupt:
        return EXIT_INTERRUPTED
    return int(exit_code or 0)


def _redirect_help_to_stdout(command: click.Command) -> None:
    """Replace Click's help callback, which writes to the redirected `sys.stdout`."""
    option = command.get_help_option(click.Context(command, help_option_names=_HELP_FLAGS))
    assert option
    option.callback = create_print_callback(click.Context.get_help)


def _discard_failed_stdout() -> bool:
    """Return whether stdout cannot be flushed, and if so redirect it to the null device.

    Otherwise Python would flush it again at exit and report a second error.
    """
    try:
        if stdout := get_stdout():
            stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), get_stdout().fileno())
        return True
    return False
