"""The app's background work: the evolution thread, and tests of the champion.

Neither waits for the UI, which polls for their results.
"""

from collections.abc import Callable
from enum import Enum
from functools import partial
from queue import SimpleQueue
from threading import Event, Thread, current_thread
from time import monotonic
from typing import Any, NamedTuple

from tui_evo.errors import describe_error
from tui_evo.evolution.champion import Champion
from tui_evo.evolution.state import RunState
from tui_evo.parallel.tasks import start_background_task
from tui_evo.parallel.threads import Interrupted, Threads
from tui_evo.run import Run
from tui_evo.ui import tuning
from tui_evo.worlds.capabilities import Stochastic, supports
from tui_evo.worlds.registry import WORLDS
from tui_evo.worlds.sampling import ScoreEstimate
from tui_evo.worlds.world_file import FileWorld

FAST_GENERATION_RATE = 100  # generations per second
HEARTBEAT_TIMEOUT_SECONDS = 10  # without a heartbeat, after which the worker is unresponsive
COMPILE_TIMEOUT_SECONDS = 120  # the same limit while kernels compile
MAX_DUTY_CYCLE = 0.03  # the fraction of the time that champion tests may take during evolution
_ABANDON_TIMEOUT_SECONDS = 2  # without a heartbeat, after which a new run gets a new thread


class Phase(Enum):
    """What a run is doing. The value is its label in the header."""

    READY = "ready"
    COMPILING = "compiling"
    RUNNING = "running"
    PAUSED = "paused"
    STOPPED = "stopped"  # by an error
    ENDED = "ended"


class RunStatus(NamedTuple):
    """A snapshot of a run and its worker."""

    state: RunState
    running: bool
    compiling: bool
    error_message: str | None = None  # why evolution stopped, if it did
    ended: bool = False  # a watched run that no process evolves any more
    unresponsive_seconds: float = 0  # of a user-defined world; 0 below the heartbeat timeout

    @property
    def phase(self) -> Phase:
        """The phase that the other fields imply."""
        if self.ended:
            return Phase.ENDED
        if self.error_message:
            return Phase.STOPPED
        if self.running:
            return Phase.COMPILING if self.compiling else Phase.RUNNING
        return Phase.PAUSED if self.state.generation else Phase.READY


class EvolutionWorker:
    """Evolves `run` in a daemon thread. Methods are called from the UI thread and never block."""

    def __init__(self, run: Run, pace: str) -> None:
        self.run = run
        self.pace = pace
        self._is_running = self._is_suspended = self._is_closed = False
        self._is_compiling = True
        # Counters of single steps. Each has one writer thread, so they need no lock.
        self._requested_steps = self._completed_steps = self._canceled_steps = 0
        self._error_message: str | None = None
        self._heartbeat_time = monotonic()
        self._next_generation_time = 0.0  # the earliest monotonic time that the pace allows
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._wakeup = Event()
        self._thread = self._create_thread()

    def _create_thread(self) -> Thread:
        return Thread(target=self._run_loop, name="evolution", daemon=True)

    @property
    def _should_thread_exit(self) -> bool:
        """Whether the worker is closed, or the calling thread has been replaced."""
        return self._is_closed or current_thread() is not self._thread

    def start(self) -> None:
        """Start the thread, which compiles the run's kernels first."""
        self._heartbeat_time = monotonic()
        self._thread.start()

    def get_status(self) -> RunStatus:
        """Return the current status. In a built-in world, a heartbeat timeout is an error."""
        error_message, heartbeat_age = self._error_message, monotonic() - self._heartbeat_time
        timeout = COMPILE_TIMEOUT_SECONDS if self._is_compiling else HEARTBEAT_TIMEOUT_SECONDS
        unresponsive_seconds = 0.0
        if type(self.run.world) not in WORLDS.values():  # a user-defined world has no time limit
            if heartbeat_age > HEARTBEAT_TIMEOUT_SECONDS:
                unresponsive_seconds = heartbeat_age
        elif heartbeat_age > timeout and not error_message:
            error_message = f"the worker has not answered for {heartbeat_age:.0f} s"
        return RunStatus(
            self.run.state,
            self._is_running,
            self._is_compiling,
            error_message,
            unresponsive_seconds=unresponsive_seconds,
        )

    def set_running(self, is_running: bool) -> None:
        """Start or pause evolution, and clear any error."""
        self._is_running, self._error_message = is_running, None
        self._wakeup.set()

    def request_step(self) -> None:
        """Pause, and queue a single generation."""
        self._requested_steps += 1
        self.set_running(False)

    def set_pace(self, pace: str) -> None:
        """Limit the generation rate to `pace`, a choice of `PACE`."""
        self.pace, self._next_generation_time = pace, 0.0
        self._wakeup.set()

    def set_suspended(self, is_suspended: bool) -> None:
        """Suspend or resume evolution without changing the status, as for Ctrl+Z or a reload."""
        self._is_suspended = is_suspended
        if not isinstance(self.run.world, FileWorld):  # a world file may be in an infinite loop
            self._heartbeat_time = monotonic()
        self._wakeup.set()

    def configure(self, **changes: Any) -> None:
        """Queue `changes` to the current run's settings, to apply between generations."""
        self._jobs.put(partial(self.run.configure, **changes))
        self._wakeup.set()

    def switch_run(self, run: Run) -> None:
        """Make `run` current, paused, and cancel queued steps."""
        self._is_running, self._canceled_steps = False, self._requested_steps
        is_stuck = (
            isinstance(self.run.world, FileWorld)
            and monotonic() - self._heartbeat_time > _ABANDON_TIMEOUT_SECONDS
        )
        self.run = run
        self.set_running(False)
        if is_stuck and self._thread.is_alive():
            self._thread = self._create_thread()  # the old thread may be in an infinite loop
            self.start()

    def close(self) -> None:
        """Interrupt the generation in progress and let the thread exit."""
        self._is_closed = True
        self._wakeup.set()

    def _run_loop(self) -> None:
        compiled_run = None
        while not self._should_thread_exit:
            self._wakeup.clear()
            self._heartbeat_time, run = monotonic(), self.run
            try:
                while not self._jobs.empty():
                    self._jobs.get()()
                if run is not compiled_run:
                    is_first_run = compiled_run is None
                    compiled_run, self._is_compiling = run, True
                    run.compile_kernels()
                    if is_first_run:
                        tuning.freeze_loaded_objects()
                        tuning.lower_gc_threshold()
                    self._heartbeat_time, self._is_compiling = monotonic(), False
                self._step_or_wait(run)
            except Interrupted:
                pass
            except BaseException as error:  # a world's own code may even call sys.exit
                if self._should_thread_exit or run is not self.run:
                    continue
                self._error_message = describe_error(error)
                self._is_running = self._is_compiling = False
                self._completed_steps = self._requested_steps

    @property
    def _pending_step(self) -> int:
        """The 1-based number of the next queued single step, or 0 if there is none."""
        number = max(self._completed_steps, self._canceled_steps) + 1
        return number if number <= self._requested_steps else 0

    def _should_evolve(self) -> bool:
        return not self._is_suspended and (self._is_running or self._pending_step > 0)

    def _step_or_wait(self, run: Run) -> None:
        """Evolve one generation if one is due; otherwise wait for at most a second."""
        thread = current_thread()

        def should_stop() -> bool:
            if thread is not self._thread:
                return True
            self._heartbeat_time = monotonic()
            return self._is_closed or run is not self.run or not self._should_evolve()

        pending_step, now = self._pending_step, monotonic()
        if self._should_thread_exit or run is not self.run:
            return
        if not self._should_evolve():
            self._wakeup.wait(1)
        elif now < self._next_generation_time and not pending_step:
            self._wakeup.wait(min(self._next_generation_time - now, 1))
        else:
            rates = {"watch": run.world.display_generation_rate, "fast": FAST_GENERATION_RATE}
            if (rate := rates.get(self.pace)) and not pending_step:
                self._next_generation_time = max(
                    self._next_generation_time + 1 / rate, now + 0.5 / rate
                )
            else:
                self._next_generation_time = 0
            run.step(should_stop)
            if pending_step:
                self._completed_steps = pending_step


class ChampionTest(NamedTuple):
    """A finished test: an `estimate`, or else the `error` that the world raised."""

    champion: Champion
    estimate: ScoreEstimate | None
    error: str | None = None

    def matches_champion(self, champion: Champion) -> bool:
        """Return whether `champion` is the one tested.

        The comparison is by value, since each read of a watched run creates new objects.
        """
        tested = self.champion
        return tested is champion or (
            tested.generation == champion.generation
            and tested.weights.tobytes() == champion.weights.tobytes()
        )


class ChampionTester:
    """Tests the champions of one run, one at a time, skipping those that it has no time for."""

    def __init__(self) -> None:
        self.latest: ChampionTest | None = None
        self._is_busy = self._is_closed = False
        self._next_test_time = 0.0

    def update(self, champion: Champion | None, is_running: bool) -> None:
        """Start a test of `champion` if it has none. While `is_running`, tests are throttled."""
        if self._is_busy or champion is None or not supports(champion.world, Stochastic):
            return
        if self.latest and self.latest.matches_champion(champion):
            return
        if not is_running or monotonic() >= self._next_test_time:
            self._is_busy = True
            start_background_task(lambda: self._run_test(champion), "test")

    def close(self) -> None:
        """Interrupt the test in progress."""
        self._is_closed = True

    def _run_test(self, champion: Champion) -> None:
        start_time = monotonic()
        try:
            estimate = champion.run_test(Threads(1, lambda: self._is_closed))
            self.latest = ChampionTest(champion, estimate)
        except Interrupted:
            pass
        except BaseException as error:  # a world's code may even call sys.exit
            self.latest = ChampionTest(champion, None, describe_error(error))
        self._next_test_time = start_time + (monotonic() - start_time) / MAX_DUTY_CYCLE
        self._is_busy = False
