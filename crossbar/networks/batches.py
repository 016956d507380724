"""One pass of many probes through a large network, in memory that does not grow with both."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from crossbar.networks.network import Network
from crossbar.networks.schedule import OnePass
from crossbar.networks.stimulus import Stimulus
from crossbar.networks.trace import Trace
from crossbar.numeric import Floats

_VALUES = 2**22

Recall = Callable[[Stimulus], Trace]


def batch_size(network: Network) -> int:
    """The probes whose states and patches are held at one time."""
    patches = sum(link.patches.size for link in network.links if link.patches is not None)
    return max(_VALUES // (network.size + patches), 1)


def in_batches(
    network: Network, stimulus: Stimulus, run: Recall, watched: Recall | None = None
) -> Trace:
    """What `run` makes of the stimulus. A probe's result must not depend on its batch.

    Args:
        run: a large trace keeps this to work its inner states out again, so it must pickle.
        watched: `run` with a display of its progress, which is used now and not kept.
    """
    watched = watched or run
    if isinstance(network.schedule, OnePass) and len(stimulus) > batch_size(network):
        return _Batched(network, stimulus, run, watched)
    return watched(stimulus)


class _Batched(Trace):
    """Keeps only the outputs. Inner states are worked out again if somebody asks for them."""

    def __init__(self, network: Network, stimulus: Stimulus, run: Recall, watched: Recall) -> None:
        outputs, joules = [], []
        for part in map(watched, stimulus.parts(batch_size(network))):
            outputs.append(part.outputs.copy())
            joules += [part.array_energy()] if part.array_energy else []
        self._run, self._outputs = run, np.concatenate(outputs)
        vars(self).update(
            network=network,
            stimulus=stimulus,
            engine=part.engine,
            steps=np.ones(len(stimulus), dtype=np.int64),
            notes=part.notes,
            array_energy=np.concatenate(joules).copy if joules else None,
        )

    def _again(self, what: Callable[[Trace], Floats]) -> Floats:
        parts = self.stimulus.parts(batch_size(self.network))
        return np.concatenate([what(self._run(part)) for part in parts])

    @cached_property
    def states(self) -> Floats:
        return self._again(lambda part: part.states)

    @cached_property
    def nets(self) -> Floats:
        return self._again(lambda part: part.nets)

    def final(self, name: str) -> Floats:
        if name == self.network.output:
            return self._outputs
        return self._again(lambda part: part.final(name).copy())

    def take(self, probes: list[int]) -> Trace:
        return in_batches(self.network, self.stimulus.take(probes), self._run)
