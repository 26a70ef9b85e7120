"""The whole program in a real pseudo-terminal."""

import re
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from tests.support.monkey import ESCAPE, run_monkey
from tests.support.runs import create_evolved_run
from tests.support.terminal import Terminal, wait_until
from tui_evo import Champion, Run, Walker
from tui_evo.storage.run_directory import RunDirectory

APP = [sys.executable, "-m", "tui_evo"]
SIZE = 80, 24  # the smallest supported window, since emulation time grows with the area


def get_underlined_text(terminal):
    rows = terminal.screen.buffer.values()
    return "".join(cell.data for row in rows for _, cell in sorted(row.items()) if cell.underscore)


def test_suspend_bg_fg_and_quit_work_under_parent_process():
    Path("Makefile").write_text(f"run:\n\t@{' '.join(APP)} --pace fast\n")
    with Terminal(
        ["bash", "--norc", "--noediting", "-ib"], SIZE, env={"PS1": "shell> "}
    ) as terminal:
        terminal.send_keys("make run\n")
        terminal.wait_for("Generation 0")
        terminal.send_keys(" ")
        terminal.wait_for("━ best so far")  # the chart, whose library loads in the background
        before = terminal.read_generation()
        terminal.send_keys("\x1a")
        terminal.wait_for("Stopped")
        assert terminal.is_cooked
        terminal.screen.reset()
        terminal.send_keys("bg\n")
        terminal.wait_for("Stopped")
        terminal.send_keys("fg\n")
        terminal.wait_for(r"(?s)Generation.*Fitness.*Controls.*Quit")
        assert terminal.read_generation() >= before
        terminal.wait_until(lambda: terminal.read_generation() > before + 5)
        terminal.send_keys("q")
        terminal.wait_for("shell> ")
        assert terminal.is_cooked
        assert terminal.output.count(b"\x1b[?1049h") == terminal.output.count(b"\x1b[?1049l") == 2


def test_no_color_omits_color_codes_and_keeps_cursors_visible():
    with Terminal(APP, SIZE, env={"NO_COLOR": "1"}) as terminal:
        terminal.wait_for("Quit")
        assert not re.search(rb"\x1b\[[\d;]*[34]8;", terminal.output)
        rows = terminal.screen.buffer.values()
        assert any(cell.reverse for row in rows for cell in row.values())
        for keys, choice in (("o\x1b[B", "Examples"), (f"{ESCAPE}\x10", "Ancestry (a)")):
            terminal.send_keys(keys)
            terminal.wait_until(lambda choice=choice: choice in get_underlined_text(terminal))


@pytest.mark.parametrize(
    "trigger", ["SIGTERM", "SIGHUP", "SIGINT", "ctrl+c", "hang-up", "end of input"]
)
def test_every_exit_trigger_saves_run_while_output_is_stalled(trigger):
    # This parent shell ignores SIGHUP, so that the app sees only the end of input.
    wrapper = ["sh", "-c", 'trap "" HUP; "$@"; exit $?', "sh"]
    command = [*wrapper, *APP] if trigger == "end of input" else APP
    with Terminal([*command, "--name", "n", "--pace", "fast"], SIZE) as terminal:
        terminal.wait_for("Generation 0")
        terminal.send_keys(" ")
        terminal.wait_until(lambda: terminal.read_generation() > 5)
        shown_generation = terminal.read_generation()
        termios.tcflow(terminal.slave, termios.TCOOFF)
        if trigger.startswith("SIG"):
            terminal.process.send_signal(getattr(signal, trigger))
        elif trigger == "ctrl+c":
            terminal.send_keys("\x03")
        else:
            terminal.close_master()
        assert terminal.process.wait(20) == 130
        assert terminal.master is None or terminal.is_cooked
    assert Run.load(RunDirectory("n").run_path).generation >= shown_generation


def test_app_survives_invalid_bytes_and_sigstop():
    with Terminal(APP, SIZE) as terminal:
        terminal.wait_for("Quit")
        terminal.send_keys(b"\xff\xfe\x1b[M q\xc8\x1b[O\x80")
        terminal.process.send_signal(signal.SIGSTOP)
        terminal.screen.reset()
        terminal.process.send_signal(signal.SIGCONT)
        terminal.wait_for("Quit")
        terminal.send_keys("n")
        terminal.wait_for("Generation 1")
        terminal.send_keys("q")
        assert terminal.wait_for_exit() == 0
        assert terminal.is_cooked


def test_batched_keys_act_in_order_and_quit_waits_for_file_write():
    with Terminal(APP, SIZE) as terminal:
        terminal.wait_for("Quit")
        terminal.send_keys("\x1b[B\x1b[B77\rrn")
        terminal.wait_for("Generation 1")
        terminal.send_keys("sworn\rmworn\rq")
        assert terminal.wait_for_exit() == 0
    assert sorted(path.name for path in Path().iterdir()) == ["worn.gif", "worn.json"]
    assert (
        Champion.load("worn.json").fitness
        == create_evolved_run(Walker(), 1, seed=77).champion.fitness
    )


def test_app_tolerates_replies_caps_lock_stale_size_and_input_flood():
    with Terminal(APP, (100, 30), env={"COLUMNS": "200", "LINES": "10"}) as terminal:
        terminal.wait_until(lambda: "Quit" in terminal.screen.display[29])
        terminal.send_keys("N")
        terminal.wait_for("Generation 1 ")
        terminal.send_keys("\x1b]11;rgb:1414/1919/1f1f\x1b\\\x1b[?61;6;7c\x1bq\x1b[>0;10;1cN")
        terminal.wait_for("Generation 2 ")
        terminal.send_keys("SLoud\r")
        terminal.wait_until(Path("Loud.json").exists)
        terminal.resize(20, 4)
        terminal.wait_for("is 20×4")
        terminal.send_keys("o" + "x" * 4000 + "\x11")
        assert terminal.wait_for_exit() == 0


def test_glyphs_fall_back_to_ascii_and_explicit_choice_is_saved():
    with Terminal(APP, SIZE, env={"TERM": "linux", "LC_ALL": "C"}) as terminal:
        terminal.wait_for("Quit")
        terminal.send_keys(" ")
        terminal.wait_until(
            lambda: terminal.read_generation() > 10 and "New here?" not in terminal.text
        )
        assert terminal.output.isascii()
        assert terminal.text.count("?") == 1  # the help key
    for flags in (["--glyphs", "blocks"], []):
        with Terminal([*APP, *flags], SIZE) as terminal:
            terminal.wait_for("[▀▄█]")
            assert not re.search("[⠁-⣿]", terminal.text)


def test_watch_follows_run_in_another_process():
    with subprocess.Popen(
        [*APP, "evolve", "--name", "night", "--seconds", "99", "--threads", "1"]
    ) as process:
        try:
            wait_until(lambda: RunDirectory("night").modified_time)
            with Terminal([*APP, "watch", "last"], SIZE) as terminal:
                first = terminal.read_generation()
                terminal.wait_until(lambda: terminal.read_generation() > first)
                process.terminate()
                terminal.wait_for("No process is evolving")
        finally:
            process.kill()


def test_app_survives_random_keys_clicks_and_resizes():
    assert run_monkey(seed=1, presses=120) >= 120
