"""A fitted device, drawn over its measurements."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from scipy.special import ndtri

from crossbar.chips.pulses.array import PulsedArray
from crossbar.fitting.curves import CurveFit
from crossbar.fitting.iv import IvFit
from crossbar.fitting.levels import LevelFit
from crossbar.fitting.tables import TableFit
from crossbar.hardware.pulse import mean_changes
from crossbar.hardware.spec import Hardware
from crossbar.numeric import Floats
from crossbar.report.recall_figures import CIRCUIT, IDEAL

_MICRO = 1e6
_MOST_TIMES = 4
_MOST_DOTS = 400
_MOST_RUNS = 6
_SIMULATED_CELLS = 200
_BAND_POINTS = 100


def levels_figure(fit: LevelFit) -> Figure:
    """A normal probability plot of each level, for each of some times."""
    all_times = (0.0, *fit.times)
    chosen = np.unique(np.linspace(0, len(all_times) - 1, _MOST_TIMES).round().astype(int))
    figure = Figure((9, 0.4 + 2.8 * len(chosen)), layout="constrained")
    axes = figure.subplots(len(chosen), sharex=True, squeeze=False)[:, 0]
    colours = colormaps["tab10"]
    for ax, index in zip(axes, chosen, strict=True):
        tests = [test for test in fit.tests if test.seconds == all_times[index]]
        for number, test in enumerate(tests):
            colour = colours(number % 10)
            sigmas = _normal_quantiles(len(test.left_out))
            some = np.linspace(0, len(sigmas) - 1, min(len(sigmas), _MOST_DOTS)).round().astype(int)
            modelled = np.interp(sigmas, _normal_quantiles(len(test.modelled)), test.modelled)
            level = f"level {_MICRO * test.level:.4g} µS"
            for side, g, style in (("model", modelled, "-"), ("measured", test.left_out, ".")):
                name = f"{side}, {level}"
                ax.plot(_MICRO * g[some], sigmas[some], style, c=colour, lw=1.2, ms=3, label=name)
        title = f"{all_times[index]:g} s after writing" if index else "just after writing"
        ax.set(title=title, ylabel="normal quantile (σ)")
    axes[-1].set_xlabel("conductance (µS)")
    return figure


def _normal_quantiles(count: int) -> Floats:
    return np.asarray(ndtri((np.arange(count) + 0.5) / count))


def iv_figure(fit: IvFit) -> Figure:
    """The whole sweep, and the error within the law's range."""
    figure = Figure((9, 3.6), layout="constrained")
    currents, errors = figure.subplots(1, 2)
    volts, amperes, branches = fit.points
    inside = (volts >= 1.005 * fit.law.lowest) & (volts <= 1.005 * fit.law.highest)
    beyond = volts[~inside], np.abs(amperes[~inside])
    currents.semilogy(*beyond, ".", color="0.75", markersize=3, label="_beyond the model's range")
    currents.plot(volts[inside], np.abs(amperes[inside]), ".", color=IDEAL, ms=4, label="measured")
    for number, (branch, g) in enumerate(fit.states.items()):
        own = inside & (branches == branch)
        order = np.argsort(volts[own])
        own_volts = volts[own][order]
        modelled = fit.law.current(own_volts, np.array(g))
        label = "_model" if number else "model"
        for side in (own_volts < 0, own_volts > 0):
            currents.plot(own_volts[side], np.abs(modelled[side]), color=CIRCUIT, label=label)
            label = "_model"
        percent = 100 * (modelled / amperes[own][order] - 1)
        errors.plot(own_volts, percent, ".", markersize=4, label=f"branch {number + 1}")
    currents.set(xlabel="voltage (V)", ylabel="|current| (A)")
    currents.legend(frameon=False)
    errors.axhline(0, color="0.5", linewidth=0.8)
    errors.set(xlabel="voltage (V)", ylabel="the model's error, by branch (%)")
    return figure


def curves_figure(fit: CurveFit, hardware: Hardware) -> Figure:
    """The first runs in each direction, with the mean curve and a simulated band."""
    figure = Figure((9, 3.6), layout="constrained")
    axes = figure.subplots(1, 2, sharey=True)
    for ax, (direction, title) in zip(axes, ((1, "potentiation"), (-1, "depression")), strict=True):
        both = zip(fit.runs, fit.modelled, strict=True)
        runs = [(run.g, curve) for run, curve in both if run.direction == direction][:_MOST_RUNS]
        for number, (g, curve) in enumerate(runs):
            pulses = fit.stride * np.arange(len(g), dtype=float)
            measured = "measured"
            model = "model"
            if number:  # only the first run is in the legend
                measured = f"_measured, run {number + 1}"
                model = f"_model, run {number + 1}"
            ax.plot(pulses, _MICRO * g, ".", color=IDEAL, markersize=3, label=measured)
            ax.plot(pulses, _MICRO * curve, color=CIRCUIT, zorder=3, label=model)
        first = runs[0][1]
        pulses, band = _simulated_band(hardware, first[0], fit.stride * (len(first) - 1), direction)
        ax.fill_between(
            pulses, *(_MICRO * band), color=CIRCUIT, alpha=0.25, linewidth=0, label="90 % of cells"
        )
        ax.set(title=title, xlabel="pulses")
    axes[0].set_ylabel("conductance (µS)")
    axes[0].legend(frameon=False)
    return figure


def _simulated_band(
    hardware: Hardware, start: float, most: int, direction: int
) -> tuple[Floats, Floats]:
    """Some numbers of pulses, and the 5 % and the 95 % of the cells after each, (2, those)."""
    array = PulsedArray(np.full((1, _SIMULATED_CELLS), max(start, 0)), hardware)
    pulses = np.unique(np.linspace(1, most, _BAND_POINTS).round())
    band = []
    for more in np.diff(pulses, prepend=0):
        array.pulse(np.full((1, _SIMULATED_CELLS), direction * more))
        band.append(np.quantile(array.g, [0.05, 0.95]))
    return pulses, np.transpose(band)


def tables_figure(fit: TableFit, hardware: Hardware) -> Figure:
    """Each table's mean and spread, with the changes that single simulated pulses make."""
    figure = Figure((9, 3.6), layout="constrained")
    ax = figure.subplots()
    start = np.linspace(hardware.cell.g_min, hardware.cell.g_max, _MOST_DOTS + 2)[None, 1:-1]
    for direction, table, name, colour in (
        (1, fit.up, "up", CIRCUIT),
        (-1, fit.down, "down", IDEAL),
    ):
        g = _MICRO * table[0, 1:]
        band = [np.interp([0.1, 0.9], table[1:, 0], changes) for changes in table[1:, 1:].T]
        ax.fill_between(
            g,
            *(_MICRO * np.transpose(band)),
            color=colour,
            alpha=0.2,
            linewidth=0,
            label=f"_{name}, 80 % of changes",
        )
        ax.plot(g, _MICRO * mean_changes(table), color=colour, label=name)
        array = PulsedArray(start, hardware)
        array.pulse(np.full(start.shape, direction))
        ax.plot(
            _MICRO * start[0],
            _MICRO * (array.g - start)[0],
            ".",
            color=colour,
            markersize=2,
            label=f"_{name}, simulated",
        )
    ax.axhline(0, color="0.5", linewidth=0.8)
    ax.set(xlabel="conductance (µS)", ylabel="change by one pulse (µS)")
    ax.legend(frameon=False)
    return figure
