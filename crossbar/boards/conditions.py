"""What a board is designed for: its supplies, its op-amp and its stock of resistors."""

from dataclasses import dataclass

from crossbar.boards.catalogue import LOGIC_SUPPLY, OPAMP_HEADROOM, OPAMP_SUPPLY, OPAMP_TYPE
from crossbar.errors import InputError
from crossbar.hardware.presets import PRESETS
from crossbar.hardware.sections import AmplifierSettings
from crossbar.hardware.spec import Hardware

POSITIVE = "VCC"
NEGATIVE = "VEE"
SIGNAL_GROUND = "AGND"

_USUAL_SUPPLY = 6.0
"""Volts, either way. The op-amps and the CMOS parts can then share one pair of supplies."""
_STATE_VOLTS = (0.5, 0.7, 1.0, 1.2, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0)
"""Round numbers, as users have to put them on the headers."""
_STATE_SHARE = 0.7
"""Of the op-amps' swing. The rest is for tolerances, and for sagging under load."""
_OPAMP_FIGURES = ("amplifier.gain", "amplifier.bandwidth", "amplifier.slew_rate", "amplifier.r_out")
_FROM_THE_BREADBOARD = ("clock.period", "neuron.tau", "amplifier.offset_sigma", *_OPAMP_FIGURES)
"""At its ideal default, each of these stands for no part that can be bought."""
_QUIESCENT = 1.25e-3
"""Amperes of an op-amp. The `breadboard` preset's power is this on ±12 V."""


@dataclass(frozen=True)
class Conditions:
    """The hardware as a board takes it. Volts are from the signal ground.

    Attributes:
        given: as the user gave it.
        hardware: with supplies, a series and real op-amps, whatever was given.
        opamp: the stated figures, or those measured on the user's model.
        state_volts: what a graded state has at its full scale.
        logic_volts: the comparators, flip-flops and switches run on ± this.
    """

    given: Hardware
    hardware: Hardware
    opamp: AmplifierSettings
    state_volts: float
    logic_volts: float
    notes: tuple[str, ...]

    @property
    def series(self) -> int:
        return self.hardware.cell.series

    @property
    def supply_volts(self) -> dict[str, float]:
        """The volts on each supply's net."""
        negative, positive = self.hardware.supply.rails
        logic_positive, logic_negative = self.logic_nets
        logic = {logic_positive: self.logic_volts, logic_negative: -self.logic_volts}
        return {POSITIVE: positive, NEGATIVE: negative} | logic

    @property
    def logic_nets(self) -> tuple[str, str]:
        """The logic's positive and negative supply: the op-amps' if those suit it."""
        is_shared = self.hardware.supply.rails == (-self.logic_volts, self.logic_volts)
        return (POSITIVE, NEGATIVE) if is_shared else ("VDD", "VSS")

    @property
    def power_ground(self) -> str:
        """The net of the supplies' 0 V. On a single supply the signal ground is above it."""
        return NEGATIVE if self.hardware.supply.is_single else SIGNAL_GROUND

    def idle_settings(self, has_comparators: bool, is_continuous: bool) -> list[str]:
        """The keys that the user has set, and that such a board has no use for."""
        hardware = self.hardware
        used = [
            "cell.series",
            "cell.tolerance",
            "supply.",
            "amplifier.offset_sigma",
            "amplifier.power",
        ]
        used.append("neuron.tau" if is_continuous else "clock.period")
        used += ["opamp."] if hardware.opamp.model else [*_OPAMP_FIGURES, "amplifier.rail"]
        if hardware.comparator.model and has_comparators:
            used.append("comparator.")
        if hardware.circuit.style == "classic":
            used.append("circuit.style")
        if hardware.amplifier.saturates:
            used.append("amplifier.saturates")
        changed = (key for key in self.given.changes() if not _is_usual(self.given, key))
        return [key for key in changed if not key.startswith(tuple(used))]


def conditions_for(given: Hardware) -> Conditions:
    """Complete the hardware. Any op-amp model in it must have been measured."""
    if given.access.model:
        raise InputError("a board's weights are plain resistors, so it has no access.model")
    taken = _from_the_breadboard(given)
    supplies = {"supply.positive": _USUAL_SUPPLY, "supply.negative": -_USUAL_SUPPLY}
    hardware = given.set(taken if given.supply.is_set else taken | supplies)
    negative, positive = hardware.supply.rails
    if _is_usual(given, "amplifier.power"):
        hardware = hardware.set({"amplifier.power": _QUIESCENT * (positive - negative)})

    nearer_supply = min(-negative, positive)
    if hardware.opamp.model:
        opamp = hardware.amplifier_in_use
    else:
        if positive - negative > OPAMP_SUPPLY:
            raise InputError(
                f"a board cannot run on {hardware.supply}, as its {OPAMP_TYPE} takes at most "
                f"{OPAMP_SUPPLY:g} V in all; lower them, or name another op-amp as opamp.model"
            )
        rail = nearer_supply - OPAMP_HEADROOM
        if "amplifier.rail" in given.changes():
            rail = min(rail, given.amplifier.rail)
        opamp = hardware.amplifier.model_copy(update={"rail": rail})
    state_volts = max(
        (each for each in _STATE_VOLTS if each <= _STATE_SHARE * opamp.rail), default=0
    )
    if not state_volts or 2 * nearer_supply < LOGIC_SUPPLY[0]:
        raise InputError(
            f"a board cannot run on {hardware.supply}, where the op-amps swing to "
            f"±{max(opamp.rail, 0):.2g} V; it needs ±{_STATE_VOLTS[0] / _STATE_SHARE:.2g} V from "
            f"them, and supplies of ±{LOGIC_SUPPLY[0] / 2:g} V or more"
        )
    suits_logic = -negative == positive and 2 * positive <= LOGIC_SUPPLY[1]
    logic_volts = positive if suits_logic else min(nearer_supply, _USUAL_SUPPLY)
    notes = []
    if taken:
        listed = ", ".join(f"{key}={value:g}" for key, value in taken.items())
        notes.append(f"No part is ideal, so the board has {listed}.")
    return Conditions(given, hardware, opamp, state_volts, logic_volts, tuple(notes))


def _from_the_breadboard(given: Hardware) -> dict[str, object]:
    """The preset's values for what the hardware leaves ideal."""
    breadboard = PRESETS["breadboard"].settings
    changed = given.changes()
    measured = _OPAMP_FIGURES if given.opamp.model else ()
    ideal = [key for key in _FROM_THE_BREADBOARD if key not in (*changed, *measured)]
    taken = {key: breadboard[key] for key in ideal}
    cell = given.cell
    if not cell.series:
        taken["cell.series"] = 96 if 0 < cell.tolerance <= 0.02 else breadboard["cell.series"]
        if not cell.tolerance:
            taken["cell.tolerance"] = breadboard["cell.tolerance"]
    return taken


def _is_usual(given: Hardware, key: str) -> bool:
    """Whether a setting is still as the ideal hardware or the `breadboard` preset has it."""
    changes = given.changes()
    return key not in changes or changes[key] == PRESETS["breadboard"].settings.get(key)
