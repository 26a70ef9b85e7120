"""Generalization of car champions to unseen tracks."""

from benchmarks.ga import evolve_for_trials
from benchmarks.measure import report
from tui_evo.worlds.examples import car
from tui_evo.worlds.kit.loading import load_class_from_module

TRIALS, SEEDS, UNSEEN_TRACK_COUNT = 20_000, range(101, 111), 100

if __name__ == "__main__":
    world_class = load_class_from_module(car)
    other_worlds = [
        world_class(track=track) for track in range(1001, 1008)
    ]  # each is evaluated on 16 tracks
    for seed in SEEDS:
        champion = evolve_for_trials(world_class(), TRIALS, seed=seed, threads=1).champion
        final_states = [
            end.state for world in other_worlds for end in world.compute_endings(champion.batch)
        ][:UNSEEN_TRACK_COUNT]
        finished, crashed = (
            sum(end.laps >= 1 for end in final_states),
            sum(end.crashed for end in final_states),
        )
        measured = f"{finished} ({crashed:.0f} crashes; fitness {champion.fitness:.2f})"
        report(f"seed {seed}: unseen tracks finished, of {UNSEEN_TRACK_COUNT}", measured, "90")
