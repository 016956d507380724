"""Back-propagation: one trainer, whose variants combine."""

from collections.abc import Sequence

import numpy as np

from crossbar.errors import InputError
from crossbar.networks.activations import Activation, ActivationName
from crossbar.networks.network import Network
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.probes import as_probes
from crossbar.networks.rules.descent import GradientDescent, Loss, loss_derivative, output_errors
from crossbar.networks.rules.epochs import Epochs, presentation_order, run_epochs
from crossbar.networks.rules.examples import Examples, ReadAs, as_examples
from crossbar.networks.rules.feedforward import feedforward_network
from crossbar.networks.rules.hardware_aware import CellErrors
from crossbar.networks.rules.mlp import MultilayerPerceptron, activations_for, as_sizes
from crossbar.networks.rules.synapses import EXACT, Substrate
from crossbar.networks.rules.warm_start import hidden_sizes, kept_activations, matrices_of
from crossbar.networks.targets import Targets
from crossbar.numeric import random_stream, require_not_negative, require_positive

_DEFAULT_HIDDEN = 32


def backprop(
    inputs: PatternsLike,
    targets: Targets | None = None,
    *,
    hidden: Sequence[int] | None = None,
    activation: ActivationName | None = None,
    output_activation: ActivationName | None = None,
    slope: float | None = None,
    rate: float | None = None,
    momentum: float = 0.0,
    smoothing: float = 0.0,
    batch: int = 1,
    delta_bar_delta: bool = False,
    decay: float = 0.0,
    loss: Loss = "square",
    clip: float = 0.5,
    target_level: float = 1.0,
    programming_sigma: float = 0.0,
    levels: int = 0,
    goal: float | None = None,
    epochs: int = 2000,
    initial: Network | None = None,
    read_as: ReadAs = "auto",
    scale_inputs: bool = True,
    shuffle: bool = True,
    seed: int = 0,
    substrate: Substrate = EXACT,
) -> Network:
    """Back-propagation through any number of hidden fields. The variants combine.

    The history is the mean square error during each epoch, with graded targets scaled to ±1.

    Args:
        inputs: One example a row.
        targets: Targets or class labels. By default, the inputs' labels.
        hidden: The neurons in each hidden layer; default is one layer of 32. More can learn more,
            but make a larger circuit. Try 4 for XOR, or two layers, as 16+8.
        activation: The hidden neurons' curve. By default logistic for binary targets, else
            tanh(net/2). Try relu.
        output_activation: The output neurons' curve. By default the same two for two-level targets,
            else linear.
        slope: Makes those curves steeper, by multiplying their input. Try 2.
        rate: How far each step moves the weights. Halve it if the error jumps about, and double it
            if the error falls slowly. By default 0.2, or 0.02 for linear outputs; a quarter of that
            for the cauchy and absolute losses, which magnify small errors; 0.1 for cross-entropy.
        momentum: The share of each step that is added to the next, which carries learning across
            flat stretches. Try 0.9.
        smoothing: Makes each step a running mean, with this share of the last one: momentum that
            does not lengthen the steps. Try 0.5.
        batch: The examples whose mean correction makes one step; 0 is all of them. More give a
            smoother curve, but fewer steps.
        delta_bar_delta: Give each weight a rate of its own, which rises while its gradient keeps
            its sign. Try it with a batch of 0.
        decay: Lowers the rate as it learns, to rate / (1 + decay · the epochs so far). Try 0.01 if
            the error will not come to rest.
        loss: What is made small. Try a robust one if some labels are wrong: clipped, cauchy and
            absolute replace an error e by clip(e), 2e / (1 + e²) and its sign. Cross-entropy is
            that of a softmax of linear outputs, for classes.
        clip: The largest error that the clipped loss passes on. Lower it to heed outliers less.
        target_level: Moves two-level targets in from the ends of the range, which keeps the
            weights smaller. Try 0.8.
        programming_sigma: Train against cells with this relative error, drawn anew each step, so
            that the network stands device errors. Try 0.1.
        levels: Train against cells with this many conductance levels; 0 is any. Try 4.
        goal: Stop below this mean square error. By default 0.004, or 0.0001 for linear outputs.
        epochs: The most passes over the examples. Raise it if the error is still falling.
        initial: A network to go on from. It gives the sizes, the weights, and any activation that
            is not named. By default the weights start at random.
        read_as: Whether a column of whole numbers holds class labels or values.
        scale_inputs: Learn as if the inputs were centred and scaled to about ±1, which is quicker.
        shuffle: Present the examples in a new random order each epoch.
        seed: Draws the starting weights and that order. Try another if it gets stuck.
        substrate: Where the weights are while they learn; `train_on_chip` gives this.

    Example:
        >>> inputs = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
        >>> labels = ["same", "differ", "differ", "same"]
        >>> network = crossbar.backprop(inputs, labels, hidden=[4], momentum=0.9)
        >>> crossbar.recall(network, [[1, -1], [-1, -1]]).classes
        ['differ', 'same']
    """
    require_not_negative(rate=rate or 0, batch=batch, decay=decay, goal=goal or 0)
    require_not_negative(programming_sigma=programming_sigma)
    if levels < 0 or levels == 1:
        raise InputError("levels must be 2 or more, or 0 for any value")
    require_positive(clip=clip, target_level=target_level)
    rng = random_stream(seed, "backprop")

    asked_sizes = None if hidden is None else as_sizes(hidden)
    if initial is None:
        examples = as_examples(inputs, targets, read_as)
        sizes = [_DEFAULT_HIDDEN] if asked_sizes is None else asked_sizes
    else:
        initial_matrices = matrices_of(initial, output_replaced=output_activation is not None)
        examples = as_examples(as_probes(initial, inputs), targets, read_as, initial)
        sizes = hidden_sizes(initial_matrices, asked_sizes)
    if loss == "cross-entropy":
        if not examples.classes or output_activation not in (None, "linear"):
            raise InputError("the cross-entropy needs class labels, and linear outputs")
        output_activation = "linear"
    activations = _differentiable(examples, sizes, activation, output_activation, slope, initial)
    # A textbook's starting weights follow the textbook's steps only on unscaled inputs.
    is_from_a_textbook = initial is not None and examples.inputs.coding().two_level
    mlp = MultilayerPerceptron(
        examples, sizes, activations, scale_inputs and not is_from_a_textbook
    )
    if target_level != 1:
        _move_targets_inwards(mlp, examples, target_level)
    if initial is None:
        mlp.randomise(rng)
    else:
        mlp.start_from(initial_matrices)
    mlp.move_to(substrate)

    if rate is None:
        rate = _default_rate(mlp.output_activation, loss)
    if goal is None:
        goal = _default_goal(mlp.output_activation)
    descents = [
        GradientDescent(rate, momentum, smoothing, delta_bar_delta, decay) for _ in mlp.synapses
    ]
    derivative = loss_derivative(loss, clip)
    cell_errors = CellErrors(mlp, examples, levels, programming_sigma, rng)
    batch_size = batch or len(examples)

    def learn() -> Epochs:
        for epoch in range(epochs):
            order = presentation_order(len(examples), shuffle, rng)
            epoch_inputs = mlp.inputs[order]
            epoch_targets = mlp.targets[order]
            square_error = 0.0
            for start in range(0, len(examples), batch_size):
                rows = slice(start, start + batch_size)
                with cell_errors.applied():
                    states = mlp.forward(epoch_inputs[rows])
                    errors = output_errors(states[-1], epoch_targets[rows], loss)
                    deltas = mlp.deltas(states, derivative(errors) / len(errors))
                for depth, descent in enumerate(descents):
                    descent.step(mlp.synapses[depth], deltas[depth], states[depth], epoch)
                square_error += float(np.vdot(errors, errors))
            mean_square_error = square_error / epoch_targets.size
            yield mean_square_error, mean_square_error < goal

    training = run_epochs(
        "backprop", learn(), epochs, "its goal", "the mean square error", substrate
    )
    return feedforward_network(examples, mlp.trained_matrices(), training)


def _differentiable(
    examples: Examples,
    sizes: Sequence[int],
    activation: ActivationName | None,
    output_activation: ActivationName | None,
    slope: float | None,
    initial: Network | None,
) -> list[Activation]:
    """The activation after each matrix, as `backprop`'s arguments ask for it."""
    activations = activations_for(
        examples, len(sizes), activation, output_activation, 1.0 if slope is None else slope
    )
    if initial is not None:
        activations = kept_activations(
            initial,
            activations,
            hidden_named=activation is not None,
            output_named=output_activation is not None,
            slope_given=slope is not None,
        )
    if any(each.two_level for each in activations):
        raise InputError("a threshold has no gradient; use a graded activation, or 'anneal'")
    return activations


def _move_targets_inwards(mlp: MultilayerPerceptron, examples: Examples, level: float) -> None:
    """Take two-level targets off the ends of the output range, where a sigmoid is flat."""
    output = mlp.output_activation
    if not (output.bounded and examples.targets.coding().two_level):
        raise InputError("target_level needs two-level targets and bounded outputs")
    mlp.targets = output.middle + level * (mlp.targets - output.middle)


def _default_rate(output: Activation, loss: Loss) -> float:
    if loss == "cross-entropy":
        return 0.1
    rate = 0.2 if output.bounded else 0.02
    if loss in ("cauchy", "absolute"):
        # These losses magnify small errors.
        return rate / 4
    return rate


def _default_goal(output: Activation) -> float:
    return 0.004 if output.bounded else 1e-4
