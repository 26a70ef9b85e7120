"""The installed app through a real OpenSSH server on 127.0.0.1."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.crash_recovery import get_run_fingerprint
from tests.support.runs import create_evolved_run
from tests.support.terminal import Terminal, wait_until
from tui_evo import Champion, Run, Walker
from tui_evo.storage.run_directory import RunDirectory

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(not SSHD, reason="needs sshd, from Debian's openssh-server")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def build_ssh_command(tmp_path):
    """Start a private sshd, and yield a function that builds the client command for app flags."""
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / key], check=True)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    (tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nPidFile none\n"
        f"AuthorizedKeysFile {tmp_path}/user.pub\nStrictModes no\nUsePAM no\n"
        "PasswordAuthentication no\nKbdInteractiveAuthentication no\n"
    )
    xdg_variables = [
        f"{name}={value}" for name, value in os.environ.items() if name.startswith("XDG_")
    ]
    app = [
        "env",
        "-C",
        str(Path.cwd()),
        *xdg_variables,
        str(Path(sys.executable).with_name("tui-evo")),
    ]
    client = ["ssh", "-tt", "-F", "none", "-p", str(port), "-i", tmp_path / "user"]
    client += ["-o", f"UserKnownHostsFile={tmp_path}/known", "-o", "IdentitiesOnly=yes"]
    with subprocess.Popen([SSHD, "-D", "-e", "-f", tmp_path / "sshd_config"]) as server:
        try:
            wait_until(lambda: is_listening(port))
            yield lambda *flags: [*client, "127.0.0.1", shlex.join([*app, *flags])]
        finally:
            server.terminate()


def test_run_is_saved_on_disconnect_and_resumes_exactly(build_ssh_command):
    with Terminal(build_ssh_command("--name", "far", "--pace", "fast"), (80, 24)) as terminal:
        terminal.wait_for("Generation 0")
        terminal.send_keys(" ")
        terminal.wait_until(lambda: terminal.read_generation() > 5)
        terminal.resize(120, 36)
        terminal.wait_until(lambda: "Quit" in terminal.screen.display[35])
        terminal.send_keys("s")
        terminal.wait_for("Save the champion")
        terminal.send_keys("far.json\r")
        terminal.wait_for("Saved")
        shown_generation = terminal.read_generation()
        terminal.process.kill()
        terminal.wait_until(lambda: not RunDirectory("far").is_running)
    saved_generation = Run.load(RunDirectory("far").run_path).generation
    assert saved_generation >= max(shown_generation, Champion.load("far.json").generation)

    with Terminal(build_ssh_command("--resume", "last"), (80, 24)) as terminal:
        assert terminal.read_generation() == saved_generation
        terminal.send_keys("n")
        terminal.wait_until(lambda: terminal.read_generation() == saved_generation + 1)
        terminal.send_keys("q")
        assert terminal.wait_for_exit() == 0
    assert get_run_fingerprint(Run.load(RunDirectory("far").run_path)) == get_run_fingerprint(
        create_evolved_run(Walker(), saved_generation + 1)
    )
