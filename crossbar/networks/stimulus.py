"""Everything that a recall is given. The ideal recall and both engines read the same one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns, PatternsLike
from crossbar.networks.probes import as_probes
from crossbar.networks.schedule import check_sweeps
from crossbar.numeric import Bools, Floats, Ints, random_stream

NEVER = -1
"""The update tick of a neuron that only holds the probe."""
_START_SPREAD = 0.1
"""A continuous recall starts from potentials up to this much smaller than ±1."""
_TICKS_A_FIELD = {"synchronous": 1, "field": 1, "subset": 2}
"""The other orders take one tick for each neuron."""


@dataclass(frozen=True, eq=False)
class Stimulus:
    """Probes, and the order of the updates.

    Attributes:
        resting: (neurons,), the network's state without a probe.
        input_span: where the input field lies in a state of the whole network.
        probes: (probes, input size), the first states of that field.
        update_ticks: (sweeps, neurons), the tick of each sweep on which a neuron updates.
        probe_numbers: (probes,), each probe's place in the whole job, which picks its read noise.
        streamed: (probes, sweeps, input size), the input during each sweep of a stream.
        noise: (probes, sweeps, neurons), what is added to each net input as it is compared.
    """

    resting: Floats
    input_span: slice
    probes: Floats
    update_ticks: Ints
    probe_numbers: Ints
    streamed: Floats | None = None
    noise: Floats | None = None

    def __len__(self) -> int:
        return len(self.probes)

    @cached_property
    def initial(self) -> Floats:
        """(probes, neurons), the network's state with each probe in place.

        In a continuous recall, updating neurons have their potential u(0) here.
        """
        states = np.tile(self.resting, (len(self), 1))
        states[:, self.input_span] = self.probes
        return states

    @property
    def updating(self) -> Bools:
        """(neurons,): whether each neuron ever updates. The others only hold the probe."""
        return self.update_ticks[0] != NEVER

    @property
    def sweeps(self) -> int:
        """The most sweeps that the recall may run for."""
        return len(self.update_ticks)

    @property
    def ticks_per_sweep(self) -> int:
        return int(self.update_ticks[0].max()) + 1

    def take(self, probes: list[int] | slice) -> "Stimulus":
        """The same updates for some of the probes."""
        return replace(
            self,
            probes=self.probes[probes],
            probe_numbers=self.probe_numbers[probes],
            streamed=None if self.streamed is None else self.streamed[probes],
            noise=None if self.noise is None else self.noise[probes],
        )

    def batches(self, size: int) -> Iterator["Stimulus"]:
        """The probes, `size` at a time."""
        for start in range(0, len(self), size):
            yield self.take(slice(start, start + size))

    def apply_stream(self, states: Floats, sweep: int) -> None:
        """Put a stream's input for `sweep` into `states`, (probes, neurons)."""
        if self.streamed is not None and sweep < self.sweeps:
            states[:, self.input_span] = self.streamed[:, sweep]


def neurons_by_tick(update_ticks: Ints) -> list[Ints]:
    """The neurons that update on each tick of a sweep, from their ticks in it, (neurons,)."""
    in_order = np.argsort(update_ticks, kind="stable")
    first_of_each_tick = np.searchsorted(update_ticks[in_order], np.arange(update_ticks.max() + 1))
    _never_updating, *by_tick = np.split(in_order, first_of_each_tick)
    return by_tick


def stimulate(network: Network, probes: PatternsLike, seed: int = 0) -> Stimulus:
    """Put `probes`, (probes, input size), into `network`, and draw the update order and noise."""
    patterns = as_probes(network, probes)
    schedule = network.schedule
    sweeps = schedule.sweeps
    streamed = None
    if schedule.stream:
        streamed = patterns.values.reshape(len(patterns), -1, network[network.input].size)
        sweeps = streamed.shape[1]
        check_sweeps(sweeps)
    update_ticks = _update_ticks(network, sweeps, seed)
    noise = None
    if schedule.noisy:
        rng = random_stream(seed, "comparator noise")
        noise = schedule.draw_noise(rng, (len(patterns), sweeps, network.size))
        noise *= update_ticks != NEVER
    return Stimulus(
        resting=_resting_state(network),
        input_span=network.spans[network.input],
        probes=_first_states(network, patterns, seed),
        update_ticks=update_ticks,
        probe_numbers=np.arange(len(patterns)),
        streamed=streamed,
        noise=noise,
    )


def _resting_state(network: Network) -> Floats:
    """(neurons,): the states, or the potentials of a continuous recall, without a probe."""
    resting = np.zeros(network.size)
    for field in network.fields:
        if field.initial is not None:
            resting[network.spans[field.name]] = field.initial
        elif not network.schedule.free_running:
            resting[network.spans[field.name]] = field.activation.resting_state
    return resting


def _first_states(network: Network, probes: Patterns, seed: int) -> Floats:
    """(probes, input size): what the input field starts from."""
    field = network[network.input]
    if network.schedule.free_running and field in network.updating and field.activation.two_level:
        # Exactly ±1 often lies on the ridge between two memories, where rounding would decide.
        sizes = random_stream(seed, "start").uniform(1 - _START_SPREAD, 1, field.size)
        return probes.bipolar() * sizes
    return probes.values[:, : field.size]


def _update_ticks(network: Network, sweeps: int, seed: int) -> Ints:
    """(sweeps, neurons): the fields take their turns, and each spreads its neurons over ticks."""
    order = network.schedule.order
    update_ticks = np.full((sweeps, network.size), NEVER)
    first_tick = 0
    for field in network.updating:
        turns = np.tile(np.arange(field.size), (sweeps, 1))
        if order in ("random", "subset"):
            turns = random_stream(seed, "order", field.name).permuted(turns, axis=1)
        ticks = _TICKS_A_FIELD.get(order, field.size)
        update_ticks[:, network.spans[field.name]] = first_tick + turns % ticks
        if order != "synchronous":
            first_tick += min(ticks, field.size)
    return update_ticks
