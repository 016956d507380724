"""The last step of a read: the sensors' outputs are weighted and added up into net inputs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from crossbar.circuit.rails import Rails
from crossbar.numeric import Floats, Ints
from crossbar.stacks import Stackable


@dataclass(frozen=True, eq=False)
class Terms(Stackable):
    """What one bank of sensors adds to the channels. Each array is (terms,).

    Attributes:
        channel: the channel that each term adds to, in rising order.
        sensor: the sensor that it comes from.
        gain: the volts that it adds for a volt from that sensor, after any ADC.
        feedthrough: further volts, which the rails do not limit; None if no bank has any.
    """

    channel: Ints
    sensor: Ints
    gain: Floats
    feedthrough: Floats | None = None

    per_tile = ("channel", "sensor", "gain", "feedthrough")

    @property
    def channels(self) -> slice:
        """The channels from the first that it adds to up to the last."""
        return slice(self.channel[0], self.channel[-1] + 1) if self.channel.size else slice(0)

    def of(self, volts: Floats) -> list[Floats]:
        """What volts (batch, sensors) add to its `channels`, and then any feedthrough."""
        return [(matrix @ volts.T[: matrix.shape[1]]).T for matrix in self._matrices]

    @cached_property
    def _matrices(self) -> list[csr_array]:
        """The gains and any feedthrough, each (its channels, sensors)."""
        if not self.channel.size:
            return []
        row_starts = np.searchsorted(self.channel, np.arange(self.channel[0], self.channel[-1] + 2))
        parts = [self.gain] if self.feedthrough is None else [self.gain, self.feedthrough]
        return [csr_array((values, self.sensor, row_starts)) for values in parts]


@dataclass(frozen=True, eq=False)
class ChannelSums:
    """net volts = rails(idle + Σ gain · sensor) + idle_feedthrough + Σ feedthrough · sensor.

    Attributes:
        terms: for each of the layer's `stacked_banks`.
        idle, idle_feedthrough: (channels,), the volts from offsets and biases.
    """

    terms: tuple[Terms, ...]
    idle: Floats
    idle_feedthrough: Floats | None = None
    rails: Rails | None = None

    def linear_parts(
        self, outputs: Iterable[tuple[Terms, Floats]], batch: int
    ) -> tuple[Floats, Floats]:
        """The volts before the rails, and those that pass them by; each (batch, channels).

        Args:
            outputs: for each bank, its terms and the volts after its ADCs, (batch, sensors).
        """
        amplified = np.tile(self.idle, (batch, 1))
        passed = np.zeros_like(amplified)
        if self.idle_feedthrough is not None:
            passed += self.idle_feedthrough
        for terms, volts in outputs:
            for total, part in zip((amplified, passed), terms.of(volts), strict=False):
                total[:, terms.channels] += part
        return amplified, passed

    def net_volts(self, amplified: Floats, passed: Floats) -> Floats:
        """The sums, from their `linear_parts`."""
        return (self.rails(amplified) if self.rails else amplified) + passed
