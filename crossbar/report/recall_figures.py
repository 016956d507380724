"""Figures of a recall: patterns, waveforms and energy."""

from collections.abc import Iterator
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from crossbar.engines.base import Waveforms
from crossbar.networks.energy import energy_curve
from crossbar.networks.field import Field
from crossbar.networks.trace import Trace
from crossbar.numeric import Floats, Ints, counted, printable
from crossbar.report.document import FigureSection
from crossbar.report.summary import probe_name
from crossbar.studies.agreement import Agreement
from crossbar.studies.comparison import Comparison

IDEAL = "#1f5fa8"
CIRCUIT = "#e08214"
WRONG = "#d7191c"
_MAX_STRIP_LENGTH = 8
_MAX_HIGHLIGHTED = 8
_MAX_WAVEFORMS = 128
_MAX_CLASSES = 6
_SCORES_IN_A_ROW = 4


class _PatternRow(NamedTuple):
    """One row of pictures. Its `states` are marked where they differ from `reference`.

    Both are (probes, neurons), or (probes, steps × neurons) for a stream.
    """

    title: str
    field: Field
    states: Floats
    reference: Floats


def as_image(values: Floats, picture: tuple[int, int] | None) -> Floats:
    """A state as its picture; without one, as a strip or a near-square that is padded with NaN."""
    if picture:
        return values.reshape(picture)
    width = len(values) if len(values) <= _MAX_STRIP_LENGTH else ceil(sqrt(len(values)))
    padding = -len(values) % width
    return np.pad(values, (0, padding), constant_values=np.nan).reshape(-1, width)


def patterns_figure(result: Agreement, probes: list[int]) -> Figure:
    """A column for each probe: what went in, and what the algorithm and the circuit gave."""
    rows = _pattern_rows(result)
    shapes = [as_image(row.states[0], _picture_of(row, result)).shape for row in rows]
    inches = [np.clip(0.8 * height / width, 0.25, 1) for height, width in shapes]
    size = (1.1 + 0.85 * len(probes), 0.3 + sum(inches) + 0.1 * len(rows))
    figure = Figure(size, layout="constrained")
    axes = figure.subplots(len(rows), len(probes), squeeze=False, height_ratios=inches)
    for row_axes, row in zip(axes, rows, strict=True):
        _draw_pattern_row(list(row_axes), row, result, probes)
    for ax, probe in zip(axes[0], probes, strict=True):
        colour = "black" if result.agrees[probe] else WRONG
        ax.set_title(printable(probe_name(result, probe), 10), size=9, c=colour, parse_math=False)
    return figure


def scores_figure(result: Agreement, probes: list[int]) -> Figure:
    """For each probe of a classifier, its strongest classes' outputs on the two sides."""
    classes = [printable(name, 14) for name in result.network.classes]
    ideal, circuit = (class_scores(trace) for trace in (result.ideal, result.circuit))
    shown = min(len(classes), _MAX_CLASSES)
    columns = min(len(probes), _SCORES_IN_A_ROW)
    rows = ceil(len(probes) / columns)
    figure = Figure(
        (max(2.25 * columns, 4), 0.4 + rows * (0.8 + 0.24 * shown)), layout="constrained"
    )
    for place, probe in enumerate(probes, 1):
        ax = figure.add_subplot(rows, columns, place)
        strongest = np.sort(np.argsort(-np.maximum(ideal[probe], circuit[probe]))[:shown])
        y = np.arange(shown)
        ax.barh(y - 0.2, ideal[probe, strongest], 0.4, color=IDEAL, label="ideal")
        ax.barh(y + 0.2, circuit[probe, strongest], 0.4, color=CIRCUIT, label="circuit")
        ax.axvline(0, color="0.4", linewidth=0.6)
        ax.set_yticks(y, [classes[each] for each in strongest], parse_math=False)
        ax.set(ylim=(shown - 0.5, -0.5), xlabel="output")
        colour = "black" if result.agrees[probe] else WRONG
        ax.set_title(f"probe {probe_name(result, probe)}"[:24], size=10, c=colour, parse_math=False)
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False
    )
    return figure


def class_scores(trace: Trace) -> Floats:
    """(probes, classes). A lone output is the second class's, and its mirror the first's."""
    outputs = trace.outputs
    if outputs.shape[1] > 1:
        return outputs
    network = trace.network
    return np.c_[2 * network[network.output].activation.middle - outputs, outputs]


def recall_sections(result: Agreement, probes: list[int]) -> Iterator[FigureSection]:
    """Some probes, with what each side made of them."""
    count = f"{len(probes)} of {counted(len(result.probes), 'probe')}."
    if not result.network.classes:
        caption = f"{count} A red cross marks where the circuit differs from the ideal recall."
        yield FigureSection("Patterns", caption, patterns_figure(result, probes))
        return
    caption = f"{count} A red title marks one that the circuit puts in another class."
    yield FigureSection("Patterns", caption, patterns_figure(result, probes))
    caption = "The outputs of each probe's strongest classes. The largest names the class."
    yield FigureSection("Scores", caption, scores_figure(result, probes))


def _pattern_rows(result: Agreement) -> list[_PatternRow]:
    """The probes, and then an ideal and a circuit row for each field that holds an answer."""
    network = result.network
    input_field = network[network.input]
    output_field = network[network.output]
    shown = [input_field, output_field] if network.restores_probe else [output_field]
    rows = [_PatternRow("probe", input_field, result.probes.values, result.probes.values)]
    for field in [] if network.classes else shown:  # `scores_figure` shows those
        suffix = f" {printable(field.name, 8)}" if len(shown) > 1 else ""
        if network.streams:
            ideal = result.ideal.outputs
            circuit = result.circuit.outputs
        else:
            ideal = result.ideal.final(field.name)
            circuit = result.circuit.final(field.name)
        rows.append(_PatternRow(f"ideal{suffix}", field, ideal, reference=ideal))
        rows.append(_PatternRow(f"circuit{suffix}", field, circuit, reference=ideal))
    return rows


def _picture_of(row: _PatternRow, result: Agreement) -> tuple[int, int] | None:
    """The (height, width) of the row's pictures, if they have one."""
    field = row.field
    if result.network.streams:
        return row.states.shape[1] // field.size, field.size  # time runs down
    if field.name == result.network.input:
        return field.picture or result.probes.picture
    return field.picture


def _draw_pattern_row(
    axes: list[Axes], row: _PatternRow, result: Agreement, probes: list[int]
) -> None:
    """A picture for each probe, with a cross on each pixel that is out of tolerance."""
    title, field, states, reference = row
    picture = _picture_of(row, result)
    signed = min(states.min(), reference.min()) < 0
    full_scales = field.scale_for(reference)[:, 0]
    for ax, probe in zip(axes, probes, strict=True):
        full_scale = full_scales[probe]
        image = as_image(states[probe], picture)
        lowest = -full_scale if signed else 0
        ax.imshow(image, cmap="Greys", vmin=lowest, vmax=full_scale, interpolation="nearest")
        ax.set_label(f"{title} {probe + 1}")
        error = np.abs(image - as_image(reference[probe], picture))
        y, x = np.nonzero(error > result.tolerance * full_scale)
        marker_area = min(30, 900 / image.size + 2)  # it shrinks with the pixels
        ax.scatter(x, y, s=marker_area, color=WRONG, marker="x", label="differs")
        ax.set(xticks=[], yticks=[])
    axes[0].set_ylabel(title, rotation=0, ha="right", va="center", parse_math=False)


def ranked_by_swing(result: Comparison, waves: Waveforms) -> tuple[Ints, int]:
    """The updating neurons, those that move most first; and how many of them to colour."""
    updating = np.flatnonzero(result.circuit.stimulus.updating)
    # Swings that agree to a millivolt are ties, and keep the neurons' order.
    swing = np.ptp(waves.state[:, updating], axis=0).round(3)
    large_swings = int((swing > 0.5 * swing.max()).sum())
    return updating[np.argsort(-swing, kind="stable")], min(large_swings, _MAX_HIGHLIGHTED)


def waveform_figure(result: Comparison, waves: Waveforms) -> Figure:
    """Summing amplifiers and neuron outputs in time. The neurons that move most are coloured."""
    figure = Figure((9, 4.6), layout="constrained")
    axes = figure.subplots(2, sharex=True)
    order, highlighted = ranked_by_swing(result, waves)
    coloured = order[:highlighted]
    grey = order[highlighted:_MAX_WAVEFORMS]
    for ax, volts, name in ((axes[0], waves.net, "net input"), (axes[1], waves.state, "output")):
        for neuron in grey:
            hidden = f"_{waves.names[neuron]}"
            ax.plot(waves.time, volts[:, neuron], color="0.8", linewidth=0.6, label=hidden)
        for neuron in coloured:
            ax.plot(waves.time, volts[:, neuron], linewidth=1.3, label=waves.names[neuron])
        ax.set_ylabel(f"{name} (V)")
        ax.margins(x=0)
    if highlighted:
        entries = axes[0].get_legend_handles_labels()
        figure.legend(*entries, loc="outside upper center", ncols=highlighted, frameon=False)
    axes[1].set_xlabel("time (s)")
    axes[1].xaxis.set_major_formatter(EngFormatter("s"))
    return figure


def energy_figure(result: Comparison, probe: int) -> Figure:
    """The network's energy along the ideal recall and along the circuit's."""
    figure = Figure((9, 2.8), layout="constrained")
    ax = figure.subplots()
    style = "default" if result.network.schedule.free_running else "steps-post"
    for trace, colour, width in ((result.ideal, IDEAL, 4), (result.circuit, CIRCUIT, 1.8)):
        times, energies = energy_curve(trace, probe)
        name = "ideal" if trace is result.ideal else f"circuit ({trace.engine})"
        seconds = times * result.chip.circuit.time_unit
        ax.plot(seconds, energies, color=colour, linewidth=width, drawstyle=style, label=name)
    ax.xaxis.set_major_formatter(EngFormatter("s"))
    ax.set(xlabel="time (s)", ylabel="network energy")
    ax.margins(x=0)
    ax.legend(frameon=False)
    return figure


def transfer_figure(result: Agreement) -> Figure:
    """The error of every graded output against its ideal value."""
    figure = Figure((9, 2.8), layout="constrained")
    ax = figure.subplots()
    ax.axhline(0, color=IDEAL, linewidth=1, label="ideal")
    ax.plot(
        result.ideal.outputs.ravel(),
        100 * result.errors.ravel(),
        ".",
        color=CIRCUIT,
        ms=4,
        label="circuit",
    )
    ax.set(xlabel="ideal output", ylabel="error (% of full scale)")
    return figure
