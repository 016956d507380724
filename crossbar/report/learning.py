"""The report of learning on a chip."""

from collections.abc import Iterator

from crossbar.numeric import engineering, printable
from crossbar.report.document import Document, FigureSection
from crossbar.report.learning_figures import cells_figure, curves_figure, measure_name
from crossbar.report.summary import describe, describe_hardware, writing_text
from crossbar.training.result import LearningCurve, OnChipTraining

_UPDATES = {
    "stochastic": "Every row and every column gets a random train of pulses, and a cell moves "
    "where two coincide. On average that is the rule's outer product, for all cells at once.",
    "manhattan": "Each cell gets one pulse in the direction of its update, whatever its size.",
    "mixed-precision": "Updates add up in a digital memory. A cell gets a pulse for each whole "
    "step that has come together there.",
    "tiki-taka": "The pulse trains go to a second array. After each update one of its rows is "
    "read, and a share of that is added to the weights.",
}


def training_document(result: OnChipTraining) -> Document:
    """The two learning curves, the cells, and the cost."""
    chip = result.chip
    assert chip.writing and chip.network.training and result.ideal.training
    reading = result.reading
    ranges = (
        f"±{weight:.3g} in {printable(name)}" for name, weight in result.weight_ranges.items()
    )
    lines = {
        "Network": describe(chip.network),
        "Hardware": describe_hardware(chip.hardware, chip.seed),
        "Updates": f"{result.updates.method}; weights of about {', '.join(ranges)}",
        "Engine": result.engine,
        "Ideal rule": printable(result.ideal.training.summary, 400),
        "On the chip": printable(chip.network.training.summary, 400),
    }
    if result.chip_curve.accuracies:
        lines[measure_name(result).capitalize()] = (
            f"ideal {result.ideal_curve.accuracy:.1%}, circuit {result.chip_curve.accuracy:.1%}"
        )
    lines["Writing"] = writing_text(chip.writing)
    if reading.reads:
        lines["Reading"] = (
            f"{reading.reads:,} reads, {engineering(reading.time, 's')}, "
            f"{engineering(reading.energy, 'J')}"
        )
    if result.notes:
        lines["Note"] = " ".join(result.notes)

    def sections() -> Iterator[FigureSection]:
        caption = "The chip's curves are read from its circuit."
        yield FigureSection("Learning curves", caption, curves_figure(result))
        caption = (
            "For each layer: the first array's cells, all the pulsed cells' conductances, and the "
            "weights against the ideal rule's."
        )
        yield FigureSection("Conductances", caption, cells_figure(result))

    return Document(
        "Learning on the chip",
        lines,
        {},
        sections,
        chip.hardware,
        methods={result.updates.method: _UPDATES[result.updates.method]},
        details={"Checkpoints": _checkpoints(result)},
    )


def _checkpoints(result: OnChipTraining) -> dict[str, list[str]]:
    curves = {"Ideal": result.ideal_curve, "Chip": result.chip_curve}
    errors = result.chip_curve.errors
    shown = sorted({done for curve in curves.values() for done in curve.accuracies})
    table = {"Epoch" if errors else "Patterns": list(map(str, shown))}
    for side, curve in curves.items():
        if errors:
            table[f"{side} error"] = [_error(curve, done) for done in shown]
        table[f"{side} accuracy"] = [
            f"{curve.accuracies[done]:.1%}" if done in curve.accuracies else "-" for done in shown
        ]
    return table


def _error(curve: LearningCurve, epoch: int) -> str:
    return f"{curve.errors[epoch - 1]:.4g}" if epoch <= len(curve.errors) else "-"
