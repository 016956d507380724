"""A rule's settings as data, for whatever takes them by name: their types, defaults and help."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import docstring_parser
from pydantic import ConfigDict, TypeAdapter, ValidationError

from crossbar.errors import InputError, unknown
from crossbar.networks.network import Network

Rule = Callable[..., Network]

_WORDS_FOR_NONE = ("", "none", "default")
_REASONS = {
    "int_parsing": "it must be a whole number, in digits",
    "float_parsing": "it must be a number, such as 0.5",
}
_QUOTED_LENGTH = 40
"""An error message quotes this many characters of a value."""


@dataclass(frozen=True)
class Parameter:
    """One setting of a rule: a number, a list of sizes, or one of its `choices`."""

    name: str
    annotation: Any
    default: Any
    help: str
    choices: tuple[Any, ...]

    @property
    def takes_sizes(self) -> bool:
        """Whether it is a list of sizes, such as those of the hidden fields."""
        return self.annotation in (Sequence[int], Sequence[int] | None)

    def parse(self, value: object) -> Any:
        """The value that was given or typed. Sizes are typed as `16+8`, or 0 for none."""
        given = str(value)[:_QUOTED_LENGTH]
        if isinstance(value, str):
            value = value.strip().lower()
            if value in _WORDS_FOR_NONE and self.default is None:
                value = None
        if self.takes_sizes and isinstance(value, str | int):
            sizes = str(value).replace(",", "+").split("+")
            value = [size for size in sizes if size != "0"]
        checked = self._validated(value, given)
        if self.takes_sizes and checked is not None:
            return tuple(checked)
        return checked

    def _validated(self, value: object, given: str) -> Any:
        try:
            adapter = TypeAdapter(self.annotation, config=ConfigDict(allow_inf_nan=False))
            return adapter.validate_python(value)
        except ValidationError as error:
            first = error.errors()[0]
            reason = _REASONS.get(first["type"]) or first["msg"].replace("Input should", "it must")
            raise InputError(f"{self.name} = {given}: {reason}") from None


def parameters(rule: Rule) -> dict[str, Parameter]:
    """The rule's keyword settings that are numbers, sizes or choices, by name."""
    documented = docstring_parser.parse(rule.__doc__ or "").params
    descriptions = {entry.arg_name: entry.description for entry in documented}
    found = {}
    for name, declared in inspect.signature(rule).parameters.items():
        if declared.kind is not declared.KEYWORD_ONLY:
            continue
        value_type = _without_none(declared.annotation)
        choices = _choices(value_type)
        if choices or value_type in (int, float, Sequence[int]):
            description = descriptions.get(name) or ""
            one_line = " ".join(description.split())
            found[name] = Parameter(name, declared.annotation, declared.default, one_line, choices)
    return found


def parsed(rule: Rule, settings: Mapping[str, object]) -> dict[str, Any]:
    """Settings by name as the rule takes them, each checked on its own."""
    known = parameters(rule)
    values = {}
    for given_name, value in settings.items():
        name = given_name.lower().replace("-", "_")
        if name not in known:
            raise unknown(f"parameter of {rule.__name__}", given_name, known)
        values[name] = known[name].parse(value)
    return values


def spelled(value: object) -> str:
    """A value as the text that `Parameter.parse` reads."""
    if isinstance(value, tuple):
        return "+".join(map(str, value)) or "0"
    if value is None:
        return "default"
    if isinstance(value, float):
        return f"{value:g}"
    return str(value).lower()


def _without_none(annotation: Any) -> Any:
    """T for the annotation `T | None`, and any other annotation as it is."""
    members = get_args(annotation)
    if len(members) == 2 and NoneType in members:
        return members[0]
    return annotation


def _choices(value_type: Any) -> tuple[Any, ...]:
    """Every value of a `Literal` or of `bool`; none for other types."""
    if get_origin(value_type) is Literal:
        return get_args(value_type)
    if value_type is bool:
        return (False, True)
    return ()
