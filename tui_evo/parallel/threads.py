"""Runs a kernel on several threads, and counts the cores that are available for them."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
lazy from concurrent.futures import ThreadPoolExecutor

lazy import numpy as np
lazy from numpy.typing import NDArray

type WorkCounter = NDArray[np.int64]  # shape (1,): the first genome that no thread has claimed

MAX_CORES = 256  # any more are not used
MAX_THREADS = 256
# Work is measured in genes × time steps × genomes. One core does about 30 million a millisecond.
_MIN_WORK_PER_THREAD = 6_000_000
_WORK_PER_SLICE = 300_000_000
_MAX_BATCH_SIZE = 32  # the lane count with AVX-512


class Interrupted(Exception):
    """`Threads.should_stop` returned true, so the results are incomplete."""


def never_stop() -> bool:
    """Return False. This is the default `Threads.should_stop`."""
    return False


@dataclass(frozen=True)
class Threads:
    """How many threads an evaluation may use, and how to cancel it."""

    count: int | None = None  # None chooses by the usable cores and the amount of work
    should_stop: Callable[[], bool] = never_stop

    def run_parallel(
        self, genome_count: int, work_per_genome: int, job: Callable[[slice, WorkCounter], None]
    ) -> None:
        """Split the genomes into slices, and call `job(slice, counter)` on every thread for each.

        Threads claim batches from the counter, so a delayed thread blocks no other.

        Raises:
            Interrupted: If `should_stop`, which is called before each slice, returns true.
        """
        thread_count = self.count or max(1, genome_count * work_per_genome // _MIN_WORK_PER_THREAD)
        if thread_count > 1 and not self.count:
            thread_count = min(thread_count, count_usable_cores())
        batches_per_thread = max(1, _WORK_PER_SLICE // (work_per_genome * _MAX_BATCH_SIZE))
        slice_size = thread_count * _MAX_BATCH_SIZE * batches_per_thread
        for start in range(0, genome_count, slice_size):
            if self.should_stop():
                raise Interrupted
            genome_slice, counter = slice(start, start + slice_size), np.zeros(1, np.int64)
            futures = [
                _get_thread_pool().submit(job, genome_slice, counter)
                for _ in range(thread_count - 1)
            ]
            job(genome_slice, counter)
            for future in futures:
                if not future.cancel():
                    future.result()


@cache
def _get_thread_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, "kernel")


os.register_at_fork(after_in_child=_get_thread_pool.cache_clear)  # threads do not survive a fork


def count_usable_cores() -> int:
    """Return how many cores this process may use, given its CPU affinity and cgroup quota."""
    if not hasattr(os, "sched_getaffinity"):  # not Linux
        return min(os.cpu_count() or 1, MAX_CORES)
    return min(len(os.sched_getaffinity(0)), read_cpu_quota(), MAX_CORES)


@cache
def read_cpu_quota(process_directory: Path = Path("/proc/self")) -> int:
    """Return the lowest quota of the process's cgroup and its ancestors, in cores, rounded up.

    Without a quota, return `MAX_CORES`. joblib and Dask read only one cgroup, and so miss a limit
    on an enclosing pod or slice.
    """
    try:
        directories = list(_iter_cgroup_directories(process_directory))
    except OSError:
        return MAX_CORES
    return min(map(_read_cgroup_quota, directories), default=MAX_CORES)


def _iter_cgroup_directories(process_directory: Path) -> Iterator[Path]:
    cgroups = {}  # by file system type
    for line in _read_lines(process_directory / "cgroup"):
        _, controllers, name = line.split(":", 2)
        if not controllers:
            cgroups["cgroup2"] = Path(name)
        elif "cpu" in controllers.split(","):
            cgroups["cgroup"] = Path(name)
    for line in _read_lines(process_directory / "mountinfo"):
        mount, _, file_system = line.partition(" - ")
        root, mount_point = mount.split(" ")[3:5]  # a container mounts only its own subtree
        fs_type, *_, options = file_system.split(" ")
        if fs_type in cgroups and (fs_type == "cgroup2" or "cpu" in options.split(",")):
            cgroup = cgroups[fs_type]
            subpath = cgroup.relative_to(root) if cgroup.is_relative_to(root) else Path()
            yield from (mount_point / directory for directory in (subpath, *subpath.parents))


def _read_lines(path: Path) -> list[str]:
    return [os.fsdecode(line) for line in path.read_bytes().splitlines()]


def _read_cgroup_quota(directory: Path) -> int:
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # cgroup v2, then v1
        with suppress(OSError):
            quota, period = " ".join((directory / name).read_text() for name in names).split()
            if quota not in ("max", "-1"):
                return math.ceil(int(quota) / int(period))
    return MAX_CORES
