"""Figures of learning on a chip."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator, PercentFormatter

from crossbar.numeric import printable
from crossbar.report.recall_figures import CIRCUIT, IDEAL
from crossbar.training.design import learning_columns
from crossbar.training.result import OnChipTraining

_MOST_LAYERS = 4
_MOST_POINTS = 4000
_MOST_MARKERS = 40
_LOG_SPAN = 30
"""Errors that span at least this ratio get a logarithmic axis."""


def measure_name(result: OnChipTraining) -> str:
    """What its accuracies are."""
    if not result.ideal_curve.errors:
        return "stored patterns held"
    return "test accuracy" if result.is_tested else "training accuracy"


def curves_figure(result: OnChipTraining) -> Figure:
    """The rule's error and the accuracy, for the ideal run and the chip's."""
    sides = (("ideal", result.ideal_curve, IDEAL, "-"), ("chip", result.chip_curve, CIRCUIT, "--"))
    has_errors = bool(result.ideal_curve.errors)
    has_accuracies = bool(result.ideal_curve.accuracies)
    figure = Figure((9, 3.4), layout="constrained")
    axes = figure.subplots(1, has_errors + has_accuracies, squeeze=False)[0]
    for name, curve, colour, line in sides:
        if has_errors:
            epochs = np.arange(1, len(curve.errors) + 1)
            marker = "o" if len(epochs) <= _MOST_MARKERS else ""
            axes[0].plot(epochs, curve.errors, marker + line, color=colour, label=name, ms=4)
        if has_accuracies:
            done, shares = zip(*sorted(curve.accuracies.items()), strict=True)
            axes[-1].plot(done, shares, "o" + line, color=colour, label=name, ms=4)
    if has_errors:
        axes[0].set_ylabel("the rule's error")
        errors = np.r_[result.ideal_curve.errors, result.chip_curve.errors]
        if errors.min() > 0 and errors.max() > _LOG_SPAN * errors.min():
            axes[0].set_yscale("log")
    if has_accuracies:
        axes[-1].set(ylabel=measure_name(result), ylim=(-0.03, 1.03))
        axes[-1].yaxis.set_major_formatter(PercentFormatter(1))
    for ax in axes:
        ax.set_xlabel("epoch" if has_errors else "patterns stored")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes[0].legend(frameon=False)
    return figure


def cells_figure(result: OnChipTraining) -> Figure:
    """A row of pictures for each of the first layers."""
    layers = list(result.weight_ranges)[:_MOST_LAYERS]
    figure = Figure((9, 0.2 + 2.7 * len(layers)), layout=ConstrainedLayoutEngine(wspace=0.08))
    for index, axes in enumerate(figure.subplots(len(layers), 3, squeeze=False)):
        _draw_layer(result, index, *axes)
        axes[1].set_title(f"layer {printable(layers[index])}", parse_math=False)
    return figure


def _draw_layer(
    result: OnChipTraining, index: int, cells: Axes, spread: Axes, weights: Axes
) -> None:
    chip = result.chip
    microsiemens = [
        1e6 * tile.g[:, learning_columns(plan)]
        for tile, plan in zip(chip.tiles, chip.layout.tiles, strict=True)
        if tile.connection == index
    ]
    rows, columns = microsiemens[0].shape
    image = cells.imshow(
        microsiemens[0], aspect="auto", extent=(0.5, columns + 0.5, rows + 0.5, 0.5)
    )
    cells.set(xlabel="neuron", ylabel="row")
    for axis in (cells.xaxis, cells.yaxis):
        axis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    cells.figure.colorbar(image, label="conductance (µS)")

    cell = next(tile.hardware.cell for tile in chip.tiles if tile.connection == index)
    spread.hist(np.concatenate([each.ravel() for each in microsiemens]), 40, color=CIRCUIT)
    for end in (cell.g_min, cell.g_max):
        spread.axvline(1e6 * end, color="0.5", linestyle=":")
    spread.set(xlabel="conductance (µS)", ylabel="cells")

    ideal = result.ideal.connections[index].weights.ravel()
    learnt = chip.network.connections[index].weights.ravel()
    some = np.linspace(0, len(ideal) - 1, min(len(ideal), _MOST_POINTS)).astype(int)
    weights.axline((0, 0), slope=1, color=IDEAL, linewidth=1)
    weights.plot(ideal[some], learnt[some], ".", color=CIRCUIT, markersize=4, alpha=0.6)
    weights.set(xlabel="ideal weight", ylabel="weight on the chip")
