"""The signals that amplifiers are set for: the worst case, or what calibration has seen."""

import numpy as np

from crossbar.chips.layout import Layout
from crossbar.circuit.readouts.plan import Reading
from crossbar.networks.field import Field
from crossbar.networks.links import Connection

HEADROOM = 2.0
"""Calibrated amplifiers are set for this many times the largest signal of the samples."""
_LEAST_SHARE = 1e-3
"""Of the worst case. Samples that hardly drive an amplifier must not give it a huge gain."""


def planned_signal(worst: float, calibrated: float | None) -> float:
    """What is to take an amplifier to its full scale."""
    if not calibrated:  # samples that give no signal at all say nothing of its size
        return worst
    return min(max(HEADROOM * calibrated, _LEAST_SHARE * worst), worst)


def planned_current(layout: Layout, reading: Reading) -> float:
    """The same for the amperes of a reading's heaviest line."""
    if reading.held_current:
        return reading.held_current
    tile = layout.tiles[reading.tile]
    if reading.backward:
        # Only pairs are read backward. They are driven with +v and −v, so their difference counts.
        loads = np.abs(tile.target[:, ::2] - tile.target[:, 1::2]).sum(axis=1)
    else:
        loads = tile.target.sum(axis=0)
    worst = tile.hardware.array.v_read * max(float(loads.max()), tile.hardware.cell.g_max)
    return planned_signal(worst, reading.calibrated_current)


def planned_net(layout: Layout, field: Field) -> float:
    """The same for a field's net inputs. Amplifiers carry only the part that is not digital."""
    if field.name in layout.held.nets:
        return layout.held.nets[field.name]
    network = layout.network
    if field not in layout.analog_fields:
        return float(network.largest_net(field.name).max())
    choices = layout.choices_of(field.name)
    bias = np.zeros(field.size) if choices.bias == "digital" else np.abs(field.bias)
    links = [
        link
        for link in network.links_into[field.name]
        if isinstance(link, Connection) and not layout.is_digital(link)
    ]
    worst = sum((link.largest_net(network[link.source].full_scale) for link in links), bias)
    calibrated = None
    if choices.gains == "calibrated" and all(link.peak is not None for link in links):
        weighted = sum(link.peak or 0 for link in links)
        calibrated = float(bias.max()) + weighted if weighted else None
    return planned_signal(float(worst.max()), calibrated)
