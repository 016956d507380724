"""The report of the character recogniser."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from crossbar.report import recognition_figures as figures
from crossbar.report.document import Document, Section
from crossbar.report.methods import METHODS
from crossbar.report.summary import describe_hardware, printable
from crossbar.studies.recognition import PERTURBATIONS, Recognition, Trial

_LISTED = 500


def recognition_document(result: Recognition) -> Document:
    """Accuracies, confusions, learning curves and the best value of a parameter."""
    chip, glyphs = result.example.chip, result.glyphs
    counts = ", ".join(f"{len(each)} {name}" for name, each in glyphs.items())
    lines = {
        "Glyphs": f"{len(set(glyphs['training'].labels))} characters of "
        f"{glyphs['training'].size} pixels; {counts}",
        "Hardware": describe_hardware(chip.hardware, chip.seed),
        "Ranges": str(chip.ranges),
        "Engine": result.example.circuit.engine,
    }
    if result.best:
        lines["Best value"] = (
            f"{result.varied} = {result.best}, for perturbed glyphs on the circuit"
        )
    brief = [name for name in ("training", "perturbed", "unseen") if name in (*glyphs, "perturbed")]
    tables = {"Accuracy in %, ideal / circuit": _table("Network", result.trials, list(glyphs))}
    for title, heading, trials in (
        ("Variants of back-propagation", "Variant", result.variants),
        ("Order of presentation", "Order", result.orders),
        (f"Values of {result.varied}", "Value", result.scan),
    ):
        epochs = [str(len(each.history) or "diverged") for each in trials.values()]
        tables[title] = _table(heading, trials, brief) | {"Epochs": epochs}
    if result.readings:
        first = next(iter(result.readings.values()))
        rows = range(min(len(first.probes), _LISTED))
        read = {
            "Glyph": [
                printable(first.probes.labels[k]) if first.probes.labels else str(k + 1)
                for k in rows
            ]
        }
        for name, run in result.readings.items():
            pairs = zip(run.ideal.classes[:_LISTED], run.circuit.classes, strict=False)
            read[name] = [" / ".join(printable(each or "-", 12) for each in pair) for pair in pairs]
        tables["Your glyphs, ideal / circuit"] = read
    methods = {name: METHODS[name] for name in result.trials if name in METHODS}
    return Document(
        "Character recognition", lines, tables, lambda: _sections(result), chip.hardware, methods
    )


def _table(heading: str, trials: Mapping[str, Trial], sets: Sequence[str]) -> dict[str, list[str]]:
    def cell(trial: Trial, name: str) -> str:
        ideal, circuit = trial.accuracy(name)
        return "-" if np.isnan(ideal) else f"{100 * ideal:.1f} / {100 * circuit:.1f}"

    cells = {name.capitalize(): [cell(each, name) for each in trials.values()] for name in sets}
    return {heading: list(map(printable, trials))} | cells


def _sections(result: Recognition) -> Iterator[Section]:
    flipped, erased = (f"{100 * PERTURBATIONS[name][1]:g} %" for name in ("flipped", "erased"))
    shown = dict(result.glyphs)
    if result.readings:
        shown["yours"] = next(iter(result.readings.values())).probes
    caption = (
        f"Some of each set. Perturbed glyphs have {flipped} of their pixels flipped, {erased} of "
        "their ink erased, or a shift of one pixel."
    )
    yield Section("Glyphs", caption, figures.glyphs_figure(shown))
    yield Section("Accuracy", "Each network on one chip.", figures.accuracy_figure(result))
    for name, trial in result.trials.items():
        caption = (
            "All sets but the training glyphs. A row is what was shown, a column what was read."
        )
        yield Section(f"Confusions of {printable(name)}", caption, figures.confusion_figure(trial))
    caption = "The mean square error during each epoch, and what each network then reads."
    if result.variants:
        yield Section("Learning curves", caption, figures.learning_figure(result.variants))
        caption += " Grouped, all examples of a character come in a row."
        yield Section("Grouped against shuffled", caption, figures.learning_figure(result.orders))
    if result.scan:
        caption = "The star marks the value whose circuit reads most perturbed glyphs."
        yield Section(f"Accuracy against {result.varied}", caption, figures.scan_figure(result))
