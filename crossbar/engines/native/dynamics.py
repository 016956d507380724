"""The differential equations of a circuit's op-amps and line capacitances."""

from collections.abc import Set
from typing import NamedTuple

import numpy as np

from crossbar.circuit.cell_array import reads_of
from crossbar.circuit.circuit import Circuit
from crossbar.circuit.layer import SignalPath
from crossbar.circuit.parts import CLAMP
from crossbar.circuit.readouts.base import readout_of
from crossbar.circuit.readouts.unknowns import Unknowns
from crossbar.circuit.reads.drawn_arrays import DrawnArrays, drawn_arrays
from crossbar.circuit.timing import ticks_in_use, ticks_per_draw
from crossbar.engines.native.integrator import Rails
from crossbar.networks.stimulus import Stimulus
from crossbar.numeric import Floats

_NUDGE = 1e-4
"""The share of the read voltage over which the slope of nonlinear cells is taken."""


class Evaluation(NamedTuple):
    """What the unknowns and the neurons' outputs imply, for a batch of them.

    Attributes:
        rates: (batch, unknowns), volts a unit of time, before slew limits and clamps.
        nets: (batch, neurons), the volts from each neuron's amplifier.
        watts: (batch,), from the drivers, less what charges the lines.
    """

    rates: Floats
    nets: Floats
    watts: Floats


class AmplifierDynamics:
    """Everything between the neurons' outputs and their net inputs. Time is in ticks or τ.

    The unknowns are volts: the internal node of each op-amp, and the terminals of lines that have
    capacitance. `outputs` are the neurons' volts.

    Args:
        in_use: the paths that their arrays are switched to.

    Attributes:
        size: the number of unknowns.
        rails: the op-amps' clamps.
        is_affine: whether [rates, nets] = [unknowns, outputs] @ `gains` + `constant` exactly. If
            not, that is the small-signal circuit.
    """

    def __init__(self, circuit: Circuit, arrays: DrawnArrays, in_use: Set[SignalPath]) -> None:
        self._circuit = circuit
        places = Unknowns()
        self._layers = {
            name: readout_of(circuit).dynamics(layer, arrays, in_use, places)
            for name, layer in circuit.layers.items()
        }
        self._driven_terminals = {
            path: places.terminals(path.array, path.driven)
            for path in circuit.paths
            if path.array.line_capacitance(path.driven)
        }
        self.size = len(places)
        self._omega = np.array(places.omega) * circuit.time_unit
        self._slew = np.array(places.slew) * circuit.time_unit
        self.rails = Rails(np.array(places.limit), CLAMP * self._omega)
        self._rate_per_drive = np.where(self._omega, self._omega, circuit.time_unit)
        self.is_affine = all(
            path.array.cell_stack.is_linear and not (path.drivers.dac or path.adc)
            for path in circuit.paths
        )

        no_volts = np.zeros(self.size + circuit.network.size)
        self.constant, self.gains = self._differences(no_volts, 1.0, small_signal=True)

    def slope(self, unknowns: Floats, outputs: Floats, small_signal: bool) -> tuple[Floats, Floats]:
        """The unknowns' rates without the clamps, and the net volts.

        Args:
            unknowns, outputs: (..., size) and (..., neurons).
            small_signal: leave out nonlinear cells and converters, as for a Jacobian. Otherwise
                a circuit that has any takes a single moment, and not a batch.
        """
        if self.is_affine or small_signal:
            table = np.concatenate([unknowns, outputs], axis=-1) @ self.gains + self.constant
            rates = table[..., : self.size]
            nets = table[..., self.size :]
        else:
            response = self.respond(unknowns[None], outputs[None])
            rates = response.rates[0]
            nets = response.nets[0]
        # This is the inner loop of every transient, and np.clip is several times slower.
        return np.minimum(np.maximum(rates, -self._slew), self._slew), nets

    def tangent(self, unknowns: Floats, outputs: Floats) -> tuple[Floats, Floats]:
        """[rates, nets] at one moment, before slew limits and clamps, and their `gains` there."""
        volts = np.r_[unknowns, outputs]
        if self.is_affine:
            return volts @ self.gains + self.constant, self.gains
        nudge = _NUDGE * self._circuit.v_reference
        return self._differences(volts, nudge, small_signal=False)

    def _differences(
        self, volts: Floats, nudge: float, small_signal: bool
    ) -> tuple[Floats, Floats]:
        """[rates, nets] at `volts` = [unknowns, outputs], and their change for each volt more."""
        # The last row is not nudged.
        trials = volts + nudge * np.eye(len(volts) + 1, len(volts))
        response = self.respond(trials[:, : self.size], trials[:, self.size :], small_signal)
        table = np.hstack([response.rates, response.nets])
        return table[-1], (table[:-1] - table[-1]) / nudge

    def stays_linear(self, unknowns: Floats, interval: float) -> bool:
        """Whether a smooth run, (moments, size), keeps well clear of rails and slew limits."""
        is_slow = 2 * np.abs(np.diff(unknowns, axis=0)) < self._slew * interval
        return bool(is_slow.all() and (np.abs(unknowns) < 0.98 * self.rails.limit).all())

    def respond(self, unknowns: Floats, outputs: Floats, small_signal: bool = False) -> Evaluation:
        """The response to unknowns (batch, size) and outputs (batch, neurons)."""
        drives = np.zeros_like(unknowns)
        nets = np.zeros_like(outputs)
        watts = np.zeros(len(unknowns))
        for name, layer in self._layers.items():
            inputs = self._layer_inputs(name, outputs)
            net, own_watts = layer.respond(inputs, unknowns, drives, small_signal)
            nets[:, self._circuit.network.spans[name]] = net
            watts += own_watts
        return Evaluation(drives * self._rate_per_drive, nets, watts)

    def charge_lines(self, unknowns: Floats, outputs: Floats) -> float:
        """The joules that the drivers put into line capacitance, over consecutive moments of a run.

        Terminals that sit right at their drivers are no part of the equations, so this also
        brings them up to date in `unknowns`.
        """
        joules = 0.0
        if not self._driven_terminals:
            return joules
        for name, layer in self._layers.items():
            by_path = layer.driven_volts(self._layer_inputs(name, outputs), unknowns)
            for path, volts in by_path.items():
                farads = path.array.line_capacitance(path.driven)
                if not farads:
                    continue
                driven = volts * path.array.used_lines[path.driven]
                terminals = unknowns[:, self._driven_terminals[path]]
                if not path.drivers.r_series:
                    joules += farads * driven[0] @ (driven[0] - terminals[0])
                    terminals[:] = driven
                mean_volts = (driven[1:] + driven[:-1]) / 2
                joules += farads * np.vdot(mean_volts, np.diff(terminals, axis=0))
        return joules

    def _layer_inputs(self, name: str, outputs: Floats) -> dict[str, Floats]:
        spans = self._circuit.network.spans
        sources = self._circuit.layers[name].sources
        return {each: source.inputs(outputs[:, spans[each]]) for each, source in sources.items()}


class AmplifiersByTick:
    """The equations on each tick. They differ if two-way arrays turn, and with read noise.

    Args:
        stimulus: for its update order, and the read noise of its one probe if there is any.
    """

    def __init__(self, circuit: Circuit, stimulus: Stimulus) -> None:
        self._circuit = circuit
        self._stimulus = stimulus
        self._in_use = {path: ticks_in_use(circuit, path, stimulus) for path in circuit.paths}
        self._ticks_per_draw = ticks_per_draw(circuit, stimulus)
        self._use_draw(0)

    def on(self, tick: int) -> AmplifierDynamics:
        """Those of a tick, counted from the start of the recall."""
        draw = tick // self._ticks_per_draw if self._circuit.is_noisy else 0
        if draw != self._draw:
            self._use_draw(draw)
        in_sweep = tick % self._stimulus.ticks_per_sweep
        paths = frozenset(path for path, in_use in self._in_use.items() if in_use[in_sweep])
        if paths not in self._by_paths:
            self._by_paths[paths] = AmplifierDynamics(self._circuit, self._arrays, paths)
        return self._by_paths[paths]

    def _use_draw(self, draw: int) -> None:
        self._draw = draw
        reads = reads_of(self._stimulus.probe_numbers[0], draw)
        self._arrays = drawn_arrays(self._circuit.paths, reads)
        self._by_paths: dict[frozenset[SignalPath], AmplifierDynamics] = {}
