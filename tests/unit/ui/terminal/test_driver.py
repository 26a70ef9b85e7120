"""Flow control over a simulated connection."""

import re

from tui_evo.ui.terminal.driver import FlowController


def test_flow_controller_matches_frame_rate_to_bandwidth_without_queueing(monkeypatch):
    def simulate(bytes_per_second, delay):
        """Return the frames per second, and the longest queueing delay in seconds."""
        now, controller, acks, idle_time, queue_delays = 0.0, FlowController(), [], 0.0, []
        monkeypatch.setattr("tui_evo.ui.terminal.driver.monotonic", lambda: now)
        for tick in range(600):
            while acks and acks[0][0] <= tick / 30:
                now, column = acks.pop(0)
                controller.receive_ack(column, 1)
            now = tick / 30
            if not controller.is_congested and (acks == [] or tick > 10):
                frame = controller.add_ack_request("x" * 1500 * bool(tick))
                queue_delays.append(max(idle_time - now, 0))
                idle_time = max(idle_time, now) + len(frame) / bytes_per_second
                acks.append((idle_time + delay, int(re.search(r";(\d+)H", frame)[1]) - 1))
        return len(queue_delays) / 20, max(queue_delays)

    for bytes_per_second, delay in [(1e6, 0.15), (1e6, 0.3), (1e5, 0.15)]:
        assert simulate(bytes_per_second, delay)[0] > 28
    for bytes_per_second, delay in [(20e3, 0.15), (20e3, 0.3), (5e3, 0.15)]:
        rate, max_queue_delay = simulate(bytes_per_second, delay)
        assert 0.85 < rate * 1500 / bytes_per_second <= 1
        assert max_queue_delay < 0.03
