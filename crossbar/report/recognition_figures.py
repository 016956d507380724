"""Figures of the character recogniser."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from crossbar.networks.patterns import Patterns
from crossbar.report.recall_figures import CIRCUIT, IDEAL, WRONG, as_image
from crossbar.report.summary import printable
from crossbar.studies.recognition import Recognition, Trial

_SHOWN = 18
_NAMED = 64


def glyphs_figure(sets: Mapping[str, Patterns]) -> Figure:
    """A strip of glyphs from across each set."""
    figure = Figure((9, 0.2 + 0.62 * len(sets)), layout="constrained")
    for ax, (name, glyphs) in zip(figure.subplots(len(sets)), sets.items(), strict=True):
        rows = np.linspace(0, len(glyphs) - 1, min(len(glyphs), _SHOWN)).astype(int)
        images = [as_image(values, glyphs.picture) for values in glyphs.two_level().values[rows]]
        images += [np.full(images[0].shape, np.nan)] * (_SHOWN - len(images))
        strip = np.hstack(
            [np.pad(each, ((0, 0), (0, 1)), constant_values=np.nan) for each in images]
        )
        ax.imshow(strip > 0, alpha=1.0 * np.isfinite(strip), cmap="Greys", vmin=-0.15, vmax=1)
        ax.set(xticks=[], yticks=[], frame_on=False)
        ax.set_ylabel(name, rotation=0, ha="right", va="center")
    return figure


def _bars(ax: Axes, names: Sequence[str], pairs: Sequence[tuple[float, float]]) -> None:
    places = np.arange(len(names))
    for k, (side, colour) in enumerate((("ideal", IDEAL), ("circuit", CIRCUIT))):
        ax.barh(
            places + 0.38 * k - 0.19, [pair[k] for pair in pairs], 0.38, color=colour, label=side
        )
    ax.set_yticks(places, map(printable, names), parse_math=False)
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5), xticks=(0, 0.5, 1))
    ax.set_xticklabels(["0", "50", "100"])


def accuracy_figure(result: Recognition) -> Figure:
    """A panel for each set of glyphs, with a pair of bars for each network."""
    figure = Figure((9, 1.2 + 0.4 * len(result.trials)), layout="constrained")
    axes = figure.subplots(1, len(result.glyphs), sharey=True)
    for ax, name in zip(axes, result.glyphs, strict=True):
        _bars(ax, list(result.trials), [each.accuracy(name) for each in result.trials.values()])
        ax.set(title=name, xlabel="% right")
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    return figure


def confusion_figure(trial: Trial) -> Figure:
    """The share of each character's glyphs that were read as each, ideal and circuit."""
    assert trial.network
    place = {name: k for k, name in enumerate(trial.network.classes)}
    figure = Figure((9, 4.5), layout="constrained")
    axes = figure.subplots(1, 2)
    for side, (ax, title) in enumerate(zip(axes, ("ideal", "circuit"), strict=True)):
        counts = np.zeros((len(place), len(place) + 1))  # the last column is for no answer
        for run in (run for name, run in trial.results.items() if name != "training"):
            read = [place.get(name or "", -1) for name in run.sides[side][1].classes]
            np.add.at(counts, ([place[label] for label in run.probes.labels], read), 1)
        shares = counts[:, :-1] / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        image = ax.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1))
        ax.set(title=f"{title}: {counts.trace() / counts.sum():.1%} right", xlabel="read as")
        if len(place) <= _NAMED:
            names = [printable(name, 8) for name in place]
            for axis, turn in ((ax.xaxis, 90 * (max(map(len, names)) > 2)), (ax.yaxis, 0)):
                axis.set_ticks(range(len(names)), names, size=6.5, rotation=turn, parse_math=False)
            ax.tick_params(length=0)
    figure.colorbar(image, ax=axes, format=PercentFormatter(1), shrink=0.8)
    return figure


def learning_figure(trials: Mapping[str, Trial]) -> Figure:
    """Error against epoch, beside the accuracy on perturbed glyphs."""
    figure = Figure((9, 3.6), layout="constrained")
    curves, bars = figure.subplots(1, 2, width_ratios=(5, 2))
    for name, trial in trials.items():
        epochs, label = np.arange(len(trial.history)) + 1, name + ", diverged" * (not trial.network)
        curves.semilogy(epochs, trial.history, label=label)
    curves.set(xlabel="epoch", ylabel="mean square error")
    curves.legend(fontsize=8, ncols=2, loc="upper right")
    _bars(bars, list(trials), [each.accuracy("perturbed") for each in trials.values()])
    bars.set_xlabel("% of perturbed glyphs right")
    figure.legend(
        *bars.get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False
    )
    return figure


def scan_figure(result: Recognition) -> Figure:
    """Accuracy against the varied parameter, with its best value marked."""
    figure = Figure((9, 3.4), layout="constrained")
    ax, values = figure.subplots(), list(result.scan)
    for name, style in (("training", ":"), ("perturbed", "-"), ("unseen", "--")):
        pairs = np.array([each.accuracy(name) for each in result.scan.values()])
        if not np.isnan(pairs).all():
            ax.plot(pairs[:, 0], style, marker="o", color=IDEAL, label=f"{name}, ideal")
            ax.plot(pairs[:, 1], style, marker=".", color=CIRCUIT, label=f"{name}, circuit")
    if best := result.best:
        top = values.index(best), result.scan[best].accuracy("perturbed")[1]
        ax.plot(*top, "*", color=WRONG, markersize=16, label=f"best: {best}")
        figure.legend(loc="outside right center", frameon=False, fontsize=9)
    names = [value + "\ndiverged" * (not trial.network) for value, trial in result.scan.items()]
    ax.set_xticks(range(len(values)), names, rotation=90 * (len(values) > 12))
    ax.set(xlabel=result.varied, ylabel="accuracy", xlim=(-0.3, len(values) - 0.7))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return figure
