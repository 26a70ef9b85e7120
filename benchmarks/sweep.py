"""Every feature's time on small and large inputs, to show where the worst gap is."""

import contextlib
import os
import resource
from functools import partial

from benchmarks.measure import measure_best_times, report
from tests.support.bodies import create_truss_walker
from tui_evo import Champion, Flappy, Run, UserError, Walker
from tui_evo.analysis.generalization import run_exam
from tui_evo.parallel.threads import Threads
from tui_evo.render.film import export_gif
from tui_evo.strategies import STRATEGIES


def measure_strategies(world, population: int) -> None:
    fractions = []
    for strategy in STRATEGIES:
        try:
            run = Run(world, strategy=strategy, population=population)
        except UserError:
            fractions.append(f"{strategy} refused")
            continue
        run.step()
        train = partial(
            run.state.encoding.evaluate_training, run.state.population.genomes, (1, 1), Threads()
        )
        generation_time, trials = measure_best_times(
            run.step, train, rounds=2 if population > 999 else 5
        )
        fractions.append(f"{strategy} {trials / generation_time:.0%}")
    report(f"  population {population:,}: trials' share of a generation", ", ".join(fractions))


def measure_features(world) -> None:
    run = Run(world)
    champion = run.step().champion
    calls = {
        "save": partial(champion.save, "c.json"),
        "open": partial(Champion.load, "c.json"),
        "save run": partial(run.save, "r.run"),
        "resume": partial(Run.load, "r.run"),
        "brain": partial(world.record_trace, champion.batch),
        "exam": partial(run_exam, champion),
        "GIF": partial(export_gif, champion, "c.gif"),
    }
    times = zip(calls, measure_best_times(*calls.values(), rounds=1), strict=True)
    report("  milliseconds", ", ".join(f"{name} {time * 1000:,.0f}" for name, time in times))


if __name__ == "__main__":
    cases = {
        "box": (Walker(), (4, 64, 100_000)),
        "flappy": (Flappy(), (4, 64, 100_000)),
        "3 masses": (
            create_truss_walker(3).replace_settings(terrain="rough", objective="jump"),
            (64,),
        ),
        "256 masses": (
            create_truss_walker(256, 4, 1).replace_settings(terrain="steps", objective="upright"),
            (4, 64),
        ),
    }
    with contextlib.chdir(os.environ["XDG_STATE_HOME"]):
        for name, (world, populations) in cases.items():
            print(f"  {name}")
            for population in populations:
                measure_strategies(world, population)
            measure_features(world)
    report(
        "peak memory", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB", "600"
    )
