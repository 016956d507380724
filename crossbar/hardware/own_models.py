"""The sections that name users' own SPICE models, and the supplies that those run on."""

import os
import re
from collections.abc import Mapping
from itertools import combinations
from math import inf, isfinite
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, InstanceOf, model_validator

from crossbar.hardware.pins import AMPLIFIER, TRANSISTOR, Pinout
from crossbar.hardware.quantity import Quantity, parse_quantity
from crossbar.hardware.sections import Section, setting
from crossbar.io.spice.subcircuit import Subcircuit, read_subcircuit

Role = Literal["opamp", "comparator", "access"]
ROLES: tuple[Role, ...] = ("opamp", "comparator", "access")

_DIALECTS = ("hs", "ps", "lt", "ki", "spe")
_DIALECT = "|".join(_DIALECTS)


class SupplySettings(Section):
    """The supplies of the op-amps, comparators and access transistors."""

    positive: Quantity | None = setting(None, "V", "The positive supply", gt=0, le=1e3)
    negative: Quantity | None = setting(
        None, "V", "The negative one; 0 for a single supply", ge=-1e3, le=0
    )

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if (self.positive is None) != (self.negative is None):
            raise ValueError("give both positive and negative, with negative=0 for a single supply")
        return self

    @property
    def is_set(self) -> bool:
        return self.positive is not None

    @property
    def is_single(self) -> bool:
        return self.negative == 0

    @property
    def signal_ground(self) -> float:
        """The volts that a signal of zero has: mid-rail on a single supply, and else 0."""
        return (self.positive or 0.0) / 2 if self.is_single else 0.0

    @property
    def rails(self) -> tuple[float, float]:
        """The negative and the positive supply, in volts from the signal ground."""
        ground = self.signal_ground
        return (self.negative or 0.0) - ground, (self.positive or 0.0) - ground

    @property
    def reach(self) -> float:
        """The volts from the signal ground to the nearer supply; infinite with no supplies."""
        negative, positive = self.rails
        return min(-negative, positive) if self.is_set else inf

    def __str__(self) -> str:
        if self.is_single:
            return f"a single {self.positive:g} V supply"
        return f"{self.positive:+g} V and {self.negative:+g} V" if self.is_set else "no supply"


def _as_text(value: object) -> object:
    """TOML reads a name such as 741 as a number, and pins may come as a list."""
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return str(value) if type(value) is int else value


def _known_mode(value: object) -> object:
    if not isinstance(value, str) or not re.fullmatch(f"({_DIALECT})+a?", value.lower()):
        raise ValueError("must be ps (PSpice), lt (LTspice), ltps, hs (HSPICE), ki or spe")
    return value.lower()


def _numeric_parameters(value: object) -> str:
    """`w=1e-06 l=1.5e-07`, from such text with any suffixes, or from a table."""
    if isinstance(value, Mapping):
        value = " ".join(f"{name}={number}" for name, number in value.items())
    numbers = {}
    for assignment in re.findall(r"[^\s,]+", re.sub(r"\s*=\s*", "=", str(value))):
        name, _, text = assignment.partition("=")
        parsed = str(parse_quantity(text))
        is_number = re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", parsed)
        if not (
            re.fullmatch(r"[A-Za-z_]\w*", name, re.A) and is_number and isfinite(float(parsed))
        ):
            raise ValueError("give names and numbers, such as w=1u l=0.15u")
        numbers[name.lower()] = float(parsed)
    return " ".join(f"{name}={number!r}" for name, number in numbers.items())


Text = Annotated[str, BeforeValidator(_as_text)]
Mode = Annotated[str, BeforeValidator(_known_mode)]
Parameters = Annotated[str, BeforeValidator(_numeric_parameters)]


class ModelSettings(Section):
    """A subcircuit in a user's file. The file is read and checked when `model` is set."""

    role: ClassVar[Role]
    pinout: ClassVar[Pinout]

    model: InstanceOf[Subcircuit] | None = setting(None, "", "SPICE file; unset for none")
    section: Text | None = setting(None, "", "Its .lib section, such as the corner tt")
    subckt: Text | None = setting(None, "", "The subcircuit; unset if the file has just one")
    pins: Text | None = setting(None, "", "Their order; unset, by their names or as is usual")
    parameters: Parameters | None = setting(None, "", "Of each instance, such as w=1u l=0.15u")
    mode: Mode | None = setting(None, "", "The file's dialect: ps, lt, ltps, hs, ki or spe")

    @model_validator(mode="before")
    @classmethod
    def _read(cls, values: Any) -> Any:
        """Read the file, unless the model at hand is the very one that is asked for."""
        if not isinstance(values, Mapping) or (model := values.get("model")) is None:
            return values
        section, name = (
            None if values.get(key) is None else str(values[key]) for key in ("section", "subckt")
        )
        if isinstance(model, Subcircuit):
            is_for_this_role = model.netlist_name.startswith(cls.role)
            if is_for_this_role and (model.origin.section, model.origin.name) == (section, name):
                return values
            model = model.origin.path
        if not isinstance(model, str | os.PathLike):
            raise ValueError("model must be the path of a SPICE file")
        return {**values, "model": read_subcircuit(model, section, name, cls.role)}

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.model is None:
            return self
        self.pinout.nodes(self.pins, self.model.pins)
        for assignment in (self.parameters or "").split():
            name = assignment.partition("=")[0]
            if name not in self.model.parameters:
                known = ", ".join(sorted(self.model.parameters)[:20]) or "none"
                raise ValueError(f"{self.model.name} has no parameter {name}; it has {known}")
        return self

    @property
    def dialects(self) -> set[str]:
        """The parts of `mode`; if that is unset, of the one that the model evidently needs."""
        mode = self.mode or (self.model.evident_mode if self.model else None)
        return set(re.findall(_DIALECT, mode or ""))


class OpampSettings(ModelSettings):
    """Your own model of every op-amp, with pins such as in+,in-,vcc,vee,out."""

    role = "opamp"
    pinout = AMPLIFIER


class ComparatorSettings(ModelSettings):
    """Your own model of the comparator in a two-level neuron, with pins like an op-amp's."""

    role = "comparator"
    pinout = AMPLIFIER


class AccessSettings(ModelSettings):
    """Your own model of a transistor in series with each cell, with pins such as d,g,s,b."""

    role = "access"
    pinout = TRANSISTOR


def check_together(sections: list[ModelSettings], supply: SupplySettings) -> None:
    """Refuse models that cannot share a netlist, or that have no supply."""
    models = {each.role: each.model for each in sections if each.model}
    if models and not supply.is_set:
        raise ValueError(
            f"{next(iter(models))}.model needs supply.positive and supply.negative, in volts"
        )
    dialects = {dialect for each in sections if each.model for dialect in each.dialects}
    if {"hs", "spe"} & dialects and {"ps", "lt", "ki"} & dialects:
        raise ValueError(
            f"ngspice cannot read {' and '.join(sorted(dialects))} models in one netlist; "
            "give them the same mode"
        )
    for (role, model), (other_role, other) in combinations(models.items(), 2):
        both = f"{role}.model and {other_role}.model"
        for name in model.shared.keys() & other.shared.keys():
            if model.shared[name] != other.shared[name]:
                raise ValueError(
                    f"{both} define {name} differently; use the same section, or rename one"
                )
        for option, _ in model.options.items() ^ other.options.items():
            if all(option in each.options or each.depends_on(option) for each in (model, other)):
                raise ValueError(
                    f"{both} differ in .options {option}, which counts in the whole netlist; "
                    "give both files the same"
                )
