"""Input scaling for training, and its removal from the weights afterwards."""

from typing import NamedTuple

import numpy as np

from crossbar.numeric import Floats


class InputScaler(NamedTuple):
    """A change of units for the inputs; by default, none.

    A rule learns from scaled inputs and then absorbs the scaling into its weights, so that the
    trained network takes raw inputs. Weights are (neurons, inputs + 1), with the biases last.
    """

    centre: Floats | float = 0.0
    spread: Floats | float = 1.0

    @classmethod
    def fitted_to(cls, inputs: Floats) -> "InputScaler":
        """The scaler that centres `inputs`, (examples, inputs), and brings them to about ±1.

        One learning rate then suits any units. No input is magnified more than the median one:
        its large raw weights would take the conductance range from the others.
        """
        half_ranges = np.ptp(inputs, axis=0) / 2
        least_spread = np.median(half_ranges[half_ranges > 0]) if half_ranges.any() else 1
        return cls(inputs.mean(axis=0), np.maximum(half_ranges, least_spread))

    def scale(self, inputs: Floats) -> Floats:
        """Raw inputs, (examples, inputs), in the scaled units."""
        return (inputs - self.centre) / self.spread

    def raw(self, inputs: Floats) -> Floats:
        """Scaled inputs, (examples, inputs), in their original units."""
        return inputs * self.spread + self.centre

    def weights_for_raw_inputs(self, weights: Floats) -> Floats:
        """The weights that do to raw inputs what `weights` do to scaled ones."""
        raw = weights[:, :-1] / self.spread
        biases = weights[:, -1] - (raw * self.centre).sum(axis=1)
        return np.c_[raw, biases]

    def weights_for_scaled_inputs(self, weights: Floats) -> Floats:
        """The weights that do to scaled inputs what `weights` do to raw ones."""
        raw = weights[:, :-1]
        biases = weights[:, -1] + (raw * self.centre).sum(axis=1)
        return np.c_[raw * self.spread, biases]
