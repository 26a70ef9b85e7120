"""Compares the MLP with a reference implementation of docs/reference/model.md."""

from collections import Counter

import numpy as np
import pytest

from tui_evo import Run, UserError, Walker
from tui_evo.networks import mlp
from tui_evo.networks.base import GenomeBatch
from tui_evo.networks.inference import BatchPolicy
from tui_evo.networks.mlp import MlpSpec
from tui_evo.networks.spaces import SpaceSpec

OBSERVATION_NAMES = "clock sine", "clock cosine", "strain 0-1", "contact 0", "contact 1"
ACTION_NAMES = "one", "two", "three", "four", "five"
INPUT_INDICES_BY_WITHOUT = {
    "none": [0, 1, 2, 3, 4],
    "clock,contact 1": [2, 3],
    "clock,contact,strain": [],
}
SHAPES = [(0, False)] + [
    (hidden, memory) for hidden in (1, 3, 4, 5, 8, 13, 32, 63, 64) for memory in (False, True)
]


def compute_tanh_reference(x):
    x = np.clip(x, -5, 5)
    return x * (x**4 + 155.3144 * x**2 + 1526.54) / (19.298 * x**4 + 663.4144 * x**2 + 1526.83)


def run_mlp_reference(genome, input_sequence, hidden, memory, uses_sigmoid):
    """Yield the outputs at each step, in float64. A sigmoid network has linear outputs."""
    fan_in = input_sequence.shape[1] + (hidden if memory else 0)
    hidden_genes, output_genes = np.split(genome.astype(float), [hidden * (fan_in + 1)])
    hidden_weights = hidden_genes.reshape(hidden, fan_in + 1)
    output_weights = output_genes.reshape(len(ACTION_NAMES), -1)
    units = np.zeros(hidden)
    for inputs in input_sequence:
        sums = hidden_weights @ ([*inputs, *units, 1] if memory else [*inputs, 1])
        if uses_sigmoid:
            units = (1 + compute_tanh_reference(sums / 2)) / 2
        else:
            units = compute_tanh_reference(sums)
        outputs = output_weights @ [*(units if hidden else inputs), 1]
        yield outputs if uses_sigmoid else compute_tanh_reference(outputs)


def create_batch_and_inputs(uses_sigmoid=False, **settings):
    """Return three genomes, and six steps of observations for each."""
    spaces = SpaceSpec(
        OBSERVATION_NAMES, ACTION_NAMES, is_discrete_action=uses_sigmoid, uses_sigmoid=uses_sigmoid
    )
    network, rng = MlpSpec(spaces=spaces, **settings), np.random.default_rng(1)
    genomes = rng.uniform(-2, 2, (3, network.genome_size)) / np.sqrt(network.hidden + 1)
    inputs = np.float32(rng.uniform(-2, 2, (3, 6, len(OBSERVATION_NAMES))))
    return GenomeBatch(network, genomes), inputs


def run_steps(policy, inputs):
    return np.stack([policy.compute_outputs(step) for step in inputs.swapaxes(0, 1)], axis=1)


@pytest.mark.parametrize(("hidden", "memory"), SHAPES)
@pytest.mark.parametrize("uses_sigmoid", [False, True], ids=["tanh", "sigmoid"])
def test_outputs_match_reference(hidden, memory, uses_sigmoid):
    for without, input_indices in INPUT_INDICES_BY_WITHOUT.items():
        batch, inputs = create_batch_and_inputs(
            uses_sigmoid, hidden=hidden, memory=memory, without=without
        )
        expected = [
            list(run_mlp_reference(genome, steps[:, input_indices], hidden, memory, uses_sigmoid))
            for genome, steps in zip(batch.genomes, inputs, strict=True)
        ]
        np.testing.assert_allclose(run_steps(BatchPolicy(batch), inputs), expected, atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [{"hidden": 0}, {"hidden": 5, "memory": True, "without": "clock"}, {"uses_sigmoid": True}],
    ids=["direct", "memory", "sigmoid"],
)
def test_unrolled_routine_gives_identical_bits(settings, monkeypatch):
    batch, inputs = create_batch_and_inputs(**settings)
    monkeypatch.setattr(mlp, "_genome_counts", Counter())
    addresses, outputs = set(), set()
    for threshold in (10**9, 0):
        monkeypatch.setattr(mlp, "_UNROLL_AFTER_GENOMES", threshold)
        addresses.add(batch.network.compile_network(batch.genomes).forward_address)
        outputs.add(run_steps(BatchPolicy(batch), inputs).tobytes())
    assert (len(addresses), len(outputs)) == (2, 1)


def test_recurrent_state_persists_until_reset():
    batch, inputs = create_batch_and_inputs(hidden=5, memory=True)
    policy = BatchPolicy(batch)
    initial_outputs = run_steps(policy, inputs)
    assert (run_steps(policy, inputs)[:, 0] != initial_outputs[:, 0]).all()
    policy.reset_state()
    assert (run_steps(policy, inputs) == initial_outputs).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hidden": 0, "memory": True}, "memory needs hidden units"),
        ({"hidden": 65}, "hidden must be a whole number from 0 to 64"),
        ({"without": "smell"}, "no sense 'smell'; this world has clock, strain, contact"),
    ],
)
def test_invalid_network_setting_raises_error_that_names_it(settings, message):
    with pytest.raises(UserError, match=message):
        Run(Walker(), **settings)
