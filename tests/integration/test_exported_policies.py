"""Exported Python and C compute the same actions as `Policy`."""

import ast
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support.runs import create_evolved_run
from tui_evo import Flappy, UserError, Walker
from tui_evo.export.policy_source import generate_c_source, generate_python_source
from tui_evo.files.writing import format_csv
from tui_evo.networks.base import Activation, GenomeBatch, Neuron, NeuronGraph
from tui_evo.networks.inference import Policy
from tui_evo.networks.mlp import MlpSpec
from tui_evo.networks.spaces import BoxActionSpace, DiscreteActionSpace, SpaceSpec

C_HARNESS = """
#include <stdio.h>
#include "brain.c"
int main(void) {
    static Policy policy;
    static float senses[POLICY_SENSES], controls[POLICY_CONTROLS];
    for (int trial = 0; trial < 2; trial++) {
        FILE *file = fopen("senses.bin", "rb");
        policy_reset(&policy);
        while (fread(senses, sizeof senses, 1, file)) {
            policy_step(&policy, senses, controls);
            ACTION_STATEMENT;
            if (trial) fwrite(controls, sizeof controls, 1, stdout);
        }
    }
    return 0;
}
"""


STRICT_FLAGS = "-std=c99 -pedantic -Wall -Wextra -Wconversion -Wshadow -Wmissing-prototypes -Werror"


def run_c_policy(observations, action_statement="", flags=STRICT_FLAGS):
    """Return the outputs of brain.c for `observations`, in a second trial after a reset."""
    Path("main.c").write_text(C_HARNESS.replace("ACTION_STATEMENT", action_statement))
    observations.astype(np.float32).tofile("senses.bin")
    subprocess.run(["cc", *flags.split(), "main.c", "-o", "main", "-lm"], check=True)
    output = subprocess.run(["./main"], capture_output=True, check=True).stdout
    return np.frombuffer(output, np.float32).reshape(len(observations), -1)


def run_policy(policy, observations):
    policy(observations[-1])
    policy.reset()
    return np.array([policy(row) for row in observations])


def run_python_policy(observations):
    return run_policy(runpy.run_path("brain.py")["Policy"](), observations)


def write_sources(network, origin=""):
    Path("brain.py").write_text(generate_python_source(network, origin))
    Path("brain.c").write_text(generate_c_source(network, origin))


def export_random_policy(space_spec, origin="", **settings):
    network = MlpSpec(spaces=space_spec, **settings)
    genome = np.random.default_rng(1).uniform(-2, 2, network.genome_size).astype(np.float32)
    write_sources(network.build_graph(genome), origin)
    return Policy(GenomeBatch(network, [genome]))


def create_observations(steps, count):
    return np.random.default_rng(2).normal(size=(steps, count)).astype(np.float32)


@pytest.mark.parametrize(
    ("world", "settings"),
    [
        (Walker, {}),
        (Walker, {"hidden": 0}),
        (Walker, {"hidden": 0, "without": "clock,strain,contact"}),
        (Walker, {"memory": True, "without": "clock"}),
        (Flappy, {"hidden": 0}),
        (Flappy, {"memory": True, "without": "bird speed"}),
    ],
)
def test_exports_reproduce_actions_of_trial(cli, world, settings):
    champion = create_evolved_run(world(), 2, population=8, **settings).champion
    champion.save("c.json")
    assert [cli("export", "c.json", name)[0] for name in ("brain.py", "brain.c")] == [0, 0]
    trace = champion.world.record_trace(champion.batch)
    assert np.array_equal(run_policy(champion.policy(), trace.observations), trace.actions)
    assert np.array_equal(run_python_policy(trace.observations), trace.actions)
    assert np.array_equal(run_c_policy(trace.observations), trace.actions)


def test_chaotic_recurrent_network_is_exact_with_optimizing_compiler():
    policy = export_random_policy(SpaceSpec(("a",), ("b",)), hidden=24, memory=True)
    observations = create_observations(100, 1)
    actions = run_policy(policy, observations)
    assert abs(run_policy(policy, observations + 1e-6) - actions).max() > 0.1
    assert np.array_equal(
        run_c_policy(observations, flags="-O2 -ffp-contract=fast -march=native"), actions
    )
    assert np.array_equal(run_python_policy(observations), actions)


def test_exports_are_exact_for_largest_network():
    space_spec = SpaceSpec(tuple(f"s{n}" for n in range(1282)), tuple(f"c{n}" for n in range(1024)))
    observations = create_observations(1, 1282) / 50
    actions = run_policy(export_random_policy(space_spec, hidden=64, memory=True), observations)
    assert np.array_equal(run_c_policy(observations), actions)
    assert np.array_equal(run_python_policy(observations), actions)


def test_exports_support_arbitrary_recurrent_graph():
    def create_neuron(sources, weights, delayed):
        links = np.array(sources), np.array(weights, np.float32), np.array(delayed)
        return Neuron("n", Activation.NONE, 1.0, *links, gene_indices=np.array([]))

    recurrent_neuron = create_neuron([2], [2], [True])
    output_neuron = create_neuron([0, 1, 0], [10, 1, 100], [False, False, True])
    write_sources(NeuronGraph(SpaceSpec(("a",), ("b",)), (recurrent_neuron, output_neuron)))
    observations = np.array([[1.0], [2.0]])
    assert (
        run_python_policy(observations).tolist()
        == run_c_policy(observations).tolist()
        == [[12], [146]]
    )


def test_exported_fma_rounds_once():
    export_random_policy(SpaceSpec(("a",), ("b",)))
    fma = runpy.run_path("brain.py")["fma"]
    assert fma(1 + 2**-12, 1 + 2**-12, 2**-80) == 1 + 2**-11 + 2**-23  # just above a tie


def test_discrete_action_is_offset_by_start():
    space_spec = SpaceSpec(
        ("a", "b"), ("x", "y", "z"), is_discrete_action=True, action_space=DiscreteActionSpace(-1)
    )
    policy, observations = (
        export_random_policy(space_spec, hidden=0),
        5 * create_observations(60, 2),
    )
    actions = run_policy(policy, observations).tolist()
    assert (set(actions), type(policy(observations[0]))) == ({-1, 0, 1}, int)
    assert run_python_policy(observations).tolist() == actions
    assert (
        run_c_policy(observations, "controls[0] = (float)policy_action(controls)")[:, 0].tolist()
        == actions
    )


def test_box_action_has_bounds_and_shape():
    box = BoxActionSpace((0, -2, 10, -1), (1, 2, 20, 0), (2, 2))
    assert box(np.array([-1, 0.5, 1, 0])).tolist() == [[0, 1], [20, -0.5]]
    policy = export_random_policy(SpaceSpec(("a", "b"), tuple("wxyz"), action_space=box))
    observations = create_observations(20, 2)
    actions = run_policy(policy, observations)
    assert np.array_equal(run_python_policy(observations), actions)
    assert np.allclose(
        run_c_policy(observations, "policy_action(controls, controls)"), actions.reshape(20, 4)
    )


def test_exports_escape_names():
    names = ("a\nb = 1", 'c """ \'', "d \\", "e ??/", "f */ {0}", "é\r\u2028\0")
    policy = export_random_policy(SpaceSpec(names, names), origin="".join(names) + "\\", hidden=0)
    observations = create_observations(2, len(names))
    assert runpy.run_path("brain.py")["SENSES"] == names
    assert np.array_equal(run_python_policy(observations), run_policy(policy, observations))
    assert np.array_equal(run_c_policy(observations), run_policy(policy, observations))
    tree = ast.parse(Path("brain.py").read_text())
    imports = [
        ast.unparse(node) for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    assert imports == ["import math", "from array import array"]
    assert format_csv([["=a", " -b", -1.5]]) == "'=a,' -b,-1.5\n"


@pytest.mark.parametrize(
    ("observations", "message"),
    [([1], "all 2 of its world's senses, not 1"), ([0, np.nan], "'b' is not"), ("no", "numbers")],
)
def test_policy_rejects_invalid_observations(observations, message):
    policy = export_random_policy(SpaceSpec(("a", "b"), ("c",)))
    with pytest.raises(UserError, match=message):
        policy(observations)
    with pytest.raises((ValueError, TypeError)):
        runpy.run_path("brain.py")["Policy"]()(observations)
