"""The separate imperfections of a piece of hardware, and the settings that remove each."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Final

from crossbar.devices.base import Linearised
from crossbar.errors import InputError
from crossbar.hardware.measured_opamp import MEASURED
from crossbar.hardware.sections import FASTEST
from crossbar.hardware.spec import Hardware

EFFECTS: Final[Mapping[str, tuple[str, ...]]] = {
    "levels": ("cell.levels", "cell.level_values", "cell.series", "mapping.slices"),
    "weight clipping": ("mapping.clip",),
    "programming error": ("cell.programming_sigma", "cell.tolerance", "cell.spread"),
    "stuck cells": ("cell.stuck_on", "cell.stuck_off"),
    "drift": ("cell.drift_nu", "cell.drift_sigma"),
    "temperature": ("cell.temperature",),
    "read noise": ("cell.read_sigma",),
    "nonlinear cells": ("cell.v0", "cell.iv"),
    "selectors": ("selector.i0",),
    "access switches": ("cell.r_switch",),
    "access transistors": ("access.model",),
    "wire resistance": ("wire.r_row", "wire.r_col"),
    "line capacitance": ("wire.c_row", "wire.c_col"),
    "driver and sense resistance": ("array.r_driver", "array.r_sense"),
    "DACs": ("dac.bits", "dac.serial"),
    "ADCs": ("adc.bits",),
    "amplifier gain": ("amplifier.gain", "amplifier.r_out"),
    "amplifier offsets": ("amplifier.offset_sigma",),
    "amplifier speed": ("amplifier.bandwidth", "amplifier.slew_rate"),
    "clipping": ("amplifier.swing",),
    "comparator model": ("comparator.model",),
    "hysteresis": ("neuron.hysteresis",),
}
"""Each effect, and the keys whose ideal values remove it."""
GIVEN_CELLS = "given cells"
_PREDISTORTED = ("wire resistance", "driver and sense resistance", "access switches")
_AMPLE_BANDWIDTH = 1e3
"""Times the clock's rate."""

Removal = dict[str, Any]


def effects_of_all(
    tiles: Sequence[Hardware], beyond_range: bool, cells_given: bool
) -> dict[str, Removal]:
    """The effects that any of the tiles has, with the arguments of `effects_of`."""
    if any(hardware.cell.device != tiles[0].cell.device for hardware in tiles):
        raise InputError("explain needs the same cell.device on every tile")
    effects: dict[str, Removal] = {}
    for hardware in tiles:
        for name, removal in effects_of(hardware, beyond_range, cells_given).items():
            effects[name] = effects.get(name, {}) | removal
    return effects


def removing(hardware: Hardware, removals: Iterable[Removal]) -> Removal:
    """The settings that take some effects from every layer of the hardware."""
    # Op-amps would lose their rails along with their last other imperfection.
    settings: Removal = {"amplifier.saturates": hardware.amplifier_in_use.clamps}
    for removal in removals:
        settings |= removal
    layers = {str(own): settings[own.key] for own in hardware.layer_settings if own.key in settings}
    return settings | layers


def effects_of(hardware: Hardware, beyond_range: bool, cells_given: bool) -> dict[str, Removal]:
    """The effects that this hardware has, each with the settings that take it away.

    Args:
        beyond_range: whether some states are larger than the chip is made for.
        cells_given: whether the cells were given their conductances in place of a write.
    """
    ideal = Hardware().settings()
    changed = hardware.changes().keys()
    cell = hardware.cell
    effects: dict[str, Removal] = {
        name: {key: ideal[key] for key in keys} for name, keys in EFFECTS.items() if changed & keys
    }

    def add(name: str, removal: Removal) -> None:
        effects[name] = effects.get(name, {}) | removal

    # A device's behaviours are taken away one by one. Unsetting it would remove them all.
    device = cell.base_device
    if device.defines("write"):
        add("programming error", {"cell.error_scale": 0})
    if device.defines("read_noise"):
        add("read noise", {"cell.noise_scale": 0})
    if device.defines("age"):
        add("drift", {"cell.drift_scale": 0})
    if device.defines("current"):
        add("nonlinear cells", {"cell.device": Linearised(device)})
    if hardware.pulse.law:  # pulses give that error, or would once any other is taken away
        add("programming error", {"pulse.law": None})
    if not cell.time:
        effects.pop("drift", None)
    if "clipping" in effects or (beyond_range and hardware.amplifier_in_use.clamps):
        add("clipping", {"amplifier.saturates": False})
    # Even ideal amplifiers are too slow for some clock, so the cure is scaled with the clock.
    shortest = min(hardware.clock.period, hardware.neuron.tau)
    bandwidth = min(max(ideal["amplifier.bandwidth"], _AMPLE_BANDWIDTH / shortest), FASTEST)
    if "amplifier speed" in effects or changed & {"clock.period", "neuron.tau"}:
        add("amplifier speed", {"amplifier.bandwidth": bandwidth})
    if hardware.opamp.model:
        # A user's op-amp cannot be taken apart. An ideal one with the same ranges replaces it.
        effects.pop("amplifier gain", None)
        effects.pop("amplifier speed", None)
        if "amplifier.swing" not in changed:
            effects.pop("clipping", None)
        effects["op-amp model"] = {f"amplifier.{key}": None for key in MEASURED} | {
            "opamp.model": None,
            "amplifier.bandwidth": bandwidth,
            "amplifier.rail": hardware.amplifier_in_use.rail,
            "amplifier.saturates": False,
        }
        if "clipping" in effects:  # then that effect says whether the ideal one clips
            del effects["op-amp model"]["amplifier.saturates"]
    if cell.measured or cells_given:
        # Whatever decided the cells' values is in them, and cannot be taken out on its own.
        included = ["levels", "programming error"]
        if hardware.compensation.wires:
            included += _PREDISTORTED
        removal: Removal = {"cell.measured": None}
        for name in included:
            removal |= effects.pop(name, {})
        effects[GIVEN_CELLS if cells_given else "measured cells"] = removal
    return effects
