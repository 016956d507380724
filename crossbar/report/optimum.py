"""The report of an optimisation."""

from collections.abc import Callable, Iterator

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from crossbar.networks.schedule import Clocked
from crossbar.report.document import Document, Section
from crossbar.report.recall_figures import CIRCUIT, IDEAL
from crossbar.report.summary import describe, describe_hardware, engineering, printable
from crossbar.studies.optimise import Optimum, Tally

_LISTED = 200


def optimum_document(result: Optimum) -> Document:
    """The best answer, and how often and at what cost each side found it."""
    run, name = result.comparison, "cut" if result.problem == "maxcut" else "value"
    schedule, runs = run.network.schedule, len(run.probes)
    assert isinstance(schedule, Clocked)
    on = [printable(str(k), 20) for k, x in zip(result.names, result.answer, strict=True) if x > 0]
    listed = " ".join(on[:_LISTED]) + " … (--json has all)" * (len(on) > _LISTED)
    lines = {
        "Network": describe(run.network),
        "Hardware": describe_hardware(run.chip.hardware, run.chip.seed),
        "Ranges": str(run.chip.ranges),
        "Engine": run.circuit.engine,
        "Annealing": f"{runs} runs of {schedule.sweeps} sweeps, σ from {schedule.noise:.3g} to 0",
        "One run": f"{engineering(run.cost.latency.mean(), 's')}, "
        + engineering(run.cost.total_energy.mean(), "J"),
        f"Best {name}": f"{result.value:.12g}",
        "One side" if name == "cut" else "Bits that are 1": listed or "none",
    }
    if run.notes:
        lines["Note"] = " ".join(run.notes)
    rows: dict[str, Callable[[Tally], str]] = {
        f"Best {name}": lambda t: f"{t.best:.12g}",
        f"Mean {name}": lambda t: f"{t.mean:.6g}",
        f"Found {result.target:.12g}": lambda t: f"{t.found} of {runs} runs",
        "Runs to solution (99 %)": lambda t: str(t.runs_to_solution or "-"),
        "Time to solution": lambda t: engineering(t.time_to_solution or np.nan, "s"),
        "Energy to solution": lambda t: engineering(t.energy_to_solution or np.nan, "J"),
    }
    table = {"": list(rows)} | {
        side: [cell(tally) for cell in rows.values()]
        for side, tally in (("Ideal", result.ideal), ("Circuit", result.circuit))
    }

    def sections() -> Iterator[Section]:
        caption = "Left: the mean over the runs, and their range. Right: where the runs ended."
        yield Section("Annealing", caption, _annealing_figure(result, name))

    title = "Max-cut" if name == "cut" else "QUBO"
    return Document(title, lines, {"Runs": table}, sections, run.chip.hardware)


def _annealing_figure(result: Optimum, name: str) -> Figure:
    figure = Figure((9, 3.2), layout="constrained")
    course, ends = figure.subplots(1, 2, width_ratios=(2, 1))
    finals = []
    for (side, trace, _), colour in zip(result.comparison.sides, (IDEAL, CIRCUIT), strict=True):
        values = result.objective(trace.states)
        sweeps, width = np.arange(values.shape[1]), 4 if side == "ideal" else 1.8
        course.fill_between(sweeps, values.min(0), values.max(0), color=colour, alpha=0.15, lw=0)
        course.plot(sweeps, values.mean(axis=0), color=colour, linewidth=width, label=side)
        finals.append(values[:, -1])
    course.axhline(result.target, color="0.4", linestyle=":", label="solution")
    course.set(xlabel="sweep", ylabel=name)
    course.margins(x=0)
    course.legend(frameon=False)
    ends.hist(finals, bins=12, color=[IDEAL, CIRCUIT])
    ends.set(xlabel=f"final {name}", ylabel="runs")
    ends.yaxis.set_major_locator(MaxNLocator(integer=True))
    return figure
