"""One pass of many probes through a large network, in memory that does not grow with both."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from crossbar.networks.network import Network
from crossbar.networks.stimulus import Stimulus
from crossbar.networks.trace import ProbeRecord, Trace
from crossbar.numeric import Floats
from crossbar.threads import streamed

_VALUES = 2**21
"""States and patch values in one batch."""
_HEAD_PROBES = 256
"""The most probes whose inner states a long job keeps."""

Recall = Callable[[Stimulus], Trace]


def batch_size(network: Network) -> int:
    """The probes whose states, and the patches of one layer, are held at one time."""
    patches = [link.patches.size for link in network.links if link.patches is not None]
    return max(_VALUES // (network.size + max(patches, default=0)), 1)


def in_batches(
    network: Network,
    stimulus: Stimulus,
    run: Recall,
    watched: Recall | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Trace:
    """What `run` makes of the stimulus. A probe's result does not depend on its batch.

    Args:
        run: threads run several batches at a time. A large trace keeps this to work its inner
            states out again, so it must pickle.
        watched: `run` with a display of its own, which is used now, on one batch at a time.
        progress: is told how many of the probes are done.
    """
    size = batch_size(network)
    if network.schedule.is_loop or len(stimulus) <= size:
        return (watched or run)(stimulus)
    batches = stimulus.batches(size)
    head_size = min(max(_VALUES // network.size, 1), _HEAD_PROBES, len(stimulus))
    if watched:
        return _Batched(network, stimulus, run, map(watched, batches), head_size, progress)
    with streamed(run, batches) as traces:
        return _Batched(network, stimulus, run, traces, head_size, progress)


def outputs_only(network: Network, stimulus: Stimulus, run: Recall) -> Trace:
    """The same for one pass, keeping as little as can be, so that it is cheap to send."""
    with streamed(run, stimulus.batches(batch_size(network))) as traces:
        return _Batched(network, stimulus, run, traces, 1, lambda done, total: None)


class _Batched(Trace):
    """Keeps the outputs, and its `head`. Other inner states are worked out again on demand."""

    def __init__(
        self,
        network: Network,
        stimulus: Stimulus,
        run: Recall,
        traces: Iterable[Trace],
        head_size: int,
        progress: Callable[[int, int], None],
    ) -> None:
        outputs = []
        joules = []
        head: list[ProbeRecord] = []
        done = 0
        for trace in traces:
            done += len(trace.steps)
            progress(done, len(stimulus))
            outputs.append(trace.outputs.copy())
            for probe in range(min(head_size - len(head), len(trace.steps))):
                head.append(
                    ProbeRecord(trace.states[probe].copy(), trace.nets[probe].copy(), np.nan)
                )
            if trace.array_energy:
                joules.append(trace.array_energy())
        self._run = run
        first = stimulus.take(list(range(head_size)))
        self._head = replace(
            Trace.of_records(network, first, trace.engine, head), array_energy=None
        )
        self._outputs = np.concatenate(outputs)
        # The attributes of a Trace are frozen.
        vars(self).update(
            network=network,
            stimulus=stimulus,
            engine=trace.engine,
            steps=np.ones(len(stimulus), dtype=np.int64),
            notes=trace.notes,
            periods=np.ones(len(stimulus), dtype=np.int64),
            array_energy=np.concatenate(joules).copy if joules else None,
        )

    @property
    def head(self) -> Trace:
        return self._head

    def _again(self, what: Callable[[Trace], Floats]) -> Floats:
        batches = self.stimulus.batches(batch_size(self.network))
        return np.concatenate([what(self._run(batch)) for batch in batches])

    @cached_property
    def states(self) -> Floats:
        return self._again(lambda trace: trace.states)

    @cached_property
    def nets(self) -> Floats:
        return self._again(lambda trace: trace.nets)

    def final(self, name: str) -> Floats:
        if name == self.network.output:
            return self._outputs
        return self._again(lambda trace: trace.final(name).copy())

    def take(self, probes: list[int]) -> Trace:
        return in_batches(self.network, self.stimulus.take(probes), self._run)
