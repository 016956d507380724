"""The report of a board: what to expect of it, and how to drive and to test it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from crossbar.boards.board import CLEAR, LOAD, Board, BoardNeuron
from crossbar.boards.conditions import SIGNAL_GROUND
from crossbar.boards.loading import OPAMP_NOISE
from crossbar.boards.neurons import STRAY_FARADS
from crossbar.boards.phase_margins import LOAD_FARADS
from crossbar.numeric import counted, engineering, printable
from crossbar.report import recall_figures
from crossbar.report.document import Document, FigureSection
from crossbar.report.summary import describe, probe_name, probe_table, telling_probes
from crossbar.studies.board_results import LEAST_NOISE_RATIO, LEAST_PHASE_MARGIN, BoardStudy

Table = dict[str, list[str]]

_PICTURED = 10
_LISTED = 500
_TEST_PROBES = 8
_KINDS = {
    "input": "input, from the header",
    "latched": "summing amplifier, comparator and flip-flop",
    "sigmoid": "passive line, diode bridge, amplifier and inverter",
    "linear": "summing amplifier",
    "rectified": "precision rectifier",
}
_COUNTED = {
    "resistors": "resistor",
    "capacitors": "capacitor",
    "diodes": "diode",
    "opamps": "op-amp",
    "comparators": "comparator",
    "flip_flops": "flip-flop",
    "switches": "switch",
}
_METHODS = {
    "Recall": "One ngspice transient of board.cir. A clocked probe gets as many sweeps as the "
    "algorithm needs, in the same order. A continuous one of two levels starts from 90 to 100 % "
    "of its volts, as in the algorithm, so that no probe lies exactly between two memories.",
    "Yield": "Each board is simulated in ngspice, with every resistor and capacitor drawn evenly "
    "within cell.tolerance, and a normal offset of amplifier.offset_sigma at each op-amp and "
    "comparator. Diodes are taken as matched, and supplies as exact. A good board agrees with the "
    "algorithm on every probe. The interval is the exact 95 % one.",
    "Phase margin": "The loop gain of each stage alone in ngspice, with "
    f"{engineering(STRAY_FARADS, 'F')} at its input and {engineering(LOAD_FARADS, 'F')} on its "
    f"output. It should be {LEAST_PHASE_MARGIN:g}° or more.",
    "Output currents": "The most that flows into the resistors on each output. The limits are "
    "round figures for general-purpose parts; check them against the data sheets of yours.",
    "Noise": "Worked out from the resistors' thermal noise, the diodes' shot noise and "
    f"{engineering(OPAMP_NOISE, 'V')}/√Hz from the op-amp, in each amplifier's band. Hum and "
    f"pick-up are not in it. A margin should be {LEAST_NOISE_RATIO:g} times the noise or more.",
    "Supply current": "amplifier.power for each op-amp, 0.5 mA for each comparator, and the "
    "simulated currents in all resistors.",
}


def board_document(result: BoardStudy) -> Document:
    listed = telling_probes(result, _LISTED)
    tables = {f"Probes ({len(listed)} of {len(result.probes)})": probe_table(result, listed)}
    details = {
        "Fields": _fields(result.board),
        "Headers": _headers(result.board),
        "Test points: volts from AGND at the end of each probe": _test_points(result),
        "Phase margins": _phase_margins(result),
        "Output currents": _output_currents(result),
        "Noise against the decision margin": _noise(result),
    }
    hardware = result.board.conditions.hardware
    return Document(
        "A board", _headline(result), tables, lambda: _sections(result), hardware, _METHODS, details
    )


def _headline(result: BoardStudy) -> dict[str, str]:
    board = result.board
    hardware = board.conditions.hardware
    counts = [
        counted(count, _COUNTED[kind])
        for kind, count in result.counts.items()
        if count and kind != "packages"
    ]
    in_use = {part.package.name for part in board.components}
    models = [
        f"your {each.role}" for each in hardware.own_models if each.model and each.role in in_use
    ]
    parts = (
        counted(len(result.measured), "measured resistor") if result.measured else "nominal parts"
    )
    timing = "time constant" if board.network.schedule.free_running else "tick"
    supplies = [
        f"{engineering(amperes, 'A')} on {net}" for net, amperes in result.supply_currents.items()
    ]
    current = result.output_currents[0]
    noise = min(result.noise_margins, key=lambda each: each.margin / each.noise)
    probes = counted(len(result.probes), "probe")
    lines = {
        "Network": describe(board.network),
        "Board": f"E{hardware.cell.series} at {100 * hardware.cell.tolerance:g}%, on "
        f"{hardware.supply}, with a {timing} of {engineering(board.time_unit, 's')}",
        "Parts": f"{', '.join(counts)}; {counted(result.counts['packages'], 'integrated circuit')}",
        "Ranges": str(result.ranges),
        "Engine": f"ngspice, with {' and '.join(models) or 'the built-in models'}",
        "Agreement": f"{result.agrees.sum()} of {probes}, with {parts}",
        "Yield": _yield(result),
        "Phase margin": _least_phase_margin(result),
        "Output current": f"at most {engineering(current.amperes, 'A')} of "
        f"{engineering(current.limit, 'A')}, from {current.part}",
        "Noise": f"{engineering(noise.noise, 'V')} rms against a margin of "
        f"{engineering(noise.margin, 'V')}, at {noise.neuron}",
        "Supply current": ", ".join(supplies),
    }
    if board.clocking:
        tick = engineering(board.time_unit, "s")
        lines["Clocks"] = f"{board.clocking} Leave {tick} from one pulse to the next."
    if result.notes:
        lines["Note"] = " ".join(result.notes)
    return lines


def _yield(result: BoardStudy) -> str:
    batch = result.batch
    if not batch.boards:
        return "not simulated"
    figures = batch.to_dict()
    text = f"{batch.good} of {counted(batch.boards, 'board')}"
    text += f" ({100 * figures['yield_low']:.0f}-{100 * figures['yield_high']:.0f}%)"
    if len(batch.probes) < len(result.probes):
        text += f", on the {len(batch.probes)} hardest probes"
    if not (result.has_two_levels or result.network.classes):
        text += f" stay within {100 * result.tolerance:g}% of full scale"
    return text


def _least_phase_margin(result: BoardStudy) -> str:
    least = result.phase_margins[0]
    if least.degrees is None:
        return "none to find, as no loop gain falls through 1"
    return f"at least {least.degrees:.0f}°, in {least.part}"


def _fields(board: Board) -> Table:
    rows = []
    for field in board.network.fields:
        first, *_ = neurons = board.neurons[board.network.spans[field.name]]
        names = " to ".join(dict.fromkeys((first.name, neurons[-1].name)))
        rows.append((printable(field.name), names, _KINDS[first.kind], _scale(first)))
    return _table(("Field", "Outputs", "Circuit", "Volts"), rows)


def _scale(neuron: BoardNeuron) -> str:
    state = f"(state − {neuron.middle:g})" if neuron.middle else "state"
    return f"{neuron.volts_per_state:.3g} V × {state}"


def _headers(board: Board) -> Table:
    rows = [
        (f"{header.reference} pin {pin}", net, _purpose(board, net))
        for header in board.components
        if header.role == "header"
        for pin, net in header.nets.items()
    ]
    return _table(("Pin", "Net", "Is"), rows)


def _purpose(board: Board, net: str) -> str:
    """What to put on a header's pin, or what comes out of it."""
    conditions = board.conditions
    supply = conditions.hardware.supply
    low, high = (supply.signal_ground + sign * conditions.logic_volts for sign in (-1, 1))
    logic = f"logic, from {low:g} to {high:g} V, never open"
    if net in conditions.supply_volts:
        volts = f"supply: {conditions.supply_volts[net] + supply.signal_ground:g} V"
        is_graded = any(not field.activation.two_level for field in board.network.updating)
        return f"{volts}, to within 1 %, as graded neurons follow it" if is_graded else volts
    if net == SIGNAL_GROUND:
        return "output: half the supply, the signals' zero" if supply.is_single else "ground: 0 V"
    if net == CLEAR:
        return f"{logic}: a pulse turns all neurons off, and comes before each probe"
    if net == LOAD:
        return f"{logic}: high to hold the probe, and low to recall it"
    for neuron in board.neurons:
        if net == neuron.clock:
            return f"{logic}: a clean rising edge updates; see Clocks above for the order"
        if net == neuron.probe and neuron.kind == "latched":
            return f"{logic}: a pulse after CLEAR turns this neuron on"
        if net == neuron.probe and neuron.kind == "sigmoid":
            volts = engineering(neuron.volts_per_net, "V")
            levels = (
                "±1" if board.network[board.network.input].activation.two_level else "the probe"
            )
            return f"input, from a source of under 50 Ω: {volts} × {levels}, from AGND"
        if net == neuron.name:
            direction = "input, from a source of under 50 Ω" if neuron.kind == "input" else "output"
            return f"{direction}: {_scale(neuron)}, from AGND"
    raise AssertionError(f"nothing is known of the header's net {net}")


def _test_points(result: BoardStudy) -> Table:
    probes = telling_probes(result, _TEST_PROBES)
    rows = [
        (net, _where(result.board, net), *(f"{volts[probe]:+.3f}" for probe in probes))
        for net, volts in result.test_points.items()
    ]
    return _table(("Net", "At", *(f"Probe {probe_name(result, each)}" for each in probes)), rows)


def _where(board: Board, net: str) -> str:
    """A pin to put a meter on: of a header or an integrated circuit, or else of a diode."""
    part, pin = min(board.nets[net], key=lambda each: "JUDRC".index(each[0].package.prefix))
    if part.package.prefix == "D":
        return f"{part.reference} {pin}"
    return f"{part.reference} pin {part.pin_numbers[pin]}"


def _phase_margins(result: BoardStudy) -> Table:
    rows = []
    for part, role, degrees, crossover in result.phase_margins:
        if degrees is None or crossover is None:
            rows.append((part, "-", role, "-", "-"))
        else:
            enough = _verdict(degrees >= LEAST_PHASE_MARGIN)
            rows.append((part, enough, role, f"{degrees:.0f}°", engineering(crossover, "Hz")))
    return _table(("Op-amp", "Enough", "Is", "Phase margin", "At"), rows)


def _output_currents(result: BoardStudy) -> Table:
    rows = [
        (
            part,
            _verdict(amperes <= limit),
            role,
            net,
            *(engineering(a, "A") for a in (amperes, limit)),
        )
        for part, role, net, amperes, limit in result.output_currents
    ]
    return _table(("Part", "Within", "Is", "Net", "Current", "Limit"), rows)


def _noise(result: BoardStudy) -> Table:
    rows = []
    for neuron, noise, margin in result.noise_margins:
        enough = _verdict(margin >= LEAST_NOISE_RATIO * noise)
        volts = (engineering(noise, "V"), engineering(margin, "V"))
        rows.append((neuron, enough, *volts, f"{margin / noise:.0f}"))
    return _table(("Worst neuron", "Enough", "Noise, rms", "Margin", "Ratio"), rows)


def _verdict(is_good: bool) -> str:
    return "yes" if is_good else "NO"


def _table(headings: tuple[str, ...], rows: Sequence[Sequence[str]]) -> Table:
    return {heading: [row[column] for row in rows] for column, heading in enumerate(headings)}


def _sections(result: BoardStudy) -> Iterator[FigureSection]:
    yield from recall_figures.recall_sections(result, telling_probes(result, _PICTURED))
    if not result.has_two_levels:
        yield FigureSection("Output errors", "All probes.", recall_figures.transfer_figure(result))
    if result.network.schedule.is_loop:
        probe = int(np.argmin(result.agrees))
        caption = f"Probe {probe_name(result, probe)}, from the end of loading."
        yield FigureSection("Waveforms", caption, _waveforms(result, probe))


def _waveforms(result: BoardStudy, probe: int) -> Figure:
    """What an oscilloscope would show. The neurons that move most are named."""
    seconds, volts = result.run.of_probe(probe)
    neurons = [neuron for neuron in result.board.neurons if neuron.kind != "input"]
    swings = {neuron: float(np.ptp(volts[neuron.name])) for neuron in neurons}
    by_swing = sorted(neurons, key=lambda neuron: -round(swings[neuron], 1))
    named = [each for each in by_swing[:8] if swings[each] > 0.5 * swings[by_swing[0]]]
    figure = Figure((9, 4.6), layout="constrained")
    nets, outputs = figure.subplots(2, sharex=True)
    for neuron in by_swing:
        style: dict[str, Any] = (
            {"linewidth": 1.3} if neuron in named else {"linewidth": 0.6, "color": "0.8"}
        )
        order = 3 if neuron in named else 2
        nets.plot(seconds, volts[neuron.net_node], zorder=order, **style)
        label = neuron.name if neuron in named else None
        outputs.plot(seconds, volts[neuron.name], zorder=order, label=label, **style)
    nets.set_ylabel("lines (V)" if neurons[0].kind == "sigmoid" else "summing amplifiers (V)")
    outputs.set(xlabel="time (s)", ylabel="outputs (V)")
    outputs.margins(x=0)
    outputs.xaxis.set_major_formatter(EngFormatter("s"))
    figure.legend(frameon=False, loc="outside right lower")
    return figure
