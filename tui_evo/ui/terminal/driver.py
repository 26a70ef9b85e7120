"""A Textual driver with flow control, which tolerates stalls, hang-ups and job control."""

import os
import select
import signal
import sys
import termios
from collections import deque
from contextlib import suppress
from threading import Condition
from time import monotonic
from typing import Any, NamedTuple

from textual.drivers.linux_driver import LinuxDriver
from textual.events import CursorPosition

from tui_evo.files.standard_streams import get_stdout, mute_output, unmute_output
from tui_evo.ui.terminal import internals
from tui_evo.ui.terminal.input import ESCAPE_TIMEOUT_SECONDS, InputDecoder

_MAX_QUEUE_SECONDS = 0.02  # of output that may queue, so that the connection never idles
_ACK_ROW = 1  # where the cursor is for a query; a reply from row 0 would look like F3
_SEQUENCE_MODULUS = 32  # the cursor's column is the sequence number, modulo this
_SAMPLE_FRAME_COUNT = 8  # acknowledged frames from which bandwidth is estimated
_MAX_IN_FLIGHT_RATIO = 2  # the limit on bytes in flight, relative to the bytes of those frames
_ACK_LOSS_SECONDS = 0.5  # after which an acknowledgment may have been lost
_FIRST_ACK_TIMEOUT_SECONDS = 3.0  # after which the terminal is assumed to send none
_MAX_ACK_TIMEOUT_SECONDS = 10.0
_SHORT_MARGIN_SECONDS, _LONG_MARGIN_SECONDS = 0.6, 3.0  # added to the timeout on exit
_RESTORE_SECONDS = 0.5  # from the last acknowledgment to the last write

_ENABLE_BRACKETED_PASTE = "\x1b[?2004h"
_DISABLE_MOUSE_AND_FOCUS_REPORTS = "\x1b[?1000l\x1b[?1003l\x1b[?1004l"
_CLEAR_SCREEN = "\x1b[0m\x1b[H\x1b[J"  # GNU screen and mosh have no alternate screen to discard


class _Frame(NamedTuple):
    column: int
    time: float  # when it was sent or, once acknowledged, when that happened
    size: int  # bytes
    transmit_seconds: float = 0.0
    round_trip_seconds: float = 0.0


class FlowController:
    """Estimates the connection's bandwidth, so that frames are skipped rather than queued.

    Each frame ends with a cursor position query, whose reply acknowledges it. Acknowledgments give
    the time per byte, and so the time at which the frames in flight will have been transmitted. All
    methods are thread-safe.
    """

    def __init__(self) -> None:
        self._condition = Condition()
        self._in_flight: deque[_Frame] = deque()
        self._acknowledged: deque[_Frame] = deque(maxlen=_SAMPLE_FRAME_COUNT)
        self._min_round_trip = float("inf")
        self._sent_count = 0

    def add_ack_request(self, frame: str) -> str:
        """Record `frame` as sent, and return it with a cursor position query appended.

        After the first query, `frame` is returned unchanged until the terminal has replied.
        """
        with self._condition:
            if self._sent_count and not self._acknowledged:
                return frame
            column, self._sent_count = self._sent_count % _SEQUENCE_MODULUS, self._sent_count + 1
            frame += f"\x1b[{_ACK_ROW + 1};{column + 1}H\x1b[6n"
            self._in_flight.append(_Frame(column, monotonic(), len(frame.encode(errors="replace"))))
        return frame

    def receive_ack(self, column: int, row: int) -> None:
        """Handle a cursor position report, which acknowledges its frame and all earlier ones."""
        with self._condition:
            columns, now = [frame.column for frame in self._in_flight], monotonic()
            acknowledged_count = (
                columns.index(column) + 1 if row == _ACK_ROW and column in columns else 1
            )
            for _ in range(min(acknowledged_count, len(columns))):
                frame = self._in_flight.popleft()
                self._min_round_trip = min(self._min_round_trip, now - frame.time)
                previous_ack_time = (
                    self._acknowledged[-1].time if self._acknowledged else frame.time
                )
                transmit_seconds = now - max(frame.time + self._min_round_trip, previous_ack_time)
                self._acknowledged.append(
                    frame._replace(
                        time=now,
                        transmit_seconds=transmit_seconds,
                        round_trip_seconds=now - frame.time,
                    )
                )
            self._condition.notify_all()

    @property
    def is_congested(self) -> bool:
        """Whether a frame sent now would queue behind those in flight."""
        with self._condition:
            if not (self._in_flight and self._acknowledged):
                return False
            now, oldest, newest = monotonic(), self._in_flight[0], self._in_flight[-1]
            if now - newest.time > _ACK_LOSS_SECONDS + (now - oldest.time) / 4:
                return False
            acknowledged_bytes = sum(frame.size for frame in self._acknowledged)
            if (
                sum(frame.size for frame in self._in_flight)
                > _MAX_IN_FLIGHT_RATIO * acknowledged_bytes
            ):
                return True
            seconds_per_byte = (
                sum(frame.transmit_seconds for frame in self._acknowledged) / acknowledged_bytes
            )
            idle_time = self._acknowledged[-1].time - self._min_round_trip
            for frame in self._in_flight:
                idle_time = max(idle_time, frame.time) + frame.size * seconds_per_byte
                # It cannot have finished earlier, or it would have been acknowledged.
                idle_time = max(idle_time, now - self._min_round_trip)
            return idle_time > now + _MAX_QUEUE_SECONDS

    def get_ack_timeout(self, margin_seconds: float) -> float:
        """Return the seconds within which the frames in flight should be acknowledged."""
        with self._condition:
            if not self._in_flight:
                return 0.0
            if not self._acknowledged:
                return max(self._in_flight[0].time + _FIRST_ACK_TIMEOUT_SECONDS - monotonic(), 0)
            max_round_trip = max(frame.round_trip_seconds for frame in self._acknowledged)
            return min(2 * max_round_trip + margin_seconds, _MAX_ACK_TIMEOUT_SECONDS)

    def wait_for_acks(self, timeout: float) -> None:
        """Wait up to `timeout` seconds for pending replies, which the shell would read as keys."""
        with self._condition:
            self._condition.wait_for(lambda: not self._in_flight, timeout)
            self._in_flight.clear()
            self._condition.notify_all()


class TerminalDriver(LinuxDriver):
    """Textual's Linux driver, with `InputDecoder` for input and `FlowController` for output."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Textual reads the terminal's size from `sys.__stdout__`.
        sys.__stdout__ = get_stdout()  # type: ignore[misc,assignment]
        assert sys.__stdout__
        sys.__stdout__.reconfigure(errors="replace")
        internals.set_output_file(self, sys.__stdout__)
        self.flow_controller = FlowController()
        self.uses_long_timeout = False  # for acknowledgments, when restoring the terminal
        self.restore_deadline = 0.0  # on the monotonic clock
        signal.signal(signal.SIGCONT, signal.SIG_DFL)

    def start_application_mode(self) -> None:
        mute_output()  # a world's output would overwrite the screen
        super().start_application_mode()  # type: ignore[no-untyped-call]
        self._raw_modes = termios.tcgetattr(self.fileno)
        if internals.is_reading_input(self):
            internals.remove_write_queue_limit(self)
            # Measure the round trip while the connection is empty.
            self.write(self.flow_controller.add_ack_request(""))

    def disable_input(self) -> None:
        """Stop reading input, after consuming pending replies so that the shell gets none."""
        if internals.is_reading_input(self):
            self.write(self.flow_controller.add_ack_request(_DISABLE_MOUSE_AND_FOCUS_REPORTS))
            timeout = self.flow_controller.get_ack_timeout(
                _LONG_MARGIN_SECONDS if self.uses_long_timeout else _SHORT_MARGIN_SECONDS
            )
            self.restore_deadline = monotonic() + timeout + _RESTORE_SECONDS
            self.flow_controller.wait_for_acks(timeout)
        super().disable_input()

    def stop_application_mode(self) -> None:
        self.disable_input()
        self.write(_CLEAR_SCREEN)
        super().stop_application_mode()
        unmute_output()

    def restore_raw_mode(self) -> bool:
        """Undo the shell's mode changes after a SIGSTOP. Return False if not in the foreground."""
        with suppress(OSError, termios.error):
            if os.tcgetpgrp(self.fileno) == os.getpgrp():
                termios.tcsetattr(self.fileno, termios.TCSANOW, self._raw_modes)
                self.write(_ENABLE_BRACKETED_PASTE)
                return True
        return False

    def stop_job(self) -> None:
        """Restore the terminal and stop the job. Return once it is in the foreground again."""
        self.uses_long_timeout = True
        self.suspend_application_mode()
        self.uses_long_timeout = False
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        # The whole group, as a terminal's own Ctrl+Z does: a parent such as make must stop too.
        os.killpg(0, signal.SIGTSTP)
        with suppress(OSError):
            while os.tcgetpgrp(self.fileno) != os.getpgrp():  # continued by `bg`
                os.killpg(0, signal.SIGSTOP)
        signal.signal(signal.SIGTSTP, handler)
        self.resume_application_mode()

    def run_input_thread(self) -> None:
        """Decode and post input until the app exits. At end of input, send this process SIGHUP."""
        decoder = InputDecoder()
        while not self.exit_event.is_set():
            data = self._read_input()
            if data == b"":
                self.flow_controller.wait_for_acks(0)
                os.kill(os.getpid(), signal.SIGHUP)
                return
            for event in decoder.feed(data or b"", monotonic()):
                if isinstance(event, CursorPosition):
                    self.flow_controller.receive_ack(event.x, event.y)
                else:
                    self.process_message(event)

    def _read_input(self) -> bytes | None:
        """Return the available bytes: None on timeout, and empty at end of input."""
        try:
            ready = select.select([self.fileno], [], [], ESCAPE_TIMEOUT_SECONDS)[0]
            return os.read(self.fileno, 4096) if ready else None
        except BlockingIOError:
            return None
        except OSError:
            return b""
