"""What the page offers: examples, networks and hardware, each within the workbench's limits."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import isqrt
from pathlib import Path
from typing import Any, Final, NamedTuple

import numpy as np
from scipy.linalg import hadamard

from crossbar.errors import InputError, unknown
from crossbar.files.alphabet import alphabet
from crossbar.files.scans import read_examples
from crossbar.hardware.spec import Hardware
from crossbar.learning.catalogue import RULES
from crossbar.learning.parameters import Rule, parameters, parsed, spelled
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns
from crossbar.report.methods import METHODS
from crossbar.report.summary import engineering

MAX_EXAMPLES = 500
MAX_PIXELS = 400
MAX_PRESENTATIONS = 150_000
"""Epochs times examples."""
_MOST: Final[Mapping[str, float]] = {"sweeps": 50, "duration": 100, "gain": 100}
_MOST_HIDDEN, _MOST_LAYERS = 128, 3

NETWORKS: Final[Mapping[str, tuple[str, Mapping[str, object]]]] = {
    "hopfield": ("Hopfield memory", {"storage": "projection"}),
    "little": ("Little memory", {"storage": "projection"}),
    "bam": ("Bidirectional memory (BAM)", {"storage": "projection"}),
    "lam": ("Linear associator (LAM)", {}),
    "olam": ("Optimal linear associator (OLAM)", {}),
    "perceptron": ("Perceptron", {"epochs": 500}),
    "adaline": ("Adaline", {"epochs": 500}),
    "backprop": ("Back-propagation", {"hidden": (8,), "epochs": 500}),
}
"""By rule: its title, and the settings that it starts with here."""

SMALL: Final[Mapping[str, Patterns]] = {
    "Two shapes of six pixels": Patterns(
        np.array([[1, -1, 1, -1, 1, -1], [1, 1, 1, -1, -1, -1]]), ("bar", "hook"), (3, 2)
    ),
    "XOR": Patterns(
        np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]), ("same", "differ", "differ", "same"), (1, 2)
    ),
}


class Slider(NamedTuple):
    """The hardware keys that it sets, and its stops from the ideal value to the worst."""

    title: str
    keys: tuple[str, ...]
    stops: tuple[float, ...]
    spell: Callable[[float], str]
    help: str


def _percent(share: float) -> str:
    return f"{100 * share:g} %"


SLIDERS: Final[Mapping[str, Slider]] = {
    "wire": Slider(
        "Wire resistance",
        ("wire.r_row", "wire.r_col"),
        (0, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4),
        lambda ohms: engineering(ohms, "Ω"),
        "Ohms between neighbouring cells. Cells far from the drivers and the amplifiers get less "
        "voltage, so their weights fade.",
    ),
    "error": Slider(
        "Device error",
        ("cell.programming_sigma",),
        (0, 0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1),
        _percent,
        "Each cell misses its target by a random share of it; this is one standard deviation.",
    ),
    "levels": Slider(
        "Conductance levels",
        ("cell.levels",),
        (0, 256, 128, 64, 32, 16, 8, 6, 4, 3, 2),
        lambda count: f"{count:g}" if count else "any",
        "A cell takes only so many values between 10 and 100 µS, and weights are rounded to them.",
    ),
    "gain": Slider(
        "Amplifier gain",
        ("amplifier.gain",),
        (1e9, 1e6, 1e5, 1e4, 3e3, 1e3, 300, 100, 30, 10, 3),
        lambda gain: engineering(gain, "").strip(),
        "With too little open-loop gain, an amplifier no longer holds its column at 0 V.",
    ),
    "offset": Slider(
        "Amplifier offset",
        ("amplifier.offset_sigma",),
        (0, 1e-5, 1e-4, 3e-4, 1e-3, 2e-3, 5e-3, 1e-2, 2e-2, 5e-2, 0.1),
        lambda volts: engineering(volts, "V"),
        "Each amplifier and comparator sees a small random voltage that is not there; this is "
        "one standard deviation.",
    ),
}


def hardware_at(stops: Mapping[str, int]) -> Hardware:
    """Ideal hardware, but for the sliders that stand at these stops."""
    settings: dict[str, object] = {}
    for name, stop in stops.items():
        if name not in SLIDERS:
            raise unknown("slider", name, SLIDERS)
        if not 0 <= stop < len(SLIDERS[name].stops):
            raise InputError(f"the slider {name} has no stop {stop}")
        if stop:  # the first is ideal
            settings |= dict.fromkeys(SLIDERS[name].keys, SLIDERS[name].stops[stop])
    return Hardware().set(settings)


def built_in(name: str, text: str) -> Patterns:
    """One of the small sets, or the characters of `text` in the typeface `name`."""
    if name in SMALL:
        return SMALL[name]
    return _checked(alphabet(name, "".join(dict.fromkeys("".join(text.upper().split())))))


def uploaded(path: Path) -> Patterns:
    """The examples in a file or a folder. Images that are too large are scaled to 7 by 9."""
    return _checked(read_examples(path, MAX_PIXELS))


def _checked(examples: Patterns) -> Patterns:
    if len(examples) > MAX_EXAMPLES or examples.size > MAX_PIXELS:
        raise InputError(
            f"{examples.source}: {len(examples)} examples of {examples.size} pixels; the workbench "
            f"takes {MAX_EXAMPLES} of {MAX_PIXELS}. For more, use 'crossbar train'"
        )
    width = max(k for k in range(1, isqrt(examples.size) + 1) if examples.size % k == 0)
    picture = examples.picture or (
        (examples.size // width, width) if width > 1 else (1, examples.size)
    )
    return replace(examples.as_bipolar(), picture=picture)


def trained(name: str, examples: Patterns, settings: Mapping[str, object]) -> Network:
    """The network that the rule makes of the examples."""
    if name not in NETWORKS:
        raise unknown("network", name, NETWORKS)
    rule = _rule(name)
    chosen = {**NETWORKS[name][1], **parsed(rule, settings)}
    _check_work(chosen, len(examples))
    if name != "bam":
        return rule(examples, **chosen)
    # Orthogonal partners, which disturb each other least. The first is all ones, and is left out.
    codes = hadamard(2 ** len(examples).bit_length())[1 : len(examples) + 1]
    return rule(examples, codes, **chosen)


def _check_work(settings: Mapping[str, Any], count: int) -> None:
    for key, most in {**_MOST, "epochs": MAX_PRESENTATIONS // count}.items():
        if not 0 < settings.get(key, most) <= most:
            raise InputError(f"{key} must be above 0, and can be at most {most:g} in the workbench")
    hidden = settings.get("hidden") or ()
    if len(hidden) > _MOST_LAYERS or sum(hidden) > _MOST_HIDDEN:
        raise InputError(
            f"hidden can be at most {_MOST_HIDDEN} neurons in {_MOST_LAYERS} layers here"
        )


def _rule(name: str) -> Rule:
    return next(rule for rule in RULES if rule.__name__ == name)


def network_forms() -> list[dict[str, Any]]:
    """For each network: its name, title and help, and the fields of its form."""
    forms = []
    for name, (title, start) in NETWORKS.items():
        fields = [
            {
                "name": key,
                "value": spelled(start.get(key, each.default)),
                "choices": [spelled(c) for c in (None,) * (each.default is None) + each.choices]
                * bool(each.choices),
                "help": each.help,
            }
            for key, each in parameters(_rule(name)).items()
        ]
        forms.append({"name": name, "title": title, "help": METHODS[name], "fields": fields})
    return forms
