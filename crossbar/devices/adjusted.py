"""A device with the general effects that hardware settings add to any kind of cell."""

from dataclasses import dataclass

import numpy as np

from crossbar.devices.base import Behaviour, CellDraws, Device
from crossbar.devices.drift import power_law_drift
from crossbar.devices.laws import CurrentLaw
from crossbar.devices.published import FittedErrors
from crossbar.errors import InputError
from crossbar.numeric import Floats, finite
from crossbar.tensors import Array, interpolated, namespace


@dataclass(frozen=True, eq=False)
class AdjustedDevice:
    """What a chip's cells are made of. The attributes are the `cell` settings of those names.

    Attributes:
        base: the user's device, a published one, or the ideal one. The three scales multiply
            its effects alone.
        spread: (points, 2), conductances and the deviation of their programming error.
        own_law: that of `cell.v0` or `cell.iv`, in place of the base's.
    """

    base: Device
    error_scale: float
    drift_scale: float
    noise_scale: float
    tolerance: float
    programming_sigma: float
    spread: Floats | None
    drift_nu: float
    drift_sigma: float
    read_sigma: float
    own_law: CurrentLaw | None

    def write(self, target: Array, draws: CellDraws) -> Array:
        """As `Device.write`. Here and below, the cells are a stack or one tile."""
        if not self.defines("write"):
            return target
        g = target
        if self.tolerance:
            g = g / (1 + self.tolerance * draws.uniform("tolerance"))
        if self.programming_sigma:
            g = g + self.programming_sigma * target * draws.normal("programming")
        if self.base.defines("write"):
            g = g + self.error_scale * (self._of_base("write", [target], draws=draws) - target)
        if self.spread is not None:
            conductances, sigmas = self.spread[np.argsort(self.spread[:, 0])].T
            g = g + interpolated(target, conductances, sigmas) * draws.normal("device")
        return g.clip(min=0)

    def age(self, written: Array, target: Array, seconds: float, draws: CellDraws) -> Array:
        if not self.base.defines("age"):
            return power_law_drift(written, seconds, self.drift_nu, self.drift_sigma, draws)
        aged = self._of_base("age", [written, target], seconds, draws=draws).clip(min=0)
        if self.drift_scale == 1:
            return aged
        # Scaling the logarithm of the change multiplies the exponent of a power law.
        xp = namespace(written)
        ratio = aged / xp.where(written > 0, written, 1.0)
        return xp.where(written > 0, written * ratio**self.drift_scale, self.drift_scale * aged)

    def read_noise(self, written: Array, seconds: float) -> Array | float:
        if not self.base.defines("read_noise"):
            return self.read_sigma
        return self.noise_scale * abs(self._of_base("read_noise", [written], seconds))

    @property
    def law(self) -> CurrentLaw:
        return self.own_law or self.base.law

    def defines(self, behaviour: Behaviour) -> bool:
        settings = {
            "write": (self.tolerance, self.programming_sigma, self.spread is not None),
            "age": (self.drift_nu, self.drift_sigma),
            "read_noise": (self.read_sigma,),
            "current": (self.own_law,),
        }
        return any(settings[behaviour]) or self.base.defines(behaviour)

    def _of_base(
        self, method: Behaviour, cells: list[Array], *more: float, draws: CellDraws | None = None
    ) -> Array:
        """What a method of the base gives. A user's own gets one tile at a time, in NumPy."""
        if isinstance(self.base, FittedErrors):
            return getattr(self.base, method)(*cells, *more, *([draws] if draws else []))
        shape = cells[0].shape
        tiles = zip(*(each.reshape(-1, *shape[-2:]) for each in cells), strict=True)
        results = [
            self._of_one_tile(method, *own, *more, *([draws.tiles[index]] if draws else []))
            for index, own in enumerate(tiles)
        ]
        return np.reshape(results, shape)

    def _of_one_tile(self, method: Behaviour, cells: Floats, *more: object) -> Floats:
        """The result of a user's method, checked to be a finite number for each of the cells."""
        if method == "read_noise":
            # An open cell has no noise, whatever a formula makes of its conductance.
            with np.errstate(divide="ignore", invalid="ignore"):
                result = np.asarray(getattr(self.base, method)(cells, *more))
            if result.shape == cells.shape:
                result = np.where((cells == 0) & ~np.isfinite(result), 0, result)
        else:
            result = getattr(self.base, method)(cells, *more)
        what = f"the result of {self.base}.{method}"
        values = finite(result, what)
        if values.shape not in ((), cells.shape):
            raise InputError(f"{what} has shape {values.shape}, but the cells {cells.shape}")
        return np.broadcast_to(values, cells.shape)
