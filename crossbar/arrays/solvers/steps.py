"""The steps of a march, in plain array code. They are the reference for the kernels.

Autograd can follow them, and they run on any device. See `marching.py` for the method.
"""

from typing import NamedTuple

from crossbar.tensors import Array, namespace


class Ladders(NamedTuple):
    """Some arrays, with each row solved as a ladder whose cells end in ground.

    Attributes:
        g: (arrays, rows, columns), siemens.
        shares: the same shape; the volts of each node of a row, over those of the node before it.
        row_ends: (arrays, rows), the ohms in series with each row's terminal.
        admittances: (arrays, rows), the siemens that each of those terminals sees.
        r_row, r_col: ohms a segment.
    """

    g: Array
    shares: Array
    row_ends: Array
    admittances: Array
    r_row: float
    r_col: float


class Solutions(NamedTuple):
    """Some solutions of the arrays' equations, as they reach a row from above.

    Attributes:
        volts: (arrays, columns, solutions), of each column.
        amperes: the same shape; what flows up each column, to the rows that have been passed.
        drives: (arrays, the rows to come, solutions), the volts at their terminals; None for 0.
    """

    volts: Array
    amperes: Array
    drives: Array | None = None


class Steps:
    """A subclass does the same with kernels, and may overwrite the arrays that it is given."""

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
        """The solutions below some rows, and those rows' outflows, (arrays, rows, solutions).

        These amperes are without what each row's own drive sends through its `admittances`.
        """
        outflows = []
        for row in rows:
            start, outflow, _ = _cross_row(ladders, row, start)
            outflows.append(outflow)
        return start._replace(drives=None), namespace(ladders.g).stack(outflows, axis=1)

    def march_pairs(
        self, ladders: Ladders, rows: range, first: Solutions, second: Solutions
    ) -> Array:
        """(arrays, rows, columns): Σ over the solutions of the two sets' volts across each cell."""
        xp = namespace(ladders.g)
        products = []
        for row in rows:
            first, _, across_first = _cross_row(ladders, row, first)
            second, _, across_second = _cross_row(ladders, row, second)
            products.append(xp.sum(across_first * across_second, axis=2))
        return xp.stack(products, axis=1)

    def divide(self, numerators: Array, squares: Array) -> tuple[Array, Array]:
        """The numerators times the squares' inverses, and those inverses."""
        inverses = namespace(squares).linalg.inv(squares)
        return self.product(numerators, inverses), inverses

    def product(self, first: Array, second: Array) -> Array:
        return first @ second


def _cross_row(ladders: Ladders, row: int, above: Solutions) -> tuple[Solutions, Array, Array]:
    """The solutions below a row, its outflow, and the volts across its cells."""
    xp = namespace(ladders.g)
    g = ladders.g[:, row, :, None]
    shares = ladders.shares[:, row, :, None]
    # The amperes towards the terminal in each segment, were the row grounded before that segment.
    from_the_far_end = (xp.flip(each, axis=1) for each in (shares, shares * g * above.volts))
    to_terminal = xp.flip(_running_sums(*from_the_far_end), axis=1)
    outflow = to_terminal[:, 0]
    at_first_cell = (ladders.r_row + ladders.row_ends[:, row, None]) * outflow
    drives = above.drives
    if drives is not None:
        at_first_cell = at_first_cell + shares[:, 0] * drives[:, 0]
        drives = drives[:, 1:]
    rises = xp.concat([at_first_cell[:, None], ladders.r_row * to_terminal[:, 1:]], axis=1)
    across = above.volts - _running_sums(shares, rises)
    amperes = above.amperes + g * across
    return Solutions(above.volts + ladders.r_col * amperes, amperes, drives), outflow, across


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
