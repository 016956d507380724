"""The circuit of each kind of neuron, from its line to its true and its inverted output.

latched     line ─▶ summing amplifier ─▶ comparator ─▶ flip-flop, whose Q and Q̄ are the outputs
sigmoid     passive line ─▶ diode bridge ─▶ amplifier ─▶ inverter
linear      line ─▶ summing amplifier ─▶ inverter
rectified   the same, with two diodes round the summing amplifier
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import log, pi, sqrt

import numpy as np

from crossbar.boards import catalogue
from crossbar.boards.board import CLEAR, LOAD, BoardNeuron, Component, Role
from crossbar.boards.conditions import NEGATIVE, POSITIVE, SIGNAL_GROUND, Conditions
from crossbar.circuit.readouts.classic.values import R_INVERTER
from crossbar.circuit.series import nearest_stock, stock_above, stock_below, stock_values
from crossbar.hardware.own_models import ModelSettings

BRIDGE_VOLTS = 2 * catalogue.DIODE_EMISSION * catalogue.THERMAL_VOLTAGE
"""A diode bridge that is fed with ±I passes I · tanh(v / this) into a virtual ground."""
STRAY_FARADS = 20e-12
"""At an op-amp's input on a hand-made board."""
CAPACITOR_SERIES = 6
_BRIDGE_AMPERES = 10e-6
"""Far above an op-amp's bias current, and still a light load on the line."""
_R_PULL_UP = 10e3
_LEAST_COMPENSATION = 10e-12


@dataclass(frozen=True)
class Bridge:
    """The stock values that all sigmoid neurons share, in ohms and amperes."""

    r_top: float
    r_bottom: float
    r_feedback: float
    amperes: float

    @property
    def volts(self) -> float:
        """The output of a saturated neuron."""
        return self.amperes * self.r_feedback


def design_bridge(conditions: Conditions) -> Bridge:
    """Feed resistors whose currents match, and the feedback that makes those a full state."""
    negative, positive = conditions.hardware.supply.rails
    diode_volts = BRIDGE_VOLTS / 2 * log(_BRIDGE_AMPERES / catalogue.DIODE_SATURATION)
    above = positive - diode_volts
    below = -negative - diode_volts
    stock = stock_values(conditions.series)
    tops = stock[np.abs(np.log(stock * _BRIDGE_AMPERES / above)) < 0.3]
    bottoms = nearest_stock(tops * below / above, conditions.series)
    mismatch = np.abs(np.log(above / tops * bottoms / below))
    # Among pairs that match equally well, the current nearest to the planned one wins.
    best = np.argmin(mismatch + 1e-3 * np.abs(np.log(tops * _BRIDGE_AMPERES / above)))
    amperes = float(above / tops[best] + below / bottoms[best]) / 2
    r_feedback = stock_below(conditions.state_volts / amperes, conditions.series)
    return Bridge(float(tops[best]), float(bottoms[best]), r_feedback, amperes)


def opamp(conditions: Conditions, plus: str, minus: str, out: str, role: Role) -> Component:
    nets = {"plus": plus, "minus": minus, "out": out, "vcc": POSITIVE, "vee": NEGATIVE}
    kind = type_name(conditions.hardware.opamp, catalogue.OPAMP_TYPE)
    return Component(catalogue.OPAMP, kind, nets, role)


def resistor(ohms: float, a: str, b: str, role: Role) -> Component:
    return Component(catalogue.RESISTOR, ohms, {"a": a, "b": b}, role)


def capacitor(farads: float, a: str, b: str, role: Role) -> Component:
    return Component(catalogue.CAPACITOR, farads, {"a": a, "b": b}, role)


def type_name(settings: ModelSettings, usual: str) -> str:
    """What to buy: the name of the user's subcircuit, in letters that are safe in any file."""
    if not settings.model:
        return usual
    safe = (each if each.isascii() and each.isalnum() else "_" for each in settings.model.name)
    return "".join(safe).strip("_").upper()[:32] or usual


class NeuronCircuits:
    """Makes the components of neurons for one board. They have no references yet."""

    def __init__(self, conditions: Conditions, bridge: Bridge) -> None:
        self._conditions = conditions
        self._bridge = bridge
        vcc, vee = conditions.logic_nets
        self._logic_supply = {"vcc": vcc, "vee": vee}

    def latched(self, neuron: BoardNeuron, g_line: float) -> Iterator[Component]:
        """The amplifier inverts, and so the comparator does too.

        Args:
            g_line: the siemens of all the line's resistors.
        """
        decision = f"{neuron.name}_D"
        yield from self._amplifier(neuron.line, neuron.net_node, neuron.line_ohms, g_line)
        nets = {"plus": SIGNAL_GROUND, "minus": neuron.net_node, "out": decision}
        kind = type_name(self._conditions.hardware.comparator, catalogue.COMPARATOR_TYPE)
        yield Component(catalogue.COMPARATOR, kind, nets | self._logic_supply, "comparator")
        yield resistor(_R_PULL_UP, self._logic_supply["vcc"], decision, "pull-up")
        nets = {
            "d": decision,
            "clock": neuron.clock,
            "set": neuron.probe or self._logic_supply["vee"],
            "reset": CLEAR,
            "q": neuron.name,
            "not_q": neuron.inverted,
        }
        yield Component(
            catalogue.FLIP_FLOP, catalogue.FLIP_FLOP_TYPE, nets | self._logic_supply, "flip-flop"
        )

    def sigmoid(self, neuron: BoardNeuron) -> Iterator[Component]:
        """The bridge draws from the line the very current that it passes on.

        A resistor from the neuron's own output puts that back, which leaves an exact tanh.
        """
        bridge = self._bridge
        top = f"{neuron.name}_TOP"
        bottom = f"{neuron.name}_BOTTOM"
        summing = f"{neuron.name}_SUM"
        yield resistor(bridge.r_feedback, neuron.name, neuron.line, "bridge balance")
        yield resistor(bridge.r_top, POSITIVE, top, "bridge feed")
        yield resistor(bridge.r_bottom, bottom, NEGATIVE, "bridge feed")
        for side in (neuron.line, summing):
            yield _diode(top, side, "bridge")
            yield _diode(side, bottom, "bridge")
        # A saturated bridge is a source of current, which is the hardest case for the amplifier.
        yield from self._amplifier(summing, neuron.inverted, bridge.r_feedback, 0.0)
        yield from self.inverter(neuron, neuron.inverted, neuron.name)

    def lag(self, neuron: BoardNeuron, farads: float) -> Iterator[Component]:
        """The line's capacitor, and the switch that holds it at its probe during LOAD."""
        yield capacitor(farads, neuron.line, self._conditions.power_ground, "lag")
        nets = {"a": neuron.probe or SIGNAL_GROUND, "b": neuron.line, "control": LOAD}
        yield Component(
            catalogue.SWITCH, catalogue.SWITCH_TYPE, nets | self._logic_supply, "load switch"
        )

    def linear(self, neuron: BoardNeuron, g_line: float) -> Iterator[Component]:
        yield from self._amplifier(neuron.line, neuron.inverted, neuron.line_ohms, g_line)

    def rectified(self, neuron: BoardNeuron, g_line: float) -> Iterator[Component]:
        """A current into the line flows through the feedback resistor, and one out of it not."""
        drive = f"{neuron.name}_DRIVE"
        yield opamp(self._conditions, SIGNAL_GROUND, neuron.line, drive, "amplifier")
        yield _diode(neuron.inverted, drive, "rectifier")
        yield _diode(drive, neuron.line, "rectifier")
        yield resistor(neuron.line_ohms, neuron.line, neuron.inverted, "feedback")
        if farads := self._compensation(neuron.line_ohms, g_line):
            yield capacitor(farads, neuron.line, neuron.inverted, "compensation")

    def inverter(self, neuron: BoardNeuron, source: str, out: str) -> Iterator[Component]:
        minus = f"{neuron.name}_MINUS"
        yield opamp(self._conditions, SIGNAL_GROUND, minus, out, "inverter")
        yield resistor(R_INVERTER, source, minus, "inverter input")
        yield resistor(R_INVERTER, minus, out, "inverter feedback")
        if farads := self._compensation(R_INVERTER, 1 / R_INVERTER):
            yield capacitor(farads, minus, out, "inverter compensation")

    def _amplifier(
        self, minus: str, out: str, r_feedback: float, g_input: float
    ) -> Iterator[Component]:
        yield opamp(self._conditions, SIGNAL_GROUND, minus, out, "amplifier")
        yield resistor(r_feedback, minus, out, "feedback")
        if farads := self._compensation(r_feedback, g_input):
            yield capacitor(farads, minus, out, "compensation")

    def _compensation(self, r_feedback: float, g_input: float) -> float:
        """The farads across a feedback resistor that keep stray capacitance from ringing, or 0."""
        bandwidth = self._conditions.opamp.bandwidth
        crossover = bandwidth / (1 + r_feedback * g_input)
        stray_pole = (g_input + 1 / r_feedback) / (2 * pi * STRAY_FARADS)
        if stray_pole > 4 * crossover:
            return 0.0
        # This is twice what gives 45° at a source of current.
        farads = 2 * sqrt(STRAY_FARADS / (2 * pi * r_feedback * bandwidth))
        return stock_above(max(farads, _LEAST_COMPENSATION), CAPACITOR_SERIES)


def _diode(anode: str, cathode: str, role: Role) -> Component:
    nets = {"anode": anode, "cathode": cathode}
    return Component(catalogue.DIODE, catalogue.DIODE_TYPE, nets, role)
