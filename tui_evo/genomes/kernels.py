"""The encodings' compiled loops: NEAT's variation and distance, and the spacing of masses.

In the NEAT functions, `link` is the offset of a link's first gene in its genome, and `stream` is
a random stream for `draw_bits`.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tui_evo.arrays import FloatArray, IndexArray, RandomKey
from tui_evo.jit.decorators import inline, kernel
from tui_evo.jit.random import derive_stream, draw_bits, to_bounded_int, to_normal
from tui_evo.networks.base import WEIGHT_LIMIT
from tui_evo.networks.neat_layout import (
    BIASES,
    ENABLED,
    FIRST_HIDDEN_ID,
    FIRST_OUTPUT_ID,
    HIDDEN_COUNT,
    ID_RANGE,
    LINK_COUNT,
    LINK_SIZE,
    SOURCE,
    TARGET,
    WEIGHT,
    NeatLayout,
)

# The positions of an offspring's substreams within its random stream.
_CROSSOVER_STREAM, _DECISION_STREAM, _NOISE_STREAM, _NODE_STREAM, _LINK_STREAM = range(-14, -9)
_MAX_ATTEMPTS = 8  # to find a valid new link or node
_WEIGHT_COEFFICIENT = 0.4  # the paper's c3; c1 and c2 are 1
_MAX_SPACING_ITERATIONS = 200


class NeatVariationParams(NamedTuple):
    """The parameters of NEAT's crossover and mutation."""

    # Each offspring's noise has standard deviation sigma * max_sigma_factor / 2**level, for a
    # random level below sigma_level_count.
    sigma: float = 0.3
    max_sigma_factor: float = 8.0
    sigma_level_count: int = 4
    mutated_gene_count: float = 12.0  # the expected number of weights and biases that get noise
    bias_mutation_rate: float = 0.1  # the probability that an offspring's biases are eligible
    add_node_rate: float = 0.1  # the probability that an offspring gains a node
    add_link_rate: float = 0.2
    new_input_sigma: float = 1.0  # of the weight of a new node's second incoming link
    # Crossover moves from the first parent toward the second by a normally distributed fraction.
    blend_mean: float = 0.0
    blend_sigma: float = 0.7


class Connectivity(NamedTuple):
    """The links that mutation may add."""

    input_indices: IndexArray  # the observations that the network uses
    input_scales: FloatArray  # the scale of the weights from each observation
    is_recurrent: bool
    has_output_feedback: bool


@kernel
def create_neat_offspring(
    layout: NeatLayout,
    connectivity: Connectivity,
    parent_pool: FloatArray,
    parents: IndexArray,
    offspring: FloatArray,
    key: RandomKey,
    elite_count: int,
    params: NeatVariationParams,
    quantiles: FloatArray,
) -> None:
    """Fill `offspring`, which must be all zeros, by crossover and mutation.

    Each offspring starts with the nodes and links of its first parent. `quantiles` is the table
    from `get_normal_quantiles`. For the other arguments, see `Encoding.create_offspring`.
    """
    for child in range(len(offspring)):
        genome = offspring[child]
        parent = parent_pool[parents[child, 0]]
        stream = derive_stream(key, child)
        for gene in range(_get_links_end(layout, parent)):
            genome[gene] = parent[gene]
        if parents[child, 0] != parents[child, 1]:
            z = to_normal(draw_bits(stream, _CROSSOVER_STREAM), quantiles)
            blend = params.blend_mean + params.blend_sigma * z
            _blend_genomes(layout, genome, parent_pool[parents[child, 1]], float(blend))
        if child < elite_count:
            continue
        decisions = draw_bits(stream, _DECISION_STREAM)
        level = to_bounded_int(draw_bits(decisions, 0), params.sigma_level_count)
        sigma = params.sigma * params.max_sigma_factor / (1 << level)
        if _draw_bernoulli(draw_bits(decisions, 1), params.add_node_rate):
            node = _add_node(layout, connectivity, genome, draw_bits(stream, _NODE_STREAM))
            if node:
                bits = draw_bits(decisions, 3)
                _add_link(
                    layout, connectivity, genome, node, bits, params.new_input_sigma, quantiles
                )
        if _draw_bernoulli(draw_bits(decisions, 2), params.add_link_rate):
            _add_link(
                layout, connectivity, genome, 0, draw_bits(stream, _LINK_STREAM), sigma, quantiles
            )
        _perturb_weights(
            layout, connectivity, genome, draw_bits(stream, _NOISE_STREAM), params, sigma, quantiles
        )


@inline
def compute_distance(layout: NeatLayout, genome: FloatArray, other: FloatArray) -> float:
    """Return the compatibility distance: unmatched links + c3 * mean weight difference."""
    other_link = layout.links_offset
    end = _get_links_end(layout, other)
    matching_count = 0
    weight_difference = 0.0
    for link in range(layout.links_offset, _get_links_end(layout, genome), LINK_SIZE):
        other_link = _find_link(other, other_link, end, _get_innovation(genome, link))
        if other_link < end and _get_innovation(other, other_link) == _get_innovation(genome, link):
            matching_count += 1
            weight_difference += abs(genome[link + WEIGHT] - other[other_link + WEIGHT])
    unmatched_count = int(genome[LINK_COUNT] + other[LINK_COUNT]) - 2 * matching_count
    return unmatched_count + (
        _WEIGHT_COEFFICIENT * weight_difference / matching_count if matching_count else 0.0
    )


@kernel
def compute_mean_distance(layout: NeatLayout, genomes: FloatArray) -> float:
    """Return the mean compatibility distance between consecutive rows of `genomes`."""
    total = 0.0
    for row in range(1, len(genomes)):
        total += compute_distance(layout, genomes[row - 1], genomes[row])
    return total / max(len(genomes) - 1, 1)


@inline
def _blend_genomes(layout: NeatLayout, genome: FloatArray, mate: FloatArray, blend: float) -> None:
    """Move each matching gene of `genome` toward that of `mate`, by the fraction `blend`."""
    for bias in range(BIASES, BIASES + layout.output_count):
        genome[bias] = _clip_weight(genome[bias] + blend * (mate[bias] - genome[bias]))
    bias_offset = BIASES + layout.output_count
    for slot in range(int(genome[HIDDEN_COUNT])):
        mate_slot = _find_hidden_slot(layout, mate, int(genome[layout.ids_offset + slot]))
        if mate_slot >= 0:
            value = genome[bias_offset + slot]
            genome[bias_offset + slot] = _clip_weight(
                value + blend * (mate[bias_offset + mate_slot] - value)
            )
    mate_link, end = layout.links_offset, _get_links_end(layout, mate)
    for link in range(layout.links_offset, _get_links_end(layout, genome), LINK_SIZE):
        mate_link = _find_link(mate, mate_link, end, _get_innovation(genome, link))
        if mate_link < end and _get_innovation(mate, mate_link) == _get_innovation(genome, link):
            value = genome[link + WEIGHT]
            genome[link + WEIGHT] = _clip_weight(value + blend * (mate[mate_link + WEIGHT] - value))


@inline
def _perturb_weights(
    layout: NeatLayout,
    connectivity: Connectivity,
    genome: FloatArray,
    stream: np.uint64,
    params: NeatVariationParams,
    sigma: float,
    quantiles: FloatArray,
) -> None:
    """Add Gaussian noise to a random subset of the biases and enabled weights."""
    bias_count = layout.output_count + int(genome[HIDDEN_COUNT])
    probability = params.mutated_gene_count / (bias_count + int(genome[LINK_COUNT]))
    mutates_biases = _draw_bernoulli(draw_bits(stream, 0), params.bias_mutation_rate)
    for bias in range(BIASES, BIASES + bias_count):
        bits = draw_bits(stream, bias)
        if mutates_biases and _draw_bernoulli(bits, probability):
            genome[bias] = _clip_weight(genome[bias] + sigma * to_normal(bits, quantiles))
    for link in range(layout.links_offset, _get_links_end(layout, genome), LINK_SIZE):
        bits = draw_bits(stream, link)
        if genome[link + ENABLED] and _draw_bernoulli(bits, probability):
            scale = _get_weight_scale(connectivity, int(genome[link + SOURCE]))
            noise = sigma * scale * to_normal(bits, quantiles)
            genome[link + WEIGHT] = _clip_weight(genome[link + WEIGHT] + noise)


@inline
def _add_node(
    layout: NeatLayout, connectivity: Connectivity, genome: FloatArray, stream: np.uint64
) -> int:
    """Split a random link with a new node. Return the node's ID, or 0 on failure.

    The ID depends only on the split link, so it is the same in every lineage. It lies between the
    IDs of the link's ends, which keeps the nodes in evaluation order.
    """
    hidden_count, link_count = int(genome[HIDDEN_COUNT]), int(genome[LINK_COUNT])
    if hidden_count == layout.max_hidden or not 0 < link_count <= layout.max_links - 2:
        return 0
    for attempt in range(_MAX_ATTEMPTS):
        link_index = to_bounded_int(draw_bits(stream, attempt), link_count)
        link = layout.links_offset + LINK_SIZE * link_index
        source, target = int(genome[link + SOURCE]), int(genome[link + TARGET])
        min_id = max(source, FIRST_HIDDEN_ID)
        quarter = (min(target, FIRST_OUTPUT_ID) - min_id) // 4
        if not genome[link + ENABLED] or quarter < 1:
            continue
        link_hash = draw_bits(np.uint64(0), _get_innovation(genome, link))
        node = min_id + quarter + to_bounded_int(link_hash, 2 * quarter)  # in the middle half
        if _find_hidden_slot(layout, genome, node) >= 0:
            continue
        slot, bias_offset = hidden_count, BIASES + layout.output_count
        while slot and genome[layout.ids_offset + slot - 1] > node:
            genome[layout.ids_offset + slot] = genome[layout.ids_offset + slot - 1]
            genome[bias_offset + slot] = genome[bias_offset + slot - 1]
            slot -= 1
        genome[layout.ids_offset + slot] = node
        genome[bias_offset + slot] = 0.0
        genome[HIDDEN_COUNT] = hidden_count + 1
        weight = genome[link + WEIGHT]
        input_weight = _clip_weight(_get_weight_scale(connectivity, source))
        genome[link + ENABLED] = 0.0
        _insert_link(layout, genome, source, node, input_weight)
        _insert_link(layout, genome, node, target, _clip_weight(weight / input_weight))
        return node
    return 0


@inline
def _add_link(
    layout: NeatLayout,
    connectivity: Connectivity,
    genome: FloatArray,
    fixed_target: int,
    stream: np.uint64,
    sigma: float,
    quantiles: FloatArray,
) -> None:
    """Try to add a random link. Its target is `fixed_target`, or a random neuron if that is 0."""
    input_count, hidden_count = len(connectivity.input_indices), int(genome[HIDDEN_COUNT])
    feedback_count = layout.output_count if connectivity.has_output_feedback else 0
    source_count = input_count + hidden_count + feedback_count
    for attempt in range(_MAX_ATTEMPTS if source_count else 0):
        bits = draw_bits(stream, 2 * attempt)
        choice = to_bounded_int(bits, source_count)
        neuron = to_bounded_int(
            draw_bits(stream, 2 * attempt + 1), hidden_count + layout.output_count
        )
        source = (
            connectivity.input_indices[choice]
            if choice < input_count
            else _get_neuron_id(layout, genome, choice - input_count)
        )
        target = fixed_target if fixed_target else _get_neuron_id(layout, genome, neuron)
        is_allowed = source < FIRST_OUTPUT_ID if source < target else connectivity.is_recurrent
        scale = _get_weight_scale(connectivity, source)
        weight = _clip_weight(sigma * scale * to_normal(bits, quantiles))
        if is_allowed and _insert_link(layout, genome, source, target, weight):
            return


@inline
def _insert_link(
    layout: NeatLayout, genome: FloatArray, source: int, target: int, weight: float
) -> bool:
    """Add or re-enable a link. Return False if it is already enabled or the genome is full."""
    innovation, links_end = target * ID_RANGE + source, _get_links_end(layout, genome)
    link = _find_link(genome, layout.links_offset, links_end, innovation)
    if link < links_end and _get_innovation(genome, link) == innovation:
        if genome[link + ENABLED]:
            return False
    elif genome[LINK_COUNT] == layout.max_links:
        return False
    else:
        for gene in range(links_end - 1, link - 1, -1):
            genome[gene + LINK_SIZE] = genome[gene]
        genome[LINK_COUNT] += 1
    genome[link + SOURCE] = source
    genome[link + TARGET] = target
    genome[link + WEIGHT] = weight
    genome[link + ENABLED] = 1
    return True


@inline
def _find_link(genome: FloatArray, link: int, end: int, innovation: int) -> int:
    """Return the first link from `link` on with at least this `innovation` number, or `end`."""
    while link < end and _get_innovation(genome, link) < innovation:
        link += LINK_SIZE
    return link


@inline
def _get_innovation(genome: FloatArray, link: int) -> int:
    return int(genome[link + TARGET]) * ID_RANGE + int(genome[link + SOURCE])


@inline
def _get_links_end(layout: NeatLayout, genome: FloatArray) -> int:
    return layout.links_offset + LINK_SIZE * int(genome[LINK_COUNT])


@inline
def _find_hidden_slot(layout: NeatLayout, genome: FloatArray, node: int) -> int:
    """Return the index of `node` among the hidden nodes, or -1."""
    for slot in range(int(genome[HIDDEN_COUNT])):
        if genome[layout.ids_offset + slot] == node:
            return slot
    return -1


@inline
def _get_neuron_id(layout: NeatLayout, genome: FloatArray, neuron: int) -> int:
    """Return the node ID of index `neuron`, which counts hidden nodes and then outputs."""
    hidden_count = int(genome[HIDDEN_COUNT])
    if neuron < hidden_count:
        return int(genome[layout.ids_offset + neuron])
    return FIRST_OUTPUT_ID + neuron - hidden_count


@inline
def _get_weight_scale(connectivity: Connectivity, node: int) -> float:
    return float(connectivity.input_scales[node]) if node < FIRST_HIDDEN_ID else 1.0


@inline
def _clip_weight(weight: float | np.floating) -> float:
    return min(max(float(weight), -WEIGHT_LIMIT), WEIGHT_LIMIT)


@inline
def _draw_bernoulli(bits: np.uint64, probability: float) -> bool:
    return to_bounded_int(bits, 1 << 24) < probability * (1 << 24)


@kernel
def enforce_spacing(shapes: NDArray[np.float64], max_span: float, min_gap: float) -> None:
    """Move masses in place until all their distances are between `min_gap` and `max_span`.

    `shapes` has shape (n, masses, 2). A valid shape is not changed. Moved coordinates are rounded
    to float32, so that a genome can store them exactly.
    """
    for shape in shapes:
        for iteration in range(_MAX_SPACING_ITERATIONS):
            span, has_moved = 0.0, False
            for a in range(len(shape)):
                for b in range(a):
                    dx, dy = shape[a, 0] - shape[b, 0], shape[a, 1] - shape[b, 1]
                    distance = math.sqrt(dx * dx + dy * dy)
                    span = distance if distance > span else span
                    if distance < min_gap and iteration < _MAX_SPACING_ITERATIONS - 1:
                        if distance == 0:  # choose a direction
                            dx = 0.01 * min_gap * (a - b)
                            dy = 0.01 * min_gap
                            distance = 0.02 * min_gap
                        push, has_moved = (1.1 * min_gap - distance) / (2 * distance), True
                        for mass, sign in ((a, 1.0), (b, -1.0)):
                            shape[mass, 0] = np.float32(shape[mass, 0] + sign * push * dx)
                            shape[mass, 1] = np.float32(shape[mass, 1] + sign * push * dy)
            if span > max_span:
                for axis in range(2):
                    center = 0.0
                    for mass in range(len(shape)):
                        center += shape[mass, axis] / len(shape)
                    for mass in range(len(shape)):
                        offset = (shape[mass, axis] - center) * (0.9999 * max_span / span)
                        shape[mass, axis] = np.float32(center + offset)
            elif not has_moved:
                break
