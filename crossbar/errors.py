"""The errors that users see. Their messages name the cause and the remedy."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class CrossbarError(Exception):
    """Base of every error that this package raises on purpose."""


class InputError(CrossbarError, ValueError):
    """A file, a setting or an argument cannot be used as given."""


class SimulationError(CrossbarError, RuntimeError):
    """An engine is missing, ran out of time or found no solution."""


class ResourceError(SimulationError):
    """The machine ran out of time or lacks a tool, which says nothing about the circuit."""


def unknown(what: str, given: object, known: Iterable[str]) -> InputError:
    """The error for a name outside a fixed set, with the nearest right one."""
    names = list(known)
    nearest = get_close_matches(str(given).lower(), names, n=1)
    remedy = f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(names)}"
    return InputError(f"unknown {what} {given!r}; {remedy}")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the imports of an optional dependency: says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs the package {error.name}; in the clone, run: pip install '.[{extra}]'"
        ) from None
