"""`compensation.gain`: a digital gain for each channel of each tile, from reads of the chip.

The channels are trimmed just after writing. Later, drift compensation rescales whole tiles.
"""

from dataclasses import replace
from typing import NamedTuple

from crossbar.chips.chip import Chip, Tile
from crossbar.chips.choices import Choices
from crossbar.chips.slopes import Slopes, measured_slopes
from crossbar.circuit.readouts.base import Readout
from crossbar.circuit.readouts.plan import LayerPlan, PathPlan
from crossbar.circuit.reads.library import ArrayLibrary
from crossbar.circuit.reads.transfers import Transfers
from crossbar.numeric import Floats
from crossbar.tensors import Array


class Trim(NamedTuple):
    """What the test reads change in one path of a layer.

    Attributes:
        gain: (tiles, channels of a tile).
        adc_span: (tiles, 1), a factor for its ADCs' spans, which were planned for the targets.
    """

    gain: Floats
    adc_span: Floats | float

    def applied_to(self, path: PathPlan) -> PathPlan:
        reading = path.reading
        if reading.current_span is not None:
            reading = replace(reading, current_span=self.adc_span * reading.current_span)
        terms_a_channel = reading.channel.shape[1] // max(self.gain.shape[1], 1)
        return replace(path, reading=reading, gain_trim=self.gain.repeat(terms_a_channel, axis=1))


def measured_trims(
    chip: Chip, readout: Readout, plan: LayerPlan, library: ArrayLibrary, metered: bool
) -> tuple[list[Trim | None], dict[int, Transfers]]:
    """The trim of each of a layer's paths, and any transfers of the present cells that it took."""
    by_first_tile = {stack.number[0]: stack for stack in chip.stacks}
    stacks = [by_first_tile[path.reading.tile[0]] for path in plan.paths]
    choices = [chip.layout.choices_for(path.reading) for path in plan.paths]
    if not any(each.gain_trimmed for each in choices) or all(map(_is_exact, stacks)):
        return [None] * len(stacks), {}
    now, solved = measured_slopes(readout.layer(plan), plan.paths, library, metered)
    first = now
    if not all(stack.is_as_written for stack in stacks):
        fresh = _as_written(plan, stacks)
        first, _ = measured_slopes(readout.layer(fresh), fresh.paths, library, metered=False)
    trims: list[Trim | None] = []
    for chosen, at_first, at_present in zip(choices, first, now, strict=True):
        gain = trimmed_gains(at_first, at_present, chosen)
        adc_span = _narrowing(at_first) if chosen.adc_coverage is None else 1.0
        trims.append(Trim(gain, adc_span) if chosen.gain_trimmed else None)
    return trims, solved


def trimmed_gains(first: Slopes, now: Slopes, choices: Choices) -> Array:
    """(tiles, channels of a tile), from the slopes just after writing and the present ones."""
    return (first.tiles / now.tiles if choices.drift_compensated else 1.0) / first.channels


def _as_written(plan: LayerPlan, stacks: list[Tile]) -> LayerPlan:
    """The plan with the cells that the stack of each path had just after writing."""
    by_array = {path.array: stack for path, stack in zip(plan.paths, stacks, strict=True)}
    arrays = {array: replace(array, g=stack.as_written.g) for array, stack in by_array.items()}
    paths = (replace(path, array=arrays[path.array]) for path in plan.paths)
    return replace(plan, paths=tuple(paths))


def _narrowing(slopes: Slopes) -> Floats:
    """(tiles, 1): what the wires leave of the signals of each tile's strongest channel."""
    return slopes.channels.max(axis=1, keepdims=True, initial=0).clip(max=1)


def _is_exact(stack: Tile) -> bool:
    """Whether a stack gives just what its targets should, so that every trim would be 1."""
    hardware = stack.hardware
    resistances = (hardware.wire.r_row, hardware.wire.r_col, hardware.cell.r_switch)
    ends = (hardware.array.r_driver, hardware.array.r_sense)
    parts = (hardware.cell.series, hardware.cell.tolerance)
    is_ideal = hardware.amplifier_in_use.is_ideal and hardware.cell_stack.is_linear
    return is_ideal and stack.g is stack.target and not any((*resistances, *ends, *parts))
