"""The two compiled routines of each network type: loading a batch, and the forward pass.

`inference.load_batch` and `inference.run_forward_pass` call them by address.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from tui_evo.arrays import FloatArray, IndexArray
from tui_evo.jit.batches import for_each
from tui_evo.jit.compiler_process import CompileRequest
from tui_evo.jit.decorators import (
    FLOAT_POINTER_TYPE,
    INT_POINTER_TYPE,
    INT_TYPE,
    ROW_POINTER_TYPE,
    FloatPointer,
    IntPointer,
    Routine,
    inline,
    routine,
)
from tui_evo.jit.lanes import (
    LANES,
    REGISTER_ROW_COUNT,
    Rows,
    allocate_registers,
    as_floats,
    as_ints,
    broadcast,
    fma,
    insert_barrier,
    skip_rows,
    where,
)
from tui_evo.networks.inference import activate, get_genome_index, tanh
from tui_evo.networks.neat_layout import (
    BIASES,
    ENABLED,
    FIRST_HIDDEN_ID,
    FIRST_OUTPUT_ID,
    HIDDEN_COUNT,
    LINK_COUNT,
    LINK_SIZE,
    SOURCE,
    TARGET,
    WEIGHT,
    NeatLayout,
)

_FORWARD_SIGNATURE = INT_POINTER_TYPE, ROW_POINTER_TYPE
_LOAD_SIGNATURE = *_FORWARD_SIGNATURE, FLOAT_POINTER_TYPE, *[INT_TYPE] * 4

# MLP. The rows are the outputs, the inputs, the hidden units, their next values if they are
# recurrent, and the weights.

# Indices in an MLP's plan. From `_GENE_ROWS` on, it holds the row of each gene.
_MLP_INPUTS, _MLP_HIDDEN, _MLP_RECURRENT, _MLP_OUTPUTS = range(4)
_MLP_HIDDEN_ACTIVATION, _MLP_OUTPUT_ACTIVATION, _HALVED_GENE_COUNT, _GENE_ROWS = range(4, 8)

MlpShape = tuple[int, int, int, int, int, int]  # the first six numbers of a plan


class _Layer(NamedTuple):
    weights: Rows  # for each unit, a weight for each input and then a bias
    inputs: Rows
    input_count: int
    outputs: Rows
    activation: int


@routine(_LOAD_SIGNATURE)
def load_mlp(
    plan: IntPointer,
    rows: Rows,
    genomes: FloatPointer,
    genome_count: int,
    genome_size: int,
    first_lane: int,
    lanes_per_genome: int,
) -> None:
    """Copy each lane's genes to their rows, and clear the recurrent state."""
    floats = as_floats(rows)
    for lane in range(LANES):
        start = genome_size * get_genome_index(first_lane + lane, lanes_per_genome, genome_count)
        for gene in range(genome_size):
            floats[plan[_GENE_ROWS + gene] * LANES + lane] = genomes[start + gene]
    for gene in range(plan[_HALVED_GENE_COUNT]):
        rows[plan[_GENE_ROWS + gene]] *= 0.5  # a sigmoid's x / 2, here instead of in each step
    for unit in range(plan[_MLP_RECURRENT]):
        rows[plan[_MLP_OUTPUTS] + plan[_MLP_INPUTS] + unit] = broadcast(0.0)


@routine(_FORWARD_SIGNATURE)
def run_mlp(plan: IntPointer, rows: Rows) -> None:
    """Run the forward pass of an MLP of any shape."""
    _run_layers(rows, plan, (4, 4))


@cache
def create_unrolled_mlp(shape: MlpShape) -> Routine:
    """Return a faster `run_mlp` for one `shape`, with identical results."""
    group_sizes = _choose_group_size(shape[_MLP_HIDDEN]), _choose_group_size(shape[_MLP_OUTPUTS])

    def run_unrolled_mlp(plan: IntPointer, rows: Rows) -> None:
        _run_layers(rows, shape, group_sizes)

    request = CompileRequest(__name__, compile_unrolled_mlp.__name__, shape)
    return Routine(run_unrolled_mlp, _FORWARD_SIGNATURE, request)


def compile_unrolled_mlp(*shape: int) -> None:
    """Compile the unrolled routine for `shape`. The compiler process calls this."""
    create_unrolled_mlp(shape).compile(_FORWARD_SIGNATURE)


def _choose_group_size(unit_count: int) -> int:
    """Return the size that splits the units into the fewest equal groups that fit in registers."""
    group_count = max(-(-unit_count // REGISTER_ROW_COUNT), 1)
    return max(unit_count // group_count, 1)


@inline
def _run_layers(rows: Rows, shape: MlpShape | IntPointer, group_sizes: tuple[int, int]) -> None:
    input_count, hidden_count = shape[_MLP_INPUTS], shape[_MLP_HIDDEN]
    recurrent_count, output_count = shape[_MLP_RECURRENT], shape[_MLP_OUTPUTS]
    inputs, hidden = skip_rows(rows, output_count), skip_rows(rows, output_count + input_count)
    next_hidden, fan_in = skip_rows(hidden, recurrent_count), input_count + recurrent_count
    weights = skip_rows(next_hidden, hidden_count)
    hidden_layer = _Layer(weights, inputs, fan_in, next_hidden, shape[_MLP_HIDDEN_ACTIVATION])
    _run_layer(shape, hidden_layer, hidden_count, group_sizes[0])
    for unit in range(recurrent_count):
        hidden[unit] = next_hidden[unit]
    weights = skip_rows(weights, hidden_count * (fan_in + 1))
    inputs, fan_in = (hidden, hidden_count) if hidden_count else (inputs, input_count)
    output_layer = _Layer(weights, inputs, fan_in, rows, shape[_MLP_OUTPUT_ACTIVATION])
    _run_layer(shape, output_layer, output_count, group_sizes[1])


@inline
def _run_layer(
    shape: MlpShape | IntPointer, layer: _Layer, unit_count: int, group_size: int
) -> None:
    """Compute the units in groups, which load each input once, and the remainder one by one."""
    grouped_count = unit_count - unit_count % group_size
    for first_unit in range(0, grouped_count, group_size):
        _run_units(shape, layer, first_unit, group_size)
    for first_unit in range(grouped_count, unit_count):
        _run_units(shape, layer, first_unit, 1)


@inline
def _run_units(shape: MlpShape | IntPointer, layer: _Layer, first_unit: int, count: int) -> None:
    sums, stride = allocate_registers(), layer.input_count + 1
    weights = skip_rows(layer.weights, first_unit * stride)
    for unit in range(count):
        sums[unit] = weights[unit * stride + layer.input_count]
    for_each(shape, layer.input_count, _add_input, (layer.inputs, weights, stride, sums, count))
    for unit in range(count):
        layer.outputs[first_unit + unit] = activate(sums[unit], layer.activation)
    insert_barrier()


@inline
def _add_input(
    index: int, inputs: Rows, weights: Rows, stride: int, sums: Rows, unit_count: int
) -> None:
    value = inputs[index]
    for unit in range(unit_count):
        sums[unit] = fma(weights[unit * stride + index], value, sums[unit])
    insert_barrier()


# NEAT. Each genome's hidden nodes fill slots from the first. A batch evaluates the union of its
# genomes' links, by target and then by source, and each lane skips the links that it lacks. A
# genome's sums therefore do not depend on the rest of its batch.
#
# The rows are the outputs, the nodes (inputs, hidden slots, outputs again), the biases, three
# int32 tables, and a weight for each link of the batch. The tables are:
#   counts   the number of hidden slots, and then the end of each neuron's links
#   sources  each link's source node
#   grid     the link number for each (neuron, source node); used only while loading

# Indices in a NEAT plan: a `NeatLayout`, the outputs' activation, and the offsets of the rows.
_NEAT_INPUTS, _NEAT_OUTPUTS, _MAX_HIDDEN, _MAX_LINKS, _IDS_OFFSET, _LINKS_OFFSET = range(6)
_NEAT_ACTIVATION, _BIAS_ROWS, _COUNT_ROWS, _SOURCE_ROWS, _GRID_ROWS = range(6, 11)
_WEIGHT_ROWS, _END_ROW = range(11, 13)


def create_neat_plan(layout: NeatLayout, output_activation: int) -> IndexArray:
    """Return the plan for `load_neat` and `run_neat`, with rows for the largest networks."""
    neuron_count = layout.max_hidden + layout.output_count
    cell_count = neuron_count * (layout.input_count + neuron_count)
    link_count = min(cell_count, LANES * layout.max_links)
    table_rows = [-(-size // LANES) for size in (1 + neuron_count, link_count, cell_count)]
    value_rows = layout.output_count + layout.input_count + neuron_count
    offsets = np.cumsum([value_rows, neuron_count, *table_rows, link_count])
    return np.array([*layout, output_activation, *offsets], np.int64)


def count_neat_rows(plan: IndexArray, genomes: FloatArray) -> int:
    """Return how many rows `genomes` can need, which for small networks is far below the limit."""
    neuron_count = int(genomes[:, HIDDEN_COUNT].max(initial=0)) + int(plan[_NEAT_OUTPUTS])
    max_links = neuron_count * (plan[_NEAT_INPUTS] + neuron_count)
    return int(min(plan[_WEIGHT_ROWS] + max_links, plan[_END_ROW]))


@routine(_LOAD_SIGNATURE)
def load_neat(
    plan: IntPointer,
    rows: Rows,
    genomes: FloatPointer,
    genome_count: int,
    genome_size: int,
    first_lane: int,
    lanes_per_genome: int,
) -> None:
    """Number the batch's links, load each lane's weights and biases, and clear the neurons."""
    input_count, output_count = plan[_NEAT_INPUTS], plan[_NEAT_OUTPUTS]
    first_genome = get_genome_index(first_lane, lanes_per_genome, genome_count)
    end_genome = get_genome_index(first_lane + LANES - 1, lanes_per_genome, genome_count) + 1
    slot_count = 0
    for genome in range(first_genome, end_genome):
        hidden_count = int(genomes[genome * genome_size + HIDDEN_COUNT])
        slot_count = hidden_count if hidden_count > slot_count else slot_count
    neuron_count = slot_count + output_count
    for neuron in range(neuron_count):
        rows[output_count + input_count + neuron] = rows[plan[_BIAS_ROWS] + neuron] = broadcast(0.0)

    grid = as_ints(skip_rows(rows, plan[_GRID_ROWS]))
    for cell in range(neuron_count * (input_count + neuron_count)):
        grid[cell] = 0
    for genome in range(first_genome, end_genome):
        for link in _get_link_offsets(plan, genomes, genome * genome_size):
            if genomes[link + ENABLED]:
                grid[_find_cell(plan, genomes, genome * genome_size, link, slot_count)] = 1
    _assign_link_numbers(plan, rows, slot_count)

    biases = as_floats(skip_rows(rows, plan[_BIAS_ROWS]))
    weights = as_floats(skip_rows(rows, plan[_WEIGHT_ROWS]))
    for genome in range(first_genome, end_genome):
        start, start_lane = genome * genome_size, max(genome * lanes_per_genome - first_lane, 0)
        is_last = genome == end_genome - 1
        end_lane = LANES if is_last else (genome + 1) * lanes_per_genome - first_lane
        for bias in range(output_count + int(genomes[start + HIDDEN_COUNT])):
            neuron = slot_count + bias if bias < output_count else bias - output_count
            for lane in range(start_lane, end_lane):
                biases[neuron * LANES + lane] = genomes[start + BIASES + bias]
        for link in _get_link_offsets(plan, genomes, start):
            if genomes[link + ENABLED]:
                link_number = grid[_find_cell(plan, genomes, start, link, slot_count)]
                for lane in range(start_lane, end_lane):
                    weights[link_number * LANES + lane] = genomes[link + WEIGHT]


@routine(_FORWARD_SIGNATURE)
def run_neat(plan: IntPointer, rows: Rows) -> None:
    """Run the forward pass of the NEAT networks that `load_neat` loaded."""
    nodes, weights = skip_rows(rows, plan[_NEAT_OUTPUTS]), skip_rows(rows, plan[_WEIGHT_ROWS])
    counts = as_ints(skip_rows(rows, plan[_COUNT_ROWS]))
    sources = as_ints(skip_rows(rows, plan[_SOURCE_ROWS]))
    slot_count, start = counts[0], 0
    for neuron in range(slot_count + plan[_NEAT_OUTPUTS]):
        total, end = rows[plan[_BIAS_ROWS] + neuron], counts[1 + neuron]
        for link in range(start, end):
            # A zero weight is skipped: adding 0 changes -0, and 0 times an infinite input is NaN.
            weight = weights[link]
            total = where(abs(weight) > 0.0, fma(weight, nodes[sources[link]], total), total)
        start = end
        if neuron < slot_count:
            nodes[plan[_NEAT_INPUTS] + neuron] = tanh(total)
        else:
            output = activate(total, plan[_NEAT_ACTIVATION])
            nodes[plan[_NEAT_INPUTS] + neuron] = rows[neuron - slot_count] = output


@inline
def _assign_link_numbers(plan: IntPointer, rows: Rows, slot_count: int) -> None:
    """Replace each mark in the grid with a link number, and fill the other two tables."""
    counts = as_ints(skip_rows(rows, plan[_COUNT_ROWS]))
    sources = as_ints(skip_rows(rows, plan[_SOURCE_ROWS]))
    grid = as_ints(skip_rows(rows, plan[_GRID_ROWS]))
    neuron_count = slot_count + plan[_NEAT_OUTPUTS]
    node_count, link_number = plan[_NEAT_INPUTS] + neuron_count, 0
    counts[0] = slot_count
    for neuron in range(neuron_count):
        for node in range(node_count):
            if grid[neuron * node_count + node]:
                grid[neuron * node_count + node], sources[link_number] = link_number, node
                rows[plan[_WEIGHT_ROWS] + link_number] = broadcast(0.0)
                link_number += 1
        counts[1 + neuron] = link_number


@inline
def _get_link_offsets(plan: IntPointer, genomes: FloatPointer, start: int) -> range:
    """Return the offset in `genomes` of each link of the genome at offset `start`."""
    first = start + plan[_LINKS_OFFSET]
    return range(first, first + LINK_SIZE * int(genomes[start + LINK_COUNT]), LINK_SIZE)


@inline
def _find_cell(
    plan: IntPointer, genomes: FloatPointer, start: int, link: int, slot_count: int
) -> int:
    """Return the grid index of the link at offset `link` of the genome at offset `start`."""
    source = _find_node(plan, genomes, start, int(genomes[link + SOURCE]), slot_count)
    target = _find_node(plan, genomes, start, int(genomes[link + TARGET]), slot_count)
    node_count = plan[_NEAT_INPUTS] + slot_count + plan[_NEAT_OUTPUTS]
    return (target - plan[_NEAT_INPUTS]) * node_count + source


@inline
def _find_node(
    plan: IntPointer, genomes: FloatPointer, start: int, node_id: int, slot_count: int
) -> int:
    """Return the batch's node index for `node_id` of the genome at offset `start`."""
    if node_id < FIRST_HIDDEN_ID:
        return node_id
    if node_id >= FIRST_OUTPUT_ID:
        return plan[_NEAT_INPUTS] + slot_count + node_id - FIRST_OUTPUT_ID
    slot = 0
    while genomes[start + plan[_IDS_OFFSET] + slot] < node_id:
        slot += 1
    return plan[_NEAT_INPUTS] + slot
