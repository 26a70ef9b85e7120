"""The activations and replay annotations that the Brain screen shows."""

import numpy as np
import pytest

from tests.support.runs import create_evolved_run
from tui_evo import Flappy, Walker
from tui_evo.networks.base import Activation
from tui_evo.shapes import Ink
from tui_evo.ui.widgets.network import run_ablation

ACTIVATION_FUNCTIONS = {
    Activation.TANH: np.tanh,
    Activation.SIGMOID: lambda x: (1 + np.tanh(x / 2)) / 2,
    Activation.NONE: lambda x: x,
}


@pytest.mark.parametrize("world", [Walker(), Flappy()], ids=lambda world: world.name)
@pytest.mark.parametrize(
    "network_settings", [{}, {"hidden": 0}, {"hidden": 5, "memory": True}], ids=str
)
def test_run_ablation_activations_match_forward_pass_and_trace(world, network_settings):
    champion = create_evolved_run(world, 3, **network_settings).champion
    result = run_ablation(champion, frozenset())
    input_count = len(world.spaces.observation_names)
    current = result.activations
    previous = np.vstack([0 * current[:1], current[:-1]])
    for node, neuron in enumerate(champion.network.neurons, input_count):
        inputs = np.where(
            neuron.is_recurrent, previous[:, neuron.sources], current[:, neuron.sources]
        )
        expected = ACTIVATION_FUNCTIONS[neuron.activation](inputs @ neuron.weights + neuron.bias)
        assert current[:, node] == pytest.approx(expected, abs=5e-4)
    assert np.array_equal(current[:, :input_count], result.trace.observations)
    assert np.array_equal(current[:, -len(world.spaces.action_names) :], result.trace.actions)
    assert result.fitness == champion.fitness


def test_draw_annotations_highlights_masses_of_selected_spring():
    labels = Walker().get_initial_replay().draw_annotations(0, "strain 1-3").labels
    assert {label.text for label in labels} == {*"0123"}
    assert {label.text for label in labels if label.ink is Ink.STAR} == {*"13"}
