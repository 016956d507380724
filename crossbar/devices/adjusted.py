"""A device with the general effects that hardware settings add to any kind of cell."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from crossbar.devices.base import Behaviour, Device, Draws
from crossbar.devices.drift import power_law_drift
from crossbar.devices.laws import CurrentLaw
from crossbar.errors import InputError
from crossbar.numeric import Floats, finite


@dataclass(frozen=True, eq=False)
class AdjustedDevice(Device):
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

    def write(self, target: Floats, draws: Draws) -> Floats:
        if not self.defines("write"):
            return target
        g = target
        if self.tolerance:
            g = g / (1 + self.tolerance * draws.uniform("tolerance"))
        if self.programming_sigma:
            g = g + self.programming_sigma * target * draws.normal("programming")
        if self.base.defines("write"):
            written = self._checked("write", self.base.write(target, draws), target)
            g = g + self.error_scale * (written - target)
        if self.spread is not None:
            conductances, sigmas = self.spread[np.argsort(self.spread[:, 0])].T
            g = g + np.interp(target, conductances, sigmas) * draws.normal("device")
        return np.maximum(g, 0)

    def age(self, written: Floats, target: Floats, seconds: float, draws: Draws) -> Floats:
        if not self.base.defines("age"):
            return power_law_drift(written, seconds, self.drift_nu, self.drift_sigma, draws)
        aged = self._checked("age", self.base.age(written, target, seconds, draws), written)
        aged = np.maximum(aged, 0)
        if self.drift_scale == 1:
            return aged
        # Scaling the logarithm of the change multiplies the exponent of a power law.
        ratio = np.divide(aged, written, out=np.ones_like(aged), where=written > 0)
        return np.where(written > 0, written * ratio**self.drift_scale, self.drift_scale * aged)

    def read_noise(self, written: Floats, seconds: float) -> Floats | float:
        if not self.base.defines("read_noise"):
            return self.read_sigma
        # An open cell has no noise, whatever a formula makes of its conductance.
        with np.errstate(divide="ignore", invalid="ignore"):
            sigma = np.asarray(self.base.read_noise(written, seconds))
        if sigma.shape == written.shape:
            sigma = np.where((written == 0) & ~np.isfinite(sigma), 0, sigma)
        return self.noise_scale * np.abs(self._checked("read_noise", sigma, written))

    def current(self, volts: Floats, g: Floats) -> Floats:
        return self.law.current(volts, g)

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

    def _checked(self, method: Behaviour, result: ArrayLike, cells: Floats) -> Floats:
        """What a method of the base returned, as a finite number for each of the cells."""
        what = f"the result of {self.base}.{method}"
        values = finite(result, what)
        if values.shape not in ((), cells.shape):
            raise InputError(f"{what} has shape {values.shape}, but the cells {cells.shape}")
        return np.broadcast_to(values, cells.shape)
