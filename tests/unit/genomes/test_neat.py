"""The NEAT encoding, and the networks that it grows."""

import math

import numpy as np
import pytest

from tests.support.search import grow_neat_genomes
from tui_evo.jit.lanes import LANES
from tui_evo.networks.base import GenomeBatch
from tui_evo.networks.inference import BatchPolicy
from tui_evo.networks.neat_layout import LINK_COUNT


def compute_activations_reference(document, observation_sequence):
    """Return the activations of all nodes at each step, for a network in its JSON form."""
    values, history = {node["id"]: 0.0 for node in document["nodes"]}, []
    for observations in observation_sequence:
        values |= dict(enumerate(observations))
        for node in document["nodes"][len(observations) :]:
            links = [link for link in document["links"] if link["to"] == node["id"]]
            weighted_sum = sum(
                link["weight"] * values[link["from"]] for link in links if link["enabled"]
            )
            values[node["id"]] = math.tanh(node["bias"] + weighted_sum)
        history.append([*values.values()])
    return history


@pytest.mark.parametrize("memory", [False, True])
def test_activations_match_the_reference_and_are_independent_of_the_batch(memory):
    encoding, genomes = grow_neat_genomes(8, memory=memory)
    network = encoding.network
    observations = np.random.default_rng(1).uniform(-1, 1, (LANES, 4, 3)).astype(np.float32)
    observations[:, -1, 0] = np.inf
    batched = BatchPolicy(GenomeBatch(network, genomes)).compute_activations(observations, 0)
    for lane, genome in enumerate(genomes):
        hidden_count = len(network.build_graph(genome).hidden_neurons)
        [single] = BatchPolicy(GenomeBatch(network, genome[None])).compute_activations(
            observations[[lane]], hidden_count
        )
        assert single[:, -2:].tobytes() == batched[lane, :, -2:].tobytes()
        expected = compute_activations_reference(
            network.genome_to_json(genome), observations[lane, :-1].tolist()
        )
        assert np.allclose(single[:-1], expected, atol=0.02)


@pytest.mark.parametrize("settings", [{}, {"memory": True}, {"without": "n0"}])
def test_growth_stops_at_the_link_limit_and_genomes_round_trip(settings):
    encoding, genomes = grow_neat_genomes(200, **settings)
    network = encoding.network
    network.validate_genomes(genomes)
    assert genomes[:, LINK_COUNT].max() == network.layout.max_links
    for genome in genomes:
        assert np.array_equal(network.genome_from_json(network.genome_to_json(genome)), genome)


def test_large_network_starts_with_one_link_per_input():
    encoding, genomes = grow_neat_genomes(0, input_count=400, output_count=200)
    encoding.validate_genomes(genomes[:1])
    assert sorted(link.source for link in encoding.get_link_genes(genomes[0])) == [*range(400)]


def test_splitting_a_link_gives_the_same_node_id_in_every_lineage():
    encoding, genomes = grow_neat_genomes(1)
    nodes = {}
    for genome in genomes:
        for split in (link for link in encoding.get_link_genes(genome) if not link.enabled):
            nodes.setdefault(split.innovation, []).append(encoding.get_node_ids(genome)[3])
    assert max(map(len, nodes.values())) > 1
    assert all(len({*ids}) == 1 for ids in nodes.values())


def test_perturb_weights_preserves_the_topology():
    encoding, genomes = grow_neat_genomes(8)
    [perturbed] = encoding.network.perturb_weights(
        genomes[0], np.full((1, encoding.genome_size), 0.01, np.float32)
    )
    encoding.validate_genomes(perturbed[None])
    structures = [
        [link._replace(weight=0) for link in encoding.get_link_genes(genome)]
        for genome in (perturbed, genomes[0])
    ]
    assert structures[0] == structures[1]
    assert encoding.get_link_genes(perturbed) != encoding.get_link_genes(genomes[0])
