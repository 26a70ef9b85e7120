"""The ancestry of runs in which the body evolves."""

from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from tests.support.lineage import get_diversity_samples, get_family_line, preview_next_generation
from tests.support.search import create_body_run
from tui_evo import Run
from tui_evo.analysis.explanations import explain_offspring
from tui_evo.cli.commands.export import command
from tui_evo.render import film


@pytest.mark.parametrize("strategy", ["ga", "es", "map-elites"])
def test_resume_preserves_the_family_line_and_topology_samples(strategy):
    uninterrupted = create_body_run(9, strategy)
    uninterrupted.save("a.run")
    resumed = Run.load("a.run")
    for _ in range(6):
        resumed.step()
        uninterrupted.step()
    assert get_family_line(resumed) == get_family_line(uninterrupted)
    assert get_diversity_samples(resumed) == get_diversity_samples(uninterrupted)
    generation, _, labels, _ = get_diversity_samples(resumed)[8]
    assert (generation, set(labels)) == (
        9,
        set(Run.load("a.run").state.population.species.tolist()),
    )


def test_es_restart_descends_from_the_elite_that_it_mutated(monkeypatch):
    monkeypatch.setattr("tui_evo.strategies.es.BodyEvolutionStrategy.check_ages", [3] * 20)
    monkeypatch.setattr("tui_evo.strategies.es._run_restart_check", lambda *_: False)
    run, parents = create_body_run(1, "es"), []
    encoding = run.state.encoding
    mutate_morphology = encoding.mutate_morphology

    def record_parent(genome, count, *arguments):
        if count or arguments[1:]:  # skip `find_parent`'s calls: no mutation and no `inherit`
            parents.append(genome.copy())
        return mutate_morphology(genome, count, *arguments)

    monkeypatch.setattr(encoding, "mutate_morphology", record_parent)
    for _ in range(6):
        run.step()
        run.step()
        steps = explain_offspring(preview_next_generation(run), 0)
        assert [step.name for step in steps[-2:]] == ["Restart", "Body"]
        run.step()
        tree = run.state.ancestry.flush_pending_generations(encoding).tree
        assert np.array_equal(tree.genomes[tree.pool.parents[0]], parents[-1])


def test_export_command_writes_the_same_ancestry_gif_as_the_api(monkeypatch):
    monkeypatch.setattr(film, "FRAME_MILLISECONDS", 1500)
    run = create_body_run(8)
    run.save("a.run")
    film.export_ancestry_gif(run.state, "python.gif")
    assert CliRunner().invoke(command, ["a.run", "line.gif", "--ancestry"]).exit_code == 0
    assert Path("line.gif").read_bytes() == Path("python.gif").read_bytes()
