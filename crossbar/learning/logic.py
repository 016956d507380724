"""McCulloch-Pitts nets, from temporal Boolean expressions."""

import ast
import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from crossbar.errors import InputError
from crossbar.networks.activations import STEP
from crossbar.networks.field import Field
from crossbar.networks.links import Connection
from crossbar.networks.network import Network, Training
from crossbar.networks.schedule import Clocked
from crossbar.numeric import require_choice

Gate = Literal["delay", "not", "and", "or", "and-not"]

MAX_LENGTH = 10_000
MAX_DELAY = 100
MAX_UNITS = 2000


def gate(kind: Gate) -> Network:
    """One McCulloch-Pitts neuron, with inputs a and b and a unit delay.

    Args:
        kind: The gate; and-not is a and not b.
    """
    require_choice("gate", kind, Gate)
    bodies = {"delay": "a(t-1)", "not": "not a(t-1)"}
    return logic("y(t) = " + bodies.get(kind, f"a(t-1) {kind.replace('-', ' ')} b(t-1)"))


def logic(equations: str) -> Network:
    """A McCulloch-Pitts net for equations such as N3(t) = N1(t-1) or (N2(t-3) and not N2(t-2)).

    Each connection delays by one tick, and one active inhibitory input silences a neuron. A probe
    is a sequence of inputs, which were all 0 before it. The inputs are in alphabetical order
    unless a header names them, and the outputs in the order of their equations. The text is
    parsed, never evaluated.

    Args:
        equations: One for each output, between semicolons or on lines of their own. They may use
            and, or, not, brackets, and earlier values of the outputs.
    """
    builder = _Builder(_parse(equations))
    fields = {"in": builder.inputs, "hidden": builder.hidden, "out": builder.outputs}
    fields = {name: units for name, units in fields.items() if units}
    if "in" not in fields:
        raise InputError("the equations use no input")
    links = [
        Connection(source, target, weights)
        for target in list(fields)[1:]
        for source in fields
        for weights in [np.array([[u.weight(v) for v in fields[source]] for u in fields[target]])]
        if weights.any() or source == "in"
    ]
    made = [Field("in", len(builder.inputs), STEP, names=tuple(u.name for u in builder.inputs))] + [
        Field(
            name,
            len(units),
            STEP,
            threshold=[unit.needed - 0.5 for unit in units],
            initial=[unit.at_rest() for unit in units],
        )
        for name, units in list(fields.items())[1:]
    ]
    inputs, outputs = (", ".join(unit.name for unit in fields[name]) for name in ("in", "out"))
    summary = f"inputs {inputs}; outputs {outputs}; {len(builder.hidden)} hidden neurons"
    training = Training("logic", True, summary, (0.0,))
    return Network(made, links, Clocked("synchronous", stream=True), training=training)


@dataclass(eq=False)
class _Unit:
    """Fires if `needed` excitatory inputs were active a tick ago, and no inhibitory one was."""

    name: str = ""
    needed: int = 1
    excitatory: tuple["_Unit", ...] = ()
    inhibitory: tuple["_Unit", ...] = ()

    def weight(self, source: "_Unit") -> float:
        veto = len(self.excitatory) - self.needed + 1
        return self.excitatory.count(source) - veto * self.inhibitory.count(source)

    def at_rest(self) -> bool:
        """Its state at time 0, when every input and output has been 0 until then."""
        active = [
            [not u.name and u.at_rest() for u in side]
            for side in (self.excitatory, self.inhibitory)
        ]
        return sum(active[0]) >= self.needed and not any(active[1])


def _parse(text: str) -> dict[str, ast.expr]:
    if len(text) > MAX_LENGTH:
        raise InputError(f"the equations are limited to {MAX_LENGTH} characters")
    text = re.sub(r"(?i)\b(and|or|not|t)\b", lambda word: word[0].lower(), text.replace("−", "-"))
    equations: dict[str, ast.expr] = {}
    for line in filter(str.strip, re.split(r"[;\n]", text)):
        match = re.fullmatch(r"\s*([^\W\d]\w*)\s*\(\s*t\s*\)\s*=(.*)", line.rstrip())
        if not match or match[1] in equations:
            raise InputError(f"{line.strip()[:60]!r}: write NAME(t) = ..., once for each output")
        try:
            equations[match[1]] = ast.parse(match[2].strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise InputError(
                f"{line.strip()[:60]!r}: cannot be read; use and, or, not and matching brackets"
            ) from None
    if not equations:
        raise InputError("give at least one equation, such as y(t) = a(t-1) and not b(t-1)")
    return equations


class _Builder:
    """Gives every operator a neuron, and pads with delays so that the timing is exact."""

    def __init__(self, equations: dict[str, ast.expr]) -> None:
        self.outputs = [_Unit(name) for name in equations]
        self.hidden: list[_Unit] = []
        self._delayed = {(unit.name, 0): unit for unit in self.outputs}
        for unit, expression in zip(self.outputs, equations.values(), strict=True):
            self._wire(unit, expression, 0)
        named = [u for u in self._delayed.values() if u.name and u not in self.outputs]
        self.inputs = sorted(
            named, key=lambda u: re.sub(r"\d+", lambda n: n[0].zfill(9), u.name.lower())
        )

    def _wire(self, unit: _Unit, node: ast.expr, lead: int) -> _Unit:
        """Make `unit` have the value of `node`, `lead` ticks before the output needs it."""
        negated, node = _strip_nots(node)
        is_or = isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or)
        if is_or and not negated:
            unit.excitatory = tuple(self._source(term, lead + 1) for term in _terms(node, ast.Or))
            return unit
        # Everything else is an AND of terms that must be on or off; not (a or b) is one too.
        terms = [node] if negated and not is_or else _terms(node, ast.Or if is_or else ast.And)
        signed = [(off != negated, term) for off, term in map(_strip_nots, terms)]
        unit.excitatory = tuple(self._source(term, lead + 1) for off, term in signed if not off)
        unit.inhibitory = tuple(self._source(term, lead + 1) for off, term in signed if off)
        unit.needed = len(unit.excitatory)
        return unit

    def _source(self, node: ast.expr, lead: int) -> _Unit:
        if lead > MAX_DELAY:
            raise InputError(f"the gates are nested more than {MAX_DELAY} deep")
        negated, bare = _strip_nots(node)
        if negated or isinstance(bare, ast.BoolOp):
            return self._wire(self._add(_Unit()), node, lead)
        name, delay = _variable(bare)
        if delay < lead:
            raise InputError(
                f"{name}(t-{delay}) takes {lead} ticks to reach the output, one for each neuron; "
                f"write {name}(t-{lead}) or earlier"
            )
        unit = self._delayed.setdefault((name, 0), _Unit(name))
        for ticks in range(1, delay - lead + 1):
            if (name, ticks) not in self._delayed:
                self._delayed[name, ticks] = self._add(_Unit(excitatory=(unit,)))
            unit = self._delayed[name, ticks]
        return unit

    def _add(self, unit: _Unit) -> _Unit:
        if len(self.hidden) >= MAX_UNITS:
            raise InputError(f"the equations need more than {MAX_UNITS} neurons")
        self.hidden.append(unit)
        return unit


def _strip_nots(node: ast.expr) -> tuple[bool, ast.expr]:
    negated = False
    while isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        negated, node = not negated, node.operand
    return negated, node


def _terms(node: ast.expr, operator: type[ast.boolop]) -> list[ast.expr]:
    """The operands of nested uses of one operator, as one flat list."""
    if isinstance(node, ast.BoolOp) and isinstance(node.op, operator):
        return [term for value in node.values for term in _terms(value, operator)]
    return [node]


def _variable(node: ast.expr) -> tuple[str, int]:
    match node:
        case ast.Call(ast.Name(name), [ast.Name("t")], []):
            return name, 0
        case ast.Call(
            ast.Name(name), [ast.BinOp(ast.Name("t"), ast.Sub(), ast.Constant(int(delay)))], []
        ) if delay <= MAX_DELAY:
            return name, delay
    raise InputError(
        f"at character {node.col_offset + 1} after '=': expected and, or, not, "
        f"or NAME(t-k) with k up to {MAX_DELAY}"
    )
