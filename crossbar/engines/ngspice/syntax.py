"""Numbers and names as ngspice needs them. Names are generated: no user text enters a netlist."""

from collections.abc import Iterable, Sequence
from itertools import islice

from crossbar.networks.network import Network


def number(value: float) -> str:
    """Full precision, and never `np.float64(...)`."""
    return repr(float(value) + 0.0)


def wrapped(head: str, items: Iterable[str], separator: str = " ") -> str:
    """`head(items)`, on continuation lines if there are many."""
    rest = iter(items)
    lines = iter(lambda: separator.join(islice(rest, 4)), "")
    return f"{head}({(separator.rstrip() + chr(10) + '+ ').join(lines)})"


def by_index(values: Sequence[float]) -> str:
    """An expression that is `values[k - 1]` while node `index` is at k volts."""
    if len(values) == 1:
        return f"({number(values[0])})"
    pairs = (f"{k}, {number(value)}" for k, value in enumerate([values[0], *values, values[-1]]))
    return wrapped("pwl", ["v(index)", *pairs], ", ")


def neuron_names(network: Network) -> list[str]:
    """`f2_5` for neuron 5 of field 2, counted from 1; each node of a neuron adds a prefix."""
    return [
        f"f{index}_{neuron + 1}"
        for index, field in enumerate(network.fields, 1)
        for neuron in range(field.size)
    ]
