"""The summing amplifiers, which add up pairs, slices and tiles into net inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crossbar.circuit.drivers import Lines
from crossbar.circuit.parts import GROUND, REFERENCE, OpAmp, Part, Resistor
from crossbar.circuit.readouts.opamps import closed_loop_time_constant, rails_of
from crossbar.circuit.readouts.tias import TransimpedanceAmplifiers
from crossbar.circuit.sums import ChannelSums, Terms
from crossbar.hardware.sections import AmplifierSettings
from crossbar.numeric import Bools, Floats, Ints
from crossbar.stacks import Stackable


@dataclass(frozen=True, eq=False)
class InputResistors(Stackable):
    """The resistors from the TIAs of one array to summing amplifiers, each (resistors,).

    Attributes:
        channel: the amplifier that each leads to, in rising order.
        line: the sensed line that it comes from.
        ohms: infinite for a line with no cell, which gets no resistor.
        inverting: whether it leads to the inverting input.
    """

    channel: Ints
    line: Ints
    ohms: Floats
    inverting: Bools

    per_tile = ("channel", "line", "ohms", "inverting")


@dataclass(frozen=True, eq=False)
class SummingAmplifiers:
    """A difference amplifier for each channel, for any values of its resistors.

    With x as an op-amp's internal voltage, and `drive` and `feedthrough` linear in the TIAs' volts:

        v₊ − v₋ + offset − x / gain = drive − `feedback` · x
        output = `output_share` · x + feedthrough

    The feedthrough is what the input resistors pass straight on to an output resistance.

    Attributes:
        inputs: for each of the layer's stacks.
        r_feedback: (channels,), ohms from the output to the inverting input.
        r_ground_plus, r_ground_minus: (channels,), ohms from each input to ground; infinite for
            no resistor.
        offset: (channels,), the op-amps' input offsets in volts.
        bias: resistors from the reference, as their one line, if the arrays have no bias rows.
        v_reference: the volts of the reference.
    """

    opamp: AmplifierSettings
    inputs: tuple[InputResistors, ...]
    r_feedback: Floats
    r_ground_plus: Floats
    r_ground_minus: Floats
    offset: Floats
    bias: InputResistors | None = None
    v_reference: float = 0.0

    def __len__(self) -> int:
        return len(self.offset)

    @property
    def _all_inputs(self) -> list[InputResistors]:
        return [*self.inputs, self.bias] if self.bias else list(self.inputs)

    @cached_property
    def g_plus(self) -> Floats:
        """(channels,): the siemens of all the resistors at the non-inverting input."""
        return (
            input_conductance(self._all_inputs, len(self), inverting=False) + 1 / self.r_ground_plus
        )

    @cached_property
    def g_minus(self) -> Floats:
        """(channels,): the same at the inverting input, with the feedback resistor."""
        from_tias = input_conductance(self._all_inputs, len(self), inverting=True)
        return from_tias + 1 / self.r_ground_minus + 1 / self.r_feedback

    @property
    def noise_gain(self) -> Floats:
        """(channels,): the closed-loop gain for a voltage at the op-amp's own input."""
        return self.g_minus * self.r_feedback

    @property
    def time_constant(self) -> float:
        """The time constant of the slowest channel, in seconds."""
        loaded_gain = self.noise_gain * (1 + self.opamp.r_out / self.r_feedback)
        return closed_loop_time_constant(self.opamp, float(loaded_gain.max()))

    @cached_property
    def output_share(self) -> Floats:
        """(channels,): what the feedback resistor's load leaves of each internal voltage."""
        return 1 / (1 + self.opamp.r_out / self.r_feedback * (1 - 1 / self.noise_gain))

    @cached_property
    def feedback(self) -> Floats:
        """(channels,): the share of each internal voltage that counts against its drive."""
        return self.output_share / self.noise_gain + 1 / self.opamp.gain

    @cached_property
    def sums(self) -> ChannelSums:
        """What they give once they have settled."""
        closed_loop_gain = self.output_share / self.feedback
        idle = closed_loop_gain * self.offset
        idle_feedthrough = np.zeros(len(self))
        if self.bias:
            bias = self._terms(self.bias, closed_loop_gain)
            idle[bias.channel] += bias.gain * self.v_reference
            if bias.feedthrough is not None:
                idle_feedthrough[bias.channel] += bias.feedthrough * self.v_reference
        return ChannelSums(
            terms=tuple(self._terms(resistors, closed_loop_gain) for resistors in self.inputs),
            idle=idle,
            idle_feedthrough=idle_feedthrough if self.opamp.r_out else None,
            rails=rails_of(self.opamp, self.feedback, self.output_share),
        )

    def _terms(self, resistors: InputResistors, closed_loop_gain: Floats) -> Terms:
        channel = resistors.channel
        inverting = resistors.inverting
        g_total = np.where(inverting, self.g_minus[channel], self.g_plus[channel])
        at_input = 1 / (resistors.ohms * g_total)
        drive = np.where(inverting, -at_input, at_input)
        feedthrough = None
        if self.opamp.r_out:
            to_output = self.opamp.r_out / self.r_feedback[channel] * self.output_share[channel]
            feedthrough = inverting * at_input * to_output
            drive -= feedthrough / (self.g_minus[channel] * self.r_feedback[channel])
        return Terms(channel, resistors.line, closed_loop_gain[channel] * drive, feedthrough)

    def parts(
        self, neurons: Sequence[str], inputs: Sequence[InputResistors], lines: Sequence[Lines]
    ) -> list[list[Part]]:
        """The parts of each channel.

        Args:
            neurons: the name of the neuron that each channel feeds.
            inputs, lines: for each signal path, its resistors and its sensed lines' terminals.
        """
        by_channel: list[list[Part]] = [[] for _ in neurons]
        for resistors, terminals in zip(inputs, lines, strict=True):
            for index in np.flatnonzero(np.isfinite(resistors.ohms)).tolist():
                channel = resistors.channel[index]
                neuron = neurons[channel]
                line = terminals[resistors.line[index]]
                pin = f"minus_{neuron}" if resistors.inverting[index] else f"plus_{neuron}"
                ends = (TransimpedanceAmplifiers.output_node(line), pin)
                by_channel[channel].append(
                    Resistor(f"sum_{neuron}_{line}", ends, resistors.ohms[index])
                )
        if self.bias:
            for index, channel in enumerate(self.bias.channel):
                neuron = neurons[channel]
                pin = f"minus_{neuron}" if self.bias.inverting[index] else f"plus_{neuron}"
                resistor = Resistor(f"bias_{neuron}", (REFERENCE, pin), self.bias.ohms[index])
                by_channel[channel].append(resistor)
        for channel, neuron in enumerate(neurons):
            by_channel[channel] += self._amplifier_parts(channel, neuron)
        return by_channel

    def _amplifier_parts(self, channel: int, neuron: str) -> Iterator[Part]:
        plus = f"plus_{neuron}"
        minus = f"minus_{neuron}"
        net = f"net_{neuron}"
        for pin, r_ground in ((plus, self.r_ground_plus), (minus, self.r_ground_minus)):
            if np.isfinite(r_ground[channel]):
                yield Resistor(f"balance_{pin}", (pin, GROUND), r_ground[channel])
        yield Resistor(f"feedback_{neuron}", (minus, net), self.r_feedback[channel])
        yield OpAmp(f"sum_{neuron}", (plus, minus, net), self.opamp, self.offset[channel])


def input_conductance(inputs: Sequence[InputResistors], channels: int, inverting: bool) -> Floats:
    """(channels,): the siemens from all the TIAs to one input of each summing amplifier."""
    channel = np.concatenate([resistors.channel.ravel() for resistors in inputs])
    g = [((resistors.inverting == inverting) / resistors.ohms).ravel() for resistors in inputs]
    return np.bincount(channel, np.concatenate(g), channels).astype(float)
