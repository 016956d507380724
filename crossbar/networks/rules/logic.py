"""McCulloch-Pitts nets, from temporal Boolean expressions."""

import ast
import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from crossbar.errors import InputError
from crossbar.networks.activations import STEP
from crossbar.networks.field import Field
from crossbar.networks.links import Connection
from crossbar.networks.network import Network, Training
from crossbar.networks.rules.equations import (
    MAX_DELAY,
    name_and_delay,
    operands,
    parse_equations,
    strip_nots,
)
from crossbar.networks.schedule import Clocked
from crossbar.numeric import Floats, counted, require_choice

Gate = Literal["delay", "not", "and", "or", "and-not"]

MAX_HIDDEN = 2000

_GATE_EQUATIONS = {
    "delay": "y(t) = a(t-1)",
    "not": "y(t) = not a(t-1)",
    "and": "y(t) = a(t-1) and b(t-1)",
    "or": "y(t) = a(t-1) or b(t-1)",
    "and-not": "y(t) = a(t-1) and not b(t-1)",
}


def gate(kind: Gate) -> Network:
    """One McCulloch-Pitts neuron, with inputs a and b and a unit delay.

    Args:
        kind: The gate; and-not is a and not b.

    Example:
        >>> network = crossbar.gate("and-not")
        >>> network.connections[0].weights.tolist(), network["out"].threshold.tolist()
        ([[1.0, -1.0]], [0.5])
    """
    require_choice("gate", kind, Gate)
    return logic(_GATE_EQUATIONS[kind])


def logic(equations: str) -> Network:
    """A McCulloch-Pitts net for equations such as N3(t) = N1(t-1) or (N2(t-3) and not N2(t-2)).

    Each connection delays by one tick, and one active inhibitory input silences a neuron. A probe
    is a sequence of inputs, which were all 0 before it. The inputs are in alphabetical order
    unless a header names them, and the outputs in the order of their equations. The text is
    parsed, never evaluated.

    Args:
        equations: One for each output, between semicolons or on lines of their own. They may use
            and, or, not, brackets, and earlier values of the outputs.

    Example:
        >>> network = crossbar.logic("rise(t) = a(t-1) and not a(t-2)")
        >>> network.training.summary
        'inputs a; outputs rise; 1 hidden neuron'
    """
    synthesis = _Synthesis(parse_equations(equations))
    if not synthesis.inputs:
        raise InputError("the equations use no input")
    computing = {"hidden": synthesis.hidden, "out": synthesis.outputs}
    if not synthesis.hidden:
        del computing["hidden"]
    groups = {"in": synthesis.inputs, **computing}

    connections = []
    for target in computing:
        for source in groups:
            weights = _weight_matrix(groups[source], groups[target])
            if weights.any() or source == "in":
                connections.append(Connection(source, target, weights))
    input_names = tuple(neuron.name for neuron in synthesis.inputs)
    fields = [Field("in", len(synthesis.inputs), STEP, names=input_names)]
    fields += [_computing_field(name, neurons) for name, neurons in computing.items()]

    inputs = ", ".join(input_names)
    outputs = ", ".join(neuron.name for neuron in synthesis.outputs)
    summary = (
        f"inputs {inputs}; outputs {outputs}; {counted(len(synthesis.hidden), 'hidden neuron')}"
    )
    training = Training("logic", True, summary, (0.0,))
    return Network(fields, connections, Clocked("synchronous", stream=True), training=training)


@dataclass(eq=False)
class _Neuron:
    """It fires if `threshold` excitatory inputs were active a tick ago, and no inhibitory one was.

    Inputs and outputs have a name, and hidden neurons have none.
    """

    name: str = ""
    threshold: int = 1
    excitatory: tuple["_Neuron", ...] = ()
    inhibitory: tuple["_Neuron", ...] = ()

    def weight_from(self, source: "_Neuron") -> int:
        # One inhibitory input must keep it below threshold with every excitatory one active.
        inhibition = len(self.excitatory) - self.threshold + 1
        return self.excitatory.count(source) - inhibition * self.inhibitory.count(source)

    def fires_at_start(self) -> bool:
        """Its state at time 0, when every input and output has been 0 until then."""
        excitation = sum(source.fired_before_start() for source in self.excitatory)
        inhibited = any(source.fired_before_start() for source in self.inhibitory)
        return excitation >= self.threshold and not inhibited

    def fired_before_start(self) -> bool:
        """Its state before time 0. Only a hidden neuron can have been on, such as a NOT gate."""
        is_hidden = not self.name
        return is_hidden and self.fires_at_start()


class _Synthesis:
    """The neurons for some equations: one for each operator, and delays to make the timing exact.

    A neuron's `depth` is the number of connections, and so of ticks, from it to the output.
    """

    def __init__(self, equations: dict[str, ast.expr]) -> None:
        self.outputs = [_Neuron(name) for name in equations]
        self.hidden: list[_Neuron] = []
        # By (name, ticks), the neuron that holds what this variable was so many ticks ago.
        self._delay_lines = {(output.name, 0): output for output in self.outputs}
        for output, expression in zip(self.outputs, equations.values(), strict=True):
            self._wire(output, expression, depth=0)
        variables = [neuron for neuron in self._delay_lines.values() if neuron.name]
        inputs = [neuron for neuron in variables if neuron not in self.outputs]
        self.inputs = sorted(inputs, key=_natural_order)

    def _wire(self, neuron: _Neuron, expression: ast.expr, depth: int) -> None:
        """Give `neuron` the inputs and the threshold that make it compute `expression`."""
        negated, bare = strip_nots(expression)
        is_or = isinstance(bare, ast.BoolOp) and isinstance(bare.op, ast.Or)
        if is_or and not negated:
            neuron.excitatory = self._sources(operands(bare, ast.Or), depth + 1)
            return

        # Everything else is an AND of terms that must be on and terms that must be off.
        if is_or:
            terms = operands(bare, ast.Or)  # not (a or b) is (not a) and (not b)
        elif negated:
            terms = [bare]
        else:
            terms = operands(bare, ast.And)
        must_be_on = []
        must_be_off = []
        for term in terms:
            term_negated, bare_term = strip_nots(term)
            if term_negated == negated:
                must_be_on.append(bare_term)
            else:
                must_be_off.append(bare_term)
        neuron.excitatory = self._sources(must_be_on, depth + 1)
        neuron.inhibitory = self._sources(must_be_off, depth + 1)
        neuron.threshold = len(neuron.excitatory)

    def _sources(self, terms: list[ast.expr], depth: int) -> tuple[_Neuron, ...]:
        return tuple(self._source(term, depth) for term in terms)

    def _source(self, expression: ast.expr, depth: int) -> _Neuron:
        """A neuron at this depth that has the value of `expression`: a new gate, or a variable."""
        if depth > MAX_DELAY:
            raise InputError(f"the gates are nested more than {MAX_DELAY} deep")
        negated, bare = strip_nots(expression)
        if negated or isinstance(bare, ast.BoolOp):
            neuron = self._add_hidden(_Neuron())
            self._wire(neuron, expression, depth)
            return neuron
        name, delay = name_and_delay(bare)
        if delay < depth:
            raise InputError(
                f"{name}(t-{delay}) takes {depth} ticks to reach the output, one for each neuron; "
                f"write {name}(t-{depth}) or earlier"
            )
        return self._delayed(name, delay - depth)

    def _delayed(self, name: str, delay: int) -> _Neuron:
        """The neuron `delay` ticks down a variable's delay line, which is extended as needed."""
        neuron = self._delay_lines.setdefault((name, 0), _Neuron(name))
        for ticks in range(1, delay + 1):
            if (name, ticks) not in self._delay_lines:
                self._delay_lines[name, ticks] = self._add_hidden(_Neuron(excitatory=(neuron,)))
            neuron = self._delay_lines[name, ticks]
        return neuron

    def _add_hidden(self, neuron: _Neuron) -> _Neuron:
        if len(self.hidden) >= MAX_HIDDEN:
            raise InputError(f"the equations need more than {MAX_HIDDEN} neurons")
        self.hidden.append(neuron)
        return neuron


def _natural_order(neuron: _Neuron) -> str:
    """A sort key that ignores case, and pads numbers so that N2 comes before N10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(9), neuron.name.lower())


def _weight_matrix(sources: list[_Neuron], targets: list[_Neuron]) -> Floats:
    """The weights between two groups of neurons, (targets, sources)."""
    rows = [[target.weight_from(source) for source in sources] for target in targets]
    return np.array(rows, dtype=float)


def _computing_field(name: str, neurons: list[_Neuron]) -> Field:
    # Net inputs are whole numbers, so a threshold halfway between two of them never ties.
    thresholds = [neuron.threshold - 0.5 for neuron in neurons]
    initial = [neuron.fires_at_start() for neuron in neurons]
    return Field(name, len(neurons), STEP, threshold=thresholds, initial=initial)
