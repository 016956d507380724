"""The steps of a march, in plain array code. They are the reference for the kernels.

Autograd can follow them, and they run on any device. See `marching.py` for the method.
"""

from typing import NamedTuple

from crossbar.tensors import Array, namespace


class Ladders(NamedTuple):
    """Some arrays, with each row solved as a ladder whose cells end in ground.

    Attributes:
        g: (arrays, rows, columns), siemens.
        factors: what the steps need of those solutions. For the plain ones that is each node's
            *share*, its volts over those of the node before it, in the shape of `g`.
        row_ends: (arrays, rows), the ohms in series with each row's terminal.
        admittances: (arrays, rows), the siemens that each of those terminals sees.
        r_row, r_col: ohms a segment.
    """

    g: Array
    factors: Array
    row_ends: Array
    admittances: Array
    r_row: float
    r_col: float


class Solutions(NamedTuple):
    """Some solutions of the arrays' equations, at the start of a row or at the end of the last.

    Attributes:
        volts: (arrays, columns, solutions), of each column.
        amperes: the same shape; what flows up each column, to the rows above; None for 0.
        drives: (arrays, rows, solutions), the volts at the terminals of the rows that are to be
            crossed, from the top; None for 0.
    """

    volts: Array
    amperes: Array
    drives: Array = None


Pair = tuple[Solutions, Solutions]


class Steps:
    """The operations that a march is made of. A subclass does the same with kernels."""

    def ladders(self, g: Array, row_ends: Array, r_row: float, r_col: float) -> Ladders:
        xp = namespace(g)
        beyond = xp.zeros_like(row_ends)
        shares = []
        for column in reversed(range(g.shape[2])):
            load = g[:, :, column] + beyond
            shares.append(1 / (1 + load * (r_row if column else r_row + row_ends)))
            beyond = load * shares[-1]
        return Ladders(g, xp.stack(shares[::-1], axis=2), row_ends, beyond, r_row, r_col)

    def march(self, ladders: Ladders, rows: range, start: Solutions) -> tuple[Solutions, Array]:
        """The solutions beyond some rows, which are crossed upwards if the range runs backwards.

        Also gives the amperes that leave the rows, (arrays, rows, solutions) from the top, but for
        what each row's own drive sends through its `admittances`.
        """
        outflows = []
        for row in rows:
            start, outflow, _ = _cross_row(ladders, rows, row, start)
            outflows.append(outflow)
        return start._replace(drives=None), namespace(ladders.g).stack(
            outflows[:: rows.step], axis=1
        )

    def march_pair(self, ladders: Ladders, rows: range, pair: Pair) -> tuple[Pair, Array]:
        """March two sets of solutions up some rows.

        Also gives the product of their volts across each cell, summed over the solutions, as
        (arrays, rows, columns) from the top.
        """
        xp = namespace(ladders.g)
        first, second = pair
        products = []
        for row in rows:
            first, _, across_first = _cross_row(ladders, rows, row, first)
            second, _, across_second = _cross_row(ladders, rows, row, second)
            products.append(xp.sum(across_first * across_second, axis=2))
        return (first, second), xp.stack(products[::-1], axis=1)

    def divide(self, numerators: Array, squares: Array) -> Array:
        """The numerators times the squares' inverses."""
        return namespace(squares).linalg.solve(squares.mT, numerators.mT).mT

    def product(self, first: Array, second: Array) -> Array:
        return first @ second


def _cross_row(
    ladders: Ladders, rows: range, row: int, before: Solutions
) -> tuple[Solutions, Array, Array]:
    """The solutions beyond one of some rows, its outflow, and the volts across its cells."""
    xp = namespace(ladders.g)
    g = ladders.g[:, row, :, None]
    shares = ladders.factors[:, row, :, None]
    volts, amperes, drives = before
    if amperes is None:
        amperes = xp.zeros_like(volts)
    if rows.step < 0:
        volts = volts - ladders.r_col * amperes
    # The amperes towards the terminal in each segment, were the row grounded before that segment.
    from_the_far_end = (xp.flip(each, axis=1) for each in (shares, shares * g * volts))
    to_terminal = xp.flip(_running_sums(*from_the_far_end), axis=1)
    outflow = to_terminal[:, 0]
    at_first_cell = (ladders.r_row + ladders.row_ends[:, row, None]) * outflow
    if drives is not None:
        at_first_cell = at_first_cell + shares[:, 0] * drives[:, row - min(rows)]
    rises = xp.concat([at_first_cell[:, None], ladders.r_row * to_terminal[:, 1:]], axis=1)
    across = volts - _running_sums(shares, rises)
    amperes = amperes + rows.step * g * across
    if rows.step > 0:
        volts = volts + ladders.r_col * amperes
    return Solutions(volts, amperes, drives), outflow, across


def _running_sums(factors: Array, terms: Array) -> Array:
    """x[k] = factors[k] · x[k − 1] + terms[k] along axis 1, by doubling the reach of each sum."""
    xp = namespace(terms)
    reach = 1
    while reach < terms.shape[1]:
        further = terms[:, reach:] + factors[:, reach:] * terms[:, :-reach]
        terms = xp.concat([terms[:, :reach], further], axis=1)
        factors = xp.concat([factors[:, :reach], factors[:, reach:] * factors[:, :-reach]], axis=1)
        reach *= 2
    return terms
