"""neat-python on XOR, two poles and Flappy Bird, each written for speed in plain Python.

A task takes a network and the generation, and returns its fitness, its steps and whether it solves.
"""

import random
from functools import lru_cache
from math import cos, radians, sin
from pathlib import Path
from tempfile import TemporaryDirectory

import neat

FAILURE_ANGLE, LONG_TRIAL = radians(36), 100_000
COURSES, PIPES = 4, 25
FRAMES = (500 + 270 * PIPES - 120) // 3  # until the bird reaches the pipe after the last


def evaluate_xor(network, _generation):
    errors = [
        abs(network.activate(bits)[0] - (bits[0] ^ bits[1]))
        for bits in ((0, 0), (0, 1), (1, 0), (1, 1))
    ]
    return (4 - sum(errors)) ** 2, 4, max(errors) < 0.5


def compute_accelerations(force, long, long_spin, short, short_spin):
    long_sin, long_cos, short_sin, short_cos = sin(long), cos(long), sin(short), cos(short)
    long_fall, short_fall = 4e-5 * long_spin - 9.8 * long_sin, 4e-3 * short_spin - 9.8 * short_sin
    force += 0.05 * long_spin * long_spin * long_sin + 0.075 * long_cos * long_fall
    force += 0.0005 * short_spin * short_spin * short_sin + 0.0075 * short_cos * short_fall
    cart = force / (1.11 - 0.075 * long_cos * long_cos - 0.0075 * short_cos * short_cos)
    return cart, -1.5 * (cart * long_cos + long_fall), -15 * (cart * short_cos + short_fall)


def step_runge_kutta(force, x, speed, long, long_spin, short, short_spin, dt=0.01):
    half, sixth = dt / 2, dt / 6
    cart1, long1, short1 = compute_accelerations(force, long, long_spin, short, short_spin)
    long_spin2, short_spin2 = long_spin + half * long1, short_spin + half * short1
    cart2, long2, short2 = compute_accelerations(
        force, long + half * long_spin, long_spin2, short + half * short_spin, short_spin2
    )
    long_spin3, short_spin3 = long_spin + half * long2, short_spin + half * short2
    cart3, long3, short3 = compute_accelerations(
        force, long + half * long_spin2, long_spin3, short + half * short_spin2, short_spin3
    )
    long_spin4, short_spin4 = long_spin + dt * long3, short_spin + dt * short3
    cart4, long4, short4 = compute_accelerations(
        force, long + dt * long_spin3, long_spin4, short + dt * short_spin3, short_spin4
    )
    return (
        x + dt * (speed + sixth * (cart1 + cart2 + cart3)),
        speed + sixth * (cart1 + 2 * (cart2 + cart3) + cart4),
        long + dt * (long_spin + sixth * (long1 + long2 + long3)),
        long_spin + sixth * (long1 + 2 * (long2 + long3) + long4),
        short + dt * (short_spin + sixth * (short1 + short2 + short3)),
        short_spin + sixth * (short1 + 2 * (short2 + short3) + short4),
    )


def evaluate_poles(network, _generation):
    state = 0.0, 0.0, radians(1), 0.0, 0.0, 0.0
    for step in range(LONG_TRIAL):
        x, speed, long, long_spin, short, short_spin = state
        senses = x / 4.8, speed / 2, long / 0.52, long_spin / 2, short / 0.52, short_spin / 2
        force = 20 * network.activate(senses)[0] - 10
        state = step_runge_kutta(force, *step_runge_kutta(force, *state))
        if abs(state[0]) > 2.4 or abs(state[2]) > FAILURE_ANGLE or abs(state[4]) > FAILURE_ANGLE:
            return step, step + 1, False
    return LONG_TRIAL, LONG_TRIAL, True


@lru_cache(maxsize=1)
def get_courses(generation):
    from tui_evo.worlds.flappy.kernel import create_courses as gap_tops
    from tui_evo.worlds.flappy.rules import LEVELS

    return gap_tops(LEVELS["arcade"], (0, generation), COURSES, PIPES).tolist()


def simulate_flight(network, tops):
    y, speed, left, pipe = 256.0, 0.0, 500, 0
    for frame in range(FRAMES):
        if left + 50 <= 80:
            left, pipe = left + 270, pipe + 1
        top = tops[pipe]
        flap, glide = network.activate(
            (y / 64 - 4, (top + 60) / 64 - 4, (left + 25) / 500 - 0.5, speed / 10)
        )
        speed = (-6 if flap > glide else speed) + 0.3
        y, left = y + speed, left - 3
        if not 15 <= y <= 497 or (30 < left < 120 and not top + 15 <= y <= top + 105):
            return frame
    return FRAMES


def evaluate_flappy(network, generation):
    frames = sum(simulate_flight(network, tops) for tops in get_courses(generation))
    return frames / COURSES, frames, frames == COURSES * FRAMES


TASKS = {
    "xor": (evaluate_xor, 2, 1),
    "poles": (evaluate_poles, 6, 1),
    "flappy": (evaluate_flappy, 4, 2),
}


def iter_generations(name, population, seed):
    """Yield, for each generation, its trials, their steps and whether any genome solved."""
    task, senses, controls = TASKS[name]
    text = (Path(__file__).parent / "neat_peer.ini").read_text()
    with TemporaryDirectory() as directory:
        file = Path(directory) / "config"
        file.write_text(text.format(population=population, senses=senses, controls=controls))
        component_classes = neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
        config = neat.Config(neat.DefaultGenome, *component_classes, str(file))
    random.seed(seed)
    peer_population, results = neat.Population(config), []

    def evaluate(genomes, _config):
        results.clear()
        for _, genome in genomes:
            network = neat.nn.FeedForwardNetwork.create(genome, config)
            genome.fitness, steps, solves = task(network, peer_population.generation)
            results.append((steps, solves))

    def yield_generations():
        while True:
            peer_population.run(evaluate, 1)
            steps, solves = zip(*results, strict=True)
            yield len(results), sum(steps), any(solves)

    return yield_generations()
