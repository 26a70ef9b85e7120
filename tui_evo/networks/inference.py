"""Runs any network, either from a world's kernel or from Python.

A network type's routines are compiled separately and called by address. Each world is therefore
compiled only once, for all network types.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tui_evo.arrays import FloatArray
from tui_evo.errors import SettingError, quote_value
from tui_evo.jit.batches import allocate_scratch, store_batch
from tui_evo.jit.decorators import call_routine, inline, kernel
from tui_evo.jit.lanes import LANES, Lanes, Rows, as_floats, clamp, fma, get_aligned_rows, skip_rows
from tui_evo.networks.base import Activation, CompiledNetwork, GenomeBatch

_SIGMOID, _NONE = int(Activation.SIGMOID), int(Activation.NONE)


@inline
def load_batch(
    network: CompiledNetwork, rows: Rows, first_lane: int, lanes_per_genome: int
) -> None:
    """Load one batch's weights into `rows`, and clear the recurrent state.

    Each genome takes `lanes_per_genome` lanes, and `first_lane` counts those of earlier batches.
    """
    count, size = network.genomes.shape
    arguments = network.plan, rows, network.genomes, count, size, first_lane, lanes_per_genome
    call_routine(network.load_address, arguments)


@inline
def run_forward_pass(network: CompiledNetwork, rows: Rows) -> None:
    """Compute the output rows from the input rows."""
    call_routine(network.forward_address, (network.plan, rows))


@inline
def get_genome_index(lane: int, lanes_per_genome: int, genome_count: int) -> int:
    """Return the index of the genome in `lane`. Unused lanes repeat the last genome."""
    genome = lane // lanes_per_genome
    return genome if genome < genome_count else genome_count - 1


@inline
def tanh(value: Lanes) -> Lanes:
    """Return a minimax rational approximation: within 5e-5 of tanh, and never beyond ±1."""
    x = clamp(value, -5.0, 5.0)
    square = x * x
    numerator = x * fma(square + 155.3144, square, 1526.54)
    return numerator / fma(fma(square, 19.298, 663.4144), square, 1526.83)


@inline
def activate(total: Lanes, activation: int) -> Lanes:
    """Return the `Activation` of the weighted sum `total`, which for a sigmoid is pre-halved."""
    if activation == _NONE:
        return total
    value = tanh(total)
    return fma(value, 0.5, 0.5) if activation == _SIGMOID else value


class BatchPolicy:
    """The networks of a `batch` of up to `LANES` genomes. Recurrent state lasts between calls."""

    def __init__(self, batch: GenomeBatch) -> None:
        if len(batch) > LANES:
            raise ValueError(f"batch has {len(batch)} genomes; expected at most {LANES}")
        self._network = batch.network.compile_network(batch.genomes)
        self._input_count = len(batch.network.spaces.observation_names)
        self._output_count = len(batch.network.spaces.action_names)
        self._scratch = allocate_scratch(self._network.row_count)
        self._needs_load = True

    def reset_state(self) -> None:
        """Clear the recurrent state."""
        self._needs_load = True

    def compute_outputs(self, inputs: FloatArray) -> FloatArray:
        """Run one step on `inputs` (genomes, inputs), and return shape (genomes, outputs)."""
        return self._compute_rows(inputs[:, None], self._output_count)[:, 0]

    def compute_activations(self, inputs: FloatArray, hidden_count: int) -> FloatArray:
        """Run a sequence of `inputs` (genomes, steps, inputs), and return every node's values.

        The result has shape (genomes, steps, nodes), in the order of a `NeuronGraph` that has
        `hidden_count` hidden neurons.
        """
        rows = self._compute_rows(inputs, self._output_count + self._input_count + hidden_count)
        return np.roll(rows, -self._output_count, axis=2)

    def _compute_rows(self, inputs: FloatArray, row_count: int) -> FloatArray:
        """Return the first `row_count` rows after each step, with shape (genomes, steps, rows)."""
        network = self._network
        shape = len(network.genomes), inputs.shape[1], self._input_count
        if inputs.shape != shape:
            raise ValueError(f"inputs has shape {inputs.shape}; expected {shape}")
        out = np.empty((*shape[:2], min(row_count, network.row_count)), np.float32)
        inputs = np.array(inputs, np.float32, order="C")
        _run_steps(network, self._scratch, self._needs_load, self._output_count, inputs, out)
        self._needs_load = False
        return out


@kernel
def _run_steps(
    network: CompiledNetwork,
    scratch: FloatArray,
    needs_load: bool,
    first_input_row: int,
    inputs: FloatArray,
    out: FloatArray,
) -> None:
    rows = get_aligned_rows(scratch)
    input_floats = as_floats(skip_rows(rows, first_input_row))
    if needs_load:
        load_batch(network, rows, 0, 1)
    for step in range(inputs.shape[1]):
        for lane in range(inputs.shape[0]):
            for index in range(inputs.shape[2]):
                input_floats[index * LANES + lane] = inputs[lane, step, index]
        run_forward_pass(network, rows)
        store_batch(rows, 0, out, step)


class Policy:
    """The first network of `batch` as a function, for use outside its world.

    Attributes:
        senses: The observation names, in order.
        controls: The output names, in order.
    """

    def __init__(self, batch: GenomeBatch) -> None:
        self._spaces = spaces = batch.network.spaces
        self.senses, self.controls = spaces.observation_names, spaces.action_names
        self._batch_policy = BatchPolicy(batch.first_only)

    def reset(self) -> None:
        """Clear the recurrent state, as before an episode."""
        self._batch_policy.reset_state()

    def __call__(self, senses: ArrayLike) -> Any:
        """Run one step, and return the outputs, or the action if the world has an action space.

        Args:
            senses: All of the world's observations, including any that the network ignores. If
                observations are discrete, the state number.

        Raises:
            SettingError: If `senses` has the wrong size, or a value is not a finite number.
        """
        spaces = self._spaces
        try:
            with np.errstate(over="ignore"):
                inputs = np.asarray(senses, np.float32).reshape(1, -1)
        except TypeError, ValueError, OverflowError:
            raise SettingError(f"senses must be numbers, not {quote_value(senses)}") from None
        if (start := spaces.discrete_observation_start) is not None:
            states = range(start, start + len(self.senses))
            if inputs.size != 1 or inputs.item() not in states:
                raise SettingError(
                    f"a state is from {start} to {states[-1]}, not {quote_value(senses)}"
                )
            inputs = spaces.encode_observations(inputs)
        if inputs.size != len(self.senses):
            raise SettingError(
                f"the policy takes all {len(self.senses)} of its world's senses, not {inputs.size}"
            )
        if not (is_finite := np.isfinite(inputs)).all():
            name = self.senses[is_finite.argmin()]
            raise SettingError(f"the sense {name!r} is not a finite number")
        outputs = self._batch_policy.compute_outputs(inputs)[0]
        return spaces.action_space(outputs) if spaces.action_space else outputs
