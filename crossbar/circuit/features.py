"""What a circuit asks of an engine. An engine lists the features that it supports."""

from enum import Enum

from crossbar.circuit.circuit import Circuit
from crossbar.circuit.timing import is_always_settled, lines_are_lumped
from crossbar.hardware.measured_opamp import MeasuredAmplifier


class Feature(Enum):
    """Something that an engine has to model. Its value names it for users."""

    ONE_PASS = "a feedforward network"
    CLOCKED = "a clocked loop"
    CONTINUOUS = "a continuous loop"
    DIGITAL_STEPS = "digital steps"
    CONVOLUTIONS = "convolutions"
    TWO_WAY_ARRAYS = "two-way arrays"
    CONVERTERS = "converters (dac.bits, adc.bits)"
    READ_NOISE = "read noise"
    NONLINEAR_CELLS = "nonlinear cells (cell.v0, cell.iv, selector.i0, cell.device)"
    SLOW_LINES = "slow lines (wire.c_row, wire.c_col)"
    OWN_OPAMP = "your own op-amp (opamp.model)"
    INPUT_CURRENT = "an input current as large as that of your op-amp (opamp.model)"
    OWN_COMPARATOR = "your own comparator (comparator.model)"
    ACCESS_TRANSISTORS = "access transistors (access.model)"


def features_of(circuit: Circuit, in_time: bool = False) -> set[Feature]:
    """The features that a recall needs.

    Args:
        in_time: its waveforms are wanted, even if DC solutions would give its result.
    """
    schedule = circuit.network.schedule
    slow_lines = not lines_are_lumped(circuit) and (in_time or not is_always_settled(circuit))
    needs = {
        Feature.ONE_PASS: not schedule.is_loop,
        Feature.CLOCKED: schedule.latched,
        Feature.CONTINUOUS: schedule.free_running,
        Feature.DIGITAL_STEPS: bool(circuit.digital),
        Feature.CONVOLUTIONS: any(layer.positions > 1 for layer in circuit.layers.values()),
        Feature.TWO_WAY_ARRAYS: any(array.two_way for array in circuit.arrays),
        Feature.CONVERTERS: any(path.drivers.dac or path.adc for path in circuit.paths),
        Feature.READ_NOISE: circuit.is_noisy,
        Feature.NONLINEAR_CELLS: not all(array.cell_stack.is_linear for array in circuit.arrays),
        Feature.SLOW_LINES: slow_lines,
        Feature.OWN_OPAMP: "opamp" in circuit.own_models,
        Feature.INPUT_CURRENT: _input_current_counts(circuit),
        Feature.OWN_COMPARATOR: "comparator" in circuit.own_models,
        Feature.ACCESS_TRANSISTORS: "access" in circuit.own_models,
    }
    return {feature for feature, is_needed in needs.items() if is_needed}


def _input_current_counts(circuit: Circuit) -> bool:
    return any(
        layer.largest_feedback > opamp.largest_resistor
        for layer in circuit.layers.values()
        for opamp in layer.opamps
        if isinstance(opamp, MeasuredAmplifier)
    )
