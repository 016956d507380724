"""Whole netlists, or decks: a title, the elements, their sources and one analysis."""

from collections.abc import Iterable, Iterator, Sequence

from crossbar.arrays.model import Side, WiredArray
from crossbar.circuit.circuit import Circuit
from crossbar.circuit.features import Feature, features_of
from crossbar.circuit.names import neuron_names, terminals
from crossbar.circuit.own_models import BUILT_IN, OwnModels
from crossbar.circuit.parts import Resistor
from crossbar.circuit.timing import finest_volts, is_always_settled
from crossbar.engines.ngspice.arrays import array_lines
from crossbar.engines.ngspice.elements import resistor_line
from crossbar.engines.ngspice.formulas import DEFINITIONS
from crossbar.engines.ngspice.stimuli import REST, Timeline, ramped_sources, swept_sources
from crossbar.engines.ngspice.subcircuits import CAPACITANCE
from crossbar.errors import Advice, InputError
from crossbar.networks.stimulus import Stimulus
from crossbar.numeric import Floats

TITLE = "* crossbar-sim netlist"
"""A comment, so that the file can also be the subject of an `.include`."""
BARE_ARRAY_NAME = "a1"
_OWN_MODEL_TOLERANCES = "reltol=1e-4 vntol=1e-6 abstol=1e-6"
"""Makers' models have gains of millions inside, and amperes through microohms. Rounding errors
alone exceed a lower `abstol`, or not, with the order of the pivots. The volts decide the accuracy.
"""
OWN_MODEL_DC_OPTIONS = f"{_OWN_MODEL_TOLERANCES} itl1=500 itl2=200"
OWN_MODEL_STEPS = 16
"""From rest to an input."""


def deck(*sections: Iterable[str]) -> str:
    """The sections under a fixed title."""
    return "\n".join([TITLE, *(line for section in sections for line in section), ".end", ""])


def save_lines(vectors: Iterable[str]) -> list[str]:
    """Lines that make ngspice keep these vectors, and no others."""
    return [f".save {name}" for name in dict.fromkeys(vectors)]


def bare_array(array: WiredArray, equivalent: bool) -> tuple[list[str], list[str]]:
    """An array with its terminal resistors: its lines, and the outer node of each terminal."""
    lines = [] if array.cell_stack.is_linear else [DEFINITIONS]
    lines += array_lines(BARE_ARRAY_NAME, array, equivalent)
    outer_nodes = []
    for side, kind in ((Side.ROWS, "driver"), (Side.COLUMNS, "sense")):
        for terminal in terminals(BARE_ARRAY_NAME, array.shape)[side]:
            outer = terminal
            if array.r_end(side):
                outer = f"{terminal}_{kind}"
                resistor = Resistor(f"{kind}_{terminal}", (terminal, outer), array.r_end(side))
                lines.append(resistor_line(resistor))
            outer_nodes.append(outer)
    return lines, outer_nodes


def dc_sweep_lines(
    nodes: Sequence[str], volts: Floats, models: OwnModels = BUILT_IN
) -> Iterator[str]:
    """Sources and a DC sweep that present the rows of `volts`, (inputs, nodes)."""
    # `.meas` cannot read the first or last point of a sweep, so there is a spare at each end.
    if models:
        yield from ramped_sources(nodes, volts)
        yield "Vindex index 0 1"
        yield f"\n.options klu {OWN_MODEL_DC_OPTIONS}"
        yield f".dc Vindex {REST} {len(volts) + REST} {REST / OWN_MODEL_STEPS}"
    else:
        yield from swept_sources(nodes, volts)
        yield "\n.options klu reltol=1e-7 vntol=1e-10 abstol=1e-14 itl1=500 itl2=200"
        yield f".dc Vindex 0 {len(volts) + 1} 1"


def probe_inputs(circuit: Circuit, stimulus: Stimulus) -> tuple[list[str], Floats]:
    """The input nodes of a feedforward circuit, and their volts for each probe."""
    span = stimulus.input_span
    nodes = [f"out_{name}" for name in neuron_names(circuit.network)[span]]
    return nodes, stimulus.probes * circuit.volts_per_state[span]


def transient_lines(timeline: Timeline) -> Iterator[str]:
    """Sources and a transient analysis for a closed loop."""
    circuit = timeline.circuit
    yield from timeline.sources()
    # Clock pulses force steps of their own, so a clocked loop needs few others.
    step = circuit.time_unit / (2 if circuit.network.schedule.latched else 20)
    stop = timeline.end(-1) + circuit.time_unit / 2
    if circuit.own_models:
        yield f"\n.options method=gear {_OWN_MODEL_TOLERANCES} itl4=100"
    else:
        yield from _transient_options(circuit)
    # This is ngspice's own default, but `resume` widens it 500,000 times. Version 39 then drops a
    # corner that a step ends just short of, and with it all later corners of that source.
    yield f".options minbreak={1e-10 * step:.6g}"
    yield f".tran {step:.6g} {stop:.13g} 0 {step:.6g} uic"


def _transient_options(circuit: Circuit) -> Iterator[str]:
    """For built-in parts only, which can be solved fast and to many digits."""
    volts = finest_volts(circuit)
    limits = f"vntol={min(1e-8, 1e-6 * volts):.6g} chgtol={CAPACITANCE * volts:.6g}"
    # What a latch samples from settled amplifiers does not depend on the path that led there.
    reltol = 1e-4 if is_always_settled(circuit) else 1e-6
    options = f".options method=gear reltol={reltol} {limits}"
    has_capacitance = any(array.wire.c_row or array.wire.c_col for array in circuit.arrays)
    if has_capacitance and suits_klu(circuit):
        # With a low pivrel, KLU loses the currents of charged lines in very short steps.
        yield f"\n{options}"
    else:
        yield "\n* A low pivrel keeps the matrix sparse: several times faster for a two-way array."
        yield f"{options} pivrel=1e-6"
    if suits_klu(circuit):
        yield ".options klu"


def suits_klu(circuit: Circuit) -> bool:
    """Whether ngspice may use its KLU solver, which is many times faster on a wired array.

    KLU aborts with "timestep too small" when the switches of a two-way array turn. Users'
    models get the solver that they are most often tried with.
    """
    return not (circuit.own_models or any(array.two_way for array in circuit.arrays))


def obstacle_to_equivalent(circuit: Circuit) -> str:
    """What, if anything, keeps a deck from having terminal equivalents."""
    features = features_of(circuit)
    for nonlinear in (Feature.NONLINEAR_CELLS, Feature.ACCESS_TRANSISTORS):
        if nonlinear in features:
            return nonlinear.value
    return Feature.SLOW_LINES.value if Feature.SLOW_LINES in features else ""


def refuse_equivalent(obstacle: str) -> None:
    """Refuse a terminal equivalent that was asked for, if there is an obstacle to it."""
    if obstacle:
        advice = Advice("; use {wires}", wires="full")
        raise InputError(f"there is no terminal equivalent with {obstacle}", advice)
