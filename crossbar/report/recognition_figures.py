"""Figures of the character recogniser."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from crossbar.networks.patterns import Patterns
from crossbar.numeric import Floats, printable
from crossbar.report.recall_figures import CIRCUIT, IDEAL, WRONG, as_image
from crossbar.studies.recognition import PERTURBATIONS, Recognition, Trial

_GLYPHS_PER_STRIP = 18
_MAX_NAMED_CLASSES = 64
_MAX_SIDE_BY_SIDE = 26
"""Classes. With more, their names need the whole width."""
_BAR_HEIGHT = 0.38


def glyphs_figure(sets: Mapping[str, Patterns]) -> Figure:
    """A strip of glyphs from across each set. A perturbed one stands below its original."""
    shown = min(len(sets["training"]), _GLYPHS_PER_STRIP)
    figure = Figure((9, 0.2 + 0.62 * len(sets)), layout="constrained")
    for ax, (name, glyphs) in zip(figure.subplots(len(sets)), sets.items(), strict=True):
        strip = _strip(glyphs, shown if name in PERTURBATIONS else _GLYPHS_PER_STRIP)
        ax.imshow(strip > 0, alpha=1.0 * np.isfinite(strip), cmap="Greys", vmin=-0.15, vmax=1)
        ax.set(xticks=[], yticks=[], frame_on=False)
        ax.set_ylabel(name, rotation=0, ha="right", va="center")
    return figure


def _strip(glyphs: Patterns, most: int) -> Floats:
    """Evenly spaced glyphs side by side as one image, with NaN in the gaps and the empty places."""
    count = min(len(glyphs), most)
    rows = np.arange(count) * len(glyphs) // count
    images = [as_image(values, glyphs.picture) for values in glyphs.two_level().values[rows]]
    blank = np.full(images[0].shape, np.nan)
    images += [blank] * (_GLYPHS_PER_STRIP - len(images))
    gap = np.full((len(blank), 1), np.nan)
    return np.hstack([np.hstack([image, gap]) for image in images])


def _draw_accuracies(ax: Axes, trials: Mapping[str, Trial], glyphs: str) -> None:
    """A pair of bars for each trial: its ideal and its circuit's accuracy on one set."""
    names = list(trials)
    y = np.arange(len(names))
    ideal, circuit = 100 * np.transpose([trial.accuracy(glyphs) for trial in trials.values()])
    ideal_y = y - _BAR_HEIGHT / 2
    circuit_y = ideal_y + _BAR_HEIGHT
    ax.barh(ideal_y, ideal, _BAR_HEIGHT, color=IDEAL, label="ideal")
    ax.barh(circuit_y, circuit, _BAR_HEIGHT, color=CIRCUIT, label="circuit")
    ax.set_yticks(y, map(printable, names), parse_math=False)
    ax.set(xlim=(0, 100), ylim=(len(names) - 0.5, -0.5), xticks=(0, 50, 100))


def accuracy_figure(result: Recognition) -> Figure:
    """A panel for each set of glyphs, with a pair of bars for each network."""
    figure = Figure((9, 1.2 + 0.4 * len(result.trials)), layout="constrained")
    axes = figure.subplots(1, len(result.glyphs), sharey=True)
    for ax, name in zip(axes, result.glyphs, strict=True):
        _draw_accuracies(ax, result.trials, name)
        ax.set(title=name, xlabel="right (%)")
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    return figure


def confusion_figure(trial: Trial) -> Figure:
    """The share of each character's glyphs that were read as each, ideal and circuit."""
    assert trial.network
    classes = list(dict.fromkeys(trial.network.classes))
    is_stacked = _MAX_SIDE_BY_SIDE < len(classes) <= _MAX_NAMED_CLASSES
    figure = Figure((9, 16 if is_stacked else 4.5), layout="constrained")
    axes = figure.subplots(2, 1) if is_stacked else figure.subplots(1, 2)
    for ax, side in zip(axes, ("ideal", "circuit"), strict=True):
        counts = _confusion_counts(trial, classes, side)
        shares = counts[:, :-1] / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        image = ax.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1))
        ax.set(
            title=f"{side}: {counts.trace() / counts.sum():.1%} right",
            xlabel="read as",
            ylabel="shown",
        )
        if len(classes) <= _MAX_NAMED_CLASSES:
            names = [printable(name, 16) for name in classes]
            ticks = range(len(names))
            rotation = 90 if max(map(len, names)) > 2 else 0
            ax.xaxis.set_ticks(ticks, names, size=8, rotation=rotation, parse_math=False)
            ax.yaxis.set_ticks(ticks, names, size=8, rotation=0, parse_math=False)
            ax.tick_params(length=0)
    figure.colorbar(image, ax=axes, format=PercentFormatter(1), shrink=0.3 if is_stacked else 0.8)
    return figure


def _confusion_counts(trial: Trial, classes: Sequence[str], side: str) -> Floats:
    """Counts of (shown, read) on all but the training glyphs. A last column is for no answer."""
    index = {name: k for k, name in enumerate(classes)}
    no_answer = len(classes)
    counts = np.zeros((len(classes), len(classes) + 1))
    for glyphs, comparison in trial.results.items():
        if glyphs == "training":
            continue
        trace = comparison.ideal if side == "ideal" else comparison.circuit
        shown = [index[label] for label in comparison.probes.labels]
        read = [index.get(name or "", no_answer) for name in trace.classes]
        np.add.at(counts, (shown, read), 1)
    return counts


def learning_figure(trials: Mapping[str, Trial]) -> Figure:
    """Error against epoch, beside the accuracy on perturbed glyphs."""
    figure = Figure((9, 4.2), layout="constrained")
    curves, bars = figure.subplots(1, 2, width_ratios=(5, 2))
    for name, trial in trials.items():
        epochs = np.arange(len(trial.history)) + 1
        label = name if trial.network else f"{name}, diverged"
        curves.semilogy(epochs, trial.history, label=label)
    curves.set(xlabel="epoch", ylabel="mean square error")
    figure.legend(
        *curves.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    _draw_accuracies(bars, trials, "perturbed")
    bars.set_xlabel("perturbed glyphs\nread right (%)")
    figure.legend(
        *bars.get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False
    )
    return figure


def scan_figure(result: Recognition) -> Figure:
    """Accuracy against the varied parameter, with its best value marked."""
    figure = Figure((9, 3.4), layout="constrained")
    ax = figure.subplots()
    values = list(result.scan)
    for name, style in (("training", ":"), ("perturbed", "-"), ("unseen", "--")):
        pairs = np.array([each.accuracy(name) for each in result.scan.values()])
        if not np.isnan(pairs).all():
            ax.plot(pairs[:, 0], style, marker="o", color=IDEAL, label=f"{name}, ideal")
            ax.plot(pairs[:, 1], style, marker=".", color=CIRCUIT, label=f"{name}, circuit")
    best = result.best
    if best:
        _, accuracy = result.scan[best].accuracy("perturbed")
        ax.plot(
            values.index(best), accuracy, "*", color=WRONG, markersize=16, label=f"best: {best}"
        )
        figure.legend(loc="outside right center", frameon=False, fontsize=9)
    names = [value if result.scan[value].network else f"{value}\ndiverged" for value in values]
    ax.set_xticks(range(len(values)), names, rotation=90 if len(values) > 12 else 0)
    ax.set(xlabel=result.varied, ylabel="accuracy", xlim=(-0.3, len(values) - 0.7))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return figure
