"""How a settled amplifier bends at its supply rails."""

from typing import NamedTuple

from crossbar.tensors import Array


class Rails(NamedTuple):
    """The rails of some amplifiers. Both arrays have a value for each amplifier.

    Attributes:
        limit: the magnitude up to which an output is linear.
        leak: the share of what lies beyond the limit that still passes.
    """

    limit: Array
    leak: Array

    def __call__(self, linear: Array) -> Array:
        """The outputs, from what they would be without rails."""
        within = linear.clip(-self.limit, self.limit)
        return within + self.leak * (linear - within)
