"""The parts of a classic layer."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crossbar.circuit.drivers import DriverResponse, Lines
from crossbar.circuit.layer import LayerCircuit, PathNodes, SignalPath
from crossbar.circuit.parts import (
    GROUND,
    Buffer,
    DrivenLink,
    Link,
    OpAmp,
    Part,
    PartGroup,
    Resistor,
)
from crossbar.circuit.rails import Rails
from crossbar.circuit.readouts.opamps import closed_loop_time_constant, rails_of
from crossbar.circuit.readouts.tias import TransimpedanceAmplifiers
from crossbar.circuit.sums import ChannelSums, Terms
from crossbar.hardware.sections import AmplifierSettings
from crossbar.numeric import Floats, Ints

NO_INVERTER = -1


@dataclass(frozen=True, eq=False)
class Inverters:
    """Amplifiers with a gain of −1 on some inputs of a layer. The arrays are (inverters,).

    Layers with the same source share its inverters, so an inverter must not feel its load: its
    op-amp has no output resistance. `array.r_driver` stands for that.

    Attributes:
        inputs: the input that each inverts.
        r_input, r_feedback: in ohms.
        offset: the op-amps' input offsets in volts.
    """

    opamp: AmplifierSettings
    inputs: Ints
    r_input: Floats
    r_feedback: Floats
    offset: Floats

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def beta(self) -> Floats:
        """The share of each output that reaches the inverting input."""
        return self.r_input / (self.r_input + self.r_feedback)

    @property
    def feedback(self) -> Floats:
        """The share of each internal voltage that counts against its drive."""
        return self.beta + 1 / self.opamp.gain

    @property
    def settled(self) -> DriverResponse:
        """What each gives for its own input."""
        rails = rails_of(self.opamp, self.feedback, np.ones(len(self)))
        return DriverResponse((self.beta - 1) / self.feedback, self.offset / self.feedback, rails)

    def parts(self, inputs: Sequence[str], names: Sequence[str]) -> Iterator[Part]:
        """The parts from the nodes of the layer's `inputs`, whose inverters have these `names`."""
        for index, source in enumerate(self.inputs):
            name = names[source]
            minus = f"not_{name}_minus"
            output = self.output_node(name)
            yield Resistor(f"invert_{name}", (inputs[source], minus), self.r_input[index])
            yield Resistor(f"invert_feedback_{name}", (minus, output), self.r_feedback[index])
            yield OpAmp(f"invert_{name}", (GROUND, minus, output), self.opamp, self.offset[index])

    @staticmethod
    def output_node(name: str) -> str:
        return f"not_{name}"


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassicPath(SignalPath):
    """An array whose rows are wired straight to outputs, and whose columns to amplifiers.

    Its `drivers` say which input each row takes, and with what sign, but are no parts.

    Attributes:
        inverters: those of its source.
        inverter: (rows,), the inverter that drives each row, or `NO_INVERTER`. An inverted row of
            the bias needs none, as it takes the negative reference.
    """

    sensors: TransimpedanceAmplifiers
    leads_to: Ints
    inverters: Inverters
    inverter: Ints

    per_tile = ("drivers", "array", "leads_to", "inverter")

    @cached_property
    def driver_response(self) -> DriverResponse:
        settled = self.inverters.settled
        rails = None
        if settled.rails:
            limit = self.by_row(settled.rails.limit, np.inf)
            rails = Rails(limit, self.by_row(settled.rails.leak, 0.0))
        gain = self.by_row(settled.gain, self.drivers.polarity)
        return DriverResponse(gain, self.by_row(settled.offset, 0.0), rails)

    def by_row(self, of_inverters: Floats, otherwise: Floats | float) -> Floats:
        """(..., rows): each row's value among (..., inverters), if it has an inverter."""
        values = np.full((*of_inverters.shape[:-1], *self.inverter.shape), otherwise)
        is_inverted = self.inverter != NO_INVERTER
        values[..., is_inverted] = of_inverters[..., self.inverter[is_inverted]]
        return values

    def row_parts(self, nodes: PathNodes) -> Iterator[Part]:
        """The wires to the rows."""
        for index, row in nodes.driven.items():
            source = self.drivers.inputs[index]
            signal = nodes.inputs[source]
            if self.inverter[index] != NO_INVERTER:
                signal = Inverters.output_node(nodes.signals[source])
            elif self.drivers.polarity[index] < 0:
                yield Buffer(f"negative_{row}", (signal, f"{row}_negative"), -1.0)
                signal = f"{row}_negative"
            end = f"{row}_driver" if self.drivers.r_series else row
            yield DrivenLink(f"drive_{row}", (signal, end), self.field)
            if self.drivers.r_series:
                yield Resistor(f"driver_{row}", (row, end), self.drivers.r_series)


@dataclass(frozen=True, eq=False)
class ClassicLayer(LayerCircuit):
    """One amplifier for each channel gives −r_feedback times the current of all its columns."""

    stacks: tuple[ClassicPath, ...]

    @cached_property
    def paths(self) -> list[ClassicPath]:
        return self.by_path(self.stacks)

    @property
    def amplifiers(self) -> TransimpedanceAmplifiers:
        return self.stacks[0].sensors

    @property
    def inverters(self) -> Mapping[str, Inverters]:
        """By source."""
        return {path.source: path.inverters for path in self.stacks}

    @cached_property
    def sums(self) -> ChannelSums:
        # The lines' currents have been added up already, and each amplifier is a net input.
        channels = np.arange(len(self.amplifiers))
        terms = Terms(channels, channels, np.ones(len(channels)))
        return ChannelSums((terms,), np.zeros(len(channels)))

    @property
    def opamps(self) -> list[AmplifierSettings]:
        return [*(each.opamp for each in self.inverters.values()), self.amplifiers.opamp]

    @property
    def time_constant(self) -> float:
        slowest = self.amplifiers.time_constant(
            self.stacked_banks[0].largest_load(self.v_reference)
        )
        for inverters in self.inverters.values():
            noise_gain = 1 / inverters.beta.min(initial=1)
            slowest = max(slowest, closed_loop_time_constant(inverters.opamp, noise_gain))
        return slowest

    @property
    def charging_time(self) -> float:
        # All the columns of a channel hang on one feedback resistor.
        by_channel = np.zeros(self.channels)
        r_loop = float(self.amplifiers.r_loop.max())
        for stack in self.stacks:
            np.add.at(by_channel, stack.leads_to, stack.charging_time(r_loop))
        return float(by_channel.max())

    @property
    def largest_feedback(self) -> float:
        inverters = max(each.r_feedback.max(initial=0) for each in self.inverters.values())
        return float(max(inverters, self.amplifiers.r_feedback.max()))

    def amplifier_places(self) -> set[Hashable]:
        places: set[Hashable] = {(self, channel) for channel in range(self.channels)}
        for source, inverters in self.inverters.items():
            # A convolution inverts the inputs of its patch, and not the neurons of its source.
            owner = (self, source) if self.sources[source].is_patched else source
            places.update((owner, each) for each in inverters.inputs.tolist())
        return places

    def shared_parts(self, path: SignalPath, nodes: PathNodes) -> Iterator[PartGroup]:
        inverters = self.inverters[path.source]
        yield PartGroup("Inverters", list(inverters.parts(nodes.inputs, nodes.signals)))

    def terminal_parts(self, path: SignalPath, nodes: PathNodes) -> Iterator[PartGroup]:
        assert isinstance(path, ClassicPath)
        yield PartGroup("the wires to the rows, as sources of 0 V", list(path.row_parts(nodes)))

    def channel_parts(self, neurons: Sequence[str], lines: Sequence[Lines]) -> list[list[Part]]:
        by_channel: list[list[Part]] = [[] for _ in neurons]
        for path, terminals in zip(self.paths, lines, strict=True):
            for index, column in terminals.items():
                channel = path.leads_to[index]
                ends = (column, f"line_{neurons[channel]}")
                if path.r_sense:
                    by_channel[channel].append(Resistor(f"sense_{column}", ends, path.r_sense))
                else:
                    by_channel[channel].append(Link(f"join_{column}", ends))
        stage = self.amplifiers
        for channel, neuron in enumerate(neurons):
            line = f"line_{neuron}"
            net = f"net_{neuron}"
            by_channel[channel] += [
                Resistor(f"feedback_{neuron}", (line, net), stage.r_feedback[channel]),
                OpAmp(f"sum_{neuron}", (GROUND, line, net), stage.opamp, stage.offset[channel]),
            ]
        return by_channel
