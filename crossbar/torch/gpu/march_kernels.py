"""The steps of `arrays/solvers/steps.py` in Triton.

A program keeps a block of one array's solutions, (solutions, columns), in registers while it
crosses the rows. No argument is specialised, so the binary that was checked serves every shape of
its width.
"""

import triton
import triton.language as tl

_OF_LADDERS = ["g", "shares", "row_ends", "rows", "columns"]
_OF_A_MARCH = [*_OF_LADDERS, "top", "count", "solutions", "drives", "is_driven"]


@triton.jit(do_not_specialize=_OF_LADDERS)
def ladders(
    g: tl.tensor,
    shares: tl.tensor,
    row_ends: tl.tensor,
    admittances: tl.tensor,
    r_row: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    block: tl.constexpr,
) -> None:
    """For the `rows` of all arrays together."""
    row = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    is_row = row < rows
    # In single precision Triton's division is only approximate.
    segment = tl.load(r_row).to(tl.float64)
    end = tl.load(row_ends + row, is_row, 0.0).to(tl.float64)
    beyond = tl.zeros_like(end)
    column = columns
    while column > 0:
        column -= 1
        load = tl.load(g + row * columns + column, is_row, 0.0) + beyond
        share = 1 / (1 + load * tl.where(column > 0, segment, segment + end))
        tl.store(shares + row * columns + column, share, is_row)
        beyond = load * share
    tl.store(admittances + row, beyond, is_row)


@triton.jit(do_not_specialize=[*_OF_A_MARCH, "step"])
def march(
    g: tl.tensor,
    shares: tl.tensor,
    row_ends: tl.tensor,
    r_row: tl.tensor,
    r_col: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    top: tl.tensor,
    count: tl.tensor,
    solutions: tl.tensor,
    state: tl.tensor,
    drives: tl.tensor,
    is_driven: tl.tensor,
    step: tl.tensor,
    outflows: tl.tensor,
    block: tl.constexpr,
    width: tl.constexpr,
) -> None:
    """Cross `count` rows from the `top` one down, or up to it if `step` is −1."""
    array = tl.program_id(0).to(tl.int64)
    solution = tl.program_id(1) * block + tl.arange(0, block)
    column = tl.arange(0, width)
    state += _places(array, solution, solutions, block, width)
    volts = tl.load(state)
    amperes = tl.load(state + width)
    segment = tl.load(r_row)
    before = tl.where(step < 0, tl.load(r_col), 0.0)
    after = tl.load(r_col) - before
    crossed = 0
    while crossed < count:
        offset = tl.where(step < 0, count - 1 - crossed, crossed)
        ladder = _ladder(g, shares, row_ends, array * rows + top + offset, column, columns)
        at_row = (array * count + offset) * solutions + solution
        drive = tl.load(drives + at_row, solution < solutions * is_driven, 0.0)
        volts -= before * amperes
        across, outflow = _solved_row(ladder, segment, column, volts, drive)
        amperes += step * ladder[0] * across
        volts += after * amperes
        tl.store(outflows + at_row, outflow, solution < solutions)
        crossed += 1
    tl.store(state, volts)
    tl.store(state + width, amperes)


@triton.jit(do_not_specialize=[*_OF_A_MARCH, "other_drives", "other_is_driven", "first_block"])
def march_pair(
    g: tl.tensor,
    shares: tl.tensor,
    row_ends: tl.tensor,
    r_row: tl.tensor,
    r_col: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    top: tl.tensor,
    count: tl.tensor,
    solutions: tl.tensor,
    state: tl.tensor,
    drives: tl.tensor,
    is_driven: tl.tensor,
    other_state: tl.tensor,
    other_drives: tl.tensor,
    other_is_driven: tl.tensor,
    first_block: tl.tensor,
    products: tl.tensor,
    block: tl.constexpr,
    width: tl.constexpr,
) -> None:
    """Upwards. Each block has `products` of its own, (arrays, blocks, count, columns)."""
    array = tl.program_id(0).to(tl.int64)
    solution = (first_block + tl.program_id(1)) * block + tl.arange(0, block)
    column = tl.arange(0, width)
    places = _places(array, solution, solutions, block, width)
    volts = tl.load(state + places)
    amperes = tl.load(state + places + width)
    other_volts = tl.load(other_state + places)
    other_amperes = tl.load(other_state + places + width)
    products += (array * tl.num_programs(1) + tl.program_id(1)) * count * columns
    segment = tl.load(r_row)
    before = tl.load(r_col)
    offset = count
    while offset > 0:
        offset -= 1
        ladder = _ladder(g, shares, row_ends, array * rows + top + offset, column, columns)
        at_row = (array * count + offset) * solutions + solution
        drive = tl.load(drives + at_row, solution < solutions * is_driven, 0.0)
        other_drive = tl.load(other_drives + at_row, solution < solutions * other_is_driven, 0.0)
        volts -= before * amperes
        other_volts -= before * other_amperes
        across, _ = _solved_row(ladder, segment, column, volts, drive)
        other_across, _ = _solved_row(ladder, segment, column, other_volts, other_drive)
        amperes -= ladder[0] * across
        other_amperes -= ladder[0] * other_across
        product = tl.sum(across * other_across, 0)
        tl.store(products + offset * columns + column, product, column < columns)
    tl.store(state + places, volts)
    tl.store(state + places + width, amperes)
    tl.store(other_state + places, other_volts)
    tl.store(other_state + places + width, other_amperes)


@triton.jit
def _places(
    array: tl.tensor,
    solution: tl.tensor,
    solutions: tl.tensor,
    block: tl.constexpr,
    width: tl.constexpr,
) -> tl.tensor:
    """Those of a block's volts in a state, (arrays, solutions in whole blocks, 2, width)."""
    padded = tl.cdiv(solutions, block) * block
    return (array * padded + solution[:, None]) * (2 * width) + tl.arange(0, width)[None, :]


@triton.jit
def _ladder(
    g: tl.tensor,
    shares: tl.tensor,
    row_ends: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    columns: tl.tensor,
) -> tl.tensor:
    """One row's siemens and shares, which are 0 beyond its last column, and its end's ohms."""
    cells = row * columns + column[None, :]
    is_cell = column[None, :] < columns
    own_g = tl.load(g + cells, is_cell, 0.0)
    return own_g, tl.load(shares + cells, is_cell, 0.0), tl.load(row_ends + row)


@triton.jit
def _solved_row(
    ladder: tl.tensor, r_row: tl.tensor, column: tl.tensor, volts: tl.tensor, drive: tl.tensor
) -> tl.tensor:
    """The volts across a row's cells, and its outflow. See `_cross_row`."""
    g, shares, row_end = ladder
    is_first = column[None, :] == 0
    factors = tl.broadcast_to(shares, volts.shape)
    _, to_terminal = tl.associative_scan((factors, shares * g * volts), 1, _then, reverse=True)
    at_first_cell = (r_row + row_end) * to_terminal + shares * drive[:, None]
    rises = tl.where(is_first, at_first_cell, r_row * to_terminal)
    _, on_row = tl.associative_scan((factors, rises), 1, _then)
    return volts - on_row, tl.sum(tl.where(is_first, to_terminal, 0.0), 1)


@triton.jit
def _then(
    factor: tl.tensor, term: tl.tensor, next_factor: tl.tensor, next_term: tl.tensor
) -> tl.tensor:
    """Two steps of x → factor · x + term as one. No factor exceeds 1, so nothing grows."""
    return factor * next_factor, term * next_factor + next_term
