"""Named hardware to start from."""

from collections.abc import Mapping
from typing import Final

from crossbar.errors import unknown
from crossbar.hardware.spec import Hardware

PRESETS: Final[Mapping[str, Mapping[str, object]]] = {
    "ideal": {},
    # Round figures of a plausible size, not a measured device.
    "realistic": {
        "cell.levels": 32,
        "cell.programming_sigma": 0.03,
        "wire.r_row": 1.0,
        "wire.r_col": 1.0,
        "amplifier.gain": 1e4,
        "amplifier.bandwidth": 50e6,
        "amplifier.offset_sigma": 2e-4,
    },
}


def preset(name: str) -> Hardware:
    """The hardware called `name`."""
    if name.lower() not in PRESETS:
        raise unknown("hardware preset", name, PRESETS)
    return Hardware().set(PRESETS[name.lower()])


def as_hardware(hardware: Hardware | str) -> Hardware:
    """`hardware` itself, or the preset of that name."""
    return preset(hardware) if isinstance(hardware, str) else hardware
