"""Temporal Boolean equations: from text to syntax trees, and the parts of those trees."""

import ast
import re

from crossbar.errors import InputError

MAX_LENGTH = 10_000
MAX_DELAY = 100

_KEYWORD = re.compile(r"\b(and|or|not|t)\b", re.IGNORECASE)
_EQUATION = re.compile(r"\s*(?P<output>[^\W\d]\w*)\s*\(\s*t\s*\)\s*=(?P<expression>.*)")
_QUOTED_LENGTH = 60
"""An error message quotes this many characters of an equation."""


def parse_equations(text: str) -> dict[str, ast.expr]:
    """The right-hand side of each equation NAME(t) = ..., by NAME. Nothing is evaluated."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"the equations are limited to {MAX_LENGTH} characters")
    text = text.replace("−", "-")
    text = _KEYWORD.sub(lambda keyword: keyword[0].lower(), text)
    equations: dict[str, ast.expr] = {}
    for line in re.split(r"[;\n]", text):
        if not line.strip():
            continue
        quoted = repr(line.strip()[:_QUOTED_LENGTH])
        match = _EQUATION.fullmatch(line.rstrip())
        if not match or match["output"] in equations:
            raise InputError(f"{quoted}: write NAME(t) = ..., once for each output")
        try:
            tree = ast.parse(match["expression"].strip(), mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise InputError(
                f"{quoted}: cannot be read; use and, or, not and matching brackets"
            ) from None
        equations[match["output"]] = tree.body
    if not equations:
        raise InputError("give at least one equation, such as y(t) = a(t-1) and not b(t-1)")
    return equations


def strip_nots(node: ast.expr) -> tuple[bool, ast.expr]:
    """Whether an odd number of nots lead the expression, and the expression without them."""
    negated = False
    while isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        negated = not negated
        node = node.operand
    return negated, node


def operands(node: ast.expr, operator: type[ast.boolop]) -> list[ast.expr]:
    """The operands of nested uses of one operator, as one flat list; else the node alone."""
    if isinstance(node, ast.BoolOp) and isinstance(node.op, operator):
        return [operand for value in node.values for operand in operands(value, operator)]
    return [node]


def name_and_delay(node: ast.expr) -> tuple[str, int]:
    """NAME and k of a variable NAME(t-k). NAME(t) has a delay of 0."""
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
