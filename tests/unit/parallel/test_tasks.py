import sys
import time

import pytest

from tui_evo.parallel.tasks import (
    Timeout,
    UserCodeTimeout,
    call_native_with_timeout,
    start_background_task,
)


def test_outer_timeout_applies_after_inner_timeout_ends():
    deadline = time.monotonic() + 10
    with pytest.raises(UserCodeTimeout), Timeout(0.1):
        with Timeout(60):
            pass
        while time.monotonic() < deadline:
            pass


def test_native_timeout_is_distinct_from_timeout_error():
    with pytest.raises(UserCodeTimeout):
        call_native_with_timeout(lambda: time.sleep(1), 0.05)
    with pytest.raises(TimeoutError):
        call_native_with_timeout(lambda: exec("raise TimeoutError"), 10)


def test_background_task_captures_system_exit():
    assert start_background_task(lambda: sys.exit(3)).exception(10).code == 3
