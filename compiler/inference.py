"""Finds the expressions that the declared types doom, whatever the values turn out to be."""

from collections.abc import Iterator, Mapping

from ..ir.expressions import Expr, walk
from ..ir.types import ANY, Field, Type, kind_of

_BOOL, _INT, _FLOAT, _STRING = Type("bool"), Type("int"), Type("float"), Type("string")
_NUMBERS = {"int", "float"}
_SIZED = {"string", "list", "dict"}


class IllTyped(Exception):
    pass


def infer(expr: Expr, fields: Mapping[str, Field]) -> Type:
    """Return the type of `expr`, which is `any` where it cannot be known, or raise `IllTyped`."""
    if expr.op == "const":
        return Type(kind_of(expr.value))
    if expr.op == "field":
        return fields[expr.value].type if expr.value in fields else ANY
    types = [infer(operand, fields) for operand in expr.operands]
    result = _result(expr.op, types)
    if result is None:
        symbol = {"neg": "-", "index": "[]"}.get(expr.op, expr.op)
        raise IllTyped(f"`{symbol}` cannot be applied to {' and '.join(map(str, types))}")
    return result


def never_equal(root: Expr, fields: Mapping[str, Field]) -> Iterator[tuple[Type, Type]]:
    """Yield the types of each `==` or `!=` whose sides are of kinds that are never equal."""
    for expr, _ in walk(root):
        if expr.op in ("==", "!="):
            left, right = (infer(operand, fields) for operand in expr.operands)
            kinds = {left.name, right.name}
            if len(kinds) > 1 and not (left.opaque or right.opaque or kinds <= {"bool", *_NUMBERS}):
                yield left, right


def _result(op: str, types: list[Type]) -> Type | None:
    names = [part.name for part in types]
    known = {part.name for part in types if not part.opaque}
    match op:
        case "list" | "dict":
            return Type(op)
        case "and" | "or":
            return types[0] if types[0] == types[1] else ANY
        case "not" | "==" | "!=":
            return _BOOL
        case "len":
            return _INT if known <= _SIZED else None
        case "in" | "not in":
            return _BOOL if types[1].opaque or names[1] in _SIZED else None
        case "index":
            return _element(*types)
        case "<" | "<=" | ">" | ">=":
            return _BOOL if known <= _NUMBERS or known in ({"string"}, {"list"}) else None
        case "+" if known in ({"string"}, {"list"}):
            return Type(known.pop())
        case "*" if known - {"int"} in ({"string"}, {"list"}) and names[0] != names[1]:
            return Type((known - {"int"}).pop())
    if not known <= _NUMBERS:
        return None
    if any(part.opaque for part in types):
        return ANY
    return _INT if known == {"int"} and op != "/" else _FLOAT


def _element(container: Type, index: Type) -> Type | None:
    if container.opaque:
        return ANY
    if container.name == "dict":
        return container.argument(1)
    if container.name not in _SIZED or not (index.opaque or index.name == "int"):
        return None
    return container.argument(0) if container.name == "list" else _STRING
