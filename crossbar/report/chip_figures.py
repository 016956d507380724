"""Figures of a chip: its conductances, its wires and its topology."""

import networkx as nx
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator
from matplotlib.transforms import offset_copy

from crossbar.chips.chip import Chip
from crossbar.engines.native.inside import ir_drops
from crossbar.networks.network import Network
from crossbar.numeric import Floats, printable
from crossbar.studies.solve import Solution

MOST_ARRAYS = 4


def _maps(maps: dict[str, tuple[Floats, str]], colours: str) -> Figure:
    """A picture of each array of values (rows, columns), by title, with its unit."""
    figure = Figure((9, 0.4 + 3.0 * len(maps)), layout="constrained")
    for index, (title, (values, unit)) in enumerate(maps.items(), 1):
        ax = figure.add_subplot(len(maps), 1, index)
        rows, columns = values.shape
        image = ax.imshow(
            values,
            cmap=colours,
            vmin=min(values.min(), 0),
            vmax=max(values.max(), 0) if values.any() else 1e-3,
            extent=(0.5, columns + 0.5, rows + 0.5, 0.5),
            aspect="auto",
            interpolation="nearest",
            label=f"in {unit}",
        )
        ax.set(title=title, xlabel="column", ylabel="row")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        figure.colorbar(image, format=EngFormatter(unit))
    return figure


def conductance_figure(chip: Chip) -> Figure:
    """The conductances that the first arrays have."""
    tiles = enumerate(chip.tiles[:MOST_ARRAYS], 1)
    return _maps({f"array a{number}": (tile.g, "S") for number, tile in tiles}, "viridis")


def ir_drop_figure(chip: Chip, state: Floats) -> Figure:
    """The volts that each cell loses to the wires while `state`, (neurons,), drives the rows."""
    losses = ir_drops(chip.circuit, state, MOST_ARRAYS).items()
    return _maps({f"array a{tile + 1}": (volts, "V") for tile, volts in losses}, "magma")


def nodes_figure(solution: Solution) -> Figure:
    """Node voltages and cell currents of a bare array, for its first input."""
    maps = {
        "voltage on the rows": (solution.row_volts, "V"),
        "voltage on the columns": (solution.column_volts, "V"),
        "current in the cells, from row to column": (solution.cell_currents, "A"),
    }
    return _maps({k: (v[0], unit) for k, (v, unit) in maps.items() if v is not None}, "viridis")


def topology_figure(network: Network) -> Figure:
    """The graph of fields, left to right in the order that a probe reaches them."""
    order = dict.fromkeys([network.input, *(field.name for field in network.updating)])
    places = {name: (float(x), 0.0) for x, name in enumerate(order)}
    figure = Figure((9, 2.4), layout="constrained")
    ax = figure.subplots()
    ax.set(xlim=(-0.6, len(order) - 0.4), ylim=(-1, 1))
    ax.set_axis_off()
    graph = network.graph
    size = min(4200, 90_000 // len(order) ** 2)
    nx.draw_networkx_nodes(
        graph, places, ax=ax, node_size=size, node_color="#dbe7f5", edgecolors="k"
    )
    for name, (x, _) in places.items():
        field = network[name]
        kind: str = "digital" if field in network.updating else "input"
        kind = network.activation(name).shape if field in network.analog else kind
        label = f"{printable(name, 10)}\nsize {field.size}\n{kind}"
        ax.text(x, 0, label, ha="center", va="center", size=8, parse_math=False)
    radius = np.sqrt(size) / 2
    for source, target in graph.edges:
        start = places[source]
        end = places[target]
        straight = end[0] - start[0] == 1 and not graph.has_edge(target, source)
        arrow = {"arrowstyle": "-|>", "color": "k", "shrinkA": radius, "shrinkB": radius}
        arrow["connectionstyle"] = f"arc3,rad={0 if straight else -0.2}"
        if source == target:
            # A loop leaves and rejoins its node a few points either side of the top.
            top = offset_copy(ax.transData, figure, y=radius * 0.85, units="points")
            left, right = (
                offset_copy(top, figure, x=s * radius / 2, units="points") for s in (-1, 1)
            )
            arrow |= {"shrinkA": 0, "shrinkB": 0, "connectionstyle": "arc3,rad=-1.6"}
            ax.annotate("", end, start, xycoords=right, textcoords=left, arrowprops=arrow)
        else:
            ax.annotate("", end, start, arrowprops=arrow)
    return figure
