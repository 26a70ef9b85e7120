"""Whole generations against scoring alone, and threads against one."""

from concurrent.futures import ThreadPoolExecutor

from benchmarks.measure import create_random_genomes, measure_best_times, report
from tui_evo import Flappy, Run, Walker


def repeat_call(call, population: int):
    """Return a function that repeats `call` often enough to average out timing noise."""
    return lambda: [call() for _ in range(max(2048 // max(population, 32), 1))]


def compare_with_evaluate(strategy: str, population: int, threads: int | None) -> float:
    world, genomes = Walker(), create_random_genomes(population, Walker().genome_size)
    run = Run(world, strategy=strategy, population=population, threads=threads)
    evaluate_time, generation_time = measure_best_times(
        repeat_call(lambda: world.evaluate(genomes, threads), population),
        repeat_call(run.step, population),
    )
    return evaluate_time / generation_time


def compare_with_one_thread(world, population: int, threads: int | None) -> float:
    runs = [Run(world, population=population, threads=count) for count in (1, threads)]
    rounds = 40 if population < 10_000 else 4
    one, more = measure_best_times(
        *(repeat_call(run.step, population) for run in runs), rounds=rounds
    )
    return one / more


if __name__ == "__main__":
    for strategy in ("ga", "es", "map-elites"):
        fractions = [
            compare_with_evaluate(strategy, size, n) for size in (64, 4096) for n in (1, None)
        ]
        report(
            f"{strategy}: populations 64 and 4,096, on 1 and default threads",
            " ".join(f"{fraction:.0%}" for fraction in fractions),
            {"ga": "80%", "map-elites": "85%"}.get(strategy, ""),
        )
    genomes = create_random_genomes(1024, Walker().genome_size)
    world, pool, many = Walker(), ThreadPoolExecutor(2), create_random_genomes(8 * 1024, 158)
    one, two, separate_time = measure_best_times(
        *(lambda n=n: world.evaluate(genomes, n) for n in (1, 2)),
        lambda: [*pool.map(lambda _: world.evaluate(many, 1), range(2))],
        rounds=100,
    )
    report(
        "this machine's limit: two long, separate jobs at once",
        f"{2 * 8 * one / separate_time:.2f}×",
    )
    report("two threads against one, 1,024 genomes: evaluate", f"{one / two:.2f}×", "1.8×")
    report("  whole generations", f"{compare_with_one_thread(world, 1024, 2):.2f}×", "1.8×")
    for world in (Walker(), Flappy()):
        sizes = 4, 33, 64, 100, 256, 4096, 100_000
        gains = (f"{size:,}: {compare_with_one_thread(world, size, None):.2f}" for size in sizes)
        report(f"{world.name}, default threads against one", "  ".join(gains), "1")
