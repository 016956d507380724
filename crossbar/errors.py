"""The errors that users see. Their messages name the cause and the remedy.

A message that names a parameter keeps it apart from the text, so that each interface can spell it:

    InputError(f"{path}: it has a title", Advice("; give {skip}", skip=1))
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from string import Formatter

Spelling = Callable[[str, object], str | None]
"""An interface's words for a parameter and its value, if any; None if it has no such parameter."""

_IN_PYTHON = {
    "arrays": "a list",
    "calibration": "{keyword} (or use `calibrated`, if the function takes none)",
    "entry": "{value}",
    "probed_at": "`network.probed_at`",
    "read_graph": "`read_graph` and `maxcut`",
    "read_qubo": "`read_qubo` and `qubo`",
    "size": "glyphs that `read_patterns` has given a `shape`",
    "timeout": "{keyword} (the engine's, if the function takes none)",
}
"""The parameters that are not simply a keyword of every function that may advise them."""


def in_python(name: str, value: object) -> str:
    """The `Spelling` of the library: a keyword, or the name of a function."""
    literal = repr(value) if isinstance(value, str) else value
    keyword = f"`{name}`" if value is None else f"`{name}={literal}`"
    return _IN_PYTHON.get(name, "{keyword}").format(keyword=keyword, value=value)


def in_a_study(name: str, _: object) -> str | None:
    """The `Spelling` of errors that a study saves. Any interface may open it, and has these two."""
    return f"the {name}" if name in ("calibration", "timeout") else None


class Phrase:
    """Part of a message, with the names of parameters in braces.

    Args:
        template: a literal, as users' text may hold braces. Each `{}` takes one of the `texts`.
        values: to show with the parameters. A tuple holds alternatives.
    """

    def __init__(self, template: str, /, *texts: object, **values: object) -> None:
        self.template = template
        self.texts = texts
        names = (name for _, name, _, _ in Formatter().parse(template) if name)
        self.values = dict.fromkeys(names) | values

    def __repr__(self) -> str:
        return repr(self.spelt(in_python))

    def spelt(self, spelling: Spelling) -> str:
        words = {}
        for name, given in self.values.items():
            values = given if isinstance(given, tuple) else (given,)
            choices = (spelling(name, each) or in_python(name, each) for each in values)
            words[name] = " or ".join(dict.fromkeys(choices))
        return self.template.format(*self.texts, **words)


class Advice(Phrase):
    """A remedy, with its leading punctuation. An interface that cannot follow it leaves it out."""

    def spelt(self, spelling: Spelling) -> str:
        can_follow = all(spelling(name, None) for name in self.values)
        return super().spelt(spelling) if can_follow else ""


def parameter(name: str, value: object = None) -> Phrase:
    """The phrase for one parameter whose name is not known until run time."""
    return Phrase(f"{{{name}}}", **{name: value})


class CrossbarError(Exception):
    """Base of every error that this package raises on purpose. Its `args` are text and phrases."""

    def __str__(self) -> str:
        return self.spelt(in_python)

    def spelt(self, spelling: Spelling) -> str:
        """The message in the words of one interface."""
        return "".join(x.spelt(spelling) if isinstance(x, Phrase) else str(x) for x in self.args)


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
def prefixed(text: str) -> Iterator[None]:
    """Puts `text`, such as the name of a file, in front of any error's message."""
    try:
        yield
    except CrossbarError as error:
        error.args = (text, *error.args)
        raise


@contextmanager
def without_advice_on(*names: str) -> Iterator[None]:
    """Around work whose caller cannot give these parameters, so that no error advises them."""
    try:
        yield
    except CrossbarError as error:
        error.args = tuple(
            x for x in error.args if not (isinstance(x, Advice) and x.values.keys() & names)
        )
        raise


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the imports of an optional dependency: says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs the package {error.name}; in the clone, run: pip install '.[{extra}]'"
        ) from None
