"""Finding out which of a user's models ngspice cannot read, and what would mend it."""

from collections.abc import Iterator
from contextlib import contextmanager

from crossbar.engines.ngspice import decks
from crossbar.engines.ngspice.session import IgnoredError, NoSolutionError, Session, UnreadableError
from crossbar.engines.ngspice.user_models import (
    WRAPPER_PINS,
    compatibility_mode,
    definitions,
    supply_lines,
)
from crossbar.errors import InputError
from crossbar.hardware.spec import Hardware

_MODES = {"ps": "PSpice", "lt": "LTspice", "ltps": "LTspice and PSpice", "hs": "HSPICE"}
_DELETE = "delete it from the file if the part can do without it"
_SECONDS = 120.0


@contextmanager
def naming_unreadable_models(hardware: Hardware) -> Iterator[None]:
    """Turn an `UnreadableError` that one of the hardware's models causes into advice."""
    try:
        yield
    except UnreadableError:
        for settings in hardware.own_models:
            if error := _reading_error(hardware, settings.role):
                advice = _advice(hardware, settings.role, error)
                raise InputError(
                    f"{settings.role}.model ({settings.model}): {error}; {advice}"
                ) from None
        raise


def _advice(hardware: Hardware, role: str, error: UnreadableError) -> str:
    """A mode is advised only once ngspice has read the whole model in it."""
    nearest = ""
    for mode, simulator in _MODES.items():
        try:
            in_mode = hardware.set({f"{role}.mode": mode})
        except InputError:  # another model's mode rules this one out
            continue
        remaining = _reading_error(in_mode, role)
        if not remaining:
            return (
                f"set {role}.mode to {mode}, in which ngspice reads it as a model for {simulator}"
            )
        if isinstance(remaining, IgnoredError) and not nearest:
            nearest = f"set {role}.mode to {mode}. Then {remaining}, so {_DELETE}"
    if isinstance(error, IgnoredError):
        return f"no mode mends that, so {_DELETE}"
    return nearest or "no mode mends that, so correct the line, or try another model of the part"


def _reading_error(hardware: Hardware, role: str) -> UnreadableError | None:
    """What keeps ngspice from reading one model alone, if anything does."""
    instance = [f"Xalone {WRAPPER_PINS[role]} user_{role}", ".op"]
    netlist = decks.deck(definitions(hardware, [role]), supply_lines(hardware.supply), instance)
    with Session(_SECONDS, compatibility_mode(hardware)) as session:
        try:
            session.load(netlist)
        except UnreadableError as error:
            return error
        except NoSolutionError as error:  # it crashed
            return UnreadableError(str(error))
    return None
