"""python -m benchmarks [NAME ...]: each benchmark runs alone, in a process of its own."""

import compileall
import os
import subprocess
import sys
import tempfile

import tui_evo

DEFAULT_BENCHMARKS = ["walker", "bodies", "flappy", "generations", "app", "launch", "to_35"]
SLOW_BENCHMARKS = [
    "ga",
    "networks",
    "search_tuning",
    "search",
    "map_elites",
    "robust",
    "gaits",
    "flappy_learning",
    "link",
    "visits",
    "ancestry",
    "endurance",
    "experiments",
    "sweep",
    "car",
    "cma_peer",
    "gym",
    "neat",
    "neat_speed",
    "novelty",
    "poles",
    "classroom",
    "solid",
    "evolving_bodies",
]

ALL_BENCHMARKS = DEFAULT_BENCHMARKS + SLOW_BENCHMARKS

if __name__ == "__main__":
    names = sys.argv[1:] or DEFAULT_BENCHMARKS
    if unknown := set(names) - set(ALL_BENCHMARKS):
        sys.exit(f"no benchmark {', '.join(unknown)}; there are {', '.join(ALL_BENCHMARKS)}")
    compileall.compile_dir(tui_evo.__path__[0], quiet=1)  # as installing does for every library
    for name in names:
        print(f"\n{name}", flush=True)
        with tempfile.TemporaryDirectory() as home:
            env = {**os.environ, "XDG_STATE_HOME": home, "XDG_CONFIG_HOME": home}
            subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], env=env, check=True)
