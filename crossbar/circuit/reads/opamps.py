"""Settled op-amps, with their rails. See `OpAmp` in `circuit/parts.py` for their model."""

import numpy as np

from crossbar.circuit.parts import CLAMP
from crossbar.circuit.stages import TransimpedanceAmplifiers
from crossbar.hardware.sections import AmplifierSettings
from crossbar.numeric import Floats

MAX_RAIL_PASSES = 100
"""Of solving a circuit again until the same op-amps are at their rails twice in a row."""


def at_rails(opamp: AmplifierSettings, poles: Floats) -> Floats:
    """−1 or +1 where a pole is beyond that rail, and 0 elsewhere."""
    return np.sign(poles) * (np.abs(poles) > opamp.limit)


def settled_poles(opamp: AmplifierSettings, drive: Floats, feedback: Floats) -> Floats:
    """The poles x of op-amps whose v₊ − v₋ + offset − x / gain is `drive` − `feedback` · x."""
    poles = drive / feedback
    beyond_rail = np.abs(poles) > opamp.limit
    if not beyond_rail.any():
        return poles
    rail = opamp.rail * np.sign(drive)
    return np.where(beyond_rail, (drive + CLAMP * rail) / (feedback + CLAMP), poles)


def tia_thevenin(tias: TransimpedanceAmplifiers, at_rail: Floats) -> tuple[Floats, Floats]:
    """The volts and the ohms that each line sees, for TIAs that are `at_rails`.

    A TIA looks to its line like a source behind a resistor: its offset behind almost nothing while
    it is linear, and its rail behind its feedback resistor once it is clamped.
    """
    inverse_gain = 1 / tias.opamp.gain + CLAMP * np.abs(at_rail)
    volts = tias.offset + CLAMP * tias.opamp.rail * at_rail
    return volts / (1 + inverse_gain), tias.r_loop * inverse_gain / (1 + inverse_gain)
