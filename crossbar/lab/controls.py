"""The hardware that the page offers: its sliders, its two circuits, and cells that can learn."""

from collections.abc import Callable, Mapping
from typing import Final, NamedTuple

from crossbar.errors import InputError, unknown
from crossbar.hardware.spec import Hardware
from crossbar.numeric import engineering

STYLES: Final[Mapping[str, str]] = {
    "transimpedance": "Cell pairs and TIAs",
    "classic": "Classic, with inverters",
}
"""The title of each `circuit.style`."""
PULSED_CELLS: Final[Mapping[str, str]] = {
    "ideal": "Ideal: equal steps",
    "pulsed-gokmen": "Noisy, symmetric steps",
    "pulsed-ecram": "ECRAM",
    "pulsed-rram": "RRAM",
}
"""The title of each preset on which a network can learn."""
UPDATES: Final[Mapping[str, str]] = {
    "stochastic": "Random pulse trains",
    "mixed-precision": "Mixed precision",
    "manhattan": "One pulse, by the sign",
    "tiki-taka": "Tiki-Taka",
}
AROUND_THE_CELLS = ("wire", "gain", "offset")
"""The sliders that apply to a chip that learns, whose cells have errors of their own."""


class Slider(NamedTuple):
    """One control of the hardware.

    Attributes:
        key: the hardware key that it sets.
        stops: its values in SI units, from the ideal one to the worst.
        spell: writes a value as its label.
    """

    title: str
    key: str
    stops: tuple[float, ...]
    spell: Callable[[float], str]
    help: str


def _percent(share: float) -> str:
    return f"{100 * share:g} %"


SLIDERS: Final[Mapping[str, Slider]] = {
    "wire": Slider(
        "Wire resistance",
        "wire.r",
        (0, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4),
        lambda ohms: engineering(ohms, "Ω"),
        "Ohms between neighbouring cells. The current loses voltage along the wires (IR drop), so "
        "the weights of cells far from the drivers and the amplifiers fade.",
    ),
    "error": Slider(
        "Device error",
        "cell.programming_sigma",
        (0, 0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1),
        _percent,
        "Each cell misses its target by a random share of it; this is one standard deviation.",
    ),
    "levels": Slider(
        "Conductance levels",
        "cell.levels",
        (0, 256, 128, 64, 32, 16, 8, 6, 4, 3, 2),
        lambda count: f"{count:g}" if count else "any",
        "A cell takes only so many values between 10 and 100 µS, and weights are rounded to them.",
    ),
    "gain": Slider(
        "Amplifier gain",
        "amplifier.gain",
        (1e9, 1e6, 1e5, 1e4, 3e3, 1e3, 300, 100, 30, 10, 3),
        lambda gain: engineering(gain, "").strip(),
        "With too little open-loop gain, an amplifier no longer holds its column at 0 V.",
    ),
    "offset": Slider(
        "Amplifier offset",
        "amplifier.offset_sigma",
        (0, 1e-5, 1e-4, 3e-4, 1e-3, 2e-3, 5e-3, 1e-2, 2e-2, 5e-2, 0.1),
        lambda volts: engineering(volts, "V"),
        "Each amplifier and comparator sees a small random voltage that is not there; this is "
        "one standard deviation.",
    ),
}


def settings_at(stops: Mapping[str, int]) -> dict[str, object]:
    """The hardware keys that the sliders set at these stops."""
    settings: dict[str, object] = {}
    for name, stop in stops.items():
        if name not in SLIDERS:
            raise unknown("slider", name, SLIDERS)
        slider = SLIDERS[name]
        if not 0 <= stop < len(slider.stops):
            raise InputError(f"the slider {name} has no stop {stop}")
        if stop:  # the first is ideal
            settings[slider.key] = slider.stops[stop]
    return settings


def hardware_at(stops: Mapping[str, int], style: str) -> Hardware:
    """Ideal hardware in that style, but for the sliders that stand at these stops."""
    return Hardware().set(settings_at(stops) | {"circuit.style": style})


def stops_in_words(stops: Mapping[str, int]) -> str:
    """`wire resistance 5 Ω, device error 3 %`."""
    moved = [
        f"{slider.title.lower()} {slider.spell(slider.stops[stops[name]])}"
        for name, slider in SLIDERS.items()
        if stops.get(name)
    ]
    return ", ".join(moved) or "ideal parts"
