"""What a programmer can do about wires and stuck cells before writing an array.

Both use only what could be known: the nominal wire resistances, and a map of the stuck cells,
which a test before programming finds.
"""

from dataclasses import replace

import numpy as np

from crossbar.hardware.layout import Block, encode
from crossbar.hardware.offset import reference_conductance, reference_gain
from crossbar.hardware.spec import Hardware
from crossbar.numeric import Bools, Floats
from crossbar.solvers.reduction import behind_ends, terminal_conductances

_ROUNDS = 3
_ITERATIONS = 30
_NOTHING = 1e-12
"""Weights below this share of the range are what rounding has left of zero."""
_CLOSE = 1e-3
"""Pre-distortion stops once no weight is further than this share of the largest from its target."""


def placed(block: Block, stuck_on: Bools, stuck_off: Bools, hardware: Hardware) -> Block:
    """`block` with its rows and its columns reordered, so that stuck cells want what they have."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    paired = hardware.mapping.scheme == "differential"
    width, count = (2, block.share.shape[1] // 2) if paired else (1, block.share.shape[1] - 1)

    def best_order(share: Floats, on: Bools, off: Bools) -> np.ndarray:
        """For each physical line, the line of `share` that loses least there."""
        return np.asarray(linear_sum_assignment(on @ ((1 - share) ** 2).T + off @ (share**2).T)[1])

    def by_neuron(cells: np.ndarray) -> np.ndarray:
        return cells[:, : count * width].T.reshape(count, -1)

    for _ in range(_ROUNDS):
        order = best_order(block.share, stuck_on, stuck_off)
        block = replace(
            block,
            share=block.share[order],
            rows=replace(block.rows, neuron=block.rows.neuron[order]),
        )
        order = best_order(*map(by_neuron, (block.share, stuck_on, stuck_off)))
        lines = np.arange(block.share.shape[1])  # a reference column stays where it is
        lines[: count * width] = (order[:, None] * width + np.arange(width)).ravel()
        entries = lines if paired else np.r_[order, count + order]
        columns = replace(block.columns, neuron=block.columns.neuron[entries])
        block = replace(block, share=block.share[:, lines], columns=columns)
    return block


def predistorted(block: Block, hardware: Hardware) -> Block:
    """`block` with the shares that give its weights *through* the wires.

    Far cells must conduct more than their weights say, so the weights are mapped to as large a
    part of the range as leaves room for that, and the amplifiers make up the rest.
    """
    cell, wire, ends = hardware.cell, hardware.wire, hardware.array
    paired, rows = hardware.mapping.scheme == "differential", len(block.share)
    span = cell.g_max - cell.g_min

    def conductances(share: Floats) -> Floats:
        g = cell.g_min + span * share
        if not paired:
            g[:, -1] = reference_conductance(cell)
        return g

    def decode(g: Floats) -> Floats:
        if paired:
            return (g[:, ::2] - g[:, 1::2]) / span
        return 2 * (g[:, :-1] - reference_gain(cell) * g[:, -1:]) / span

    def transfer(g: Floats) -> Floats:
        mesh = terminal_conductances((g / (1 + g * cell.r_switch))[None], wire.r_row, wire.r_col)[0]
        return behind_ends(mesh, rows, ends.r_driver, ends.r_sense)[:rows, rows:]

    wanted = decode(conductances(block.share))
    if np.abs(wanted).max() < _NOTHING:
        return block
    mean = np.full_like(block.share, cell.g_min + span * block.share.mean())
    gain = (transfer(mean) / mean)[:, slice(0, None, 2) if paired else slice(-1)]
    written, room, best = wanted / gain, 1.0, (np.inf, block)
    for _ in range(_ITERATIONS):
        excess = max(np.abs(written).max(), 1.0)
        written, room = written / excess, room / excess
        share = encode(written, hardware)
        missing = room * wanted - decode(transfer(conductances(share)))
        if (error := np.abs(missing).max() / room) < best[0]:
            best = error, replace(block, share=share, weight=block.weight / room)
        if error < _CLOSE:
            break
        written += missing / gain
    return best[1]
