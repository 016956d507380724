"""Named hardware to start from."""

from collections.abc import Mapping
from typing import Final, NamedTuple

from crossbar.errors import InputError, unknown
from crossbar.hardware.devices import DEVICES, WIRE_OHMS
from crossbar.hardware.spec import Hardware


class Preset(NamedTuple):
    """Settings, and where their figures come from."""

    credit: str
    settings: Mapping[str, object]


PRESETS: Final[Mapping[str, Preset]] = {
    "ideal": Preset("No wire resistance, no noise, near-ideal amplifiers", {}),
    "realistic": Preset(
        "Round figures of a plausible size, not a measured device",
        {
            "cell.levels": 32,
            "cell.programming_sigma": 0.03,
            "wire.r_row": 1.0,
            "wire.r_col": 1.0,
            "amplifier.gain": 1e4,
            "amplifier.bandwidth": 50e6,
            "amplifier.offset_sigma": 2e-4,
        },
    ),
    "breadboard": Preset(
        "5 % E24 resistors, none for a zero weight, and round figures for general-purpose op-amps",
        {
            "cell.g_min": 0.0,
            "cell.series": 24,
            "cell.tolerance": 0.05,
            "array.v_read": 1.0,
            "amplifier.gain": 1e5,
            "amplifier.bandwidth": 1e6,
            "amplifier.slew_rate": 5e5,
            "amplifier.r_out": 75.0,
            "amplifier.rail": 10.0,
            "amplifier.offset_sigma": 1e-3,
            "amplifier.power": 0.03,
            "neuron.tau": 1e-3,
            "clock.period": 1e-3,
        },
    ),
    **{
        name: Preset(
            fit.credit, {"cell.device": name, "cell.g_min": fit.g_min, "cell.g_max": fit.g_max}
        )
        for name, fit in DEVICES.items()
    },
    **{
        f"{node}nm{suffix}": Preset(
            f"Wires {cell} at {node} nm, from NeuroSim's parameters",
            {"wire.r_row": round(ohms * along, 3), "wire.r_col": round(ohms * down, 3)},
        )
        for node, ohms in WIRE_OHMS.items()
        for suffix, cell, along, down in (
            ("", "of a passive array", 1, 1),
            ("-1t1r", "of 1T1R cells", 2, 6),
        )
    },
}


def preset(name: str) -> Hardware:
    """The hardware called `name`. Names joined by + apply in turn, as in `rram-milo+22nm`."""
    settings: dict[str, object] = {}
    for part in name.lower().replace(" ", "").split("+"):
        if part not in PRESETS:
            raise unknown("hardware preset", part, PRESETS)
        settings |= PRESETS[part].settings
    return Hardware().set(settings)


def as_hardware(hardware: Hardware | str) -> Hardware:
    """`hardware` itself, or the preset of that name."""
    if not isinstance(hardware, Hardware | str):
        raise InputError("hardware is a preset's name, or a Hardware such as Hardware().set({...})")
    return preset(hardware) if isinstance(hardware, str) else hardware
