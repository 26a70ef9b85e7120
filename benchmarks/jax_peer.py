"""The walker in JAX, tuned for a CPU: genomes on the last axis, and the body unrolled."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from tui_evo.bodies.body import Body

RATE = 120


def create_evaluator(body: Body) -> Callable[[np.ndarray], jax.Array]:
    points = np.array(body.masses, np.float32)
    points[:, 1] -= points[:, 1].min()
    rest_lengths = [math.dist(body.masses[a], body.masses[b]) for a, b in body.links]
    spring_count = len(body.springs)
    split = 8 * (3 + spring_count + len(points))
    angles = np.arange(6 * RATE) * (2 * np.pi * 1.5 / RATE)
    clock = np.column_stack([np.sin(angles), np.cos(angles)]).astype(np.float32)

    def apply_dense_layer(weights, values):
        total = weights[:, 0] * values[0]
        for index in range(1, len(values)):
            total += weights[:, index] * values[index]
        return jnp.tanh(total + weights[:, -1])

    def advance(hidden_weights, output_weights, state, phase):
        x, y, vx, vy = state
        links = []
        for a, b in body.links:
            dx, dy = x[b] - x[a], y[b] - y[a]
            length = jnp.sqrt(dx * dx + dy * dy + 1e-12)
            links.append((length, dx / length, dy / length))
        observations = [phase[0], phase[1]]
        observations += [links[index][0] / rest_lengths[index] - 1 for index in range(spring_count)]
        observations += [(y[index] <= 0) * 1.0 for index in range(len(points))]
        outputs = apply_dense_layer(output_weights, apply_dense_layer(hidden_weights, observations))
        new_vx, new_vy = list(vx), list(vy)
        for index, ((a, b), (length, ux, uy)) in enumerate(zip(body.links, links, strict=True)):
            rest = (
                rest_lengths[index] * (1 + 0.25 * outputs[index])
                if index < spring_count
                else rest_lengths[index]
            )
            separation_speed = (vx[b] - vx[a]) * ux + (vy[b] - vy[a]) * uy
            impulse = (1 / RATE) * (body.stiffness * (length - rest) + 4 * separation_speed)
            new_vx[a], new_vy[a] = new_vx[a] + impulse * ux, new_vy[a] + impulse * uy
            new_vx[b], new_vy[b] = new_vx[b] - impulse * ux, new_vy[b] - impulse * uy
        vx, vy = jnp.stack(new_vx), jnp.stack(new_vy) - 9.8 / RATE
        push = jnp.maximum(-y * RATE - vy, 0)
        vx, vy = vx - jnp.clip(vx, -0.9 * push, 0.9 * push), vy + push
        return x + vx * (1 / RATE), jnp.where(push > 0, 0, y + vy * (1 / RATE)), vx, vy

    def simulate(genomes, start, phases):
        count = len(genomes)
        layers = genomes.T[:split].reshape(8, -1, count), genomes.T[split:].reshape(-1, 9, count)
        state = tuple(jnp.broadcast_to(part, (len(points), count)) for part in start)
        return jax.lax.scan(lambda s, phase: (advance(*layers, s, phase), None), state, phases)[0]

    rest = np.zeros_like(points[:, :1])
    start = points[:, :1], points[:, 1:], rest, rest
    settled = simulate(jnp.zeros((1, split + 9 * spring_count)), start, clock[:RATE])
    return jax.jit(lambda genomes: simulate(genomes, settled, clock)[0].mean(0) - settled[0].mean())
