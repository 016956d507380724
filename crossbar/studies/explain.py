"""Why a circuit differs from the ideal: each effect alone and removed, and the first error."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Final

import numpy as np

from crossbar.engines.base import Engine, Progress, quiet
from crossbar.hardware.presets import as_hardware
from crossbar.hardware.spec import Hardware
from crossbar.networks.batches import batch_size
from crossbar.networks.network import Network
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.schedule import Clocked, Continuous
from crossbar.networks.targets import Targets
from crossbar.networks.trace import sample_times
from crossbar.studies.compare import Comparison, compare

EFFECTS: Final[Mapping[str, tuple[str, ...]]] = {
    "levels": ("cell.levels", "cell.series", "mapping.slices"),
    "programming error": (
        "cell.programming_sigma",
        "cell.tolerance",
        "cell.device",
        "cell.spread",
        "cell.measured",
    ),
    "stuck cells": ("cell.stuck_on", "cell.stuck_off"),
    "drift": ("cell.time",),
    "temperature": ("cell.temperature",),
    "read noise": ("cell.read_sigma",),
    "nonlinear cells": ("cell.v0",),
    "selectors": ("selector.i0",),
    "access switches": ("cell.r_switch",),
    "wire resistance": ("wire.r_row", "wire.r_col"),
    "line capacitance": ("wire.c_row", "wire.c_col"),
    "driver and sense resistance": ("array.r_driver", "array.r_sense"),
    "DACs": ("dac.bits", "dac.serial"),
    "ADCs": ("adc.bits",),
    "amplifier gain": ("amplifier.gain", "amplifier.r_out"),
    "amplifier offsets": ("amplifier.offset_sigma",),
    "amplifier speed": ("amplifier.bandwidth", "amplifier.slew_rate"),
    "clipping": ("amplifier.swing",),
    "hysteresis": ("neuron.hysteresis",),
}
"""Each effect, and the keys whose ideal values remove it."""
_FAILURES = 20


@dataclass(frozen=True)
class Cause:
    """One effect. A loss is the share of probes that disagree, or the accuracy that is lost.

    Attributes:
        alone, without: the loss with only this effect, and with all but this one.
        distortion: the rms error that it alone gives the first net inputs, over full scale.
    """

    effect: str
    alone: float
    without: float
    distortion: float


@dataclass(frozen=True)
class Failure:
    """Where a probe first went wrong. Probes, ticks and neurons are counted from 1.

    Attributes:
        tick: None in one pass; time constants in a continuous recall.
        margin: volts by which the comparator switched the wrong way; None for a graded neuron.
    """

    probe: int
    tick: float | None
    field: str
    neuron: int
    ideal_net: float
    circuit_net: float
    margin: float | None


@dataclass(frozen=True, eq=False)
class Explanation:
    """The loss of one chip, its causes with the worst first, and the first failed probes."""

    comparison: Comparison
    loss: float
    causes: list[Cause]
    failures: list[Failure]

    def to_dict(self) -> dict[str, Any]:
        """What `crossbar explain --json` prints."""
        return {
            "engine": self.comparison.circuit.engine,
            "loss": self.loss,
            "causes": list(map(asdict, self.causes)),
            "failures": list(map(asdict, self.failures)),
            "ranges": self.comparison.chip.ranges.to_dict(),
            "notes": self.comparison.notes,
        }


def explain(
    network: Network,
    probes: PatternsLike,
    hardware: Hardware | str,
    *,
    targets: Targets | None = None,
    engine: Engine | str = "native",
    calibration: PatternsLike | None = None,
    seed: int = 0,
    progress: Progress = quiet,
) -> Explanation:
    """Take apart the chip that `compare` simulates for the same arguments."""
    spec, ideal = as_hardware(hardware), Hardware().settings()
    active = [name for name, keys in EFFECTS.items() if set(keys) & set(spec.changes())]
    # Only ideal amplifiers are fast at any clock, so their speed is scaled with it.
    if {"clock.period", "neuron.tau"} & set(spec.changes()) and "amplifier speed" not in active:
        active.append("amplifier speed")
    fastest = min(spec.clock.period, spec.neuron.tau)
    ideal["amplifier.bandwidth"] = min(max(ideal["amplifier.bandwidth"], 1e3 / fastest), 1e12)

    def without(effects: Iterable[str]) -> Comparison:
        changed = spec.set({key: ideal[key] for name in effects for key in EFFECTS[name]})
        return compare(
            network,
            probes,
            changed,
            targets=targets,
            engine=engine,
            calibration=calibration,
            seed=seed,
        )

    whole, causes = without([]), []
    for done, name in enumerate(active):
        progress(done, len(active))
        alone = without(other for other in active if other != name)
        causes.append(Cause(name, _loss(alone), _loss(without([name])), _distortion(alone)))
    # What an effect costs alone, and what removing it wins back, count equally.
    causes.sort(key=lambda cause: (round(cause.without - cause.alone, 12), -cause.distortion))
    failed = np.flatnonzero(~whole.agrees)[:_FAILURES]
    return Explanation(
        whole, _loss(whole), causes, [f for p in failed if (f := _first_error(whole, int(p)))]
    )


def _loss(result: Comparison) -> float:
    if result.ideal_score and result.circuit_score:
        return result.ideal_score.accuracy - result.circuit_score.accuracy
    return 1 - result.agreement


def _distortion(result: Comparison) -> float:
    moving = result.ideal.stimulus.slots[0] >= 0
    probes = list(range(min(len(result.probes), batch_size(result.network))))
    ideal, circuit = (trace.take(probes).nets[:, 0] for trace in (result.ideal, result.circuit))
    volts = (circuit - ideal) * result.chip.scale
    return float(
        np.sqrt(np.mean(volts[:, moving] ** 2)) / result.chip.hardware.amplifier.full_scale
    )


def _first_error(result: Comparison, probe: int) -> Failure | None:
    network, ideal, circuit = (
        result.network,
        result.ideal.take([probe]),
        result.circuit.take([probe]),
    )
    steps = min(ideal.nets.shape[1], circuit.nets.shape[1])
    error = (
        np.abs(circuit.states[0, 1 : steps + 1] - ideal.states[0, 1 : steps + 1])
        / ideal.full_scales()[0]
    )
    # A near miss can change a class with no neuron far off; then the largest error is the one.
    wrong = (error > result.tolerance) | (error == error.max())
    if not error.any():
        return None
    step = int(wrong.any(axis=1).argmax())
    schedule, stimulus = network.schedule, ideal.stimulus
    continuous = isinstance(schedule, Continuous)
    slots = stimulus.slots[0 if continuous else step]
    neuron = int(min(np.flatnonzero(wrong[step]), key=lambda k: (slots[k], -error[step, k])))
    name, span = next(item for item in network.spans.items() if neuron < item[1].stop)
    tick: float | None = None
    if isinstance(schedule, Continuous):
        tick = float(sample_times(schedule)[step + 1])
    elif isinstance(schedule, Clocked):
        tick = int(step * stimulus.ticks_per_sweep + slots[neuron] + 1)
    margin = None
    if network[name].activation.two_level and not continuous:
        margin = float(result.comparator_margins(network[name])[probe, step, neuron - span.start])
    ideal_net, circuit_net = (float(trace.nets[0, step, neuron]) for trace in (ideal, circuit))
    return Failure(probe + 1, tick, name, neuron - span.start + 1, ideal_net, circuit_net, margin)
