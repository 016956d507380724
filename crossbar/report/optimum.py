"""The report of an optimisation."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from crossbar.networks.schedule import Clocked
from crossbar.numeric import Floats, counted, engineering, printable
from crossbar.report.document import Document, FigureSection
from crossbar.report.recall_figures import CIRCUIT, IDEAL
from crossbar.report.summary import describe, describe_hardware, mapping_text
from crossbar.studies.optimise import Optimum, Tally

_MAX_LISTED = 200
_MOST_BARS = 14


def optimum_document(result: Optimum) -> Document:
    """The best answer, and how often and at what cost each side found it."""
    comparison = result.comparison
    schedule = comparison.network.schedule
    assert isinstance(schedule, Clocked)
    if result.problem == "maxcut":
        title = "Max-cut"
        objective = "cut"
        answer_heading = "One side"
    else:
        title = "QUBO"
        objective = "value"
        answer_heading = "Bits that are 1"
    runs = len(comparison.probes)
    latency = engineering(comparison.cost.latency.mean(), "s")
    energy = engineering(comparison.cost.total_energy.mean(), "J")
    sweeps = counted(schedule.sweeps, "sweep")
    lines = {
        "Network": describe(comparison.network),
        "Hardware": describe_hardware(comparison.chip.hardware, comparison.chip.seed),
        "Ranges": str(comparison.chip.ranges),
        "Mapping": mapping_text(comparison.chip.mapping),
        "Engine": comparison.circuit.engine,
        "Annealing": f"{counted(runs, 'run')} of {sweeps}, σ from {schedule.noise:.3g} to 0",
        "One run": f"{latency}, {energy}",
        f"Best {objective}": f"{result.value:.12g}",
        answer_heading: _names_that_are_on(result),
    }
    if comparison.notes:
        lines["Note"] = " ".join(comparison.notes)

    def sections() -> Iterator[FigureSection]:
        caption = "Left: the mean over the runs, and their range. Right: where the runs ended."
        yield FigureSection("Annealing", caption, _annealing_figure(result, objective))

    tables = {"Runs": _runs_table(result, objective)}
    return Document(title, lines, tables, sections, comparison.chip.hardware)


def _names_that_are_on(result: Optimum) -> str:
    """The nodes on one side of the best cut, or the variables that are 1."""
    on = [name for name, state in zip(result.names, result.answer, strict=True) if state > 0]
    listed = " ".join(printable(str(name), 20) for name in on[:_MAX_LISTED])
    if len(on) > _MAX_LISTED:
        listed += f" … ({len(on)} in all)"
    return listed or "none"


def _runs_table(result: Optimum, objective: str) -> dict[str, list[str]]:
    """A column of headings, and a column for each side."""

    def cells(tally: Tally) -> dict[str, str]:
        all_runs = counted(len(result.comparison.probes), "run")
        return {
            f"Best {objective}": f"{tally.best:.12g}",
            f"Mean {objective}": f"{tally.mean:.6g}",
            f"Found {result.target:.12g}": f"{tally.found} of {all_runs}",
            "Runs to solution (99 %)": str(tally.runs_to_solution or "-"),
            "Time to solution": engineering(tally.time_to_solution or np.nan, "s"),
            "Energy to solution": engineering(tally.energy_to_solution or np.nan, "J"),
        }

    ideal = cells(result.ideal)
    circuit = cells(result.circuit)
    return {"": list(ideal), "Ideal": list(ideal.values()), "Circuit": list(circuit.values())}


def _annealing_figure(result: Optimum, objective: str) -> Figure:
    """The objective against the sweep, beside a histogram of its final values."""
    figure = Figure((9, 3.2), layout="constrained")
    course, histogram = figure.subplots(1, 2, width_ratios=(2, 1))
    finals = []
    for side, trace, colour, width in (
        ("ideal", result.comparison.ideal, IDEAL, 4),
        ("circuit", result.comparison.circuit, CIRCUIT, 1.8),
    ):
        values = result.objective(trace.states)  # (run, sweep)
        sweeps = np.arange(values.shape[1])
        ends = values.min(axis=0), values.max(axis=0)
        course.fill_between(sweeps, *ends, color=colour, alpha=0.15, lw=0, label=f"_{side}, range")
        course.plot(sweeps, values.mean(axis=0), color=colour, linewidth=width, label=side)
        finals.append(values[:, -1])
    course.axhline(result.target, color="0.4", linestyle=":", label="solution")
    course.set(xlabel="sweep", ylabel=objective)
    course.margins(x=0)
    course.legend(frameon=False)
    _draw_finals(histogram, finals)
    histogram.set(xlabel=f"final {objective}", ylabel="runs")
    histogram.yaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _draw_finals(ax: Axes, finals: list[Floats]) -> None:
    """Bars at the very values that runs ended on; in bins only if there are many."""
    rounded = [np.array([float(f"{each:.12g}") for each in side]) for side in finals]
    values = np.unique(rounded)
    if len(values) > _MOST_BARS:
        edges = np.linspace(values[0], values[-1], _MOST_BARS + 1)
        ax.hist(finals, list(edges), color=[IDEAL, CIRCUIT], label=["ideal", "circuit"])
        return
    places = np.arange(len(values))
    sides = zip(rounded, (-0.2, 0.2), (IDEAL, CIRCUIT), ("ideal", "circuit"), strict=True)
    for side, shift, colour, name in sides:
        ax.bar(places + shift, (side == values[:, None]).sum(axis=1), 0.4, color=colour, label=name)
    ax.set_xticks(places, [f"{each:.6g}" for each in values], rotation=90 if len(values) > 4 else 0)
    ax.set_xlim(-0.8, len(values) - 0.2)
