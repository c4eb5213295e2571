"""Expressions over a state, as data."""

from collections.abc import Iterator
from typing import Any

from attrs import frozen, resolve_types

from .reprs import SharedRepr

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in", "not in")
ARITHMETIC = ("+", "-", "*", "/", "//", "%")

ARITY: dict[str, int | None] = {
    **dict.fromkeys(("const", "field"), 0),
    **dict.fromkeys(("neg", "not", "len"), 1),
    **dict.fromkeys(("index", "get", "and", "or", *COMPARISONS, *ARITHMETIC), 2),
    **dict.fromkeys(("list", "dict"), None),
}
"""How many operands each operator takes. Those of `dict` alternate between key and value."""


@frozen(repr=False)
class Expr(SharedRepr):
    """An operator and its operands. `value` is the value of a `const`, or the name of a `field`."""

    op: str
    operands: tuple["Expr", ...] = ()
    value: Any = None


resolve_types(Expr)


def constant(value: Any) -> Expr:
    return Expr("const", value=value)


def read(name: str) -> Expr:
    return Expr("field", value=name)


def apply(op: str, *operands: Expr) -> Expr:
    return Expr(op, operands)


def walk(root: Expr) -> Iterator[tuple[Expr, int]]:
    """Yield every subexpression with its depth, counted from 1."""
    pending = [(root, 1)]
    while pending:
        expr, depth = pending.pop()
        yield expr, depth
        pending += ((operand, depth + 1) for operand in reversed(expr.operands))
