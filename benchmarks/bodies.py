"""Trial time by body size and terrain, and a large body against JAX."""

from benchmarks.measure import create_random_genomes, measure_best_times, report, use_one_core
from benchmarks.walker import compare_with_jax
from tests.support.bodies import create_truss_walker
from tui_evo import Walker


def measure_trial_times(worlds: list[Walker], count: int) -> list[float]:
    batches = [create_random_genomes(count, world.genome_size) for world in worlds]
    calls = [
        lambda w=w, b=b: w.evaluate(b, threads=1) for w, b in zip(worlds, batches, strict=True)
    ]
    return [time / count for time in measure_best_times(*calls, rounds=10)]


if __name__ == "__main__":
    use_one_core()
    worlds = [
        Walker(),
        create_truss_walker(3),
        create_truss_walker(12),
        create_truss_walker(30),
        create_truss_walker(100),
        create_truss_walker(256),
        create_truss_walker(256, 4, 1),
    ]
    for world, time in zip(worlds, measure_trial_times(worlds, 128), strict=True):
        part_count = world.genome_size + len(world.body.links)
        report(
            f"{world.body.name}: {part_count:,} genes and links",
            f"{time / part_count * 1e9:.1f} ns each",
        )
    variants = [{"terrain": name} for name in ("slope", "hills", "steps", "rough")] + [
        {"objective": "jump"}
    ]
    default_time, *times = measure_trial_times(
        [Walker(), *(Walker(**each) for each in variants)], 1024
    )
    for settings, time in zip(variants, times, strict=True):
        report(f"time with {settings} against the default", f"{time / default_time:.2f}×")
    compare_with_jax(create_truss_walker(30), (32, 64, 128, 256, 512), "2×", rounds=5)
