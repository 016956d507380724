"""Sweeps, explanations and designs as words, tables and figures, for the terminal and for HTML."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from crossbar.report.document import Document, Section
from crossbar.report.recall_figures import CIRCUIT, IDEAL, WRONG
from crossbar.report.summary import describe, describe_hardware, engineering, headline, printable
from crossbar.studies.cases import Row, Study
from crossbar.studies.design import Design
from crossbar.studies.explain import Explanation
from crossbar.studies.sweep import Sweep

_CURVES = 10


def sweep_document(result: Sweep) -> Document:
    study, failed = result.study, [case for case in result.cases if case["status"] != "ok"]
    lines = _opening(result)
    lines["Cases"] = f"{len(result.cases)}, of which {len(failed)} failed to solve"
    if failed:
        lines["First failure"] = printable(failed[0]["status"], 300)

    def sections() -> Iterator[Section]:
        if result.vary:
            caption = "Means over the chips. Bars are the yield's 95 % intervals."
            yield Section("Curves", caption, _curves(result))
        if len(result.vary) > 1:
            caption = "Means over the chips and any further keys."
            yield Section("Heat maps", caption, _heat_maps(result))

    tables = {"Points": _points(result.points, study)}
    return Document(
        "Sweep", lines | _closing(result.verified, result.notes), tables, sections, study.hardware
    )


def design_document(result: Design) -> Document:
    study, winner = result.study, result.winner
    lines = _opening(result)
    lines["Target"] = (
        f"a yield of {_percent(result.wanted_yield)}; {len(result.tried)} points tried"
    )
    if winner:
        lines["Cheapest"] = ", ".join(
            f"{key}={_value(value)}" for key, value in winner["point"].items()
        )
        energy = engineering(winner["energy"], "J")
        lines["On fresh chips"] = f"yield {_yield(winner)} of {winner['chips']}, {energy} a probe"
    tables = {
        "Trade-off front" if result.front else "Points": _points(
            result.front or result.tried, study
        )
    }

    def sections() -> list[Section]:
        return [
            Section(
                "Trade-offs",
                "Every point tried. Demand is 0 for the easiest choices.",
                _trade_offs(result),
            )
        ]

    hardware = result.hardware or study.hardware
    return Document(
        "Design", lines | _closing(result.verified, result.notes), tables, sections, hardware
    )


def explanation_document(result: Explanation) -> Document:
    causes, failures = result.causes, result.failures
    lines = headline(result.comparison) | {"Loss": _percent(result.loss)}
    tables = {
        "Causes": {
            "Effect": [each.effect for each in causes],
            "Loss alone": [_percent(each.alone) for each in causes],
            "Loss without it": [_percent(each.without) for each in causes],
            "Distortion alone": [_percent(each.distortion) for each in causes],
        },
        "First errors": {
            "Probe": [str(each.probe) for each in failures],
            "Tick": [_value(each.tick) for each in failures],
            "Neuron": [f"{printable(each.field)} {each.neuron}" for each in failures],
            "Ideal net": [f"{each.ideal_net:.4g}" for each in failures],
            "Circuit net": [f"{each.circuit_net:.4g}" for each in failures],
            "Margin": [_quantity(each.margin, "V") for each in failures],
        },
    }

    def sections() -> list[Section]:
        return [Section("Causes", "The worst is at the top.", _causes(result))] if causes else []

    return Document(
        "Why the circuit differs", lines, tables, sections, result.comparison.chip.hardware
    )


def _opening(result: Sweep | Design) -> dict[str, str]:
    study = result.study
    return {
        "Network": describe(study.network),
        "Hardware": describe_hardware(study.hardware, study.seed),
        "Ranges": str(result.ranges),
        "Engine": "native",
        "A good chip": f"{study.measure} of at least {_percent(result.criterion)}",
    }


def _closing(verified: Sequence[Row], notes: Sequence[str]) -> dict[str, str]:
    lines = {}
    if verified:
        agreed = sum(each["agrees"] for each in verified)
        lines["ngspice"] = f"agrees on the tightest probe of {agreed} of {len(verified)} cases"
    if all_notes := dict.fromkeys([*notes, *(note for each in verified for note in each["notes"])]):
        lines["Note"] = " ".join(all_notes)
    return lines


def _value(value: Any) -> str:
    return "-" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.4g}%"


def _quantity(value: float | None, unit: str) -> str:
    return "-" if value is None else engineering(value, unit)


def _yield(row: Row) -> str:
    return f"{row['yield']:.0%} ({100 * row['yield_low']:.0f}-{100 * row['yield_high']:.0f})"


def _points(rows: Sequence[Row], study: Study) -> dict[str, list[str]]:
    table = {key: [_value(row["point"][key]) for row in rows] for key in rows[0]["point"]}
    return table | {
        study.measure.capitalize(): [_percent(row["score"]) for row in rows],
        "Yield (95 %)": list(map(_yield, rows)),
        "Energy": [_quantity(row["energy"], "J") for row in rows],
        "Latency": [_quantity(row["latency"], "s") for row in rows],
    }


def _cube(result: Sweep, name: str) -> np.ndarray:
    """A measure with an axis for each varied key."""
    return np.array([row[name] for row in result.points], dtype=float).reshape(
        [len(v) for v in result.vary.values()]
    )


def _curves(result: Sweep) -> Figure:
    key, values = next(iter(result.vary.items()))
    figure = Figure((9, 6.5), layout="constrained")
    panels = {
        "score": result.study.measure,
        "yield": "yield",
        "energy": "energy a probe",
        "latency": "latency",
    }
    others = [row["point"] for row in result.points if row["point"][key] == values[0]][:_CURVES]
    numeric = all(type(value) in (int, float) for value in values)
    order = np.argsort(values) if numeric else np.arange(len(values))
    x = np.array(values if numeric else list(map(_value, values)))[order]

    def lines(name: str) -> np.ndarray:
        return _cube(result, name).reshape(len(values), -1)[order].T

    for ax, (name, label) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        for point, y, low, high in zip(
            others, *map(lines, (name, "yield_low", "yield_high")), strict=False
        ):
            legend = ", ".join(f"{k}={_value(v)}" for k, v in point.items() if k != key)
            bars = [y - low, high - y] if name == "yield" else None
            ax.errorbar(x, y, bars, fmt="o-", capsize=3, markersize=4, label=legend)
        ax.set(xlabel=key, ylabel=label)
        if numeric and min(values) > 0 and max(values) >= 30 * min(values):
            ax.set_xscale("log")
        unit = {"energy": "J", "latency": "s"}.get(name)
        ax.yaxis.set_major_formatter(EngFormatter(unit) if unit else PercentFormatter(1))
        ax.set_ylim((0, None) if unit else (-0.03, 1.03))
    if len(result.vary) > 1:
        figure.legend(
            *ax.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
        )
    return figure


def _heat_maps(result: Sweep) -> Figure:
    (across, x), (down, y), *_ = result.vary.items()
    figure = Figure((9, 3.6), layout="constrained")
    for ax, (name, label) in zip(
        figure.subplots(1, 2), (("score", result.study.measure), ("yield", "yield")), strict=True
    ):
        means = _cube(result, name).reshape(len(x), len(y), -1).mean(axis=2).T
        image = ax.imshow(means, vmin=0, vmax=1, origin="lower", aspect="auto")
        ax.set(title=label, xlabel=across, ylabel=down)
        ax.set_xticks(range(len(x)), list(map(_value, x)))
        ax.set_yticks(range(len(y)), list(map(_value, y)))
    figure.colorbar(image, format=PercentFormatter(1))
    return figure


def _causes(result: Explanation) -> Figure:
    figure = Figure((9, 1.2 + 0.45 * len(result.causes)), layout="constrained")
    ax, places = figure.subplots(), -np.arange(len(result.causes))
    ax.barh(places + 0.2, [c.alone for c in result.causes], 0.4, color=CIRCUIT, label="loss alone")
    ax.barh(
        places - 0.2,
        [result.loss - c.without for c in result.causes],
        0.4,
        color=IDEAL,
        label="won back without it",
    )
    ax.set_yticks(places, [cause.effect for cause in result.causes])
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, loc="lower right")
    return figure


def _trade_offs(result: Design) -> Figure:
    figure = Figure((9, 4.2), layout="constrained")
    ax = figure.subplots()
    good = [row for row in result.tried if row["yield"] >= result.wanted_yield]
    groups: list[tuple[str, Sequence[Row], dict[str, Any]]] = [
        (
            "misses the target",
            [row for row in result.tried if row not in good],
            {"marker": "x", "color": "0.6"},
        ),
        ("meets it", good, {"color": IDEAL}),
        ("on the front", result.front, {"s": 130, "facecolors": "none", "edgecolors": CIRCUIT}),
        (
            "cheapest, confirmed",
            [result.winner] if result.winner else [],
            {"marker": "*", "s": 220, "color": WRONG},
        ),
    ]
    for label, rows, style in groups:
        if solved := [row for row in rows if row["energy"]]:
            ax.scatter(
                [r["energy"] for r in solved], [r["demand"] for r in solved], label=label, **style
            )
    ax.set(xlabel="energy a probe", ylabel="demand")
    ax.xaxis.set_major_formatter(EngFormatter("J"))
    if ax.collections:
        ax.legend(frameon=False)
    return figure
