"""Creates genomes and exported policies for Gymnasium worlds."""

import numpy as np

from tui_evo.export.policy_source import generate_python_source
from tui_evo.networks.base import GenomeBatch


def create_gym_batch(world, count=1):
    """Return `count` reproducible random genomes for the default network of `world`."""
    genomes = np.random.default_rng(5).normal(size=(count, world.genome_size))
    return GenomeBatch(world.default_network, genomes)


def load_exported_policy(batch):
    """Return the policy that the Python export of the first genome of `batch` defines."""
    module = {}
    exec(generate_python_source(batch.network.build_graph(batch.genomes[0]), "a test"), module)
    return module["Policy"]()
