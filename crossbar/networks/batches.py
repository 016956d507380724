"""One pass of many probes through a large network, in memory that does not grow with both."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crossbar.networks.feedforward import Keep
from crossbar.networks.field import Field
from crossbar.networks.network import Network
from crossbar.networks.stimulus import Stimulus
from crossbar.networks.trace import Trace
from crossbar.numeric import Floats
from crossbar.threads import streamed

_VALUES = 2**21
"""States and patch values in one batch."""
_HEAD_PROBES = 256
"""The most probes whose inner states a long job keeps."""

Run = Callable[[Stimulus, Keep], Floats | None]
"""Passes one batch through the network, and gives any joules of its arrays, (probes, layers)."""


class Runner(NamedTuple):
    """A feedforward network, and how it is run. A probe's result does not depend on its batch.

    Attributes:
        engine: for the trace.
        run: threads run several batches at a time. A large trace keeps this to work its inner
            states out again, so it must pickle.
    """

    network: Network
    engine: str
    run: Run


def batch_size(network: Network) -> int:
    """The probes whose states, and the patches of one layer, are held at one time."""
    return max(_VALUES // (network.size + _patch_values(network)), 1)


def pass_size(network: Network) -> int:
    """The probes that a pass runs together. It records few of them, so it has room for more."""
    return max(_VALUES // max(network.size, _patch_values(network)), 1)


def _patch_values(network: Network) -> int:
    return max((link.patches.size for link in network.links if link.patches is not None), default=0)


def in_batches(
    runner: Runner,
    stimulus: Stimulus,
    watched: Run | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Trace:
    """The trace of a pass, which keeps all its inner states only if they fit in one batch.

    Args:
        watched: the runner's `run` with a display of its own, for one batch at a time.
        progress: is told how many of the probes are done.
    """
    network = runner.network
    head_size = min(max(_VALUES // network.size, 1), _HEAD_PROBES, len(stimulus))
    if len(stimulus) <= batch_size(network):
        head_size = len(stimulus)
    result = _run_batches(runner, stimulus, head_size, network.output, watched, progress)
    if head_size == len(stimulus):
        return replace(result.head, array_energy=result.array_energy)
    return _Batched(runner, stimulus, result)


def outputs_only(runner: Runner, stimulus: Stimulus) -> Trace:
    """The same, keeping as little as can be, so that it is cheap to send."""
    return _Batched(runner, stimulus, _run_batches(runner, stimulus, 1, runner.network.output))


class _Result(NamedTuple):
    """What is kept of a pass.

    Attributes:
        head: the trace of the first probes, without their energy.
        final: (probes, size), the states of one field.
        array_energy: that of a `Trace`.
    """

    head: Trace
    final: Floats
    array_energy: Callable[[], Floats] | None


def _run_batches(
    runner: Runner,
    stimulus: Stimulus,
    head_size: int,
    name: str,
    watched: Run | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> _Result:
    """Keep all of the first `head_size` probes, and of the others the states of field `name`."""
    network = runner.network
    first = stimulus.take(slice(head_size))
    states = np.empty((head_size, 2, network.size))
    states[:, 0] = first.resting
    states[:, 0, first.input_span] = first.probes
    nets = np.empty((head_size, 1, network.size))
    final = np.empty((len(stimulus), network[name].size))
    size = pass_size(network)

    def run_batch(start: int) -> Floats | None:
        some = slice(start, start + size)
        in_head = len(nets[some])

        def keep(field: Field, net: Floats, state: Floats) -> None:
            span = network.spans[field.name]
            nets[some, 0, span] = net[:in_head]
            states[some, 1, span] = state[:in_head]
            if field.name == name:
                final[some] = state

        return (watched or runner.run)(stimulus.take(some), keep)

    starts = range(0, len(stimulus), size)
    joules = []
    with nullcontext(map(run_batch, starts)) if watched else streamed(run_batch, starts) as results:
        for start, of_batch in zip(starts, results, strict=True):
            progress(min(start + size, len(stimulus)), len(stimulus))
            if of_batch is not None:
                joules.append(of_batch)
    head = Trace(network, first, runner.engine, states, nets, np.ones(head_size, dtype=np.int64))
    return _Result(head, final, np.concatenate(joules).copy if joules else None)


class _Batched(Trace):
    """Keeps the outputs, and its `head`. Other inner states are worked out again on demand."""

    def __init__(self, runner: Runner, stimulus: Stimulus, result: _Result) -> None:
        self._runner = runner
        self._head = result.head
        self._outputs = result.final
        # The attributes of a Trace are frozen.
        vars(self).update(
            network=runner.network,
            stimulus=stimulus,
            engine=runner.engine,
            steps=np.ones(len(stimulus), dtype=np.int64),
            periods=np.ones(len(stimulus), dtype=np.int64),
            array_energy=result.array_energy,
        )

    @property
    def head(self) -> Trace:
        return self._head

    @cached_property
    def _whole(self) -> Trace:
        return _run_batches(self._runner, self.stimulus, len(self.steps), self.network.output).head

    @cached_property
    def states(self) -> Floats:
        return self._whole.states

    @cached_property
    def nets(self) -> Floats:
        return self._whole.nets

    def final(self, name: str) -> Floats:
        if name == self.network.output:
            return self._outputs
        return _run_batches(self._runner, self.stimulus, 0, name).final

    def take(self, probes: list[int]) -> Trace:
        runner = self._runner._replace(network=self.network)
        return in_batches(runner, self.stimulus.take(probes)).with_notes(self.notes)
