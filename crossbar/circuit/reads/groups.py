"""A layer sorted into groups: banks whose rows have the same drivers, and are read as one product.

    rows ─▶ arrays ─▶ sensors ─to_taps─▶ taps ─▶ ADCs ─to_outputs─▶ sums

All that is linear from the sensors onwards is folded into `to_taps`. So a tap is an ADC's input
or, with no ADCs, the group's part of one net input. Read noise is added at the taps, so they stop
at the sensors if one noisy line feeds several.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from crossbar.circuit.converters import Quantiser
from crossbar.circuit.layer import Bank, LayerCircuit, SignalPath
from crossbar.circuit.rails import Rails
from crossbar.circuit.sums import Terms
from crossbar.numeric import Floats, Ints


class Drive(NamedTuple):
    """What makes the volts on some rows: a source's states, through any DAC, or one bit of it."""

    source: str
    dac: Quantiser | None
    bit: int | None

    @classmethod
    def of(cls, path: SignalPath) -> "Drive":
        return cls(path.source, path.drivers.dac, path.drivers.bit)


class Adcs(NamedTuple):
    """Converters whose inputs are measured in their own steps.

    Attributes:
        lowest, highest: (adcs, 1), their codes.
        to_outputs: (the group's outputs, adcs), for a code of 1.
    """

    lowest: Floats
    highest: Floats
    to_outputs: csc_array


@dataclass(frozen=True, eq=False)
class TileGroup:
    """Banks whose rows are driven alike. Its sensors are those of one bank after another.

    Attributes:
        outputs: those of `Summing` that it adds to.
        to_taps: (taps, sensors), for a volt from each sensor.
        after_noise: what is left of that step, if it could not all be folded.
    """

    banks: tuple[Bank, ...]
    outputs: Ints
    to_taps: csc_array
    after_noise: csc_array | None
    adcs: Adcs | None

    @property
    def feeds(self) -> tuple[SignalPath, ...]:
        """The paths whose driven lines, one after another, are the group's rows."""
        return self.banks[0].paths

    @property
    def paths(self) -> list[SignalPath]:
        return [path for bank in self.banks for path in bank.paths]

    @cached_property
    def rows(self) -> list[slice]:
        """Where the rows of each of its `feeds` lie."""
        return _spans([len(path.drivers.inputs) for path in self.feeds])

    @cached_property
    def lines(self) -> list[slice]:
        """Where the sensors of each bank lie."""
        return _spans([len(bank.sensors) for bank in self.banks])

    @property
    def is_noisy(self) -> bool:
        return any(path.array.is_noisy for path in self.paths)

    @property
    def has_rails(self) -> bool:
        return any(bank.sensors.limit < np.inf for bank in self.banks)


def _spans(sizes: list[int]) -> list[slice]:
    return [slice(start, end) for start, end in pairwise(np.cumsum([0, *sizes]).tolist())]


class Summing:
    """A layer's `ChannelSums` in units of net input, as sums of the groups' outputs.

    There is an output for each channel. Rails do not bend the feedthrough, so with rails any
    feedthrough has a second output for each channel.

    Attributes:
        idle: (outputs,), with no volts from the sensors.
    """

    def __init__(self, layer: LayerCircuit) -> None:
        sums = layer.sums
        self.channels = layer.channels
        self._per_volt = 1 / layer.volts_per_net
        self.rails = sums.rails and Rails(self._per_volt * sums.rails.limit, sums.rails.leak)
        self.has_feedthrough_outputs = bool(sums.rails) and sums.idle_feedthrough is not None
        self.idle = self._merged(sums.idle, sums.idle_feedthrough)

    def entries(self, terms: Terms) -> tuple[Floats, Ints, Ints]:
        """What a volt from a sensor of one bank adds to an output: gains, outputs and sensors."""
        gains = self._merged(terms.gain, terms.feedthrough)
        if not self.has_feedthrough_outputs:
            return gains, terms.channel, terms.sensor
        return gains, np.r_[terms.channel, terms.channel + self.channels], np.tile(terms.sensor, 2)

    def _merged(self, amplified: Floats, passed: Floats | None) -> Floats:
        if passed is None:
            return self._per_volt * amplified
        volts = np.r_[amplified, passed] if self.has_feedthrough_outputs else amplified + passed
        return self._per_volt * volts


def groups_of(layer: LayerCircuit, summing: Summing) -> list[TileGroup]:
    """Every bank of the layer is in one."""
    alike: dict[object, list[tuple[Bank, Terms]]] = {}
    for bank, terms in zip(layer.banks, layer.sums.terms, strict=True):
        path = bank.paths[0]
        drivers: object = (Drive.of(path), path.drivers.inputs.tobytes(), bool(path.adc))
        if bank.is_shared or path.driver_response:
            drivers = path
        alike.setdefault(drivers, []).append((bank, terms))
    return [_group(members, summing) for members in alike.values()]


def _group(members: list[tuple[Bank, Terms]], summing: Summing) -> TileGroup:
    banks, terms = zip(*members, strict=True)
    *starts, line_count = np.cumsum([0, *(len(bank.sensors) for bank in banks)]).tolist()
    gains, outputs, lines = zip(*map(summing.entries, terms), strict=True)
    in_use, output = np.unique(np.concatenate(outputs), return_inverse=True)
    line = np.concatenate([each + start for each, start in zip(lines, starts, strict=True)])
    to_outputs = csc_array((np.concatenate(gains), (output, line)), (len(in_use), line_count))

    linear_part, adcs = to_outputs, None
    if banks[0].sensors.adc:
        linear_part, adcs = _through_adcs(banks, starts, to_outputs)
    shares_a_line = np.diff(linear_part.indptr).max() > 1
    to_taps, after_noise = linear_part, None
    if shares_a_line and any(path.array.is_noisy for bank in banks for path in bank.paths):
        each_line = np.arange(line_count)
        to_taps, after_noise = csc_array((np.ones(line_count), (each_line, each_line))), linear_part
    return TileGroup(banks, in_use, to_taps, after_noise, adcs)


def _through_adcs(
    banks: tuple[Bank, ...], starts: list[int], to_outputs: csc_array
) -> tuple[csc_array, Adcs]:
    """From the lines to the ADCs' inputs, (adcs, lines), and the ADCs."""
    own_lines, partners, partner_gains, quantisers = [], [], [], []
    for (sensors, _), start in zip(banks, starts, strict=True):
        assert sensors.adc
        pairs = sensors.pairs
        lines = pairs.line if pairs else np.arange(len(sensors))
        own_lines.append(start + lines)
        partners.append(start + (pairs.partner if pairs else lines))
        partner_gains.append(pairs.gain if pairs else np.zeros(len(lines)))
        quantiser = (sensors.adc.step, sensors.adc.lowest, sensors.adc.highest)
        quantisers.append(np.tile(quantiser, (len(lines), 1)))
    own_line = np.concatenate(own_lines)
    step, lowest, highest = np.concatenate(quantisers).T
    gains = np.r_[1 / step, -np.concatenate(partner_gains) / step]
    places = (np.tile(np.arange(len(step)), 2), np.concatenate([own_line, *partners]))
    to_adcs = csc_array((gains, places), (len(step), to_outputs.shape[1]))
    return to_adcs, Adcs(
        lowest[:, None], highest[:, None], csc_array(to_outputs[:, own_line] * step)
    )
