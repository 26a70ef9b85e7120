"""Runs every arm of a plan on every seed, in local processes or on a Dask cluster."""

import gc
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from datetime import timedelta
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any

from tui_evo.errors import FileError, SettingError, UserError
from tui_evo.experiments.comparison import ArmResult, Comparison
from tui_evo.experiments.job import JobResult, decode_result, encode_job, get_build_id, run_job
from tui_evo.experiments.journal import ResultJournal
from tui_evo.experiments.plan import SEEDS, ExperimentPlan, make_plan
from tui_evo.files.paths import PathLike
from tui_evo.parallel.processes import ProcessExecutor
from tui_evo.parallel.tasks import start_background_task
from tui_evo.parallel.threads import Interrupted, count_usable_cores, never_stop
from tui_evo.worlds.base import THREADS, World
from tui_evo.worlds.registry import WORLD, deserialize_world, serialize_world

type SubmitJob = Callable[[str, int], Future[str]]  # (encoded job, seed) -> encoded result

CLUSTER_TIMEOUT_SECONDS = 10
_POLL_SECONDS = 0.1


def compare(
    world: World | PathLike | None = None,
    *,
    vary: Mapping[str, Iterable[Any]],
    seeds: int = SEEDS.default,
    trials: int | None = None,
    until_solved: bool = False,
    threads: int | None = None,
    cluster: str | None = None,
    **settings: Any,
) -> Comparison:
    """Evolve with every combination of the values in `vary`, on the same seeds and budget.

    Args:
        world: A world, or its name or file. The default is the walker.
        vary: The values to compare, by setting name. Each combination is one arm.
        seeds: The number of runs in each arm.
        trials: The evaluations in each run: by default 50,000, or 250,000 with `until_solved`.
        until_solved: End each run at its first solution, and rank arms by trials to solve.
        threads: The number of local cores to use. The default is all.
        cluster: The address of a Dask scheduler to use instead of local processes.
        **settings: World and run settings that are common to all arms.

    Raises:
        UserError: A setting is invalid, or a run or the cluster failed.
    """
    inherited = None
    if isinstance(world, World):
        # The round trip rejects a world that workers could not rebuild.
        inherited = deserialize_world(serialize_world(world), world).to_settings()
    elif world:
        settings[WORLD.name] = world
    plan = make_plan(vary, seeds, trials, settings, inherited, until_solved=until_solved)
    return Experiment(plan).run(threads, cluster)


class Experiment:
    """The execution of `plan`. Other threads may read its attributes while `run` is in progress.

    If `keep_journal` is true, results stay on disk after completion, for an identical experiment.

    Attributes:
        results: The results so far.
        run_count: The total number of runs.
    """

    def __init__(self, plan: ExperimentPlan, *, keep_journal: bool = False) -> None:
        self.plan = plan
        self.results = Comparison([ArmResult(arm, {}) for arm in plan.arms])
        self.run_count = len(plan.arms) * plan.seed_count
        self._keep_journal = keep_journal
        self._start = monotonic(), 0  # the time, and `finished_count` at that time

    @property
    def finished_count(self) -> int:
        """The number of finished runs, including those restored from a journal."""
        return sum(len(arm.results) for arm in self.results.arms)

    @property
    def progress(self) -> str:
        """The number of finished runs as text, with an estimate of the remaining time."""
        (start_time, start_count), finished_count = self._start, self.finished_count
        text = f"{finished_count:,} of {self.run_count:,} runs"
        if not start_count < finished_count < self.run_count:
            return text
        seconds_per_run = (monotonic() - start_time) / (finished_count - start_count)
        remaining_seconds = round(seconds_per_run * (self.run_count - finished_count))
        return f"{text}, {timedelta(seconds=remaining_seconds)} left"

    def run(
        self,
        threads: int | None = None,
        cluster: str | None = None,
        should_stop: Callable[[], bool] = never_stop,
    ) -> Comparison:
        """Execute the runs that no journal has a result for, and return all results.

        `threads` and `cluster` are as for `compare`.

        Raises:
            Interrupted: `should_stop` returned true. Finished runs stay in the journal.
            UserError: A run or the cluster failed.
        """
        core_count = count_usable_cores() if threads is None else int(THREADS.parse(threads))
        jobs = [encode_job(arm) for arm in self.plan.arms]
        with ResultJournal(jobs, self.plan.seed_count) as journal:
            missing = dict.fromkeys(self._list_missing_runs())  # an ordered set
            for arm_index, seed, result in journal.read():
                if (arm_index, seed) in missing:
                    del missing[arm_index, seed]
                    # It is written again, because the journal that had it may be removed.
                    self._record_result(journal, arm_index, seed, result)
            self._start = monotonic(), self.finished_count
            if missing:
                with _open_executor(core_count, len(missing), cluster) as submit:
                    pending = {submit(jobs[index], seed): (index, seed) for index, seed in missing}
                    self._collect_results(pending, journal, should_stop)
            if not self._keep_journal:
                journal.discard()
        return self.results

    def _list_missing_runs(self) -> list[tuple[int, int]]:
        """Return each unfinished run's arm index and seed, interleaved so arms progress evenly."""
        return [
            (arm_index, seed)
            for offset in range(self.plan.seed_count)
            for arm_index, result in enumerate(self.results.arms)
            if (seed := result.arm.settings["seed"] + offset) not in result.results
        ]

    def _collect_results(
        self,
        pending: dict[Future[str], tuple[int, int]],
        journal: ResultJournal,
        should_stop: Callable[[], bool],
    ) -> None:
        completed = SimpleQueue[Future[str]]()
        for pending_future in list(pending):
            pending_future.add_done_callback(completed.put)
        while pending:
            future = None
            with suppress(Empty):
                future = completed.get(timeout=_POLL_SECONDS)
            if should_stop():  # checked first, because Ctrl+C also makes the workers fail
                raise Interrupted
            if future:
                self._record_result(journal, *pending.pop(future), decode_result(future.result()))

    def _record_result(
        self, journal: ResultJournal, arm_index: int, seed: int, result: JobResult
    ) -> None:
        journal.write(arm_index, seed, result)
        arms = list(self.results.arms)
        arms[arm_index] = arms[arm_index].add_result(seed, result)
        self.results = Comparison(arms)


@contextmanager
def _open_executor(core_count: int, job_count: int, cluster: str | None) -> Iterator[SubmitJob]:
    """Yield a function that submits a job to the Dask `cluster`, or else to local processes.

    Threads would contend for the GIL. Cores in excess of `job_count` become each job's threads.
    """
    if cluster is not None:
        with open_cluster(cluster) as submit:
            yield submit
        return
    worker_count = min(core_count, job_count)
    with ProcessExecutor(worker_count) as executor:
        yield lambda job, seed: executor.submit(run_job, job, seed, core_count // worker_count)


@contextmanager
def open_cluster(address: str) -> Iterator[SubmitJob]:
    """Connect to the Dask scheduler at `address`, and yield a function that submits a job.

    Raises:
        SettingError: Dask is not installed, or `address` is invalid or needs certificates.
        FileError: The scheduler is unreachable, has no workers, or has one of another version.
    """
    client = _create_client(address)

    def convert_error(error: BaseException) -> FileError:
        """Return a user error for `error`. Dask raises many types, including plain `Exception`."""
        if client.scheduler_comm is None or client.scheduler_comm.comm.closed():
            cause = f"lost the scheduler at {address}"
        else:
            cause = f"the cluster failed with {error!r}"
        return FileError(f"{cause}; finished runs are kept, so repeat the command to resume")

    def submit(job: str, seed: int) -> Future[str]:
        future = Future[str]()

        def fetch_result(dask_future: Any) -> None:
            try:
                future.set_result(dask_future.result())
            except FileError as error:  # raised by `run_job`
                future.set_exception(error)
            except BaseException as error:  # Dask's cancellation is not an `Exception`
                future.set_exception(convert_error(error))

        def start_fetch(dask_future: Any) -> None:
            # A fetch hangs if the client closes, and exit would join Dask's callback thread.
            start_background_task(lambda: fetch_result(dask_future), "fetch")

        try:
            client.submit(run_job, job, seed, pure=False).add_done_callback(start_fetch)
        except Exception as error:
            raise convert_error(error) from None
        return future

    try:
        try:
            _require_compatible_workers(client, address)
        except UserError:
            raise
        except Exception as error:
            raise convert_error(error) from None
        yield submit
    finally:
        client.close()


def _create_client(address: str) -> Any:
    try:
        from distributed import Client, Security
    except ImportError:
        raise SettingError("--cluster needs Dask: pip install '.[cluster]' in tui-evo") from None

    for logger in ("distributed", "distributed.client"):  # errors are reported in one line instead
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    if address.startswith(("tls://", "wss://")) and not Security().tls_ca_file:
        raise SettingError(
            f"{address} needs certificates: set distributed.comm.tls in Dask's configuration"
        )
    user_error: UserError
    try:
        return Client(address, timeout=CLUSTER_TIMEOUT_SECONDS, set_as_default=False)
    except ValueError:
        user_error = SettingError(f"{address!r} is not an address like tcp://host:8786")
    except (FileNotFoundError, PermissionError) as error:
        user_error = FileError(f"cannot use {address} with Dask's certificates: {error.strerror}")
    except OSError:
        user_error = FileError(f"no Dask scheduler answers at {address}")
    except Exception as error:
        user_error = FileError(f"cannot connect to {address}: {error}")
    gc.collect()  # a failed client hangs the interpreter's exit unless it is finalized now
    raise user_error


def _require_compatible_workers(client: Any, address: str) -> None:
    """Check the build of each current worker. `run_job` checks those that join later."""
    try:
        client.wait_for_workers(1, timeout=CLUSTER_TIMEOUT_SECONDS)
    except TimeoutError:
        raise FileError(f"the scheduler at {address} has no workers") from None
    for worker, build_id in client.run(get_build_id, on_error="return").items():
        if build_id != get_build_id():
            actual = f"tui-evo {build_id}" if isinstance(build_id, str) else "no compatible tui-evo"
            raise FileError(f"the worker {worker} has {actual}, but this is {get_build_id()}")
