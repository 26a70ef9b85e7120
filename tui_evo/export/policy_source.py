"""Generates a policy as C99 or Python source that reproduces the kernel's results exactly."""

import re
import textwrap
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from tui_evo.files.reading import EXPORT_MARKER
from tui_evo.networks.base import Neuron, NeuronGraph
from tui_evo.networks.spaces import ActionSpace, BoxActionSpace, DiscreteActionSpace

_HEADLINE = f"{EXPORT_MARKER}. It needs nothing but its language's standard library."
_LINE_WIDTH = 100


def generate_c_source(graph: NeuronGraph, origin: str) -> str:
    """Return a C99 file that implements `graph`. The text `origin` goes in a comment."""
    spaces = graph.spaces
    usage, functions = _generate_c_action(spaces.action_space)
    if spaces.discrete_observation_start is not None:
        usage += _C_ONE_HOT_USAGE
        functions += _C_ONE_HOT.format(first=spaces.discrete_observation_start)
    return _C_FILE.format(
        headline=_HEADLINE,
        origin=_escape_comment(origin),
        usage=usage,
        action=functions,
        senses=_format_c_names(spaces.observation_names),
        controls=_format_c_names(spaces.action_names),
        rule=", of which the largest wins" if spaces.is_discrete_action else ", each from -1 to 1",
        sense_count=len(spaces.observation_names),
        control_count=len(spaces.action_names),
        nodes=len(graph.node_names),
        neurons="".join(map(_format_c_neuron, graph.neurons)),
        sources=_format_c_table(graph, lambda neuron: _format_source_indices(graph, neuron)),
        weights=_format_c_table(
            graph, lambda neuron: [f"{weight}f" for weight in _format_floats(neuron.weights)]
        ),
    )


def generate_python_source(graph: NeuronGraph, origin: str) -> str:
    """Return a Python module that implements `graph`. The text `origin` goes in a comment."""
    spaces = graph.spaces
    result_description, result_code = _generate_python_result(spaces.action_space)
    if spaces.is_discrete_action and not spaces.action_space:
        result_description += "; the largest wins"
    input_description, encoder_name, encoder_code = "a number for each of SENSES", "flatten", ""
    if spaces.discrete_observation_start is not None:
        input_description, encoder_name = "the state's number", "encode_one_hot"
        encoder_code = _PYTHON_ONE_HOT.format(first=spaces.discrete_observation_start)
    neurons = enumerate(graph.neurons, len(spaces.observation_names))
    return _PYTHON_FILE.format(
        imports="import struct\n" if isinstance(spaces.action_space, BoxActionSpace) else "",
        input_description=input_description,
        encoder_name=encoder_name,
        encoder_code=encoder_code,
        headline=_HEADLINE,
        origin=_escape_comment(origin),
        result_description=result_description,
        result_code=result_code,
        senses=_format_python_names(spaces.observation_names),
        controls=_format_python_names(spaces.action_names),
        nodes=len(graph.node_names),
        neurons="".join(_format_python_neuron(graph, node, neuron) for node, neuron in neurons),
    )


def _generate_c_action(space: ActionSpace | None) -> tuple[str, str]:
    """Return the usage comment and the definition of `policy_action`, if `space` needs one."""
    if isinstance(space, DiscreteActionSpace):
        return _C_DISCRETE_USAGE, _C_DISCRETE.format(start=int(space.start))
    if isinstance(space, BoxActionSpace):
        low, high = _format_bounds(space.low), _format_bounds(space.high)
        usage = _C_BOX_USAGE.format(shape=tuple(map(int, space.shape)))
        return usage, _C_BOX.format(low=low, high=high, rounding=_C_ROUNDING_BY_DTYPE[space.dtype])
    return "", ""


def _format_c_names(names: Sequence[str]) -> str:
    return "".join(f"// {index:5}  {_escape_comment(name)}\n" for index, name in enumerate(names))


def _format_c_neuron(neuron: Neuron) -> str:
    [bias] = _format_floats(neuron.bias)
    fields = f"POLICY_{neuron.activation.name}, {bias}f, {len(neuron.sources)}"
    return f"    {{{fields}}},  // {_escape_comment(neuron.name)}\n"


def _format_c_table(graph: NeuronGraph, format_items: Callable[[Neuron], list[str]]) -> str:
    return "".join(
        f"    // {_escape_comment(neuron.name)}\n{_wrap_items(format_items(neuron), 4)}"
        for neuron in graph.neurons
    )


def _generate_python_result(space: ActionSpace | None) -> tuple[str, str]:
    """Return a description of the policy's result, and the definition of `decode_controls`."""
    if isinstance(space, DiscreteActionSpace):
        return "the action, a whole number", _PYTHON_DISCRETE.format(start=int(space.start))
    if isinstance(space, BoxActionSpace):
        dtype = np.dtype(space.dtype).newbyteorder("<")
        code = _PYTHON_BOX.format(
            low=_format_bounds(space.low),
            high=_format_bounds(space.high),
            shape=tuple(map(int, space.shape)),
            dtype=dtype.name,
            typestr=dtype.str,
            typecode=dtype.char,
        )
        return "the action: lists of SHAPE, from LOW to HIGH", code
    return "a list with a number for each of CONTROLS", _PYTHON_OUTPUTS


def _format_python_names(names: Sequence[str]) -> str:
    return "".join(f"    {name!a},  # {index}\n" for index, name in enumerate(map(str, names)))


def _format_python_neuron(graph: NeuronGraph, node: int, neuron: Neuron) -> str:
    [bias] = _format_floats(neuron.bias)
    sources = _wrap_items(_format_source_indices(graph, neuron), 8)
    weights = _wrap_items(_format_floats(neuron.weights), 8)
    return (
        f"    # {node}: {_escape_comment(neuron.name)}\n"
        f"    ({neuron.activation.name.lower()}, {bias}, (\n"
        f"{sources}    ), (\n{weights}    )),\n"
    )


def _escape_comment(text: str) -> str:
    """Return `text` made safe for a one-line comment. In C, \\ and ??/ would continue the line."""
    return re.sub(r"[^ -~]|[\\?]", "_", text)


def _format_floats(numbers: ArrayLike) -> list[str]:
    """Return the shortest decimal for each float32 that parses back to the same value."""
    return [str(number) for number in np.asarray(numbers, np.float32).ravel()]


def _format_bounds(bounds: Iterable[float]) -> str:
    return _wrap_items(map(str, map(float, bounds)), 4)


def _format_source_indices(graph: NeuronGraph, neuron: Neuron) -> list[str]:
    """Return each link's index in a list of all nodes' current values, then their previous ones."""
    node_count = len(graph.spaces.observation_names) + len(graph.neurons)
    indices = np.where(neuron.is_recurrent, neuron.sources + node_count, neuron.sources)
    return [str(index) for index in indices]


def _wrap_items(items: Iterable[str], indent: int) -> str:
    """Return `items`, each followed by a comma, as complete lines indented by `indent` spaces."""
    text = " ".join(f"{item}," for item in items)
    lines = textwrap.wrap(text, _LINE_WIDTH - indent, break_on_hyphens=False)
    return "".join(f"{' ' * indent}{line}\n" for line in lines)


# Templates for `str.format`. Users read the generated code, so it says sense, control and brain.

_C_FILE = """\
// {headline}
// {origin}
//
// This is C99. #include it in your program, and link with -lm. Do not use -ffast-math:
// the brain evolved with this very rounding, and one with memory can magnify any difference.
//
//     Policy policy;
//     float senses[POLICY_SENSES], controls[POLICY_CONTROLS];
//     policy_reset(&policy);                   // before each trial
//     policy_step(&policy, senses, controls);  // once a step: fills in the controls
{usage}//
// Give every sense as a finite number, also those that the brain ignores:
{senses}//
// The controls{rule}:
{controls}
#include <math.h>

enum {{ POLICY_SENSES = {sense_count}, POLICY_CONTROLS = {control_count}, POLICY_NODES = {nodes} }};

// Each node's value now, and then each one's a step ago. The senses are the first nodes.
typedef struct {{
    float values[2 * POLICY_NODES];
}} Policy;

void policy_reset(Policy *policy);
void policy_step(Policy *policy, const float *senses, float *controls);

// A rational approximation, within 5e-5 of tanh.
static float policy_tanh(float total) {{
    float x = fminf(fmaxf(total, -5.0f), 5.0f);
    volatile float square = x * x;  // so that it is rounded, and not fused into the next sum
    float numerator = x * fmaf(square + 155.3144f, square, 1526.54f);
    return numerator / fmaf(fmaf(square, 19.298f, 663.4144f), square, 1526.83f);
}}

enum {{ POLICY_TANH, POLICY_SIGMOID, POLICY_NONE }};

static float policy_activate(int activation, float total) {{
    if (activation == POLICY_TANH) return policy_tanh(total);
    if (activation == POLICY_SIGMOID) return fmaf(policy_tanh(total * 0.5f), 0.5f, 0.5f);
    return total;
}}

// They are evaluated in order, and the last are the controls.
static const struct {{
    int activation;
    float bias;
    long links;
}} policy_neurons[] = {{
{neurons}}};

// For each neuron's links, the indices in `values` that they read.
static const long policy_sources[] = {{
{sources}    0  // unused: C has no empty arrays
}};

static const float policy_weights[] = {{
{weights}    0.0f  // unused
}};

void policy_reset(Policy *policy) {{
    for (long slot = 0; slot < 2 * POLICY_NODES; slot++) policy->values[slot] = 0.0f;
}}

void policy_step(Policy *policy, const float *senses, float *controls) {{
    float *values = policy->values;
    long link = 0;
    for (long node = 0; node < POLICY_NODES; node++) values[POLICY_NODES + node] = values[node];
    for (long sense = 0; sense < POLICY_SENSES; sense++) values[sense] = senses[sense];
    for (long neuron = 0; neuron < POLICY_NODES - POLICY_SENSES; neuron++) {{
        float total = policy_neurons[neuron].bias;
        for (long end = link + policy_neurons[neuron].links; link < end; link++)
            total = fmaf(policy_weights[link], values[policy_sources[link]], total);
        values[POLICY_SENSES + neuron] = policy_activate(policy_neurons[neuron].activation, total);
    }}
    for (long control = 0; control < POLICY_CONTROLS; control++)
        controls[control] = values[POLICY_NODES - POLICY_CONTROLS + control];
}}
{action}"""

_C_DISCRETE_USAGE = "//     long action = policy_action(controls);   // what the world takes\n"
_C_DISCRETE = """
long policy_action(const float *controls);

long policy_action(const float *controls) {{
    long best = 0;
    for (long control = 1; control < POLICY_CONTROLS; control++)
        if (controls[control] > controls[best]) best = control;
    return {start} + best;
}}
"""

_C_ONE_HOT_USAGE = "//     policy_observe(state, senses);           // before each step\n"
_C_ONE_HOT = """
void policy_observe(long state, float *senses);

void policy_observe(long state, float *senses) {{
    for (long sense = 0; sense < POLICY_SENSES; sense++)
        senses[sense] = state == {first} + sense ? 1.0f : 0.0f;
}}
"""

_C_BOX_USAGE = """\
//     float action[POLICY_CONTROLS];           // of shape {shape}, row by row
//     policy_action(controls, action);         // what the world takes
"""
_C_BOX = """
static const double policy_low[] = {{
{low}}};
static const double policy_high[] = {{
{high}}};

void policy_action(const float *controls, float *action);

void policy_action(const float *controls, float *action) {{
    for (long control = 0; control < POLICY_CONTROLS; control++) {{
        double low = policy_low[control], high = policy_high[control];
        double scaled = low + ((double)controls[control] + 1) / 2 * (high - low);
        scaled = fmin(fmax(scaled, low), high);
{rounding}    }}
}}
"""
_C_ROUNDING_BY_DTYPE = {
    "float16": """\
        int exponent;  // round to float16: 11 significant bits, and a minimum step of 2^-24
        frexp(scaled, &exponent);
        exponent = exponent < -13 ? -24 : exponent - 11;
        action[control] = (float)ldexp(rint(ldexp(scaled, -exponent)), exponent);
""",
    "float32": "        action[control] = (float)scaled;\n",
    "float64": """\
        action[control] = (float)scaled;  // which may round to just outside the bounds
        if (action[control] > high) action[control] = nextafterf(action[control], -INFINITY);
        if (action[control] < low) action[control] = nextafterf(action[control], INFINITY);
""",
}


_PYTHON_FILE = '''\
"""{headline}

    policy = Policy()
    result = policy(senses)  # once a step, with {input_description}
    policy.reset()           # before each new trial

The result is {result_description}.
"""

# {origin}

import math
{imports}from array import array

SENSES = (
{senses})
CONTROLS = (
{controls})


class Policy:
    def __init__(self):
        self.reset()

    def reset(self):
        """Clear the memory."""
        self._previous = array("f", [0.0] * (len(SENSES) + len(NEURONS)))

    def __call__(self, senses):
        inputs = array("f", {encoder_name}(senses))
        if len(inputs) != len(SENSES):
            raise ValueError(f"the policy takes all {{len(SENSES)}} senses, not {{len(inputs)}}")
        if not all(map(math.isfinite, inputs)):
            raise ValueError("a sense is not a finite number")
        values = inputs + array("f", [0.0] * len(NEURONS)) + self._previous
        for node, (activation, bias, sources, weights) in enumerate(NEURONS, len(SENSES)):
            total = to_float32(bias)
            for source, weight in zip(sources, array("f", weights)):
                total = fma(weight, values[source], total)
            values[node] = activation(total)
        self._previous = values[: len(self._previous)]
        return decode_controls(self._previous[-len(CONTROLS) :].tolist())


{result_code}{encoder_code}


def flatten(numbers):
    try:
        parts = list(numbers)
    except TypeError:
        return [numbers]
    return parts if isinstance(numbers, str) else [each for part in parts for each in flatten(part)]


# The brain evolved in 32-bit arithmetic, and one with memory can magnify the smallest difference.
# So these functions round exactly as it did.


def to_float32(number):
    return array("f", [number])[0]


def fma(a, b, c):
    """a * b + c, rounded once. An inexact sum is made odd, so that it never looks like a tie."""
    product = a * b
    total = product + c
    virtual_c = total - product
    error = (product - (total - virtual_c)) + (c - virtual_c)
    if error and total / math.ulp(total) % 2 == 0:
        total += math.copysign(math.ulp(total), error)
    return to_float32(total)


def tanh(total):
    """A rational approximation, within 5e-5 of tanh."""
    x = min(max(-5.0, total), 5.0)
    square = to_float32(x * x)
    numerator = fma(to_float32(square + to_float32(155.3144)), square, to_float32(1526.54))
    denominator = fma(square, to_float32(19.298), to_float32(663.4144))
    denominator = fma(denominator, square, to_float32(1526.83))
    return to_float32(to_float32(x * numerator) / denominator)


def sigmoid(total):
    return fma(tanh(total / 2), 0.5, 0.5)


def none(total):
    return total


# Each is (activation, bias, sources, weights), in evaluation order. The last are the controls.
# Nodes are numbered from 0, the senses first. Source {nodes} + n is node n as it was a step ago.
NEURONS = (
{neurons})
'''

_PYTHON_OUTPUTS = """\
def decode_controls(controls):
    return controls"""

_PYTHON_DISCRETE = """\
FIRST_ACTION = {start}


def decode_controls(controls):
    return FIRST_ACTION + controls.index(max(controls))"""

_PYTHON_ONE_HOT = """


STATES = range({first}, {first} + len(SENSES))


def encode_one_hot(state):
    if state not in STATES:
        raise ValueError(f"a state is from {{STATES[0]}} to {{STATES[-1]}}, not {{state!r}}")
    return [float(state == each) for each in STATES]"""

_PYTHON_BOX = """\
LOW = (
{low})
HIGH = (
{high})
SHAPE = {shape}
DTYPE, PACK_FORMAT = "{typestr}", "<{typecode}"  # {dtype}


class Action(list):
    # Makes numpy.array(action) return the dtype of the action space.

    @property
    def __array_interface__(self):
        data = bytearray().join(struct.pack(PACK_FORMAT, value) for value in flatten(self))
        return {{"version": 3, "shape": SHAPE, "typestr": DTYPE, "data": data}}


def decode_controls(controls):
    action = []
    for control, low, high in zip(controls, LOW, HIGH):
        value = min(max(low + (control + 1) / 2 * (high - low), low), high)
        action += struct.unpack(PACK_FORMAT, struct.pack(PACK_FORMAT, value))
    for size in reversed(SHAPE):
        action = [action[start : start + size] for start in range(0, len(action), size)]
    return Action(action[0]) if SHAPE else action[0]"""
