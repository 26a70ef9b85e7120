"""The time overhead of recording ancestry, and its size in a long run."""

from unittest.mock import patch

from benchmarks.measure import measure_best_times, report, use_one_core
from tui_evo import Run, Walker
from tui_evo.evolution.lineage import Ancestry


def evolve(generations: int, **settings: object) -> Run:
    run = Run(Walker(), threads=1, **settings)
    for _ in range(generations):
        run.step()
    return run


def evolve_unrecorded(generations: int) -> None:
    with patch.object(Ancestry, "add_generation", lambda self, *_: self):
        evolve(generations)


if __name__ == "__main__":
    use_one_core()
    recorded, plain = measure_best_times(
        lambda: evolve(960), lambda: evolve_unrecorded(960), rounds=12
    )
    report("ancestry adds to a default generation", f"{recorded / plain - 1:.1%}", "5%")
    state = evolve(100_000, population=8).state
    kept = len(state.ancestry.flush_pending_generations(state.encoding).tree.genomes)
    report("after 100,000 generations: ancestors kept", f"{kept}", "512")
