"""The report of a fitted device."""

from collections.abc import Iterator

from crossbar.chips.pulses.response import Response
from crossbar.fitting.curves import CurveFit
from crossbar.fitting.device import DeviceFit, Part
from crossbar.fitting.iv import IvFit
from crossbar.fitting.levels import INTERVAL, LevelFit
from crossbar.hardware.spec import Hardware
from crossbar.numeric import engineering, printable
from crossbar.report import fit_figures as figures
from crossbar.report.document import Document, FigureSection

_TITLES = {
    "levels": "Levels",
    "iv": "Current law",
    "curves": "Pulse curves",
    "tables": "Update tables",
}


def fit_document(result: DeviceFit) -> Document:
    """What each part covers, how well it holds, and the model over the data."""
    hardware = result.hardware
    cell = hardware.cell
    lines = {}
    if "cell.g_min" in result.keys:
        lines["Range"] = f"{engineering(cell.g_min, 'S')} to {engineering(cell.g_max, 'S')}"
    for name, part in result.parts.items():
        lines[_TITLES[name]] = f"{part.scope}; {part.verdict}"
    if hardware.pulse.law:
        lines["Steps"] = _steps(hardware)
        lines["Not measured"] = (
            "pulse.voltage, pulse.width, and the spread between cells; set your own"
        )
    if result.notes:
        lines["Note"] = printable(" ".join(result.notes), 2000)
    levels = result.parts.get("levels")

    def sections() -> Iterator[FigureSection]:
        for name, part in result.parts.items():
            yield _section(_TITLES[name], part, hardware)

    details = {"Cells left out": _level_table(levels)} if isinstance(levels, LevelFit) else {}
    return Document("Fitted device", lines, {}, sections, hardware, details=details)


def _steps(hardware: Hardware) -> str:
    response = Response(hardware)
    span = hardware.cell.g_max - hardware.cell.g_min
    text = (
        f"{engineering(response.step, 'S')}, or {response.step / span:.2%} of the range, at "
        f"{engineering(response.zero, 'S')}, where a learning cell holds a weight of 0"
    )
    if hardware.pulse.step_noise or hardware.pulse.write_noise:
        text += (
            f"; a noise of {hardware.pulse.step_noise:.3g} steps on each step, and a write noise "
            f"of {hardware.pulse.write_noise:.3g}"
        )
    return text


def _section(title: str, part: Part, hardware: Hardware) -> FigureSection:
    if isinstance(part, LevelFit):
        caption = (
            "Lines are a model of half the cells, and dots the other half. A normal distribution "
            "would be a straight line. The device has all the cells."
        )
        return FigureSection(title, caption, figures.levels_figure(part))
    if isinstance(part, IvFit):
        caption = "One shape, scaled to each branch of the sweep. Grey points are beyond the fit."
        return FigureSection(title, caption, figures.iv_figure(part))
    if isinstance(part, CurveFit):
        caption = "The band holds 90 % of cells that are simulated pulse by pulse with the device."
        return FigureSection(title, caption, figures.curves_figure(part, hardware))
    caption = "The bands hold 80 % of the tables' steps. Dots are single simulated pulses."
    return FigureSection(title, caption, figures.tables_figure(part, hardware))


def _level_table(part: LevelFit) -> dict[str, list[str]]:
    tests = part.tests
    return {
        "Level": [engineering(test.level, "S") for test in tests],
        "Time": [f"{test.seconds:g} s" for test in tests],
        "Cells": [str(len(test.left_out)) for test in tests],
        "Their mean": [engineering(test.left_out.mean(), "S") for test in tests],
        "Model's mean": [engineering(test.modelled.mean(), "S") for test in tests],
        "Their σ": [engineering(test.left_out.std(ddof=1), "S") for test in tests],
        "Model's σ": [engineering(test.modelled.std(), "S") for test in tests],
        f"In its {INTERVAL:.0%}": [f"{test.within:.0%}" for test in tests],
        "Distance (by chance)": [f"{test.distance:.2f} ({test.by_chance:.2f})" for test in tests],
    }
