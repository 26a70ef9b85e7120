"""Output bandwidth, and key latency over a slow connection."""

from collections import deque
from time import monotonic

import numpy as np

from benchmarks.app import APP, FRAME_START, drain, get_cursor_keys, start_app
from benchmarks.measure import report
from tests.support.terminal import CURSOR_QUERY, Terminal


class SlowLink:
    """A link with a rate, a delay each way and, like SSH, an unbounded buffer."""

    def __init__(self, terminal: Terminal, rate: float, delay: float) -> None:
        self.terminal, self.rate, self.delay = terminal, rate, delay
        self.down, self.up, self.busy_until = deque(), deque(), 0.0
        self.received, self.answered = bytearray(), 0

    def send_keys(self, keys: bytes) -> None:
        self.up.append((monotonic() + self.delay, keys))

    def transfer(self, seconds: float) -> None:
        end = monotonic() + seconds
        while (now := monotonic()) < end:
            data = self.terminal.read(0.001)
            for start in range(0, len(data), 200):
                packet = data[start : start + 200]
                self.busy_until = max(self.busy_until, now) + len(packet) / self.rate
                self.down.append((self.busy_until + self.delay, packet))
            while self.down and self.down[0][0] <= now:
                self.received += self.down.popleft()[1]
                for query in CURSOR_QUERY.finditer(bytes(self.received), self.answered):
                    self.answered = query.end()
                    self.send_keys(b"\x1b[%sR" % query[1])
            while self.up and self.up[0][0] <= now:
                self.terminal.send_keys(self.up.popleft()[1])


def measure_main_screen(world: str, delay: float) -> None:
    with Terminal([*APP, "--world", world]) as terminal:
        link = SlowLink(terminal, 20_000, delay)
        link.transfer(3)
        link.send_keys(b"\x1b[?2026;2$y ")
        link.transfer(60)
        frames = link.received.count(FRAME_START) / 60
        _report_keys("a key", link, [(b"7", b"Enter"), (b"\x7f", b"starts")] * 10, frames)


def measure_mosaic(world: str, delay: float) -> None:
    with start_app("--world", world, size=(200, 50)) as terminal:
        drain(terminal, 0.5)
        link = SlowLink(terminal, 20_000, delay)
        link.send_keys(b"g")
        link.transfer(5)
        frames = link.received.count(FRAME_START) / 5
        _report_keys("a key in the mosaic at 200×50", link, get_cursor_keys(), frames)


def _report_keys(name: str, link: SlowLink, keys: list[tuple[bytes, bytes]], frames: float) -> None:
    times = []
    for key, response in keys:
        link.transfer(0.37)
        start, position = monotonic(), len(link.received)
        link.send_keys(key)
        while response not in link.received[position:]:
            link.transfer(0.002)
        times.append(1000 * (monotonic() - start))
    report(
        f"  20 kB/s, {link.delay * 1000:.0f} ms each way: {name} (median, worst)",
        f"{np.median(times):.0f}, {max(times):.0f} ms at {frames:.0f} frames/s",
        "500",
    )


if __name__ == "__main__":
    for world in ("walker", "flappy"):
        with start_app("--world", world) as terminal:
            sent = [len(drain(terminal, 10)) / 10_000 for _ in range(4)]
            report(
                f"{world}: sent at pace watch, busiest 10 s of 40", f"{max(sent):.0f} kB/s", "60"
            )
        for delay in (0.075, 0.15):
            measure_main_screen(world, delay)
            measure_mosaic(world, delay)
