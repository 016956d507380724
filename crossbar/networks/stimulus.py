"""Everything that a recall is given. The ideal recall and both engines read the same one."""

from dataclasses import dataclass, replace

import numpy as np

from crossbar.errors import InputError
from crossbar.networks.network import Network
from crossbar.networks.patterns import PatternsLike, as_patterns
from crossbar.networks.schedule import Clocked, Continuous, Order
from crossbar.numeric import Floats, Ints, stream


@dataclass(frozen=True, eq=False)
class Stimulus:
    """Probes, and the order of the updates.

    Attributes:
        initial: (probes, neurons), the network's state with each probe in place. In a
            continuous recall, updating neurons have their potential u(0) here.
        slots: (sweeps, neurons), the tick of its sweep on which a neuron updates; −1 for never.
    """

    initial: Floats
    slots: Ints

    def __len__(self) -> int:
        return len(self.initial)

    @property
    def sweeps(self) -> int:
        return len(self.slots)

    @property
    def ticks_per_sweep(self) -> int:
        return int(self.slots[0].max()) + 1

    def take(self, probes: list[int]) -> "Stimulus":
        """The same updates for some of the probes."""
        return replace(self, initial=self.initial[probes])


def stimulate(network: Network, probes: PatternsLike, seed: int = 0) -> Stimulus:
    """Put `probes`, (probes, input size), into `network` and draw the update order."""
    patterns, entry = as_patterns(probes, "the probes"), network[network.input]
    if patterns.size != entry.size:
        fits = [each.name for each in network.updating if each.size == patterns.size]
        two_way = fits and any(link.bidirectional for link in network.connections)
        raise InputError(
            f"{patterns.source}: a probe has {patterns.size} values but the network takes "
            f"{entry.size}; "
            + (f"to start from field {fits[0]!r}, probe there (--from)" if two_way else "")
            + ("" if two_way else "give one probe a row")
        )
    schedule = network.schedule
    initial = np.zeros((len(patterns), network.size))
    if not isinstance(schedule, Continuous):
        for each in network.fields:
            initial[:, network.spans[each.name]] = each.activation.rest
    as_potential = isinstance(schedule, Continuous) and entry in network.updating
    initial[:, network.spans[entry.name]] = (
        patterns.bipolar()
        if as_potential and entry.activation.two_level
        else patterns.coded(entry.activation)
    )
    if isinstance(schedule, Clocked):
        return Stimulus(initial, _slots(network, schedule.order, schedule.sweeps, seed))
    return Stimulus(initial, _slots(network, "field", 1, seed))


def _slots(network: Network, order: Order, sweeps: int, seed: int) -> Ints:
    slots = np.full((sweeps, network.size), -1)
    first = 0
    for each in network.updating:
        local = np.tile(np.arange(each.size), (sweeps, 1))
        if order in ("random", "subset"):
            local = stream(seed, "order", each.name).permuted(local, axis=1)
        ticks = {"synchronous": 1, "field": 1, "subset": 2}.get(order, each.size)
        slots[:, network.spans[each.name]] = first + local % ticks
        if order != "synchronous":
            first += min(ticks, each.size)
    return slots
