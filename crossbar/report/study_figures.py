"""Figures of sweeps, explanations and designs."""

from collections.abc import Sequence
from itertools import product
from math import ceil
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, PercentFormatter

from crossbar.hardware.spec import Hardware
from crossbar.numeric import Floats
from crossbar.report.recall_figures import CIRCUIT, IDEAL, WRONG
from crossbar.report.summary import printable, value_text
from crossbar.studies.design import Design
from crossbar.studies.explain import Explanation
from crossbar.studies.points import Row
from crossbar.studies.sweep import Sweep

Style = dict[str, Any]

_IDEAL_LINE: Style = {"color": "black", "linestyle": (0, (5, 3)), "linewidth": 1}
_LOG_SPAN = 30
"""Values that span at least this ratio get a logarithmic axis."""
_DISTINCT_COLOURS = 10
_LINES = ("-", "--", ":", "-.")
_MARKERS = "osD^v<>PX"
_LEGEND_CHARACTERS = 100
"""About as many fit across the figure."""


def curves_figure(result: Sweep) -> Figure:
    """Score, yield, energy and latency against the first varied key, with every curve."""
    styles, legend = _curve_styles(result)
    columns = max(min(_LEGEND_CHARACTERS // (8 + max(map(len, legend))), 4), 1)
    figure = Figure((9, 6.2 + 0.22 * ceil(len(legend) / columns)), layout="constrained")
    score, yields, energy, latency = figure.subplots(2, 2).flat
    for ax, column, label in ((score, "score", result.study.measure), (yields, "yield", "yield")):
        _draw_curves(ax, result, column, label, styles)
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.set_ylim(-0.03, 1.03)
    x, ideals = _curves(result, "ideal_score")
    for ideal in np.unique(ideals, axis=0):
        score.plot(x, ideal, **_IDEAL_LINE, marker="_" if len(x) == 1 else "", label="ideal")
    for ax, column, label, unit in (
        (energy, "energy", "energy a probe", "J"),
        (latency, "latency", "latency", "s"),
    ):
        _draw_curves(ax, result, column, f"{label} ({unit})", styles)
        ax.yaxis.set_major_formatter(EngFormatter(unit))
        # The margin is a share of the data's span, so a flat curve would lie on the frame.
        ax.update_datalim([(0, 0)], updatex=False)
        ax.autoscale_view()
        ax.set_ylim(0, None)
    handles = [Line2D([], [], **style) for style in legend.values()]
    entries = figure.legend(
        handles, legend, loc="outside upper center", ncols=columns, frameon=False
    )
    for text in entries.get_texts():
        text.set_parse_math(False)
    return figure


def _curve_styles(result: Sweep) -> tuple[list[Style], dict[str, Style]]:
    """Each curve's style, and the legend. The second key picks the colour; the rest, the line."""
    others = [
        [f"{key}={value_text(each)}" for each in values] for key, values in result.vary.items()
    ]
    by_colour = others[1] if len(others) > 1 else ["circuit"]
    by_line = list(map(", ".join, product(*others[2:])))
    colours: list[Any] = [f"C{number}" for number in range(len(by_colour))]
    if len(by_colour) == 1:
        colours = [CIRCUIT]
    elif len(by_colour) > _DISTINCT_COLOURS:
        colours = list(colormaps["viridis"](np.linspace(0, 0.95, len(by_colour))))
    lines = [
        {"linestyle": _LINES[number % len(_LINES)], "marker": _MARKERS[number % len(_MARKERS)]}
        for number in range(len(by_line))
    ]
    styles = [
        {"color": colour, "label": ", ".join(filter(None, (name, rest))), **line}
        for name, colour in zip(by_colour, colours, strict=True)
        for rest, line in zip(by_line, lines, strict=True)
    ]
    legend: dict[str, Style] = {"ideal": _IDEAL_LINE}
    legend |= {name: {"color": colour} for name, colour in zip(by_colour, colours, strict=True)}
    if len(others) > 2:
        legend |= {
            rest: {"color": "0.3", **line} for rest, line in zip(by_line, lines, strict=True)
        }
    return styles, legend


def _curves(result: Sweep, column: str) -> tuple[np.ndarray, Floats]:
    """The first key's values, in order if they are numbers; and a column as (curves, those)."""
    values = next(iter(result.vary.values()))
    curves = _on_grid(result, column).reshape(len(values), -1)
    if all(type(value) in (int, float) for value in values):
        order = np.argsort(values)
        return np.array(values)[order], curves[order].T
    return np.array([value_text(value) for value in values]), curves.T


def _draw_curves(ax: Axes, result: Sweep, column: str, label: str, styles: list[Style]) -> None:
    """One column against the first varied key, with a curve for each setting of the others."""
    x, curves = _curves(result, column)
    bars: list[Any] = [None] * len(curves)
    if column == "yield":
        low, high = (_curves(result, end)[1] for end in ("yield_low", "yield_high"))
        bars = list(np.stack([curves - low, high - curves], axis=1))
    elif column == "score":
        bars = list(np.nan_to_num(_curves(result, "score_deviation")[1]))
    for y, bar, style in zip(curves, bars, styles, strict=True):
        ax.errorbar(x, y, bar, capsize=3, markersize=4, elinewidth=0.8, **style)
    ax.set_xlabel(_with_unit(next(iter(result.vary))), parse_math=False)
    ax.set_ylabel(label)
    if x.dtype.kind in "if" and x[0] > 0 and x[-1] >= _LOG_SPAN * x[0]:
        ax.set_xscale("log")


def _with_unit(key: str) -> str:
    """A varied key as the label of an axis."""
    unit = "" if key == "noise" else Hardware.unit_of(key)
    return f"{printable(key, 60)} ({unit})" if unit else printable(key, 60)


def _on_grid(result: Sweep, column: str) -> Floats:
    """One column of the points, with an axis for each varied key."""
    shape = [len(values) for values in result.vary.values()]
    return np.array([row[column] for row in result.points], dtype=float).reshape(shape)


def heat_maps_figure(result: Sweep) -> Figure:
    """Score and yield against the first two varied keys."""
    (x_key, x_values), (y_key, y_values), *_ = result.vary.items()
    figure = Figure((9, 3.6), layout="constrained")
    titles = {"score": result.study.measure, "yield": "yield"}
    for ax, (column, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        means = _on_grid(result, column).reshape(len(x_values), len(y_values), -1).mean(axis=2)
        image = ax.imshow(
            means.T, vmin=0, vmax=1, origin="lower", aspect="auto", interpolation="nearest"
        )
        ax.set_title(title)
        ax.set_xlabel(_with_unit(x_key), parse_math=False)
        ax.set_ylabel(_with_unit(y_key), parse_math=False)
        ax.set_xticks(range(len(x_values)), [value_text(value) for value in x_values])
        ax.set_yticks(range(len(y_values)), [value_text(value) for value in y_values])
    figure.colorbar(image, format=PercentFormatter(1))
    return figure


def causes_figure(result: Explanation) -> Figure:
    """For each effect: its distortion, and any loss that it causes alone or its absence wins."""
    causes = result.causes
    alone = [cause.alone for cause in causes]
    won_back = [result.loss - cause.without for cause in causes]
    has_loss = any(alone) or any(won_back)
    figure = Figure((9, 1.4 + 0.45 * len(causes)), layout="constrained")
    axes = figure.subplots(1, 1 + has_loss, sharey=True, squeeze=False)[0]
    y = -np.arange(len(causes))
    if has_loss:
        axes[0].barh(y + 0.2, alone, height=0.4, color=CIRCUIT, label="loss alone")
        axes[0].barh(y - 0.2, won_back, height=0.4, color=IDEAL, label="won back without it")
        axes[0].set_xlabel("share of the probes")
        figure.legend(loc="outside upper left", ncols=2, frameon=False)
    distortions = [cause.distortion for cause in causes]
    bars = axes[-1].barh(y, distortions, height=0.5, color="0.5", label="distortion alone")
    axes[-1].bar_label(bars, [f"{100 * each:.2g}%" for each in distortions], padding=3)
    axes[-1].set(
        xlabel="distortion of the net inputs, alone", xlim=(0, 1.2 * max(distortions) or 1)
    )
    axes[0].set_yticks(y, [cause.effect for cause in causes])
    for ax in axes:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        ax.locator_params(axis="x", nbins=5)
    return figure


def trade_offs_figure(result: Design) -> Figure:
    """Every point that was tried, by its energy and by how much it demands of the hardware."""
    figure = Figure((9, 4.2), layout="constrained")
    ax = figure.subplots()
    good = [row for row in result.tried if row["yield"] >= result.wanted_yield]
    bad = [row for row in result.tried if row not in good]
    _scatter(ax, bad, "misses the target", marker="x", color="0.6")
    _scatter(ax, good, "meets it", color=IDEAL)
    _scatter(ax, result.front, "on the front", s=130, facecolors="none", edgecolors=CIRCUIT)
    if result.winner:
        _scatter(ax, [result.winner], "the winner", marker="*", s=220, color=WRONG)
    ax.set(xlabel="energy a probe (J)", ylabel="demand (0 for the easiest choices)")
    ax.xaxis.set_major_formatter(EngFormatter("J"))
    if ax.collections:
        ax.legend(frameon=False)
    return figure


def _scatter(ax: Axes, rows: Sequence[Row], label: str, **style: Any) -> None:
    solved = [row for row in rows if row["energy"]]
    if solved:
        energies = [row["energy"] for row in solved]
        demands = [row["demand"] for row in solved]
        ax.scatter(energies, demands, label=label, **style)
