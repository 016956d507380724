"""How neurons respond to an update. The algorithm and the native engine each supply their own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crossbar.networks.field import Field
from crossbar.networks.network import Network
from crossbar.numeric import Floats, Ints

TIE = 1e-11
"""A net input below this share of the size of its terms is a tie, lost in rounding."""
_IDEAL_HYSTERESIS = 1e-300
"""So small that only a net input of exactly zero can feel it."""

NetInput = Callable[[Field, Mapping[str, Floats], Ints | slice], Floats]
"""(a field, the states of those that feed it, some of its neurons) → their net inputs."""


@dataclass(frozen=True)
class Neurons:
    """All the neurons of a network: state = activation(net + offset ± hysteresis).

    Attributes:
        offset, hysteresis: (neurons,), in units of net input.
    """

    net: NetInput
    offset: Floats
    hysteresis: Floats

    def respond(self, field: Field, at: Ints | slice, net: Floats, before: Floats) -> Floats:
        """The new states of some neurons of one field, (probes, those neurons).

        Args:
            at: their places in a state of the whole network.
            before: their states so far, which a comparator keeps on a tie.
        """
        if self._has_offsets:
            net = net + self.offset[at]
        if field.activation.two_level:
            net = net + self.hysteresis[at] * field.activation.as_bipolar(before)
        return field.activation(net)

    @cached_property
    def _has_offsets(self) -> bool:
        return bool(self.offset.any())


def ideal_neurons(network: Network) -> Neurons:
    """The neurons of the algorithm: exact sums, and ties that survive rounding."""
    tie_tests = {
        field.name: _TieTest(network, field)
        for field in network.updating
        if field.activation.two_level
    }

    def net(field: Field, states: Mapping[str, Floats], which: Ints | slice) -> Floats:
        nets = network.net(field.name, states, which)
        if field.name not in tie_tests:
            return nets
        rounding = tie_tests[field.name].rounding(states, which)
        return np.where(np.abs(nets) <= rounding, 0.0, nets)

    return Neurons(net, np.zeros(network.size), np.full(network.size, _IDEAL_HYSTERESIS))


class _TieTest:
    """What rounding can leave of a tie in one field, which depends on the size of the terms.

    That size is fixed for two-level states. Graded ones may have any scale, and another in each
    probe.
    """

    def __init__(self, network: Network, field: Field) -> None:
        self._fixed = TIE * np.abs(field.bias)
        self._per_unit_state: dict[str, Floats] = {}
        for link in network.links_into[field.name]:
            source = network[link.source]
            if source.activation.two_level:
                self._fixed += TIE * link.largest_net(source.full_scale)
            else:
                self._per_unit_state[source.name] = TIE * link.largest_net(1.0)

    def rounding(self, states: Mapping[str, Floats], which: Ints | slice) -> Floats:
        """The largest net input of some neurons that counts as zero."""
        rounding = self._fixed[which]
        for source, per_unit_state in self._per_unit_state.items():
            magnitudes = np.abs(states[source]).reshape(len(states[source]), -1)
            rounding = rounding + magnitudes.max(axis=1, keepdims=True) * per_unit_state[which]
        return rounding
