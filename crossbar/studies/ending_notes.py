"""A continuous recall that has not settled, in words, for results, boards and the page."""

from math import isfinite

import numpy as np

from crossbar.networks.endings import Ending
from crossbar.networks.outcomes import at_rest
from crossbar.networks.trace import Trace
from crossbar.numeric import engineering

_MOST_OUTPUTS = 6
_UNITS = {"neuron.tau": "s", "amplifier.bandwidth": "Hz"}


def notes_on_endings(ideal: Trace, circuit: Trace | None, tau: float) -> list[str]:
    """A note for each way in which either side has not settled, with the figures of one probe.

    Args:
        circuit: None for a study, whose chips each end in their own way.
        tau: the seconds of a time constant.
    """
    notes = []
    for trace in filter(None, (ideal, circuit)):
        subject = "algorithm" if trace is ideal else "circuit"
        for kind in ("moving", "unstable"):
            probes = [
                probe
                for probe, ending in enumerate(trace.endings)
                if ending.kind == kind and not trace.died[probe]
            ]
            if probes:
                opening = _opening(probes, len(trace.steps))
                notes.append(f"{opening} {subject} {_finding(trace, ideal, probes[0], tau)}")
    return notes


def _opening(probes: list[int], total: int) -> str:
    if total == 1:
        return "The"
    if len(probes) == 1:
        return f"In probe {probes[0] + 1} the"
    return f"In {len(probes)} of the probes, such as probe {probes[0] + 1}, the"


def _finding(trace: Trace, ideal: Trace, probe: int, tau: float) -> str:
    """What follows "the circuit" or "the algorithm", for a probe that has not settled."""
    ending = trace.endings[probe]
    if ending.kind == "moving":
        text = _on_its_way(trace, probe, tau)
    elif trace is ideal:
        text = f"is unstable, on any hardware: it {_instability(ending, tau)}."
    elif ideal.unstable[probe]:
        text = f"is unstable too: it {_instability(ending, tau)}."
    else:
        text = f"is unstable: it {_instability(ending, tau)}. {_remedy(ending)}"
    return f"{text} That is judged from its waveform alone." if ending.estimated else text


def _on_its_way(trace: Trace, probe: int, tau: float) -> str:
    ending = trace.endings[probe]
    if not isfinite(ending.duration):
        return "is still moving, and was not seen to come to rest."
    text = f"is still moving, towards {_destination(trace, probe)}"
    if isfinite(ending.time_constant):
        text += f", with a time constant of {engineering(ending.time_constant * tau, 's')}"
    return f"{text}. It would settle in a duration of {_rounded_up(ending.duration):,.0f}."


def _destination(trace: Trace, probe: int) -> str:
    at_end = trace.take([probe]).at_operating_point
    network = trace.network
    if at_end.died[0]:
        return "a dead loop"
    outcome = at_rest(network, at_end.last)[0]
    if outcome.kind == "spurious":
        return "a spurious state"
    if outcome.kind != "settled":
        return f"the {outcome.kind} pattern {outcome.label}"
    outputs = at_end.outputs[0]
    # What is left of a zero would otherwise get three digits of its own.
    largest = np.abs(trace.states[probe][:, network.spans[network.output]]).max()
    outputs = np.where(np.abs(outputs) < 1e-4 * largest, 0, outputs)
    listed = [f"{value:.3g}" for value in outputs[:_MOST_OUTPUTS]]
    more = ", …" if len(outputs) > _MOST_OUTPUTS else ""
    return f"the outputs ({', '.join(listed)}{more})"


def _instability(ending: Ending, tau: float) -> str:
    if ending.frequency > 0:
        return f"oscillates at {engineering(ending.frequency / tau, 'Hz')}"
    return "runs away, or is balanced on an edge, as in a tie"


def _remedy(ending: Ending) -> str:
    if ending.cures:
        raised = [
            f"{key} to {engineering(value, _UNITS[key])}" for key, value in ending.cures.items()
        ]
        return f"To cure that, raise {' or '.join(raised)}."
    if ending.pole.real > 0:
        return "Faster amplifiers would not cure that: the weights are off, and explain shows why."
    if ending.pole.real < 0:
        return "It is stable for small signals, so its amplifiers slew or clip; raise neuron.tau."
    return "Try a longer neuron.tau, which gives its op-amps and lines more time."


def _rounded_up(value: float) -> float:
    """To two significant digits."""
    step = 10 ** max(np.floor(np.log10(value)) - 1, 0)
    return float(np.ceil(value / step) * step)
