"""Other simulators' fits to published device measurements, with their credit.

The coefficients are from CrossSim 3.2 (simulator/devices/custom) and aihwkit 1.1
(inference/noise), and the wire resistances are computed from NeuroSim 1.3 (Param.cpp).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final, Literal

import numpy as np

from crossbar.numeric import Floats

DeviceName = Literal["rram-milo", "rram-wan", "pcm-joshi", "pcm-nandakumar"]

DRIFT_ONSET = 20.0
"""Seconds from the programming pulse to the moment at which a conductance is defined."""
_PCM_G_MAX = 25e-6
_PCM_READ = 250e-9


@dataclass(frozen=True)
class Device:
    """A cell technology.

    Attributes:
        g_min, g_max: the range of the fit, in siemens.
        spread: the programming error's deviation as a polynomial of the conductance, both in µS.
    """

    credit: str
    g_min: float
    g_max: float
    spread: tuple[float, ...]

    def sigma(self, g: Floats) -> Floats:
        """Deviation of the programming error in siemens, for conductances in siemens."""
        return np.asarray(np.polynomial.polynomial.polyval(g * 1e6, self.spread) * 1e-6, float)


DEVICES: Final[Mapping[str, Device]] = {
    "rram-milo": Device(
        "RRAM: CrossSim's fit to Milo et al., IRPS 2021", 50e-6, 225e-6, (4.782321, -0.009107)
    ),
    "rram-wan": Device(
        "RRAM at 1 s: CrossSim's fit to Wan et al., Nature 2022",
        0.0,
        39.26e-6,
        (1.053, 0.2374, -0.01167, 1.536e-4),
    ),
    "pcm-joshi": Device(
        "PCM: CrossSim's fit to Joshi et al., Nat. Commun. 2020",
        0.25e-6,
        25e-6,
        (0.28639, 0.075857, -0.0017877),
    ),
    "pcm-nandakumar": Device(
        "PCM with drift and read noise: aihwkit's fit to Nandakumar et al., ICECS 2019",
        0.0,
        _PCM_G_MAX,
        (0.26348, 1.9650 / 25, -1.1731 / 25**2),
    ),
}
AGEING: Final = "pcm-nandakumar"
"""The one device whose fit has drift and read noise."""

WIRE_OHMS: Final[Mapping[int, float]] = {
    130: 0.16,
    90: 0.29,
    65: 0.30,
    45: 0.49,
    32: 0.73,
    22: 1.06,
    14: 2.03,
    7: 3.53,
}
"""Ohms a cell by technology node in nm, at a pitch of two wire widths."""


def pcm_drift(g: Floats) -> tuple[Floats, Floats]:
    """Mean and deviation of the drift exponent, for conductances in siemens."""
    log = np.log(np.maximum(g / _PCM_G_MAX, 1e-9))
    return np.clip(0.0244 - 0.0155 * log, 0.049, 0.1), np.clip(-0.0059 - 0.0125 * log, 0.008, 0.045)


def pcm_read_sigma(g: Floats, seconds: float) -> Floats:
    """Relative 1/f read noise, `seconds` after programming, for conductances in siemens."""
    level = np.minimum(0.0088 / np.maximum(g / _PCM_G_MAX, 1e-9) ** 0.65, 0.2)
    return level * np.sqrt(np.log((seconds + DRIFT_ONSET + _PCM_READ) / (2 * _PCM_READ)))
