"""`ObservationLayout` is the only source of the walker's observation order."""

import numpy as np

from tui_evo import Run
from tui_evo.networks.base import GenomeBatch
from tui_evo.networks.mlp import MlpSpec
from tui_evo.parallel.threads import Threads
from tui_evo.worlds.walker.observations import (
    CLOCK,
    CONTACT,
    STRAIN,
    BodyPart,
    ObservationLayout,
    Sensor,
)
from tui_evo.worlds.walker.topology import MASS_COUNT, MASS_ROWS, METRIC_ROWS, Y
from tui_evo.worlds.walker.world import Walker


def measure_heights(parameters, rows, topology, constants, output):
    for index in range(topology[MASS_COUNT]):
        output[index] = rows[METRIC_ROWS + MASS_ROWS * index + Y]


HEIGHT = Sensor("height", BodyPart.MASS, "{count} heights.", get_kernel=lambda: measure_heights)


class ReorderedWalker(Walker):
    sensors = CONTACT, HEIGHT, STRAIN, CLOCK


def create_random_batch(world):
    network = MlpSpec(spaces=world.spaces)
    weights = np.random.default_rng(0).uniform(-1, 1, (1, network.genome_size))
    return GenomeBatch(network, weights.astype(np.float32))


def test_layout_names_observations_in_sensor_order():
    layout = ObservationLayout([CONTACT, CLOCK, STRAIN], [0, 7], [(7, 0)])
    expected = "contact 0", "contact 7", "clock sine", "clock cosine", "strain 7-0"
    assert layout.spaces.observation_names == expected
    assert layout.slices[CLOCK] == slice(2, 4)
    masses = [layout.find_masses(name) for name in (*expected, "spring 7-0", "unit 1")]
    assert masses == [[0], [7], [], [], [7, 0], [7, 0], []]


def test_sensor_kernel_writes_its_named_observations():
    world = ReorderedWalker()
    trace = world.record_trace(create_random_batch(world))
    for mass in range(len(world.body.masses)):
        column = world.spaces.observation_names.index(f"height {mass}")
        np.testing.assert_array_equal(trace.observations[:, column], trace.state[f"y{mass}"])


def test_weights_inherited_by_name_give_the_same_actions():
    old_world, new_world = Walker(), ReorderedWalker()
    old_batch, network = create_random_batch(old_world), MlpSpec(spaces=new_world.spaces)
    weights = network.inherit_weights(old_batch.network, old_batch.genomes[0], network.spaces.names)
    expected = old_world.record_trace(old_batch).actions[:10]
    actual = new_world.record_trace(GenomeBatch(network, weights[None])).actions[:10]
    np.testing.assert_allclose(actual, expected, atol=1e-4)  # the sums run in another order


def test_evolving_body_with_added_sensor_reproduces_its_fitness():
    run = Run(ReorderedWalker(body="random"), evolve_body=True, population=16)
    for _ in range(5):
        run.step()
    champion = run.champion
    assert champion.world.score(champion.batch, Threads(1))[0] == champion.fitness
