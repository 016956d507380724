"""The equations of a transimpedance layer once it has settled, from the values of its parts.

An op-amp is the `OpAmp` of `circuit/parts.py`: its "pole" is its inner voltage, before r_out.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from crossbar.arrays.equivalent import TerminalEquivalent
from crossbar.arrays.floating import operating_point
from crossbar.circuit.reads.opamps import MAX_RAIL_PASSES, at_rails, settled_poles, tia_thevenin
from crossbar.circuit.reads.ports import Port, ReadArray, ReadArrays
from crossbar.circuit.stages import InputResistors, SummingAmplifiers
from crossbar.circuit.transimpedance import TransimpedanceLayer, TransimpedancePath
from crossbar.errors import SimulationError
from crossbar.numeric import Bools, Floats, Ints


class SettledTransimpedance:
    """A whole layer. The methods take its input volts by source, each (batch, inputs)."""

    def __init__(self, layer: TransimpedanceLayer, arrays: ReadArrays) -> None:
        self.description = layer
        self.paths = [SettledPath(path, arrays[path]) for path in layer.paths]
        self.summing = SummingEquations(layer.summing)

    def net_volts(self, inputs: Mapping[str, Floats]) -> Floats:
        """The summing amplifiers' outputs, (batch, channels)."""
        batch = len(next(iter(inputs.values())))
        tia_outputs = (
            each.outputs(each.path.drivers.volts(inputs[each.path.source])) for each in self.paths
        )
        return self.summing.settled(*self.summing.inputs(tia_outputs, batch))

    def power(self, inputs: Mapping[str, Floats]) -> list[Floats]:
        """The watts into each path's array, each (batch,)."""
        return [
            each.operating(each.path.drivers.volts(inputs[each.path.source])).watts
            for each in self.paths
        ]

    def read(self, inputs: Mapping[str, Floats]) -> tuple[Floats, Floats]:
        """`net_volts` and the watts of all paths, (batch,), from one solve of each array."""
        watts = np.zeros(len(next(iter(inputs.values()))))

        def converted(settled: SettledPath) -> Floats:
            point = settled.operating(settled.path.drivers.volts(inputs[settled.path.source]))
            watts[:] += point.watts
            return settled.path.tias.converted(point.outputs)

        summed = self.summing.inputs(map(converted, self.paths), len(watts))
        return self.summing.settled(*summed), watts


class Operating(NamedTuple):
    """A path's TIAs for a batch.

    Attributes:
        outputs: (batch, sensed lines), their volts before any ADCs.
        is_saturated: (batch, sensed lines).
        watts: (batch,), from the drivers.
    """

    outputs: Floats
    is_saturated: Bools
    watts: Floats


class SettledPath:
    """The array and TIAs of one path. The methods take the drivers' volts, (batch, lines)."""

    def __init__(self, path: TransimpedancePath, read: ReadArray) -> None:
        self.path = path
        self._tias = path.tias
        self._opamp = path.tias.opamp
        self._limit = self._opamp.limit
        # (sensed lines,): the source and the ohms that a linear TIA is to its line.
        self._v_input, self._r_input = tia_thevenin(self._tias, np.zeros(len(path.tias)))
        self._port = Port(path, read, path.drivers.r_series, path.tias.r_series + self._r_input)

    @property
    def is_linear(self) -> bool:
        """Whether one linear map holds for as long as no TIA reaches its rail."""
        has_converters = self.path.drivers.dac or self._tias.adc
        return self._port.array.is_reducible and not has_converters

    def outputs(self, driven: Floats) -> Floats:
        """The volts after the TIAs and any ADCs, (batch, sensed lines)."""
        poles, outputs = self.unclamped(driven)
        for row in self._saturated(poles):
            outputs[row], _ = self._clamped(driven[row], poles[row], row)
        return self._tias.converted(outputs)

    def operating(self, driven: Floats) -> Operating:
        """The same before any ADCs, and the power too."""
        poles, outputs = self.unclamped(driven)
        watts = np.einsum("ij,ij->i", driven, self.unclamped_supply(driven))
        for row in self._saturated(poles):
            outputs[row], watts[row] = self._clamped(driven[row], poles[row], row)
        return Operating(outputs, np.abs(poles) > self._limit, watts)

    def unclamped(self, driven: Floats) -> tuple[Floats, Floats]:
        """The TIAs' poles and outputs, each (batch, sensed lines), if there were no rails."""
        amperes = self._port.sensed_current(driven, self._v_input[None])
        poles = self._v_input + (self._r_input - self._tias.r_loop) * amperes
        return poles, poles + self._opamp.r_out * amperes

    def unclamped_supply(self, driven: Floats) -> Floats:
        """The amperes from the drivers, (batch, driven lines), if there were no rails."""
        return self._port.driven_current(driven, self._v_input[None])

    def _saturated(self, poles: Floats) -> Ints:
        """The rows of the batch in which some TIA is beyond its rail."""
        return np.flatnonzero(np.abs(poles).max(axis=1) > self._limit)

    def _clamped(self, driven: Floats, poles: Floats, row: int) -> tuple[Floats, float]:
        """The TIAs' outputs and the drivers' watts for one row of the batch, with rails.

        A saturated TIA loses its virtual ground, and its neighbours feel that too. So the array is
        solved again until the same TIAs are at their rails twice in a row.
        """
        array = self._port.array.for_inputs(slice(row, row + 1))
        equivalent = self._port.equivalent
        if not self._port.array.is_reducible:
            equivalent = TerminalEquivalent(array)
        sensed_terminals = array.terminals(self.path.sensed)
        driven_terminals = array.terminals(self.path.driven)
        sources = np.empty(sum(array.shape))
        sources[driven_terminals] = driven
        g_source = np.full(len(sources), np.inf)
        for _ in range(MAX_RAIL_PASSES):
            at_rail = at_rails(self._opamp, poles)
            volts, ohms = tia_thevenin(self._tias, at_rail)
            sources[sensed_terminals] = volts
            # The port's array has the least of the lines' resistors already.
            further_ohms = self._tias.r_series + ohms - array.r_end(self.path.sensed)
            g_source[sensed_terminals] = np.divide(
                1, further_ohms, out=np.full(len(ohms), np.inf), where=further_ohms > 0
            )
            outflow = operating_point(array, equivalent, sources, g_source).outflow
            amperes = outflow[sensed_terminals]
            poles = volts + (ohms - self._tias.r_loop) * amperes
            if np.array_equal(at_rail, at_rails(self._opamp, poles)):
                watts = -float(driven @ outflow[driven_terminals])
                return poles + self._opamp.r_out * amperes, watts
        raise SimulationError(
            "the native engine found no operating point with saturated amplifiers"
        )


class Coupling(NamedTuple):
    """What a volt on each sensed line of one path adds to some summing amplifiers.

    Attributes:
        channels: those that the path feeds.
        drive, feedthrough: (those channels, sensed lines). There is none of the second without
            an output resistance.
    """

    channels: slice
    drive: csr_array
    feedthrough: csr_array | None


class SummingEquations:
    """The summing amplifiers of one layer, for any values of their resistors.

    With x as an op-amp's pole, and `drive` and `feedthrough` linear in the TIAs' outputs:

        v₊ − v₋ − x / gain = drive − `feedback` · x
        output = `output_share` · x + feedthrough

    The feedthrough is what the input resistors pass straight on to an output resistance.

    Attributes:
        feedback, output_share: (channels,).
        couplings: for each of the layer's paths.
        idle_drive, idle_feedthrough: (channels,), from the offsets and any bias resistors.
    """

    def __init__(self, stage: SummingAmplifiers) -> None:
        self.stage = stage
        self._output_load = stage.opamp.r_out / stage.r_feedback
        self._beta = 1 / stage.noise_gain  # the share of the output at the inverting input
        self.output_share = 1 / (1 + self._output_load * (1 - self._beta))
        self.feedback = self._beta * self.output_share + 1 / stage.opamp.gain
        self.couplings = [self._coupling(resistors) for resistors in stage.inputs]
        self.idle_drive = stage.offset.copy()
        self.idle_feedthrough = np.zeros(len(stage))
        if stage.bias:
            bias = self._coupling(stage.bias)
            reference = np.array([stage.v_reference])
            self.idle_drive[bias.channels] += bias.drive @ reference
            if bias.feedthrough is not None:
                self.idle_feedthrough[bias.channels] += bias.feedthrough @ reference

    def _coupling(self, resistors: InputResistors) -> Coupling:
        channel = resistors.channel
        inverting = resistors.inverting
        g_total = np.where(inverting, self.stage.g_minus[channel], self.stage.g_plus[channel])
        at_input = 1 / (resistors.ohms * g_total)
        feedthrough = inverting * at_input * (self._output_load * self.output_share)[channel]
        drive = np.where(inverting, -at_input, at_input) - self._beta[channel] * feedthrough

        first, end = (channel[0], channel[-1] + 1) if channel.size else (0, 0)
        row_starts = np.searchsorted(channel, np.arange(first, end + 1))
        shape = (end - first, resistors.lines)

        def matrix(values: Floats) -> csr_array:
            return csr_array((values, resistors.line, row_starts), shape)

        has_feedthrough = self.stage.opamp.r_out > 0
        return Coupling(
            slice(first, end), matrix(drive), matrix(feedthrough) if has_feedthrough else None
        )

    def inputs(self, outputs: Iterable[Floats], batch: int) -> tuple[Floats, Floats]:
        """The drive, with the op-amps' offsets in it, and the feedthrough; each (batch, channels).

        Args:
            outputs: for each path in turn, the volts after its TIAs, (batch, sensed lines).
        """
        drive = np.tile(self.idle_drive, (batch, 1))
        feedthrough = np.tile(self.idle_feedthrough, (batch, 1))
        for coupling, volts in zip(self.couplings, outputs, strict=True):
            drive[:, coupling.channels] += (coupling.drive @ volts.T).T
            if coupling.feedthrough is not None:
                feedthrough[:, coupling.channels] += (coupling.feedthrough @ volts.T).T
        return drive, feedthrough

    def settled(self, drive: Floats, feedthrough: Floats) -> Floats:
        """The output volts, (batch, channels), with the rails."""
        poles = settled_poles(self.stage.opamp, drive, self.feedback)
        return self.output_share * poles + feedthrough
