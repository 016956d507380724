"""Digital steps as behavioural sources, so that an exported netlist runs from end to end."""

from collections.abc import Iterator

import numpy as np

from crossbar.engines.ngspice.syntax import neuron_names, number
from crossbar.hardware.chip import Chip
from crossbar.networks.field import Field


def digital_lines(chip: Chip, field: Field) -> Iterator[list[str]]:
    """The lines that give each neuron of a digital field its net input."""
    network, names = chip.network, neuron_names(chip.network)
    (step,) = (each for each in network.digital if each.target == field.name)
    sources, span = network.spans[step.source], network.spans[field.name]
    per_volt, own, shared = number(1 / chip.drive[sources.start]), names[span], []
    patches = [
        [f"v(out_{names[sources.start + k]})" for k in row if k >= 0] for row in step.patches
    ]
    combined = _largest if step.operation == "max" else " + ".join
    values = [f"{per_volt}*({combined(patch)})" for patch in patches]
    if "softmax" in step.operation:
        # The limits change no solution; they keep Newton's first guesses from overflowing.
        top, total = f"top_{own[0]}", f"total_{own[0]}"
        shared.append(f"B{top} {top} 0 V = {_largest(values)}")
        values = [f"min({value} - v({top}), 0)" for value in values]
        shared.append(f"B{total} {total} 0 V = {' + '.join(f'exp({x})' for x in values)}")
        values = [f"({x} - ln(max(v({total}), 1)))" for x in values]
        values = [f"exp{x}" for x in values] if step.operation == "softmax" else values
    scale = chip.scale[span.start]
    for name, value, gain, bias in zip(own, values, np.asarray(step.gain), field.bias, strict=True):
        volts = f"({number(scale * gain)})*{value} + ({number(scale * bias)})"
        yield [*shared, f"Bdigital_{name} net_{name} 0 V = {volts}"]
        shared = []


def _largest(terms: list[str]) -> str:
    half = len(terms) // 2
    return f"max({_largest(terms[:half])}, {_largest(terms[half:])})" if half else terms[0]
