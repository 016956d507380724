"""A transimpedance layer sorted into groups: tiles with the same drivers, which are read as one.

    rows ─▶ arrays ─▶ TIAs ─to_taps─▶ taps ─▶ ADCs ─to_outputs─▶ summing amplifiers

All that is linear from the TIAs onwards is folded into `to_taps`. So a tap is an ADC's input or,
with no ADCs, the group's part of one net input. Read noise is added at the taps, so they stop at
the TIAs if one noisy line feeds several.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from crossbar.circuit.converters import Quantiser
from crossbar.circuit.parts import CLAMP
from crossbar.circuit.reads.transimpedance import SummingEquations
from crossbar.circuit.transimpedance import TransimpedanceLayer, TransimpedancePath
from crossbar.numeric import Floats, Ints


class Drive(NamedTuple):
    """What makes the volts on some rows: a source's states, through any DAC, or one bit of it."""

    source: str
    dac: Quantiser | None
    bit: int | None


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
    """Signal paths whose rows are driven alike. Its lines are those of one path after another.

    Attributes:
        inputs: (rows,), the input of the layer that each row takes.
        outputs: those of `Summing` that it adds to.
        to_taps: (taps, lines), for a volt from each TIA.
        after_noise: what is left of that step, if it could not all be folded.
    """

    drive: Drive
    paths: tuple[TransimpedancePath, ...]
    inputs: Ints
    outputs: Ints
    to_taps: csc_array
    after_noise: csc_array | None
    adcs: Adcs | None

    @cached_property
    def lines(self) -> list[slice]:
        """Where the lines of each path lie."""
        ends = np.cumsum([len(path.tias) for path in self.paths]).tolist()
        return [
            slice(end - len(path.tias), end) for path, end in zip(self.paths, ends, strict=True)
        ]

    @property
    def is_noisy(self) -> bool:
        return any(path.array.is_noisy for path in self.paths)

    @property
    def has_rails(self) -> bool:
        return any(path.tias.opamp.clamps for path in self.paths)


class Summing:
    """The summing amplifiers, in units of net input, as sums of the groups' outputs.

    There is an output for each channel. Rails bend only the part of it that passes the op-amp, so
    with them any feedthrough has a second output for each channel.

    Attributes:
        idle: (outputs,), with no volts from the TIAs.
        limits: (channels,), beyond which the op-amps are at their rails; None if they have none.
        leak: (channels,), the share of what lies beyond that which they still pass on.
    """

    def __init__(self, layer: TransimpedanceLayer) -> None:
        opamp = layer.summing.opamp
        equations = SummingEquations(layer.summing)
        self.channels = layer.channels
        self.has_feedthrough_outputs = opamp.clamps and opamp.r_out > 0
        self._resistors = dict(zip(layer.paths, layer.summing.inputs, strict=True))
        self._couplings = dict(zip(layer.paths, equations.couplings, strict=True))
        self._per_volt = 1 / layer.volts_per_net
        self._per_drive = self._per_volt * equations.output_share / equations.feedback
        self.limits = self._per_volt * equations.output_share * opamp.rail if opamp.clamps else None
        self.leak = equations.feedback / (equations.feedback + CLAMP)
        driven = self._per_drive * equations.idle_drive
        passed = self._per_volt * equations.idle_feedthrough
        self.idle = np.r_[driven, passed] if self.has_feedthrough_outputs else driven + passed

    def terms(self, path: TransimpedancePath) -> tuple[Floats, Ints, Ints]:
        """What a volt on a line of the path adds to an output: the gains, outputs and lines."""
        channel = self._resistors[path].channel
        line = self._resistors[path].line
        coupling = self._couplings[path]
        driven = self._per_drive[channel] * coupling.drive.data
        if coupling.feedthrough is None:
            return driven, channel, line
        passed = self._per_volt * coupling.feedthrough.data
        if not self.has_feedthrough_outputs:
            return driven + passed, channel, line
        return np.r_[driven, passed], np.r_[channel, channel + self.channels], np.r_[line, line]


def groups_of(layer: TransimpedanceLayer, summing: Summing) -> list[TileGroup]:
    """Every path of the layer is in one."""
    alike: dict[tuple[Drive, bytes, bool], list[TransimpedancePath]] = {}
    for path in layer.paths:
        drive = Drive(path.source, path.drivers.dac, path.drivers.bit)
        alike.setdefault((drive, path.drivers.inputs.tobytes(), bool(path.adc)), []).append(path)
    return [_group(drive, paths, summing) for (drive, _, _), paths in alike.items()]


def _group(drive: Drive, paths: list[TransimpedancePath], summing: Summing) -> TileGroup:
    *starts, line_count = np.cumsum([0, *(len(path.tias) for path in paths)]).tolist()
    gains, outputs, lines = zip(*map(summing.terms, paths), strict=True)
    in_use, output = np.unique(np.concatenate(outputs), return_inverse=True)
    line = np.concatenate([each + start for each, start in zip(lines, starts, strict=True)])
    to_outputs = csc_array((np.concatenate(gains), (output, line)), (len(in_use), line_count))

    linear_part, adcs = to_outputs, None
    if paths[0].adc:
        linear_part, adcs = _through_adcs(paths, starts, to_outputs)
    shares_a_line = np.diff(linear_part.indptr).max() > 1
    to_taps, after_noise = linear_part, None
    if shares_a_line and any(path.array.is_noisy for path in paths):
        each_line = np.arange(line_count)
        to_taps, after_noise = csc_array((np.ones(line_count), (each_line, each_line))), linear_part
    return TileGroup(
        drive, tuple(paths), paths[0].drivers.inputs, in_use, to_taps, after_noise, adcs
    )


def _through_adcs(
    paths: list[TransimpedancePath], starts: list[int], to_outputs: csc_array
) -> tuple[csc_array, Adcs]:
    """From the lines to the ADCs' inputs, (adcs, lines), and the ADCs."""
    own_lines, partners, partner_gains, quantisers = [], [], [], []
    for path, start in zip(paths, starts, strict=True):
        assert path.adc
        pairs = path.tias.pairs
        lines = pairs.line if pairs else np.arange(len(path.tias))
        own_lines.append(start + lines)
        partners.append(start + (pairs.partner if pairs else lines))
        partner_gains.append(pairs.gain if pairs else np.zeros(len(lines)))
        quantiser = (path.adc.step, path.adc.lowest, path.adc.highest)
        quantisers.append(np.tile(quantiser, (len(lines), 1)))
    own_line = np.concatenate(own_lines)
    step, lowest, highest = np.concatenate(quantisers).T
    gains = np.r_[1 / step, -np.concatenate(partner_gains) / step]
    places = (np.tile(np.arange(len(step)), 2), np.concatenate([own_line, *partners]))
    to_adcs = csc_array((gains, places), (len(step), to_outputs.shape[1]))
    return to_adcs, Adcs(
        lowest[:, None], highest[:, None], csc_array(to_outputs[:, own_line] * step)
    )
