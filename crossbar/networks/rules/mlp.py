"""A multilayer perceptron under training: its weights, and the errors that flow back."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from crossbar.errors import InputError
from crossbar.networks.activations import LINEAR, Activation, ActivationName, activation
from crossbar.networks.field import check_size
from crossbar.networks.rules.examples import Examples
from crossbar.networks.rules.feedforward import TrainedMatrix
from crossbar.networks.rules.synapses import EXACT, UNSCALED, Substrate, Synapses
from crossbar.numeric import Floats, counted


def activations_for(
    examples: Examples,
    hidden_fields: int,
    hidden: ActivationName | Activation | None,
    output: ActivationName | Activation | None = None,
    slope: float = 1.0,
) -> list[Activation]:
    """The activation of each hidden field, and then that of the outputs.

    Those that are not named suit the targets: the logistic function for binary ones and otherwise
    its bipolar form, tanh(net / 2). Graded targets get linear outputs.
    """
    coding = examples.targets.coding()
    binary = coding.two_level and coding.low == 0
    sigmoid = Activation("tanh", 0.0 if binary else -1.0, 1.0, 0.5 * slope)
    hidden_activation = activation(hidden, slope) if hidden else sigmoid
    if output:
        output_activation = activation(output, slope)
    elif coding.two_level:
        output_activation = sigmoid
    else:
        output_activation = LINEAR
    return [hidden_activation] * hidden_fields + [output_activation]


def as_sizes(hidden: Sequence[int] | int) -> list[int]:
    """The sizes of the hidden fields; a single number is one field."""
    return [hidden] if isinstance(hidden, int) else list(hidden)


class MultilayerPerceptron:
    """The weights that back-propagation and annealing train, with the examples to train them on.

    It learns from inputs scaled to about ±1, and from graded targets scaled likewise, so that
    one learning rate suits any units. `trained_matrices` gives weights for the original units.

    Attributes:
        inputs: The scaled inputs, (examples, inputs).
        targets: The scaled targets, (examples, outputs).
        scaler: What scaled the inputs.
        parameters: Every weight and bias in one vector. Change it only in place.
        weights: Views of `parameters`, each (neurons, inputs + 1) with the biases last.
        synapses: One for each matrix. They are `weights` themselves until `move_to`.
        activations: One for each matrix in `weights`.
    """

    def __init__(
        self,
        examples: Examples,
        hidden: Sequence[int],
        activations: Sequence[Activation],
        scale_inputs: bool = True,
    ) -> None:
        """All weights are 0 until `randomise` or `start_from` sets them."""
        self.activations = list(activations)
        self.scaler = examples.scaler if scale_inputs else UNSCALED
        self.inputs = self.scaler.scale(examples.inputs.values)

        output = self.output_activation
        self._target_scale = _target_scale(examples, output)
        if examples.targets.coding().two_level and output.bounded:
            self.targets = output.middle + output.half_range * examples.targets.bipolar()
        else:
            self.targets = examples.targets.values / self._target_scale

        for size in hidden:
            check_size(size, "hidden")
        sizes = [examples.inputs.size, *hidden, examples.targets.size]
        shapes = [(neurons, fan_in + 1) for fan_in, neurons in pairwise(sizes)]
        self.parameters = np.zeros(sum(rows * columns for rows, columns in shapes))
        self.weights = _matrix_views(self.parameters, shapes)
        self.synapses: list[Synapses] = [EXACT.synapses(weights) for weights in self.weights]

    @property
    def output_activation(self) -> Activation:
        return self.activations[-1]

    def randomise(self, rng: np.random.Generator) -> None:
        """Draw LeCun's uniform starting weights, whose variance is 1 / fan-in."""
        for weights in self.weights:
            fan_in = weights.shape[1]
            weights[:] = rng.uniform(-1, 1, weights.shape) * np.sqrt(3 / fan_in)

    def start_from(self, matrices: Sequence[TrainedMatrix]) -> None:
        """Take the weights of `matrices`, which are for the examples in their original units."""
        outputs = len(matrices[-1].weights)
        if outputs != self.targets.shape[1]:
            raise InputError(
                f"the initial network has {counted(outputs, 'output')}, but these targets need "
                f"{self.targets.shape[1]}"
            )
        for weights, matrix in zip(self.weights, matrices, strict=True):
            weights[:] = matrix.weights
        self.weights[0][:] = self.scaler.weights_for_scaled_inputs(self.weights[0])
        self.weights[-1] /= self._target_scale

    def move_to(self, substrate: Substrate) -> None:
        """Let a substrate hold the weights from now on."""
        first, *others = self.weights
        self.synapses = [substrate.synapses(first, self.scaler), *map(substrate.synapses, others)]
        self.synapses[-1].declare_gain(self._target_scale)

    def forward(self, inputs: Floats) -> list[Floats]:
        """The states of every field, each (batch, neurons), beginning with the scaled `inputs`."""
        states = [inputs]
        for synapses, activate in zip(self.synapses, self.activations, strict=True):
            states.append(activate(synapses.forward(states[-1])))
        return states

    def deltas(self, states: Sequence[Floats], at_outputs: Floats) -> list[Floats]:
        """The loss's derivative by the net inputs of each matrix, each (batch, neurons).

        Args:
            states: As `forward` gives them.
            at_outputs: Its derivative by the outputs.
        """
        deltas = []
        at_states = at_outputs
        for depth in reversed(range(len(self.synapses))):
            deltas.append(at_states * self.activations[depth].derivative(states[depth + 1]))
            if depth > 0:
                at_states = self.synapses[depth].backward(deltas[-1])
        return deltas[::-1]

    def trained_matrices(self) -> list[TrainedMatrix]:
        """Copies of the weights, for the examples in their original units."""
        weights = [each.values.copy() for each in self.synapses]
        weights[0] = self.scaler.weights_for_raw_inputs(weights[0])
        weights[-1] *= self._target_scale
        return list(map(TrainedMatrix, weights, self.activations))


def _target_scale(examples: Examples, output: Activation) -> float:
    """What the targets are divided by in training, and the last weights multiplied by after it."""
    # Scaling the last weights scales the outputs only if the activation is linear or a ReLU.
    homogeneous = output.centre == 0 and {output.low, output.high} <= {-np.inf, 0.0, np.inf}
    if not homogeneous:
        return 1.0
    return float(np.abs(examples.targets.values).max()) or 1.0


def _matrix_views(vector: Floats, shapes: Sequence[tuple[int, int]]) -> list[Floats]:
    """Consecutive parts of `vector` as matrices of these shapes, which share its memory."""
    ends = np.cumsum([rows * columns for rows, columns in shapes])
    parts = np.split(vector, ends[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
