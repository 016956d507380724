"""The equations of a classic layer once it has settled, from the values of its parts."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from crossbar.circuit.classic import ClassicLayer, Inverters
from crossbar.circuit.reads.junctions import solve_junctions
from crossbar.circuit.reads.opamps import MAX_RAIL_PASSES, at_rails, settled_poles, tia_thevenin
from crossbar.circuit.reads.ports import Port, ReadArrays
from crossbar.errors import SimulationError
from crossbar.numeric import Floats


class LineState(NamedTuple):
    """Volts, each (batch, channels): on the lines, and at the amplifiers' poles and outputs."""

    lines: Floats
    poles: Floats
    outputs: Floats


def inverter_equations(inverters: Inverters, inputs: Floats) -> tuple[Floats, Floats]:
    """The drive and the feedback of `settled_poles`, for the layer's input volts."""
    beta = inverters.beta
    drive = inverters.offset - (1 - beta) * inputs[:, inverters.inputs]
    return drive, beta + 1 / inverters.opamp.gain


class SettledClassic:
    """A whole layer. The methods take its input volts by source, each (batch, inputs)."""

    def __init__(self, layer: ClassicLayer, arrays: ReadArrays) -> None:
        self.description = layer
        self._g_most = layer.largest_load
        self._ports = [
            Port(
                path, arrays[path], path.drivers.r_series, np.full(len(path.channel), path.r_sense)
            )
            for path in layer.paths
        ]

    @property
    def is_linear(self) -> bool:
        """Whether one linear map holds for as long as no op-amp reaches its rail."""
        return all(port.array.is_reducible for port in self._ports)

    def net_volts(self, inputs: Mapping[str, Floats]) -> Floats:
        """The amplifiers' outputs, (batch, channels)."""
        return self._with_rails(self._row_volts(inputs)).outputs

    def power(self, inputs: Mapping[str, Floats]) -> list[Floats]:
        """The watts into each path's array, each (batch,)."""
        row_volts = self._row_volts(inputs)
        return self._watts(row_volts, self._with_rails(row_volts).lines)

    def read(self, inputs: Mapping[str, Floats]) -> tuple[Floats, Floats]:
        """`net_volts` and the watts of all paths, (batch,), from one solve."""
        row_volts = self._row_volts(inputs)
        state = self._with_rails(row_volts)
        return state.outputs, np.sum(self._watts(row_volts, state.lines), axis=0)

    def _watts(self, row_volts: list[Floats], lines: Floats) -> list[Floats]:
        return [
            (volts * port.driven_current(volts, lines[:, path.channel])).sum(axis=1)
            for path, port, volts in zip(
                self.description.paths, self._ports, row_volts, strict=True
            )
        ]

    def unclamped(self, inputs: Mapping[str, Floats]) -> tuple[dict[str, Floats], LineState]:
        """The inverters' outputs by source, and the lines, if there were no rails."""
        inverted = {}
        for source, inverters in self.description.inverters.items():
            drive, feedback = inverter_equations(inverters, inputs[source])
            inverted[source] = drive / feedback
        row_volts = self._on_rows(inputs, inverted)
        return inverted, self._solve(
            row_volts, np.zeros((len(row_volts[0]), self.description.channels))
        )

    def _row_volts(self, inputs: Mapping[str, Floats]) -> list[Floats]:
        inverted = {
            source: settled_poles(inverters.opamp, *inverter_equations(inverters, inputs[source]))
            for source, inverters in self.description.inverters.items()
        }
        return self._on_rows(inputs, inverted)

    def _on_rows(
        self, inputs: Mapping[str, Floats], inverted: Mapping[str, Floats]
    ) -> list[Floats]:
        return [
            path.row_volts(inputs[path.source], inverted[path.source])
            for path in self.description.paths
        ]

    def _with_rails(self, row_volts: list[Floats]) -> LineState:
        """A saturated amplifier loses its virtual ground, and its neighbours feel that too."""
        at_rail = np.zeros((len(row_volts[0]), self.description.channels))
        for _ in range(MAX_RAIL_PASSES):
            state = self._solve(row_volts, at_rail)
            assumed = at_rail
            at_rail = at_rails(self.description.amplifiers.opamp, state.poles)
            if np.array_equal(at_rail, assumed):
                return state
        raise SimulationError(
            "the native engine found no operating point with saturated amplifiers"
        )

    def _solve(self, row_volts: list[Floats], at_rail: Floats) -> LineState:
        amplifiers = self.description.amplifiers

        def inflow(lines: Floats) -> Floats:
            amperes = np.zeros_like(lines)
            for path, port, volts in zip(
                self.description.paths, self._ports, row_volts, strict=True
            ):
                amperes[:, path.channel] += port.sensed_current(volts, lines[:, path.channel])
            return amperes

        scale = np.max([np.abs(volts).max(axis=1) for volts in row_volts], axis=0)
        v_source, r_source = tia_thevenin(amplifiers, at_rail)
        lines, amperes = solve_junctions(inflow, self._g_most, v_source, r_source, scale)
        poles = lines - amplifiers.r_loop * amperes
        return LineState(lines, poles, poles + amplifiers.opamp.r_out * amperes)
