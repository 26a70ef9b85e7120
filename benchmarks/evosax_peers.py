"""evosax's strategies, driving any function that scores genomes."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from evosax.algorithms import PGPE, Open_ES, Sep_CMA_ES


class Peer(NamedTuple):
    name: str
    population: int
    deviation: float
    rate: float = 0.0  # Adam's

    def __str__(self) -> str:
        rate = f", Adam {self.rate}" if self.rate else ""
        return f"{self.name} ({self.population}, deviation {self.deviation}{rate})"


@cache
def compile_peer(peer: Peer, gene_count: int) -> tuple[Callable, Callable]:
    """Return jitted functions that initialize a search, and that run `tell` and then `ask`."""
    zeros, adam = jnp.zeros(gene_count), optax.adam(peer.rate)
    if peer.name == "Open-ES":
        schedule = optax.constant_schedule(peer.deviation)
        search = Open_ES(peer.population, zeros, optimizer=adam, std_schedule=schedule)
        params = search.default_params
    else:
        pgpe = peer.name == "PGPE"
        search = PGPE(peer.population, zeros, adam) if pgpe else Sep_CMA_ES(peer.population, zeros)
        params = search.default_params.replace(std_init=jnp.float32(peer.deviation))

    def ask(key, state):
        key, ask_key = jax.random.split(key)
        genomes, state = search.ask(ask_key, state, params)
        return (key, state, genomes), jnp.clip(genomes, -5, 5)

    def init_search(seed):
        key = jax.random.key(seed)
        return ask(key, search.init(key, zeros, params))

    def advance(carry, scores):
        key, state, genomes = carry
        return ask(key, search.tell(key, genomes, -scores, state, params)[0])

    return jax.jit(init_search), jax.jit(advance)


def iter_best_scores(
    peer: Peer, evaluate: Callable, gene_count: int, seed: int, trials: int
) -> Iterator[float]:
    """Yield the best score so far after each generation."""
    init_search, advance = compile_peer(peer, gene_count)
    (carry, genomes), best = init_search(seed), -np.inf
    for _ in range(0, trials, peer.population):
        if not np.isfinite(genomes).all():  # Sep-CMA-ES can diverge in a long run
            return
        scores = np.asarray(evaluate(genomes), np.float32)
        yield (best := max(best, scores.max()))
        carry, genomes = advance(carry, scores)
