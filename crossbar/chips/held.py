"""The ranges that a chip has learnt with, and so keeps.

A gain decides how much an amplifier's offset adds to a net input. A chip that has learnt round its
offsets would be another circuit if its gains were set anew.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from crossbar.chips.current_spans import Span
from crossbar.circuit.readouts.plan import Reading


class TileRanges(NamedTuple):
    """Those of a tile's columns, in amperes for each volt of `array.v_read`.

    Attributes:
        full_scale: what takes a TIA to its full scale.
        adc_span: that of any ADCs, which convert differences if `of_pairs`.
    """

    full_scale: float
    adc_span: Span | None
    of_pairs: bool


@dataclass(frozen=True)
class HeldRanges:
    """Ranges that do not follow from the weights. By default there are none.

    Attributes:
        nets: by field, the net input that takes its amplifiers to their full scale.
        tiles: by the number of a tile.
    """

    nets: Mapping[str, float] = field(default_factory=dict)
    tiles: Mapping[int, TileRanges] = field(default_factory=dict)

    def applied_to(self, reading: Reading) -> Reading:
        """The reading with its tile's ranges. ADCs of another kind keep their own span."""
        if reading.tile not in self.tiles:
            return reading
        held = self.tiles[reading.tile]
        v_read = reading.inputs.v_reference
        span = reading.current_span
        if span and held.adc_span and held.of_pairs == bool(reading.pairs):
            span = (v_read * held.adc_span[0], v_read * held.adc_span[1])
        return replace(reading, current_span=span, held_current=v_read * held.full_scale)
