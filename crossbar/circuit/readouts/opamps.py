"""Settled op-amps. See `OpAmp` in `circuit/parts.py` for their model."""

from math import pi

from crossbar.circuit.parts import CLAMP
from crossbar.circuit.rails import Rails
from crossbar.hardware.sections import AmplifierSettings
from crossbar.numeric import Floats


def closed_loop_time_constant(opamp: AmplifierSettings, noise_gain: float) -> float:
    """In seconds, for an op-amp with one pole."""
    return noise_gain / (2 * pi * opamp.bandwidth)


def rails_of(opamp: AmplifierSettings, feedback: Floats, output_share: Floats) -> Rails | None:
    """The rails of op-amps in closed loops, as their outputs show them; None if they have none.

    Args:
        feedback: the share of each internal voltage that counts against its drive.
        output_share: the share of it that reaches the output.
    """
    if not opamp.clamps:
        return None
    return Rails(output_share * opamp.rail, feedback / (feedback + CLAMP))
