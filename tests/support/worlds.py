"""A minimal world, for tests of what every world must support."""

import numpy as np

from tui_evo.jit.lanes import LANES
from tui_evo.networks.base import GenomeBatch
from tui_evo.networks.inference import BatchPolicy
from tui_evo.networks.spaces import SpaceSpec
from tui_evo.settings import Number
from tui_evo.worlds.base import World


class Hover(World):
    """Implements only what `World` requires, with its own range for gravity."""

    name = "hover"
    summary = "a rocket learns to hold its height"
    spaces = SpaceSpec(observation_names=("height", "speed"), action_names=("thrust",))
    SETTINGS = (Number("gravity", 0.0, "The pull downwards.", -1.0, 0.05),)

    def score(self, batch, threads):
        chunks = np.split(batch.genomes, range(LANES, len(batch), LANES))
        return np.concatenate(
            [self._simulate(GenomeBatch(batch.network, chunk)) for chunk in chunks]
        )

    def _simulate(self, batch):
        policy, height, speed = BatchPolicy(batch), np.ones(len(batch)), np.zeros(len(batch))
        for _ in range(4):
            [thrust] = policy.compute_outputs(np.column_stack([height, speed])).T
            speed += 0.3 * (thrust - self.settings["gravity"])
            height += 0.3 * speed
        return -abs(height)
