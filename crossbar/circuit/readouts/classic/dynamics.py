"""The differential equations of a classic layer."""

from collections.abc import Mapping

import numpy as np

from crossbar.arrays.model import Side
from crossbar.circuit.layer import SignalPath
from crossbar.circuit.readouts.classic.layer import ClassicLayer, ClassicPath
from crossbar.circuit.readouts.unknowns import Unknowns
from crossbar.circuit.reads.drawn_arrays import DrawnArray, DrawnArrays, TerminatedArray, linearised
from crossbar.circuit.reads.junctions import solve_junctions
from crossbar.numeric import Floats


class ClassicDynamics:
    """A `LayerDynamics`. Its unknowns are the internal volts of its inverters and amplifiers.

    A terminal with capacitance behind a resistor is one more. Columns with no such resistor put
    their capacitance on the line at the amplifier's input, which is then an unknown too.
    """

    def __init__(self, layer: ClassicLayer, arrays: DrawnArrays, places: Unknowns) -> None:
        self._layer = layer
        self._inverters = {
            source: places.opamps(each.opamp, len(each)) for source, each in layer.inverters.items()
        }
        self._amplifiers = places.opamps(layer.amplifiers.opamp, layer.channels)
        self._lagging = {
            (path, side): places.terminals(path.array, side)
            for path in layer.paths
            for side in Side
            if path.array.line_capacitance(side) and _r_end(path, side)
        }
        self._line_farads = np.zeros(layer.channels)
        self._g_most = np.zeros(layer.channels)
        for path in layer.paths:
            if (path, Side.COLUMNS) in self._lagging:
                self._g_most[path.leads_to] += 1 / path.r_sense
            else:
                self._g_most[path.leads_to] += path.largest_load(layer.v_reference)
                self._line_farads[path.leads_to] += path.array.line_capacitance(Side.COLUMNS)
        self._lines = places.nodes(layer.channels) if self._line_farads.any() else None
        self._arrays = {path: self._terminated(path, arrays[path]) for path in layer.paths}
        self._linear_arrays = {
            path: self._terminated(path, linearised(arrays[path])) for path in layer.paths
        }

    def driven_volts(
        self, inputs: Mapping[str, Floats], unknowns: Floats
    ) -> Mapping[SignalPath, Floats]:
        return {
            path: path.by_row(
                unknowns[:, self._inverters[path.source]],
                path.drivers.volts(inputs[path.source]),
            )
            for path in self._layer.paths
        }

    def respond(
        self, inputs: Mapping[str, Floats], unknowns: Floats, drives: Floats, small_signal: bool
    ) -> tuple[Floats, Floats]:
        for source, at in self._inverters.items():
            inverters = self._layer.inverters[source]
            drive = inverters.offset - (1 - inverters.beta) * inputs[source][:, inverters.inputs]
            drives[:, at] = drive - inverters.feedback * unknowns[:, at]

        terminated = self._linear_arrays if small_signal else self._arrays
        driven = self.driven_volts(inputs, unknowns)
        on_rows = {
            path: self._at_terminals(path, Side.ROWS, driven[path], unknowns) for path in terminated
        }
        lines, amperes = self._on_lines(terminated, on_rows, unknowns, drives)
        amplifiers = self._layer.amplifiers
        internal_volts = unknowns[:, self._amplifiers]
        drives[:, self._amplifiers] = (
            amplifiers.offset - lines - internal_volts / amplifiers.opamp.gain
        )

        watts = np.zeros(len(unknowns))
        for path, terminated_array in terminated.items():
            own_lines = lines[:, path.leads_to]
            on_columns = self._at_terminals(path, Side.COLUMNS, own_lines, unknowns)
            supplied = terminated_array.driven_current(on_rows[path], on_columns)
            watts += (driven[path] * supplied).sum(axis=1)
            if (path, Side.ROWS) in self._lagging:
                self._charge(path, Side.ROWS, driven[path] - on_rows[path], -supplied, drives)
            if (path, Side.COLUMNS) in self._lagging:
                sensed = terminated_array.sensed_current(on_rows[path], on_columns)
                self._charge(path, Side.COLUMNS, own_lines - on_columns, sensed, drives)
        return internal_volts + amplifiers.opamp.r_out * amperes, watts

    def _on_lines(
        self,
        terminated: Mapping[ClassicPath, TerminatedArray],
        on_rows: Mapping[ClassicPath, Floats],
        unknowns: Floats,
        drives: Floats,
    ) -> tuple[Floats, Floats]:
        """The volts at the amplifiers' inputs, and the amperes in their feedback resistors."""

        def inflow(lines: Floats) -> Floats:
            amperes = np.zeros_like(lines)
            for path, terminated_array in terminated.items():
                own_lines = lines[:, path.leads_to]
                if (path, Side.COLUMNS) in self._lagging:
                    on_columns = unknowns[:, self._lagging[path, Side.COLUMNS]]
                    amperes[:, path.leads_to] += (on_columns - own_lines) / path.r_sense
                else:
                    amperes[:, path.leads_to] += terminated_array.sensed_current(
                        on_rows[path], own_lines
                    )
            return amperes

        internal_volts = unknowns[:, self._amplifiers]
        r_loop = self._layer.amplifiers.r_loop
        if self._lines is None:
            lagging = [unknowns[:, at] for at in self._lagging.values()]
            scale = np.abs(np.hstack([*on_rows.values(), *lagging])).max(axis=1)
            return solve_junctions(inflow, self._g_most, internal_volts, r_loop, scale)
        lines = unknowns[:, self._lines]
        amperes = (lines - internal_volts) / r_loop
        drives[:, self._lines] = (inflow(lines) - amperes) / self._line_farads
        return lines, amperes

    def _at_terminals(
        self, path: ClassicPath, side: Side, outside: Floats, unknowns: Floats
    ) -> Floats:
        """The volts that the path's array sees on one side, given those beyond its resistors."""
        return unknowns[:, self._lagging[path, side]] if (path, side) in self._lagging else outside

    def _charge(
        self, path: ClassicPath, side: Side, volts: Floats, amperes: Floats, drives: Floats
    ) -> None:
        """Set terminals' drives, from the volts on their resistors and the array's amperes."""
        charging = volts / _r_end(path, side) + amperes
        drives[:, self._lagging[path, side]] = charging / path.array.line_capacitance(side)

    def _terminated(self, path: ClassicPath, read: DrawnArray) -> TerminatedArray:
        """The resistor of a lagging terminal is left out of it."""
        ohms = {side: 0.0 if (path, side) in self._lagging else _r_end(path, side) for side in Side}
        return TerminatedArray(
            path, read, ohms[Side.ROWS], np.full(len(path.leads_to), ohms[Side.COLUMNS])
        )


def _r_end(path: ClassicPath, side: Side) -> float:
    return path.drivers.r_series if side is Side.ROWS else path.r_sense
