"""Results, as the plain data that the page draws."""

from base64 import b64encode
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import colormaps
from PIL import Image

from crossbar.boards.buildable import require_buildable
from crossbar.circuit.circuit import Circuit
from crossbar.engines.base import Waveforms
from crossbar.engines.native.inside import ir_drops
from crossbar.engines.ngspice.effort import circuit_seconds, in_words
from crossbar.engines.ngspice.engine import Ngspice
from crossbar.errors import InputError
from crossbar.lab.methods import Lesson, method_of
from crossbar.networks.energy import energy_curve, has_energy
from crossbar.networks.field import Field
from crossbar.networks.network import Network
from crossbar.networks.outcomes import outcomes
from crossbar.networks.recall import recall
from crossbar.networks.trace import Trace
from crossbar.numeric import Floats, engineering, printable
from crossbar.report import schematic
from crossbar.report.figure_files import drawing_of
from crossbar.report.learning_figures import measure_name
from crossbar.report.recall_figures import class_scores, ranked_by_swing
from crossbar.report.summary import describe, writing_text
from crossbar.studies.comparison import Comparison
from crossbar.studies.ending_notes import notes_on_endings
from crossbar.training.result import OnChipTraining

_POINTS = 800
_CURVES = 32
_BRIEF_SECONDS = 10
_CODE_WIDTH = 8
"""The bits of a BAM's code that are drawn in one line."""


def training_view(lesson: Lesson, network: Network) -> dict[str, Any]:
    """How the training went, and what can be done with the network."""
    assert network.training
    method = method_of(lesson)
    return {
        "title": method.title,
        "summary": f"{describe(network)}: {_achievement(lesson, network)}.",
        "errors": _by_epoch(network.training.history),
        "needsClassic": method.needs_classic,
        "learnsOnChip": method.learns_on_chip,
        "hasRandomOrder": network.schedule.order in ("random", "subset"),
        "noBoard": _obstacle_to_a_board(network),
    }


def _achievement(lesson: Lesson, network: Network) -> str:
    assert network.training
    summary = network.training.summary
    examples = lesson.examples.patterns()
    if network.classes and not method_of(lesson).needs_labels:
        # An associator's own summary counts exact outputs, which a class does not need.
        right = np.sum(np.array(recall(network, examples).classes) == np.array(examples.labels))
        return f"{right} of {len(examples)} examples are classified correctly"
    if network.schedule.latched and any(link.bidirectional for link in network.connections):
        right = sum(each.kind == "stored" for each in outcomes(recall(network, examples)))
        return f"{summary}; shown only their pictures, {right} end in a stored pair"
    return summary


def _obstacle_to_a_board(network: Network) -> str:
    try:
        require_buildable(network)
    except InputError as error:
        return str(error)
    return ""


def recall_view(
    result: Comparison, waves: Waveforms | None, case: str, label: str | None
) -> dict[str, Any]:
    """Everything that the page shows of the first probe.

    Args:
        case: what was simulated, in words.
        label: the probe's, if it is known.
    """
    chip = result.chip
    engine = result.circuit.engine
    sides = {side: _side(result, trace) for side, trace, _ in result.sides}
    for side, ends in (("ideal", result.ideal_outcomes), ("circuit", result.circuit_outcomes)):
        # Graded outputs have no outcome to name, and speak for themselves.
        sides[side].setdefault("says", printable(str(ends[0])) if result.has_two_levels else "")
    losses = ir_drops(chip.circuit, result.circuit.states[0, -1], 1)[0]
    return {
        "engine": engine,
        "case": f"{case}. Solved by {'the native engine' if engine == 'native' else engine}.",
        "agrees": bool(result.agrees[0]),
        "verdict": _verdict(result) + _note_on_the_class(result, label),
        "ranges": str(chip.ranges),
        **sides,
        "waves": waves and _waves(result, waves),
        "stepped": not result.network.schedule.free_running,
        "cells": _heat_map(chip.tiles[0].g, "S", "viridis"),
        "losses": _heat_map(losses, "V", "magma"),
        "drawable": schematic.can_draw(chip.circuit),
        "waits": _waits(result),
    }


def _waits(result: Comparison) -> dict[str, str]:
    """How long ngspice will take: to confirm the case, and for each kind of netlist."""
    circuit = result.chip.circuit
    stimulus = result.circuit.stimulus
    sweeps = result.circuit.steps[0]
    seconds = {
        "confirm": Ngspice().seconds(result.chip, stimulus, sweeps),
        "terminal": circuit_seconds(circuit, stimulus, True, sweeps),
        "full": circuit_seconds(circuit, stimulus, False, sweeps),
    }
    return {
        job: in_words(wait) if wait > _BRIEF_SECONDS else "a few seconds"
        for job, wait in seconds.items()
    }


def _verdict(result: Comparison) -> str:
    notes = notes_on_endings(result.ideal, result.circuit, result.chip.circuit.time_unit)
    return " ".join([_agreement(result), *notes])


def _agreement(result: Comparison) -> str:
    if result.agrees[0]:
        return "The circuit recalls what the algorithm recalls."
    if result.ideal.died[0]:
        return "The algorithm's own loop has died away, so it recalls nothing. It needs more gain."
    if result.circuit.died[0]:
        return "The circuit's loop has died away, so it recalls nothing."
    if result.ends_elsewhere[0]:
        return "The circuit does not come to rest on the algorithm's answer."
    if result.network.classes:
        return "The circuit gives another class than the algorithm."
    if wrong := result.bit_errors[0]:
        count = result.answer_errors.shape[1]
        which = "pixels and bits of the code" if result.network.restores_probe else "pixels"
        return f"The circuit differs from the algorithm in {wrong} of {count} {which}."
    return "The pictures are the same, but the two do not go through the same cycle of states."


def _note_on_the_class(result: Comparison, label: str | None) -> str:
    """A circuit can be faithful to an algorithm that is wrong."""
    if label is None or not result.network.classes or result.ideal.classes[0] == label:
        return ""
    return f" But the algorithm itself is wrong: this example is labelled {printable(label)}."


def _side(result: Comparison, trace: Trace) -> dict[str, Any]:
    network = result.network
    view: dict[str, Any] = {}
    if network.classes:
        scores = class_scores(trace)[0]
        names = map(printable, network.classes)
        view["scores"] = list(zip(names, scores.round(4).tolist(), strict=True))
        view["says"] = f"class {printable(trace.classes[0] or 'unclear')}"
    else:
        answers = zip(network.answer_fields, result.wrong_answers, strict=True)
        pictures = [_picture(result, trace, field, wrong[0]) for field, wrong in answers]
        view["pictures"] = pictures[::-1]  # the field that took the probe comes first
    if has_energy(network):
        times, energies = energy_curve(trace, 0)
        kept = _thinned(len(times))
        seconds = times[kept] * result.chip.circuit.time_unit
        view["energy"] = {"x": seconds.tolist(), "y": energies[kept].tolist()}
    return view


def _picture(result: Comparison, trace: Trace, field: Field, wrong: np.ndarray) -> dict[str, Any]:
    """One field's answer from −1 to 1, with the pixels marked that the verdict counts."""
    largest = max(1.0, *(np.abs(each.final(field.name)).max() for _, each, _ in result.sides))
    pixels = trace.final(field.name)[0] / largest
    if trace.died[0]:  # the signs of what is left are no answer, so it is drawn as faint as it is
        pixels = trace.states[0, -1, result.network.spans[field.name]]
    has_died = result.ideal.died[0] or result.circuit.died[0]
    is_marked = trace is result.circuit and not has_died
    return {
        "pixels": pixels.round(4).tolist(),
        "width": field.picture[1] if field.picture else min(field.size, _CODE_WIDTH),
        "differs": np.flatnonzero(wrong).tolist() if is_marked else [],
    }


def schematic_view(circuit: Circuit) -> dict[str, Any]:
    if not schematic.can_draw(circuit):
        raise InputError("this network is too large to draw")
    drawing = drawing_of(schematic.schematic_figure(circuit))
    return {
        "image": _data_address("image/svg+xml", drawing.svg),
        "width": drawing.width,
        "leastWidth": drawing.least_width,
        "caption": schematic.caption(circuit),
    }


def learning_view(result: OnChipTraining, notes: list[str]) -> dict[str, Any]:
    """The chip's learning curves beside the ideal rule's, and its cells."""
    assert result.chip.writing
    ideal = result.ideal_curve
    chip = result.chip_curve
    measure = measure_name(result).capitalize()
    view: dict[str, Any] = {
        "summary": (
            f"{measure}: {ideal.accuracy:.0%} for the algorithm, and "
            f"{chip.accuracy:.0%} on chip {result.chip.seed}. "
            f"Writing: {writing_text(result.chip.writing)}."
        ),
        "notes": notes,
        "measure": measure,
        "step": "epoch" if ideal.errors else "patterns stored",
        "cells": _heat_map(result.chip.tiles[0].g, "S", "viridis"),
    }
    for side, curve in (("ideal", ideal), ("circuit", chip)):
        done = sorted(curve.accuracies)
        percent = [100 * curve.accuracies[each] for each in done]
        view[side] = {"accuracy": {"x": done, "y": percent}, "errors": _by_epoch(curve.errors)}
    return view


def _by_epoch(errors: tuple[float, ...]) -> dict[str, list[float]]:
    kept = _thinned(len(errors))
    return {"x": (kept + 1).tolist(), "y": np.array(errors)[kept].tolist()}


def _waves(result: Comparison, waves: Waveforms) -> dict[str, Any]:
    order, moved = ranked_by_swing(result, waves)
    # Most ticks change nothing, and a moment between two like it adds nothing to the picture.
    steps = np.diff(np.c_[waves.net, waves.state], axis=0).any(axis=1)
    kept = np.flatnonzero(np.r_[True, steps] | np.r_[steps, True])
    kept = kept[_thinned(len(kept))]
    net, state = (each[kept][:, order[:_CURVES]].T.round(4) for each in (waves.net, waves.state))
    time = waves.time[kept].tolist()
    return {"time": time, "net": net.tolist(), "state": state.tolist(), "moved": moved}


def _thinned(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, _POINTS)).round().astype(int)


def _heat_map(values: Floats, unit: str, colours: str) -> dict[str, Any]:
    top = float(values.max())
    pixels = colormaps[colours](values / (top or 1), bytes=True)
    buffer = BytesIO()
    Image.fromarray(pixels).save(buffer, "png", compress_level=1)
    return {"image": _data_address("image/png", buffer.getvalue()), "top": engineering(top, unit)}


def _data_address(kind: str, contents: bytes) -> str:
    return f"data:{kind};base64,{b64encode(contents).decode()}"
