"""The interface of a readout: the kind of circuit between a layer's arrays and its neurons."""

from abc import ABC, abstractmethod
from collections.abc import Set
from typing import TYPE_CHECKING

from crossbar.circuit.circuit import Circuit
from crossbar.circuit.layer import LayerCircuit, SignalPath
from crossbar.circuit.readouts.plan import LayerPlan
from crossbar.circuit.readouts.unknowns import LayerDynamics, Unknowns
from crossbar.circuit.reads.drawn_arrays import DrawnArrays
from crossbar.errors import InputError
from crossbar.hardware.styles import CircuitStyle

if TYPE_CHECKING:
    from crossbar.circuit.readouts.drawing import CircuitDrawing


class Readout(CircuitStyle, ABC):
    """Only `layer` is needed. With it, both engines, the netlist and PyTorch's gradients work."""

    @abstractmethod
    def layer(self, plan: LayerPlan) -> LayerCircuit:
        """The parts round one layer's arrays, with their values."""

    def dynamics(
        self, layer: LayerCircuit, arrays: DrawnArrays, in_use: Set[SignalPath], unknowns: Unknowns
    ) -> LayerDynamics:
        """The differential equations of one of its layers, for loops that do not settle.

        Args:
            in_use: the paths that their arrays are switched to.
            unknowns: gives the layer places for its own.
        """
        raise InputError(
            f"the native engine has no transient of circuit.style = {self}; clock the loop slowly "
            "enough for it to settle, or use ngspice"
        )

    def drawing(self) -> "type[CircuitDrawing] | None":
        """What draws its schematic, if anything does. Import it here, as it needs matplotlib."""
        return None


def readout_of(circuit: Circuit) -> Readout:
    """The readout that made the circuit's layers."""
    assert isinstance(circuit.readout, Readout)
    return circuit.readout
