"""The report of the character recogniser."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from crossbar.numeric import printable
from crossbar.report import recognition_figures as figures
from crossbar.report.document import Document, FigureSection
from crossbar.report.methods import METHODS
from crossbar.report.summary import describe_hardware
from crossbar.studies.comparison import Comparison
from crossbar.studies.recognition import PERTURBATIONS, Recognition, Trial

_MAX_LISTED = 500


def recognition_document(result: Recognition) -> Document:
    """Accuracies, confusions, learning curves and the best value of a parameter."""
    methods = {name: METHODS[name] for name in result.trials if name in METHODS}
    return Document(
        "Character recognition",
        _headline(result),
        _tables(result),
        lambda: _sections(result),
        result.example.chip.hardware,
        methods,
    )


def _headline(result: Recognition) -> dict[str, str]:
    chip = result.example.chip
    training = result.glyphs["training"]
    counts = ", ".join(f"{len(glyphs)} {name}" for name, glyphs in result.glyphs.items())
    lines = {
        "Glyphs": f"{len(set(training.labels))} characters of {training.size} pixels; {counts}",
        "Hardware": describe_hardware(chip.hardware, chip.seed),
        "Ranges": str(chip.ranges),
        "Engine": result.example.circuit.engine,
    }
    if result.best:
        lines["Best value"] = (
            f"{result.varied} = {result.best}, for perturbed glyphs on the circuit"
        )
    return lines


def _tables(result: Recognition) -> dict[str, dict[str, list[str]]]:
    all_sets = list(result.glyphs)
    tables = {"Accuracy in %, ideal / circuit": _accuracy_table("Network", result.trials, all_sets)}
    main_sets = ["training", "perturbed"]
    if "unseen" in result.glyphs:
        main_sets.append("unseen")
    for title, heading, trials in (
        ("Variants of back-propagation", "Variant", result.variants),
        ("Order of presentation", "Order", result.orders),
        (f"Values of {result.varied}", "Value", result.scan),
    ):
        epochs = [str(len(trial.history) or "diverged") for trial in trials.values()]
        tables[title] = _accuracy_table(heading, trials, main_sets) | {"Epochs": epochs}
    if result.readings:
        tables["Your glyphs, ideal / circuit"] = _readings_table(result.readings)
    return tables


def _accuracy_table(
    heading: str, trials: Mapping[str, Trial], sets: Sequence[str]
) -> dict[str, list[str]]:
    """A row for each trial, and a column for each set of glyphs."""

    def cell(trial: Trial, name: str) -> str:
        ideal, circuit = trial.accuracy(name)
        return "-" if np.isnan(ideal) else f"{100 * ideal:.1f} / {100 * circuit:.1f}"

    table = {heading: [printable(name) for name in trials]}
    for name in sets:
        table[name.capitalize()] = [cell(trial, name) for trial in trials.values()]
    return table


def _readings_table(readings: Mapping[str, Comparison]) -> dict[str, list[str]]:
    """A row for each of the user's glyphs, with what each network read it as."""
    glyphs = next(iter(readings.values())).probes
    count = min(len(glyphs), _MAX_LISTED)
    if glyphs.labels:
        table = {"Glyph": [printable(label) for label in glyphs.labels[:count]]}
    else:
        table = {"Glyph": [str(row + 1) for row in range(count)]}
    for name, reading in readings.items():
        pairs = zip(reading.ideal.classes[:count], reading.circuit.classes, strict=False)
        table[name] = [
            f"{printable(ideal or '-', 12)} / {printable(circuit or '-', 12)}"
            for ideal, circuit in pairs
        ]
    return table


def _damaged_percent(perturbation: str) -> str:
    _, share = PERTURBATIONS[perturbation]
    return f"{100 * share:g} %"


def _sections(result: Recognition) -> Iterator[FigureSection]:
    flipped = _damaged_percent("flipped")
    erased = _damaged_percent("erased")
    shown = dict(result.glyphs)
    if result.readings:
        shown["yours"] = next(iter(result.readings.values())).probes
    caption = (
        f"Some of each set. Perturbed glyphs have {flipped} of their pixels flipped, {erased} of "
        "their ink erased, or a shift of one pixel."
    )
    yield FigureSection("Glyphs", caption, figures.glyphs_figure(shown))
    yield FigureSection("Accuracy", "Each network on one chip.", figures.accuracy_figure(result))
    for name, trial in result.trials.items():
        caption = (
            "All sets but the training glyphs. A row is what was shown, a column what was read."
        )
        yield FigureSection(
            f"Confusions of {printable(name)}", caption, figures.confusion_figure(trial)
        )
    caption = "The mean square error during each epoch, and what each network then reads."
    if result.variants:
        yield FigureSection("Learning curves", caption, figures.learning_figure(result.variants))
        caption += " Grouped, all examples of a character come in a row."
        yield FigureSection(
            "Grouped against shuffled", caption, figures.learning_figure(result.orders)
        )
    if result.scan:
        caption = "The star marks the value whose circuit reads most perturbed glyphs."
        yield FigureSection(
            f"Accuracy against {result.varied}", caption, figures.scan_figure(result)
        )
