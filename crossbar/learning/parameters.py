"""A rule's settings as data, for whatever takes them by name: their kinds, defaults and help."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from docstring_parser import parse
from pydantic import ConfigDict, TypeAdapter, ValidationError

from crossbar.errors import InputError, unknown
from crossbar.networks.network import Network

Rule = Callable[..., Network]


@dataclass(frozen=True)
class Parameter:
    """One setting. `choices` is empty for numbers, and `sizes` takes several of those."""

    name: str
    annotation: Any
    default: Any
    help: str
    choices: tuple[Any, ...]

    @property
    def sizes(self) -> bool:
        return self.annotation in (Sequence[int], Sequence[int] | None)

    def parse(self, value: object) -> Any:
        """The value that was given or typed. Sizes are typed as `16+8`, or 0 for none."""
        if isinstance(value, str):
            value = value.strip().lower()
            value = None if value in ("", "none", "default") and self.default is None else value
        if self.sizes and isinstance(value, str | int):
            value = [size for size in str(value).replace(",", "+").split("+") if size != "0"]
        try:
            adapter = TypeAdapter(self.annotation, config=ConfigDict(allow_inf_nan=False))
            parsed = adapter.validate_python(value)
        except ValidationError as error:
            reason = error.errors()[0]["msg"].replace("Input should", "it must")
            raise InputError(f"{self.name} = {str(value)[:40]}: {reason}") from None
        return tuple(parsed) if self.sizes and parsed is not None else parsed


def parameters(rule: Rule) -> dict[str, Parameter]:
    """The rule's keyword settings that are numbers, sizes or choices."""
    helps = {each.arg_name: each.description for each in parse(rule.__doc__ or "").params}
    found = {}
    for name, each in inspect.signature(rule).parameters.items():
        kind = each.annotation
        if NoneType in get_args(kind) and len(get_args(kind)) == 2:
            kind = get_args(kind)[0]
        choices = get_args(kind) if get_origin(kind) is Literal else (False, True) * (kind is bool)
        if each.kind is each.KEYWORD_ONLY and (choices or kind in (int, float, Sequence[int])):
            text = " ".join((helps.get(name) or "").split())
            found[name] = Parameter(name, each.annotation, each.default, text, choices)
    return found


def parsed(rule: Rule, settings: Mapping[str, object]) -> dict[str, Any]:
    """Settings by name as the rule takes them, each checked on its own."""
    known, values = parameters(rule), {}
    for given, value in settings.items():
        if (name := given.lower().replace("-", "_")) not in known:
            raise unknown(f"parameter of {rule.__name__}", given, known)
        values[name] = known[name].parse(value)
    return values


def spelled(value: object) -> str:
    """A value as `Parameter.parse` reads it."""
    if isinstance(value, tuple):
        return "+".join(map(str, value)) or "0"
    if value is None:
        return "default"
    return f"{value:g}" if isinstance(value, float) else str(value).lower()
