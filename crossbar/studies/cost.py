"""What a recall costs: parts, area, time and energy, for each layer and in all."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import networkx as nx
import numpy as np

from crossbar.chips.chip import Chip
from crossbar.circuit.circuit import Circuit
from crossbar.circuit.layer import SignalPath
from crossbar.circuit.timing import load_time, settling_time, ticks_in_use
from crossbar.networks.links import Connection
from crossbar.networks.trace import Trace
from crossbar.numeric import Floats

DIGITAL_IS_FREE = "What is digital is exact, and counts in neither latency, energy nor area."
_READ_TIME_CONSTANTS = 9
"""Time constants in which two amplifiers in a row settle to about 0.1 %."""


@dataclass(frozen=True, eq=False)
class Cost:
    """The parts of a chip or of one layer, and for each probe its latency and energy.

    Attributes:
        counts: arrays, cells (not the open ones), amplifiers, activations, dacs and adcs.
        latency: (probes,), seconds.
        energy: joules by part, each (probes,): arrays, amplifiers and converters.
        area: square metres by the same parts.
        operations: (probes,), two for each use of a non-zero weight on an array.
        layers: by name, those of a feedforward network that are on arrays.
    """

    counts: dict[str, int]
    latency: Floats
    energy: dict[str, Floats]
    area: dict[str, float]
    operations: Floats
    layers: Mapping[str, "Cost"] = field(default_factory=dict)

    @property
    def total_energy(self) -> Floats:
        return np.sum(list(self.energy.values()), axis=0)

    @property
    def total_area(self) -> float:
        return sum(self.area.values())

    @property
    def tops_per_watt(self) -> float | None:
        """Operations for a picojoule, over all the probes; None if they take no energy."""
        joules = self.total_energy.sum()
        return float(self.operations.sum() / joules / 1e12) if joules > 0 else None

    def to_dict(self) -> dict[str, Any]:
        """The counts and the area, and the means over the probes."""
        energy = self.energy | {"total": self.total_energy}
        return {
            "counts": self.counts,
            "latency": float(self.latency.mean()),
            "energy": {part: float(joules.mean()) for part, joules in energy.items()},
            "area": self.area | {"total": self.total_area},
            "operations": float(self.operations.mean()),
            "tops_per_watt": self.tops_per_watt,
        }


def cost(chip: Chip, trace: Trace) -> Cost:
    """The cost of a circuit's recall. Only the arrays' energy is simulated; the rest is stated."""
    assert trace.array_energy is not None
    if chip.network.schedule.is_loop:
        return _loop_cost(chip, trace, trace.array_energy())
    by_layer = zip(chip.circuit.layers, trace.array_energy().T, strict=True)
    layers = {name: layer_cost(chip, name, joules) for name, joules in by_layer}
    return total_of(layers, _longest_chain(chip.circuit, layers))


def total_of(layers: Mapping[str, Cost], latency: Floats) -> Cost:
    """The cost of all those layers, which take so many seconds for each probe."""
    counts: Counter[str] = Counter()
    for layer in layers.values():
        counts.update(layer.counts)
    parts = next(iter(layers.values())).energy
    return Cost(
        counts=dict(counts),
        latency=latency,
        energy={part: _sum(each.energy[part] for each in layers.values()) for part in parts},
        area={part: sum(each.area[part] for each in layers.values()) for part in parts},
        operations=_sum(each.operations for each in layers.values()),
        layers=layers,
    )


def layer_cost(chip: Chip, name: str, array_energy: Floats) -> Cost:
    """One layer in one pass. It is read once for each position and each bit, and is else off.

    Args:
        array_energy: (probes,), the joules of its arrays if each read lasted a clock period.
    """
    circuit = chip.circuit
    layer = circuit.layers[name]
    # A read lasts a clock period, or for as long as the amplifiers need.
    read_time = max(circuit.time_unit, settling_time([layer], _READ_TIME_CONSTANTS))
    bits = max((path.drivers.bit or 0) + 1 for path in layer.stacks)
    each_probe = np.ones(len(array_energy))
    latency = each_probe * bits * layer.positions * read_time
    converters = layer.positions * sum(_conversion_energy(chip, path) for path in layer.stacks)
    return _layer_cost(
        chip,
        name,
        latency,
        uses=each_probe * layer.positions,
        arrays=array_energy * read_time / circuit.time_unit,
        converters=each_probe * converters,
    )


def _loop_cost(chip: Chip, trace: Trace, array_energy: Floats) -> Cost:
    """A layer is on for the whole run, but for the ticks in which none of its neurons updates."""
    circuit = chip.circuit
    stimulus = trace.stimulus
    ticks = load_time(circuit) + chip.network.schedule.length(trace.steps, stimulus.ticks_per_sweep)
    latency = ticks * circuit.time_unit
    is_clocked = chip.network.schedule.latched
    sweeps = np.where(is_clocked, trace.steps, 1).astype(float)
    layers = {}
    for name, layer in circuit.layers.items():
        in_use = {path: ticks_in_use(circuit, path, stimulus) for path in layer.stacks}
        read_on = np.unique(stimulus.update_ticks[0, chip.network.spans[name]])
        on_time = latency * (len(read_on) / stimulus.ticks_per_sweep if is_clocked else 1)
        converters = sum(on.sum() * _conversion_energy(chip, path) for path, on in in_use.items())
        layers[name] = _layer_cost(
            chip, name, on_time, sweeps, np.zeros(len(stimulus)), converters * sweeps
        )
    total = total_of(layers, latency)
    # The engines measure the arrays of a loop only all together.
    return replace(total, energy=total.energy | {"arrays": array_energy}, layers={})


def _layer_cost(
    chip: Chip, name: str, on_time: Floats, uses: Floats, arrays: Floats, converters: Floats
) -> Cost:
    """The arguments are (probes,): seconds, how often each weight is used, and joules."""
    circuit = chip.circuit
    counts = circuit.counts_by_layer[name]
    amplifier = chip.hardware.amplifier
    amplifiers = counts["amplifiers"] + counts["activations"]
    area = {"arrays": 0.0, "amplifiers": amplifiers * amplifier.area, "converters": 0.0}
    for path in circuit.layers[name].stacks:
        if path.has_own_parts:
            hardware = chip.layout.stack_at(path.array.number[0]).hardware
            rows, columns = (lines.sum(axis=1) for lines in path.array.used_lines)
            if not path.is_backward:
                area["arrays"] += int(rows @ columns) * hardware.cell.area
            area["converters"] += path.dacs * hardware.dac.area_in_use
            area["converters"] += path.adcs * hardware.adc.area_in_use
    weights = sum(
        int((link.weights != 0).sum())
        for link in chip.network.links_into[name]
        if isinstance(link, Connection) and not (link.skip or chip.layout.is_digital(link))
    )
    energy = {
        "arrays": arrays,
        "amplifiers": amplifiers * amplifier.power * on_time,
        "converters": converters,
    }
    return Cost(counts, on_time, energy, area, 2 * weights * uses)


def _conversion_energy(chip: Chip, path: SignalPath) -> float:
    """The joules of one read along the paths of a stack."""
    hardware = chip.layout.stack_at(path.array.number[0]).hardware
    # A DAC converts once for all the bits of a serial input, and an ADC again for each.
    dacs = path.dacs if path.has_own_parts else 0
    return dacs * hardware.dac.energy_in_use + path.adcs * hardware.adc.energy_in_use


def _longest_chain(circuit: Circuit, layers: Mapping[str, Cost]) -> Floats:
    """The seconds from the input to the last field, (probes,). Branches run side by side."""
    graph = circuit.network.graph
    until_ready: dict[str, float] = {}
    for name in nx.topological_sort(graph):
        until_ready[name] = max((until_ready[source] for source in graph.pred[name]), default=0)
        if name in layers:
            until_ready[name] += layers[name].latency[0]
    return np.full_like(next(iter(layers.values())).latency, max(until_ready.values()))


def _sum(arrays: Iterable[Floats]) -> Floats:
    return np.sum(list(arrays), axis=0)
