"""gymnax with a network of 8 hidden units, under jit, vmap and scan. It does not import tui-evo.

Given a task, it prints the steps a second, at the best batch size, of `step` and of `step_env`.
The first also computes a reset at every step, and the second does not.
"""

import sys
from time import process_time

import gymnax
import jax
import jax.numpy as jnp

OUTPUTS = {
    "CartPole-v1": (1, lambda out: (out[0] > 0).astype(jnp.int32)),
    "Acrobot-v1": (3, jnp.argmax),
    "MountainCarContinuous-v0": (1, lambda out: out),
}


def measure_steps_per_second(task, method, batch):
    (env, params), (outputs, to_action) = gymnax.make(task), OUTPUTS[task]
    steps, observation_size = params.max_steps_in_episode, env.observation_space(params).shape[0]

    def run_episode(key, weights):
        def step(carry, _):
            observation, state, total, alive = carry
            hidden = jnp.tanh(observation @ weights[0] + weights[1])
            action = to_action(jnp.tanh(hidden @ weights[2] + weights[3]))
            observation, state, reward, is_done, *_ = getattr(env, method)(
                key, state, action, params
            )
            return (observation, state, total + reward * alive, alive & ~is_done), None

        return jax.lax.scan(step, (*env.reset(key, params), 0.0, True), length=steps)[0][2]

    key, shapes = jax.random.key(0), ((observation_size, 8), (8,), (8, outputs), (outputs,))
    weights = [jax.random.uniform(key, (batch, *shape), minval=-1) for shape in shapes]
    play, keys, times = jax.jit(jax.vmap(run_episode)), jax.random.split(key, batch), []
    for _ in range(4):
        start = process_time()
        play(keys, weights).block_until_ready()
        times.append(process_time() - start)
    return batch * steps / min(times[1:])


if __name__ == "__main__":
    for method in ("step", "step_env"):
        print(
            max(
                measure_steps_per_second(sys.argv[1], method, batch)
                for batch in (64, 256, 1024, 4096)
            )
        )
