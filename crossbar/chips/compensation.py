"""What a programmer can do about stuck cells and IR drop before writing an array.

Both use only what could be known: a map of the stuck cells, which a test before programming
finds, and the nominal wire resistances.
"""

from dataclasses import replace

import numpy as np

from crossbar.arrays.solvers.marching import GROUNDED, Resistances, Solver, solve_arrays
from crossbar.chips.blocks import WeightBlock
from crossbar.chips.faults import Faults
from crossbar.chips.schemes import scheme_of
from crossbar.hardware.spec import Hardware
from crossbar.numeric import NO_WEIGHT, Bools, Floats, Ints
from crossbar.tensors import Array, namespace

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


def predistorted(
    share: Array, hardware: Hardware, solve: Solver = solve_arrays
) -> tuple[Array, Array]:
    """The shares that give the weights of these, (tiles, rows, columns), *through* the wires.

    Far cells must conduct more than their weights say, so the weights are mapped to as large a
    part of the range as leaves room for that, and the amplifiers make up the rest. That part is
    given too, (tiles,). Autograd can follow this, with a `solve` that has a gradient.
    """
    xp = namespace(share)
    scheme = scheme_of(hardware)
    wire, array = hardware.wire, hardware.array
    ohms = Resistances.even(wire.r_row, wire.r_col, array.r_driver, array.r_sense)

    def through_wires(g: Array) -> Array:
        return solve(g / (1 + g * hardware.cell.r_switch), ohms, GROUNDED)[0]

    def largest(values: Array) -> Array:
        return xp.max(xp.abs(values), axis=(1, 2), keepdims=True)

    wanted = scheme.weights(scheme.conductances(share))
    is_done = largest(wanted) < NO_WEIGHT
    # A first guess at what the wires leave of each weight is that of an array of equal cells.
    mean_share = xp.mean(share, axis=(1, 2), keepdims=True)
    uniform = scheme.g_zero + scheme.g_range * xp.where(is_done, 1.0, mean_share) * xp.ones_like(
        share
    )
    attenuation = (through_wires(uniform) / uniform)[..., scheme.channel_columns]

    to_write = wanted / attenuation
    best = share
    usable_range = best_range = xp.ones_like(mean_share)
    least_error = np.inf * usable_range
    for _ in range(_PREDISTORTION_STEPS):
        excess = largest(to_write).clip(min=1)
        to_write = to_write / excess
        usable_range = usable_range / excess
        tried = scheme.shares(to_write)
        if scheme.has_vacancies:  # no cell is added where there is no weight
            tried = tried * (share > 0)
        missing = usable_range * wanted - scheme.weights(through_wires(scheme.conductances(tried)))
        error = largest(missing) / usable_range
        is_best = (error < least_error) & ~is_done
        least_error = xp.where(is_best, error, least_error)
        best = xp.where(is_best, tried, best)
        best_range = xp.where(is_best, usable_range, best_range)
        is_done = is_done | (error < _CLOSE)
        if xp.all(is_done):
            break
        to_write = to_write + missing / attenuation
    return best, best_range[:, 0, 0]
