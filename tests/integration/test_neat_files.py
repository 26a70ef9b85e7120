"""NEAT networks in champion files, run files, exports and sessions."""

import json
import runpy

import numpy as np
import pytest

from tests.support.paths import DATA_DIRECTORY
from tests.support.search import grow_neat_genomes
from tui_evo import Champion, Run, UserError, load_world
from tui_evo.networks.neat import NeatNetworkSpec
from tui_evo.networks.neat_layout import FIRST_OUTPUT_ID
from tui_evo.storage.autosave import Autosave
from tui_evo.ui.preferences import PACE
from tui_evo.ui.session import Session

NEAT_CHAMPION = DATA_DIRECTORY / "champion-2-neat.json"
XOR = load_world("xor")


def create_link(source, target, weight=1):
    return {"from": source, "to": target, "weight": weight}


def test_neat_ancestor_selects_neat_and_incompatible_settings_are_rejected():
    champion = Champion.load(NEAT_CHAMPION)
    assert champion.fitness == json.loads(NEAT_CHAMPION.read_text())["champion"]["fitness"]
    run = Run(champion.world, ancestor=champion)
    assert run.settings["strategy"] == "neat"
    assert run.step().best >= champion.fitness
    with pytest.raises(UserError, match="is a grown one, but this strategy breeds layered"):
        Run(champion.world, ancestor=champion, strategy="ga")
    with pytest.raises(UserError, match=r"neat .* --hidden 3"):
        Run(XOR, strategy="neat", hidden=3)


def test_sample_run_resumes_and_a_dangling_link_is_rejected():
    run = Run.load(DATA_DIRECTORY / "run-2-neat.run")
    assert run.step().generation == 13
    run.state.population.genomes[0, run.champion.brain.layout.links_offset] = 77
    run.save("bad.run")
    with pytest.raises(UserError, match="damaged: genomes"):
        Run.load("bad.run")


@pytest.mark.parametrize(
    ("nodes", "links", "message"),
    [
        ([], [create_link(200_000, FIRST_OUTPUT_ID)], "dangles: there is no node 200000"),
        (
            [200_000, 300_000],
            [create_link(200_000, 300_000), create_link(300_000, 200_000)],
            "cycle",
        ),
        ([], [create_link(0, FIRST_OUTPUT_ID)] * 2, "listed twice"),
        ([], [create_link(0, 1)], "leads into a sense"),
        ([], [create_link(0, FIRST_OUTPUT_ID, 9)], "is 9, outside -5 to 5"),
        ([7], [], "node 7 is no sense or control"),
        (range(200_000, 200_016), [], "16 hidden nodes, but the limit in this world is 15"),
        ([], [create_link(0, FIRST_OUTPUT_ID)] * 49, "49 links, but the limit in this world is 48"),
    ],
)
def test_load_names_the_defect_of_an_invalid_network(nodes, links, message):
    document = json.loads(NEAT_CHAMPION.read_text())
    document["champion"] |= {"nodes": [{"id": node} for node in nodes], "links": links}
    with pytest.raises(UserError, match=f"the champion's .*{message}"):
        Champion.from_document(document)


def test_exported_recurrent_policy_matches_the_champion_policy(cli):
    encoding, genomes = grow_neat_genomes(8, input_count=2, output_count=1, memory=True)
    network = NeatNetworkSpec(spaces=XOR.spaces, memory=True)
    graphs = [encoding.network.build_graph(genome) for genome in genomes]
    max_recurrence_row = np.argmax(
        [sum(neuron.is_recurrent.sum() for neuron in graph.neurons) for graph in graphs]
    )
    champion = Champion.from_weights(XOR, genomes[max_recurrence_row], brain=network)
    champion.save("grown.json")
    assert cli("export", "grown.json", "grown.py")[0] == 0
    exported, policy = runpy.run_path("grown.py")["Policy"](), champion.policy()
    for observations in ((0, 1), (1, 1), (0.5, -1), (0, 0)):
        assert np.allclose(exported(observations), policy(observations), atol=1e-4)


def test_session_restart_selects_a_strategy_compatible_with_the_ancestor():
    neat_champion, mlp_run = Champion.load(NEAT_CHAMPION), Run(XOR, hidden=3)
    mlp_run.step()
    session = Session(mlp_run, Autosave(), PACE.default)
    try:
        for champion, strategy in ((neat_champion, "neat"), (mlp_run.champion, "ga")):
            session.restart(ancestor=champion)
            assert session.run.settings["strategy"] == strategy
        session.restart(strategy="neat")
    finally:
        session.close()
    assert session.run.state.encoding.network == neat_champion.brain


@pytest.mark.parametrize("method_name", ["evaluate", "replay"])
def test_world_rejects_genomes_that_encode_no_network(method_name):
    champion = Run(load_world("xor"), strategy="neat").step().champion
    noise = np.random.default_rng(0).normal(0, 500, (8, champion.brain.genome_size))
    with pytest.raises(UserError):
        getattr(champion.world, method_name)(noise, brain=champion.brain)
