"""Worlds, runs and genomes for the tests of strategies, encodings and explanations."""

from functools import cache

import numpy as np

from tests.support.runs import create_evolved_run
from tui_evo import Walker, load_world
from tui_evo.analysis.explanations import explain_offspring
from tui_evo.genomes.kernels import NeatVariationParams
from tui_evo.genomes.neat import NeatEncoding
from tui_evo.jit.lanes import LANES
from tui_evo.networks.neat import NeatNetworkSpec
from tui_evo.networks.spaces import SpaceSpec
from tui_evo.worlds.base import World
from tui_evo.worlds.capabilities import HasDescriptors, Solvable


class ObjectiveWorld(World, HasDescriptors):
    """A world with the walker's spaces, whose scores are `objective(genomes)`."""

    name = "objective"
    summary = "scores genomes with a function"
    spaces, descriptors = Walker().spaces, Walker.descriptors

    def __init__(self, objective=lambda genomes: genomes[:, 0]):
        super().__init__()
        self.objective = objective

    def score(self, batch, threads):
        return self.objective(batch.genomes).astype(float)

    def evaluate_with_descriptors(self, batch, key, threads):
        scores = self.score(batch, threads)
        return scores, np.where(np.isfinite(scores)[:, None], batch.genomes[:, :2], np.nan)


class Parabola(World, HasDescriptors):
    """Fit y = x² - 0.5, which needs nonzero biases. `score` assumes the default network."""

    name = "parabola"
    summary = "fits a parabola"
    spaces = SpaceSpec(observation_names=("x",), action_names=("y",))
    descriptors = Walker.descriptors

    def score(self, batch, threads):
        x, genes = np.linspace(-1, 1, 21), batch.genomes.astype(float)[..., None]
        hidden = np.tanh(genes[:, 0:16:2] * x + genes[:, 1:16:2])
        y = np.tanh((hidden * genes[:, 16:24]).sum(axis=1) + genes[:, 24])
        return -((y - x * x + 0.5) ** 2).sum(axis=1)

    def evaluate_with_descriptors(self, batch, key, threads):
        return self.score(batch, threads), batch.genomes[:, :2]


class SolvableParabola(Parabola, Solvable):
    """A `Parabola` with a solved criterion that is never met."""

    def is_solved_by(self, batch, fitness):
        return False


def create_body_run(generation_count, strategy="ga", population=16):
    """Return a walker run with an evolving body, after `generation_count` generations."""
    return create_evolved_run(
        Walker(), generation_count, strategy=strategy, population=population, evolve_body=True
    )


@cache
def grow_neat_genomes(generation_count, input_count=3, output_count=2, **settings):
    """Return a NEAT encoding and `LANES` genomes, varied at high structural mutation rates."""
    names = (tuple(f"n{index}" for index in range(count)) for count in (input_count, output_count))
    network = NeatNetworkSpec(spaces=SpaceSpec(*names), **settings)
    encoding = NeatEncoding(load_world("xor"), network)
    genomes = encoding.init_population(LANES, (1, 0))
    parents = np.column_stack([np.arange(LANES), np.roll(np.arange(LANES), 1)])
    params = NeatVariationParams(add_node_rate=0.5, add_link_rate=0.8)
    for generation in range(generation_count):
        key = 1, generation
        genomes = encoding.create_offspring_with_params(genomes, parents, key, params, 0)
    return encoding, genomes


def get_first_figure(preview, child, step_name):
    """Return the first figure of the step `step_name` in the explanation of offspring `child`."""
    steps = explain_offspring(preview, child)
    return next(step for step in steps if step.name == step_name).figures[0]
