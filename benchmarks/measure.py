"""Timing and reporting for a noisy machine."""

import os
from collections.abc import Callable
from time import perf_counter

import numpy as np


def use_one_core() -> None:
    """Call before importing JAX, which sizes its thread pool at import."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def measure_best_times(*calls: Callable[[], object], rounds: int = 25) -> list[float]:
    """Return each call's best time in seconds. Calls alternate, so noise affects all equally."""
    times = np.empty((rounds + 1, len(calls)))
    for row in times:
        for column, call in enumerate(calls):
            start = perf_counter()
            call()
            row[column] = perf_counter() - start
    return list(times[1:].min(axis=0))  # the first round may compile


def create_random_genomes(count: int, gene_count: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(-1, 1, (count, gene_count)).astype(np.float32)


def report(label: str, measured: str, target: str = "") -> None:
    print(f"  {label:<58} {measured}" + (f"   (target: {target})" if target else ""), flush=True)
