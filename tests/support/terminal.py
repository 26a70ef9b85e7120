"""A real pseudo-terminal with an emulator behind it, for tests and benchmarks."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time
from collections import deque
from contextlib import suppress

import pyte

# Keyboard protocols and tmux's queries, which the emulator would print as text.
_UNSUPPORTED_SEQUENCE = re.compile(rb"\x1b\[[<>][\d;]*[ucqm]")
CURSOR_QUERY = re.compile(rb"\x1b\[(\d+;\d+)H\x1b\[6n")  # a cursor move, then a position query


def wait_until(condition, timeout=30):
    """Poll until `condition()` is true, and fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


class Terminal:
    """Runs a command on a pseudo-terminal. Leaving the context kills the process."""

    def __init__(self, command, size=(120, 36), env=None, cwd=None, round_trip=0):
        """Start `command`. The emulator's replies are delayed by `round_trip` seconds."""
        self.master, self.slave = pty.openpty()
        self.screen = pyte.Screen(*size)
        self.pending_replies = deque()
        self.screen.write_process_input = lambda reply: self.pending_replies.append(
            (time.monotonic() + round_trip, reply)
        )
        self._stream = pyte.ByteStream(self.screen)
        self.output = bytearray()
        self._unparsed_tail = b""
        self.resize(*size)
        excluded = "COLUMNS", "LINES", "NO_COLOR"
        base_env = {name: value for name, value in os.environ.items() if name not in excluded}
        self.process = subprocess.Popen(
            command,
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            cwd=cwd,
            env={**base_env, "TERM": "xterm-256color", **(env or {})},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.close_master()
        os.close(self.slave)

    @property
    def text(self):
        # Equal to `screen.display`, which is several times slower.
        rows = (self.screen.buffer[row] for row in range(self.screen.lines))
        columns = range(self.screen.columns)
        return "\n".join("".join([row[column].data for column in columns]) for row in rows)

    @property
    def is_cooked(self):
        """Whether the terminal is in canonical mode, as a shell expects it."""
        return bool(termios.tcgetattr(self.slave)[3] & termios.ICANON)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def send_keys(self, keys):
        os.write(self.master, keys.encode() if isinstance(keys, str) else keys)

    def close_master(self):
        """Hang up the terminal."""
        if self.master is not None:
            os.close(self.master)
            self.master = None

    def read(self, timeout=0.02):
        """Return the available output, and append it to `output`, without emulating it."""
        data = b""
        with suppress(OSError):
            if select.select([self.master], [], [], timeout)[0]:
                data = os.read(self.master, 1 << 16)
        self.output += data
        return data

    def read_and_reply(self, timeout=0.02):
        """Read output and answer its cursor queries, bypassing the slow emulator."""
        data = self.read(timeout)
        *parts, rest = CURSOR_QUERY.split(self._unparsed_tail + data)
        self._unparsed_tail = rest[-16:]  # a query may span two reads
        self.send_keys(b"".join(b"\x1b[%sR" % position for position in parts[1::2]))
        return data

    def feed_emulator(self, data):
        """Pass `data` to the emulator, and send the replies that are due."""
        self._stream.feed(_UNSUPPORTED_SEQUENCE.sub(b"", data))
        replies = self.pending_replies
        while replies and replies[0][0] <= time.monotonic():
            self.send_keys(replies.popleft()[1])

    def process_output(self, timeout=0.02):
        self.feed_emulator(self.read(timeout))

    def process_output_for(self, seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.process_output()

    def wait_until(self, condition, timeout=30):
        """Process output until `condition()` is true, and return its value."""
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            assert time.monotonic() < deadline, f"timed out on this screen:\n{self.text}"
            self.process_output()
        return result

    def wait_for(self, pattern, timeout=30):
        """Return the match of the regular expression `pattern` once it is on the screen."""
        return self.wait_until(lambda: re.search(pattern, self.text), timeout)

    def read_generation(self):
        return int(self.wait_for(r"Generation ([\d,]+)")[1].replace(",", ""))

    def wait_for_exit(self, timeout=20):
        """Return the process's exit code, after processing its remaining output."""
        self.wait_until(lambda: self.process.poll() is not None, timeout)
        self.wait_until(lambda: not select.select([self.master], [], [], 0)[0], timeout)
        return self.process.returncode
