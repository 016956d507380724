"""A clocked recall, tick by tick. The native engine runs the same loop on a chip's neurons."""

from collections.abc import Callable

import numpy as np

from crossbar.networks.links import ALL
from crossbar.networks.network import Network
from crossbar.networks.neurons import Neurons
from crossbar.networks.schedule import Clocked
from crossbar.networks.stimulus import NEVER, Stimulus, neurons_by_tick
from crossbar.networks.trace import Trace
from crossbar.numeric import Floats, Ints

_FEW_TICKS_A_FIELD = 4
"""With fewer ticks than this for each field, there is nothing to gain by skipping some."""
_SMALL_JOB = 2**16
"""Multiplications in one update of all neurons, up to which that is as quick as one tick."""


Sweeper = Callable[[int, Ints, Floats], tuple[Floats, Floats]]
"""(the number of a sweep, the indices of some probes, their states) → what `run_sweep` returns."""


def sweeper(network: Network, stimulus: Stimulus, neurons: Neurons) -> Sweeper:
    """Runs every sweep on the same `neurons`."""

    def one_sweep(sweep: int, probes: Ints, states: Floats) -> tuple[Floats, Floats]:
        noise = None if stimulus.noise is None else stimulus.noise[probes, sweep]
        return run_sweep(network, neurons, states, stimulus.update_ticks[sweep], noise)

    return one_sweep


def run_sweeps(
    network: Network, schedule: Clocked, stimulus: Stimulus, one_sweep: Sweeper, engine: str
) -> Trace:
    """Run sweeps until each probe has settled, cycled or run out of them."""
    history = [stimulus.initial]
    net_history = [np.zeros_like(stimulus.initial)]
    steps = np.zeros(len(stimulus), dtype=np.int64)
    running = np.arange(len(stimulus))
    for sweep in range(stimulus.sweeps):
        states = history[-1].copy()
        nets = net_history[-1].copy()
        states[running], nets[running] = one_sweep(sweep, running, states[running])
        stimulus.apply_stream(states, sweep + 1)
        history.append(states)
        net_history.append(nets)
        steps[running] += 1
        running = running[~schedule.has_ended(network.fields, history)[running]]
        if not running.size:
            break
    all_states = np.stack(history, axis=1)
    all_nets = np.stack(net_history[1:], axis=1)
    return Trace(network, stimulus, engine, all_states, all_nets, steps)


def run_sweep(
    network: Network,
    neurons: Neurons,
    states: Floats,
    update_ticks: Ints,
    noise: Floats | None = None,
) -> tuple[Floats, Floats]:
    """The states after one sweep and the net inputs that decided them, each (probes, neurons).

    Args:
        update_ticks: (neurons,), the tick on which each neuron updates, or `NEVER`.
        noise: (probes, neurons), added to each net input as it is compared.
    """
    if update_ticks.max() < _FEW_TICKS_A_FIELD * len(network.updating):
        return _tick_by_tick(network, neurons, states, update_ticks, noise)

    # Until some neuron changes, all see the same states, so one trial update of all stands for
    # their ticks. A small job leaps like that from change to change. A large one only uses it to
    # leave out the probes that have settled.
    is_large = len(states) * network.size**2 > _SMALL_JOB
    states = states.copy()
    nets = np.zeros_like(states)
    due_on = update_ticks.copy()
    while (due_on != NEVER).any():
        all_at_once = np.minimum(due_on, 0)
        trial_states, trial_nets = _tick_by_tick(network, neurons, states, all_at_once, noise)
        changed = trial_states != states
        if is_large and changed.any():
            moving = changed.any(axis=1)
            their_noise = None if noise is None else noise[moving]
            trial_states[moving], trial_nets[moving] = _tick_by_tick(
                network, neurons, states[moving], update_ticks, their_noise
            )
            return trial_states, trial_nets
        first_change = due_on.min(
            initial=due_on.max(), where=changed.any(axis=0) & (due_on != NEVER)
        )
        done = (due_on != NEVER) & (due_on <= first_change)
        states[:, done] = trial_states[:, done]
        nets[:, done] = trial_nets[:, done]
        due_on[done] = NEVER
    return states, nets


def _tick_by_tick(
    network: Network, neurons: Neurons, states: Floats, update_ticks: Ints, noise: Floats | None
) -> tuple[Floats, Floats]:
    """`run_sweep`, with no shortcut."""
    states = states.copy()
    nets = np.zeros_like(states)
    by_field = network.by_field(states)
    for due in neurons_by_tick(update_ticks):
        decisions = []
        for field in network.updating:
            span = network.spans[field.name]
            first, end = due.searchsorted((span.start, span.stop))
            if first == end:
                continue
            # Slices are much quicker than lists of indices.
            at: Ints | slice = span
            within_field: Ints | slice = ALL
            if end - first < field.size:
                at = due[first:end]
                within_field = due[first:end] - span.start
            net = neurons.net(field, by_field, within_field)
            nets[:, at] = net
            if noise is not None:
                net = net + noise[:, at]
            decisions.append((at, neurons.respond(field, at, net, states[:, at])))
        # Neurons that share a tick all see the states from before it.
        for at, decided in decisions:
            states[:, at] = decided
    return states, nets
