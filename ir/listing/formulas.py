"""Expressions and types in the syntax of a source file, where that syntax can say them."""

import re
from itertools import chain
from math import isfinite

from ..expressions import COMPARISONS, Expr, apply, constant
from ..text import printable
from ..types import Type
from .literals import DECIMAL_BITS, literal

_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _ACCESS = range(8)
_PRECEDENCE = {
    "or": _OR,
    "and": _AND,
    **dict.fromkeys(COMPARISONS, _COMPARISON),
    **dict.fromkeys(("+", "-"), _SUM),
    **dict.fromkeys(("*", "/", "//", "%"), _PRODUCT),
}
_NAME = re.compile(r"(?!(?:and|or|not|in|[Tt]rue|[Ff]alse|null|None)$)[^\W\d]\w*")
_TYPE_NAME = re.compile(r"(?!str$)[^\W\d]\w*(\.[^\W\d]\w*){0,8}")
_DEEPEST_CONSTANT = 8
_LONGEST = 100_000  # The parser of expressions takes no more.


class _Unsayable(Exception):
    pass


def formula(expr: Expr) -> str | None:
    """Return `expr` with no needless brackets, or None if it holds something such as `nan`."""
    try:
        text = _operand(expr, _OR)
    except _Unsayable:
        return None
    return text if len(text) <= _LONGEST else None


def type_string(root: Type) -> str | None:
    return str(root) if all(_TYPE_NAME.fullmatch(part.name) for part in root.parts()) else None


def _operand(expr: Expr, least: int) -> str:
    text, precedence = _spelt(_unfolded(expr.value) if expr.op == "const" else expr)
    return text if precedence >= least else f"({text})"


def _spelt(expr: Expr) -> tuple[str, int]:
    match expr:
        case Expr("const", _, value):
            text = literal(value)
            return text, _SIGN if text.startswith("-") else _ACCESS
        case Expr("field", _, name):
            return _field(name), _ACCESS
        case Expr("not", (only,)):
            return f"not {_operand(only, _NOT)}", _NOT
        case Expr("neg", (only,)):
            return f"-{_operand(only, _SIGN)}", _SIGN
        case Expr("len" | "get"):
            return f"{expr.op}({', '.join(_operand(each, _OR) for each in expr.operands)})", _ACCESS
        case Expr("index", (whole, Expr("const", _, str(key)))) if _NAME.fullmatch(key):
            return f"{_operand(whole, _ACCESS)}.{key}", _ACCESS
        case Expr("index", (whole, part)):
            return f"{_operand(whole, _ACCESS)}[{_operand(part, _OR)}]", _ACCESS
        case Expr("list" | "dict"):
            parts = [_operand(operand, _OR) for operand in expr.operands]
            if expr.op == "list":
                return f"[{', '.join(parts)}]", _ACCESS
            return f"{{{', '.join(map('{}: {}'.format, parts[::2], parts[1::2]))}}}", _ACCESS
    (left, right), level = expr.operands, _PRECEDENCE[expr.op]
    # Without brackets, a comparison of a comparison would read as a chain.
    before = _operand(left, level + (level == _COMPARISON))
    return f"{before} {expr.op} {_operand(right, level + 1)}", level


def _unfolded(value: object, depth: int = 0) -> Expr:
    """Return the expression that builds `value` from the atoms that have a syntax."""
    if isinstance(value, list | dict) and depth < _DEEPEST_CONSTANT:
        op, parts = ("list", value) if isinstance(value, list) else ("dict", chain(*value.items()))
        return apply(op, *(_unfolded(part, depth + 1) for part in parts))
    if (
        isinstance(value, list | dict | bytes)
        or (isinstance(value, float) and not isfinite(value))
        or (isinstance(value, int) and value.bit_length() > DECIMAL_BITS)
    ):
        raise _Unsayable
    return constant(value)


def _field(name: str) -> str:
    if _NAME.fullmatch(name):
        return name
    if not name or "`" in name or printable(name) != name:
        raise _Unsayable
    return f"`{name}`"
