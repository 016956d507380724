"""A linear layer as matrices, which the native solvers work out once and PyTorch then applies.

The *transfer* of an array is (rows + 1, columns): the amperes into its TIAs for a volt on each
row, and then those that flow anyway. It is exact for any wires.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from crossbar.analog.ports import ReadArrays, read_arrays
from crossbar.analog.transimpedance import SettledPath, SummingEquations
from crossbar.circuit.stages import Drivers
from crossbar.circuit.transimpedance import TransimpedanceLayer, TransimpedancePath
from crossbar.networks.links import ALL
from crossbar.numeric import Floats
from crossbar.threads import threaded
from crossbar.torch.stages import (
    CouplingStage,
    DriverStage,
    SummingStage,
    TiaStage,
    quantised,
    straight_through,
)

_CELLS_AT_ONCE = 2**19
"""Of the arrays whose terminal equivalents are held at one time."""


def on_device(device: torch.device, values: np.ndarray) -> Tensor:
    """A copy of the array, in its own precision."""
    return torch.tensor(np.ascontiguousarray(values), device=device)


class Supply:
    """The power that a layer's drivers deliver while no amplifier is at its rail."""

    def __init__(self, device: torch.device) -> None:
        self._tensor = partial(on_device, device)
        # Arrays with the same rows share one matrix: the amperes of them all, as a transfer.
        self._amperes: dict[tuple[bytes, int | None], Tensor] = {}
        self._drivers: dict[tuple[bytes, int | None], DriverStage] = {}

    def add(self, drivers: Drivers, amperes: Floats) -> None:
        key = (drivers.inputs.tobytes(), drivers.bit)
        self._amperes[key] = self._tensor(amperes) + self._amperes.get(key, 0)
        self._drivers[key] = DriverStage(drivers, self._tensor)

    def watts(self, inputs: Tensor) -> float:
        """Summed over a batch of the layer's input volts."""
        total = 0.0
        for key, amperes in self._amperes.items():
            driven = self._drivers[key](inputs)
            total += float((driven * (driven @ amperes[:-1] + amperes[-1])).sum())
        return total


class LinearLayer(ABC):
    """A transimpedance layer of linear cells without their read noise.

    Attributes:
        matrices: all that depends on the cells. `volts` is given them, so that they can carry a
            gradient.
    """

    matrices: list[Tensor]

    def __init__(self, layer: TransimpedanceLayer, device: torch.device) -> None:
        tensor = partial(on_device, device)
        equations = SummingEquations(layer.summing)
        self._summing = SummingStage(equations, tensor)
        self._drivers = [DriverStage(path.drivers, tensor) for path in layer.paths]
        self._tias = [TiaStage(path.tias, tensor) for path in layer.paths]
        self._couplings = [CouplingStage(coupling, tensor) for coupling in equations.couplings]

    @abstractmethod
    def volts(self, inputs: Tensor, matrices: Sequence[Tensor]) -> Tensor:
        """The summing amplifiers' outputs, for the layer's input volts (batch, inputs)."""

    @abstractmethod
    def weighted(self, path: int, transfer: Tensor, gradients: Sequence[Tensor]) -> Tensor:
        """Σ gradient · matrix, over what one path with this transfer puts into the `matrices`."""

    def sensed_ends(self, path: int) -> tuple[Tensor, Tensor]:
        """The ohms and the volts at which the columns of a path end."""
        return self._tias[path].r_sensed, self._tias[path].v_input


class FoldedLayer(LinearLayer):
    """All arrays and amplifiers as one transfer, where no ADC and no rail comes between them."""

    def __init__(
        self,
        layer: TransimpedanceLayer,
        device: torch.device,
        dtype: torch.dtype,
        supply: Supply | None,
    ) -> None:
        super().__init__(layer, device)
        self._dac = layer.paths[0].drivers.dac
        (source,) = layer.sources.values()
        self._constant_row = source.wiring.shape[1]
        # The two columns of a pair nearly cancel, so this is summed in double precision.
        shape = (self._constant_row + 1, layer.channels)
        folded = torch.zeros(shape, dtype=torch.float64, device=device)
        summing = self._summing
        folded[-1] = summing.unclamped(summing.idle_drive, summing.idle_feedthrough, ALL)
        for path, amperes in enumerate(_transfers(layer.paths, supply)):
            rows, channels, part = self._part(path, on_device(device, amperes))
            folded[rows, channels] += part
        self.matrices = [folded.to(dtype)]

    @staticmethod
    def suits(layer: TransimpedanceLayer) -> bool:
        converts = any(path.adc or path.drivers.bit is not None for path in layer.paths)
        return not (converts or any(opamp.clamps for opamp in layer.opamps))

    def volts(self, inputs: Tensor, matrices: Sequence[Tensor]) -> Tensor:
        (folded,) = matrices
        if self._dac:
            inputs = quantised(inputs, self._dac)
        return torch.addmm(folded[-1], inputs.to(folded.dtype), folded[:-1])

    def weighted(self, path: int, transfer: Tensor, gradients: Sequence[Tensor]) -> Tensor:
        rows, channels, part = self._part(path, transfer)
        return (part * gradients[0][rows, channels]).sum()

    def _part(self, path: int, transfer: Tensor) -> tuple[Tensor, slice, Tensor]:
        """The rows and the channels of the folded matrix that a path adds to, and what it adds."""
        tias = self._tias[path]
        coupling = self._couplings[path]
        volts = torch.cat([tias.volts_per_ampere * transfer[:-1], tias.unclamped(transfer[-1:])])
        inputs = self._drivers[path].inputs
        rows = torch.cat([inputs, inputs.new_tensor([self._constant_row])])
        return rows, coupling.channels, self._summing.unclamped(*coupling(volts), coupling.channels)


class TiledLayer(LinearLayer):
    """A transfer for each path, in double precision so that ADCs decide as in the engines."""

    def __init__(
        self, layer: TransimpedanceLayer, device: torch.device, supply: Supply | None
    ) -> None:
        super().__init__(layer, device)
        self._paths = layer.paths
        self._saturating: dict[int, SettledPath] = {}
        self.matrices = [on_device(device, each) for each in _transfers(layer.paths, supply)]

    def volts(self, inputs: Tensor, matrices: Sequence[Tensor]) -> Tensor:
        drive = self._summing.idle_drive.repeat(len(inputs), 1)
        feedthrough = self._summing.idle_feedthrough.repeat(len(inputs), 1)
        for path, transfer in enumerate(matrices):
            volts = self._tia_outputs(path, self._drivers[path](inputs), transfer)
            coupling = self._couplings[path]
            its_drive, its_feedthrough = coupling(self._tias[path].converted(volts))
            drive[:, coupling.channels] += its_drive
            feedthrough[:, coupling.channels] += its_feedthrough
        return self._summing.settled(drive, feedthrough)

    def weighted(self, path: int, transfer: Tensor, gradients: Sequence[Tensor]) -> Tensor:
        return (transfer * gradients[path]).sum()

    def _tia_outputs(self, path: int, driven: Tensor, transfer: Tensor) -> Tensor:
        tias = self._tias[path]
        amperes = torch.addmm(transfer[-1], driven, transfer[:-1])
        volts = tias.unclamped(amperes)
        is_saturated = tias.is_saturated(amperes.detach())
        reads = is_saturated.any(dim=1)
        if not reads.any():
            return volts
        # A TIA at its rail loses its virtual ground, so the native engine solves those reads.
        if path not in self._saturating:
            own = self._paths[path]
            self._saturating[path] = SettledPath(own, read_arrays([own], None)[own])
        solved = self._saturating[path].tia_outputs(driven[reads].numpy(force=True))
        exact = volts.detach().clone()
        exact[reads] = on_device(volts.device, solved)
        return straight_through(exact, volts * ~is_saturated)


def _transfers(paths: Sequence[TransimpedancePath], supply: Supply | None) -> Iterator[Floats]:
    """That of each path in turn. Each is also added to the `supply`, if there is one."""
    together = max(_CELLS_AT_ONCE // paths[0].array.g.size, 1)
    for start in range(0, len(paths), together):
        some = paths[start : start + together]
        solve = partial(_solved, read_arrays(some, None), supply is not None)
        # Many at a time: NumPy's threads and PyTorch's stall each other whenever they take turns.
        for path, (transfer, supplied) in zip(some, threaded(solve, some), strict=True):
            if supply and supplied is not None:
                supply.add(path.drivers, supplied)
            yield transfer


def _solved(
    arrays: ReadArrays, with_supply: bool, path: TransimpedancePath
) -> tuple[Floats, Floats | None]:
    """The transfer of a path, and if it is wanted that to the currents from its drivers."""
    settled = SettledPath(path, arrays[path])
    drives = _unit_drives(path)
    supplied = _affine(settled.unclamped_supply(drives)) if with_supply else None
    return _affine(settled.unclamped_current(drives)), supplied


def _unit_drives(path: TransimpedancePath) -> Floats:
    """A volt on each row in turn, and then on none."""
    rows = len(path.drivers.inputs)
    return np.eye(rows + 1, rows)


def _affine(responses: Floats) -> Floats:
    """The responses to `_unit_drives`, with the last one taken out of the others."""
    responses[:-1] -= responses[-1]
    return responses
