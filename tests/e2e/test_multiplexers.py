"""The app inside GNU screen and tmux, and over a high-latency connection."""

import shlex
import shutil
import sys
import tempfile

import pytest

from tests.support.terminal import Terminal

SHELL = ["env", "PS1=shell> ", "bash", "--norc", "--noediting", "-i"]
APP = shlex.join([sys.executable, "-m", "tui_evo"])
MULTIPLEXERS = {
    "screen": ["screen", "-U", "-c", "/dev/null"],
    "tmux": ["tmux", "-u", "-f", "/dev/null", "set", "-g", "status", "off", ";", "new"],
}


def assert_clean_shell(terminal):
    terminal.send_keys("echo $((6 * 7))th\n")
    terminal.wait_for(r"(?m)^42th *\nshell> +$")
    assert not any(
        residue in terminal.text for residue in ("Controls", "Quit", "│", "^[", "not found")
    )
    cursor = terminal.screen.cursor
    prompt = terminal.screen.buffer[cursor.y][0]
    assert (prompt.data, prompt.fg, prompt.bg) == ("s", "default", "default")
    assert not cursor.hidden


def suspend_and_quit(terminal):
    terminal.wait_for("shell> ")
    for command, exit_key in ((APP, "\x1a"), ("fg", "q")):
        terminal.send_keys(f"clear; {command}\n")
        terminal.wait_for("(?s)Controls.*Quit")
        terminal.send_keys(exit_key)
        terminal.wait_for("shell> ")
        terminal.wait_until(lambda: not terminal.pending_replies)
        assert_clean_shell(terminal)
    terminal.send_keys("exit\n")
    assert terminal.wait_for_exit() == 0


@pytest.mark.parametrize("multiplexer", MULTIPLEXERS)
def test_shell_is_clean_after_suspend_and_quit_in_multiplexer(multiplexer):
    if not shutil.which(multiplexer):
        pytest.skip(f"needs {multiplexer}")
    with tempfile.TemporaryDirectory() as socket_directory:  # a socket's path must be short
        env = {
            "SCREENDIR": socket_directory,
            "TMUX_TMPDIR": socket_directory,
            "TMUX": "",
            "LC_ALL": "C.UTF-8",
        }
        with Terminal([*MULTIPLEXERS[multiplexer], *SHELL], (80, 24), env) as terminal:
            suspend_and_quit(terminal)


def test_shell_is_clean_after_suspend_and_quit_with_two_second_round_trip():
    with Terminal(SHELL, (80, 24), round_trip=2) as terminal:
        suspend_and_quit(terminal)
