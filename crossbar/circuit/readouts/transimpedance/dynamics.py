"""The differential equations of a transimpedance layer."""

from collections.abc import Mapping, Set
from dataclasses import replace

import numpy as np

from crossbar.arrays.model import Side
from crossbar.circuit.layer import SignalPath
from crossbar.circuit.readouts.transimpedance.layer import TransimpedanceLayer, TransimpedancePath
from crossbar.circuit.readouts.unknowns import Unknowns
from crossbar.circuit.reads.drawn_arrays import DrawnArray, DrawnArrays, TerminatedArray, linearised
from crossbar.numeric import Floats


class TransimpedanceDynamics:
    """A `LayerDynamics`. Its unknowns are the internal volts of its TIAs and summing amplifiers.

    Args:
        in_use: the paths that their arrays are switched to.
    """

    def __init__(
        self,
        layer: TransimpedanceLayer,
        arrays: DrawnArrays,
        in_use: Set[SignalPath],
        places: Unknowns,
    ) -> None:
        self._layer = layer
        self._terms = [bank.terms for bank in layer.banks]
        self._tias = {
            path: places.opamps(path.sensors.opamp, len(path.sensors)) for path in layer.paths
        }
        self._summers = places.opamps(layer.summing.opamp, layer.channels)
        self._terminals = {
            (path, side): places.terminals(path.array, side)
            for path in layer.paths
            for side in Side
            if path.array.line_capacitance(side)
        }
        used = [path for path in layer.paths if path in in_use]
        self._arrays = {path: _terminated(path, arrays[path]) for path in used}
        self._linear_arrays = {path: _terminated(path, linearised(arrays[path])) for path in used}

    def driven_volts(
        self, inputs: Mapping[str, Floats], unknowns: Floats
    ) -> Mapping[SignalPath, Floats]:
        return {path: path.drivers.volts(inputs[path.source]) for path in self._arrays}

    def respond(
        self, inputs: Mapping[str, Floats], unknowns: Floats, drives: Floats, small_signal: bool
    ) -> tuple[Floats, Floats]:
        batch = len(unknowns)
        terminated = self._linear_arrays if small_signal else self._arrays
        watts = np.zeros(batch)
        tia_outputs = []
        for path in self._layer.paths:
            # A TIA that is switched off its line carries no current.
            amperes = np.zeros((batch, len(path.sensors)))
            if path in terminated:
                drivers = replace(path.drivers, dac=None) if small_signal else path.drivers
                driven = drivers.volts(inputs[path.source])
                amperes, supplied = self._through_array(
                    path, terminated[path], driven, unknowns, drives
                )
                watts += (driven * supplied).sum(axis=1)
            volts = self._through_tias(path, amperes, unknowns, drives)
            tia_outputs.append(
                path.sensors.adc_inputs(volts) if small_signal else path.sensors.converted(volts)
            )

        internal_volts = unknowns[:, self._summers]
        summing = self._layer.summing
        settled, feedthrough = summing.sums.linear_parts(
            zip(self._terms, tia_outputs, strict=True), batch
        )
        drives[:, self._summers] = summing.feedback * (
            settled / summing.output_share - internal_volts
        )
        return summing.output_share * internal_volts + feedthrough, watts

    def _through_tias(
        self, path: TransimpedancePath, amperes: Floats, unknowns: Floats, drives: Floats
    ) -> Floats:
        """The TIAs' output volts. This sets their `drives`."""
        tias = path.sensors
        at = self._tias[path]
        internal_volts = unknowns[:, at]
        v_minus = internal_volts + tias.r_loop * amperes
        drives[:, at] = tias.offset - v_minus - internal_volts / tias.opamp.gain
        return internal_volts + tias.opamp.r_out * amperes

    def _through_array(
        self,
        path: TransimpedancePath,
        terminated_array: TerminatedArray,
        driven: Floats,
        unknowns: Floats,
        drives: Floats,
    ) -> tuple[Floats, Floats]:
        """The amperes into the TIAs, and into the array. This sets the terminals' `drives`."""
        # Each side has sources behind resistors: the drivers, or the TIAs' internal nodes.
        sources = {path.driven: driven, path.sensed: unknowns[:, self._tias[path]]}
        ohms: dict[Side, Floats | float] = {
            path.driven: path.drivers.r_series,
            path.sensed: path.r_sense + path.sensors.r_loop,
        }
        lagging = [side for side in Side if (path, side) in self._terminals and np.any(ohms[side])]
        volts = sources | {side: unknowns[:, self._terminals[path, side]] for side in lagging}
        supplied = terminated_array.driven_current(volts[path.driven], volts[path.sensed])
        sensed = terminated_array.sensed_current(volts[path.driven], volts[path.sensed])

        outflow = {path.driven: -supplied, path.sensed: sensed}
        for side in lagging:
            to_source = (volts[side] - sources[side]) / ohms[side]
            farads = path.array.line_capacitance(side)
            drives[:, self._terminals[path, side]] = (outflow[side] - to_source) / farads
            outflow[side] = to_source
        return outflow[path.sensed], supplied


def _terminated(path: TransimpedancePath, read: DrawnArray) -> TerminatedArray:
    """A terminal with capacitance is an unknown of its own, so its resistor is left out here."""
    r_driven = 0.0 if path.array.line_capacitance(path.driven) else path.drivers.r_series
    r_sensed = path.r_sense + path.sensors.r_loop
    if path.array.line_capacitance(path.sensed):
        r_sensed = np.zeros(len(path.sensors))
    return TerminatedArray(path, read, r_driven, r_sensed)
