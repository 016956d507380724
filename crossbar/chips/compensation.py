"""What a programmer can do about stuck cells and IR drop before writing an array.

Both use only what could be known: a map of the stuck cells, which a test before programming
finds, and the nominal wire resistances.
"""

from dataclasses import replace

import numpy as np

from crossbar.arrays.cells import CellStack
from crossbar.arrays.equivalent import TerminalEquivalent
from crossbar.arrays.model import WiredArray
from crossbar.arrays.solvers.modes import Wires
from crossbar.chips.blocks import WeightBlock
from crossbar.chips.faults import Faults
from crossbar.chips.schemes import scheme_of
from crossbar.hardware.spec import Hardware
from crossbar.numeric import NO_WEIGHT, Bools, Floats, Ints

_PLACEMENT_ROUNDS = 3
_PREDISTORTION_STEPS = 30
_CLOSE = 1e-3
"""Pre-distortion stops once no weight is further than this share of the largest from its target."""


def placed(block: WeightBlock, faults: Faults, hardware: Hardware) -> WeightBlock:
    """`block` with its rows and its columns reordered, so that stuck cells want what they have."""
    for _ in range(_PLACEMENT_ROUNDS):
        order = _best_order(block.share, faults.stuck_on, faults.stuck_off)
        rows = replace(block.rows, neuron=block.rows.neuron[order])
        block = replace(block, share=block.share[order], rows=rows)
        block = _with_channels_placed(block, faults, hardware.has_pairs)
    return block


def _with_channels_placed(block: WeightBlock, faults: Faults, paired: bool) -> WeightBlock:
    """A pair of columns moves as one, and a reference column stays where it is."""
    columns = block.share.shape[1]
    width = 2 if paired else 1
    channels = columns // 2 if paired else columns - 1

    def by_channel(cells: np.ndarray) -> np.ndarray:
        return cells[:, : channels * width].T.reshape(channels, -1)

    order = _best_order(*map(by_channel, (block.share, faults.stuck_on, faults.stuck_off)))
    lines = np.arange(columns)
    lines[: channels * width] = (order[:, None] * width + np.arange(width)).ravel()
    entries = lines if paired else np.r_[order, channels + order]
    roles = replace(block.columns, neuron=block.columns.neuron[entries])
    return replace(block, share=block.share[:, lines], columns=roles)


def _best_order(share: Floats, stuck_on: Bools, stuck_off: Bools) -> Ints:
    """For each physical line, the line of `share` to put there, for the least square error."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    errors = stuck_on @ ((1 - share) ** 2).T + stuck_off @ (share**2).T
    return np.asarray(linear_sum_assignment(errors)[1])


def predistorted(block: WeightBlock, hardware: Hardware) -> WeightBlock:
    """`block` with the shares that give its weights *through* the wires.

    Far cells must conduct more than their weights say, so the weights are mapped to as large a
    part of the range as leaves room for that, and the amplifiers make up the rest.
    """
    scheme = scheme_of(hardware)
    wanted = scheme.weights(scheme.conductances(block.share))
    if np.abs(wanted).max() < NO_WEIGHT:
        return block
    attenuation = _attenuation(block.share, hardware)
    to_write = wanted / attenuation
    usable_range = 1.0
    best = block
    least_error = np.inf
    for _ in range(_PREDISTORTION_STEPS):
        excess = max(np.abs(to_write).max(), 1.0)
        to_write = to_write / excess
        usable_range /= excess
        share = scheme.shares(to_write)
        if scheme.has_vacancies:  # no cell is added where there is no weight
            share *= block.share > 0
        achieved = scheme.weights(_through_wires(scheme.conductances(share), hardware))
        missing = usable_range * wanted - achieved
        error = np.abs(missing).max() / usable_range
        if error < least_error:
            least_error = error
            best = replace(block, share=share, weight=block.weight / usable_range)
        if error < _CLOSE:
            break
        to_write += missing / attenuation
    return best


def _attenuation(share: Floats, hardware: Hardware) -> Floats:
    """A first guess at what the wires leave of each weight: that of an array of equal cells."""
    scheme = scheme_of(hardware)
    uniform = np.full_like(share, scheme.g_zero + scheme.g_range * share.mean())
    return (_through_wires(uniform, hardware) / uniform)[:, scheme.channel_columns]


def _through_wires(g: Floats, hardware: Hardware) -> Floats:
    """The siemens from each row's driver to each column's amplifier, for linear cells `g`."""
    rows, columns = g.shape
    wires = Wires(rows, columns, hardware.wire.r_row, hardware.wire.r_col, 0, 0)
    array = WiredArray(g[None], wires, CellStack(r_switch=hardware.cell.r_switch))
    mesh = TerminalEquivalent(array).mesh(hardware.array.r_driver, hardware.array.r_sense)
    return mesh[:rows, rows:]
