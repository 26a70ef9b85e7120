"""Compiles the default world's largest kernel on another core while the app starts."""

lazy import numpy as np

from tui_evo.jit.compiler_process import CompileRequest, compiler_client
lazy from tui_evo.jit.batches import NO_TRAJECTORY, allocate_scratch
lazy from tui_evo.networks.base import CompiledNetwork
lazy from tui_evo.worlds.walker.config import DISTANCE_ONLY, create_config
lazy from tui_evo.worlds.walker.kernel import get_step_routines, run_episodes
lazy from tui_evo.worlds.walker.world import Walker


def start_precompilation() -> None:
    """Ask the compiler process for the walker's kernel, unless it is cached. Return at once."""
    request = CompileRequest(__name__, compile_walker_kernel.__name__)
    compiler_client.start_precompile("run_episodes", request)


def compile_walker_kernel() -> None:
    """Call the kernel with zero genomes, which needs no network code; that compiles in parallel."""
    config = create_config(Walker().body)
    empty_network = CompiledNetwork(np.empty((0, 0), np.float32), np.zeros(1, np.int64), 0, 0, 0)
    counter, routines = np.zeros(1, np.int64), get_step_routines(config.topology, DISTANCE_ONLY, 0)
    run_episodes(
        empty_network,
        counter,
        allocate_scratch(0),
        routines,
        config.parameters[0],
        config.clock,
        NO_TRAJECTORY,
        NO_TRAJECTORY,
    )
