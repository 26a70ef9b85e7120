"""Creates runs, genomes and child processes for tests."""

import os
import subprocess
import sys

import numpy as np

from tests.support.paths import ROOT
from tui_evo import Run
from tui_evo.networks.base import GenomeBatch


def run_in_new_process(code, **env):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env={**os.environ, **env}, cwd=ROOT, text=True)


def create_evolved_run(world, generations, **settings):
    run = Run(world, **settings)
    for _ in range(generations):
        run.step()
    return run


def create_batch(world, genomes):
    return GenomeBatch(world.default_network, genomes)


def create_genomes(world, count, spread=1.0):
    """Return fixed genomes that depend on no library's random number generator."""
    index = np.arange(count * world.genome_size, dtype=np.int64)
    values = (index * index * 7919 + index * 104729) % 2003 / 1001 - 1
    return (spread * values).reshape(count, -1).astype(np.float32)
