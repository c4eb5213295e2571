"""Finds the expressions that the declared types doom, whatever the values turn out to be."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Protocol

from attrs import evolve

from ..ir.expressions import Expr, walk
from ..ir.text import did_you_mean, listed
from ..ir.types import ANY, Field, Type, Typedef, Types, is_member, kind_of

_BOOL, _INT, _FLOAT, _STRING = Type("bool"), Type("int"), Type("float"), Type("string")
_NUMBERS = {"int", "float"}
_SIZED = {"string", "list", "dict"}


class Declared(Protocol):
    @property
    def fields(self) -> Mapping[str, Field]: ...
    @property
    def types(self) -> Types: ...


class IllTyped(Exception):
    def __init__(self, message: str, help: str | None = None) -> None:
        super().__init__(message)
        self.help = help


def infer(expr: Expr, state: Declared) -> Type:
    """Return the type of `expr`, which is `any` where it cannot be known, or raise `IllTyped`."""
    if expr.op == "const":
        return Type(kind_of(expr.value))
    if expr.op == "field":
        return state.fields[expr.value].type if expr.value in state.fields else ANY
    types = [infer(operand, state) for operand in expr.operands]
    named = state.types.get(types[0].name) if types else None
    if expr.op in ("index", "get") and named and not named.members:
        return _key(named, expr.operands[1])
    if expr.op in ("and", "or") and evolve(types[0], nullable=types[1].nullable) == types[1]:
        return types[1] if expr.op == "or" or types[1].nullable else types[0]
    _check_members(expr, types, state.types)
    result = _result(expr.op, [underlying(each, state.types) for each in types])
    if result is None:
        symbol = {"neg": "-", "index": "[]"}.get(expr.op, expr.op)
        raise IllTyped(f"`{symbol}` cannot be applied to {' and '.join(map(str, types))}")
    return result


def underlying(kind: Type, types: Types) -> Type:
    """Return the built-in type whose operators a value has, unless it is null."""
    if kind.name not in types:
        return evolve(kind, nullable=False) if kind.nullable else kind
    kinds = set(map(kind_of, types[kind.name].members)) or {"dict"}
    return Type(kinds.pop()) if len(kinds) == 1 else ANY


def with_optional_keys(expr: Expr, state: Declared) -> Expr:
    """Have a key that a record may lack read as null."""
    if not state.types or not expr.operands:
        return expr
    expr = evolve(expr, operands=tuple(with_optional_keys(each, state) for each in expr.operands))
    with suppress(IllTyped):
        is_of_record = expr.op == "index" and infer(expr.operands[0], state).name in state.types
        if is_of_record and infer(expr, state).nullable:
            return evolve(expr, op="get")
    return expr


def never_equal(root: Expr, state: Declared) -> Iterator[tuple[Type, Type]]:
    """Yield the types of each `==` or `!=` whose sides are of kinds that are never equal."""
    for expr, _ in walk(root):
        if expr.op in ("==", "!="):
            left, right = (infer(operand, state) for operand in expr.operands)
            sides = [underlying(side, state.types) for side in (left, right)]
            kinds = {side.name for side in sides}
            is_known = not any(side.opaque for side in sides)
            if len(kinds) > 1 and is_known and not kinds <= {"bool", *_NUMBERS}:
                yield left, right


def can_fit(given: Type, wanted: Type, types: Types, assumed: frozenset[Any] = frozenset()) -> bool:
    """Tell whether a value could be of both types, other than null and empty lists and mappings."""
    a, b = types.get(given.name), types.get(wanted.name)
    if (pair := (given.name, wanted.name)) in assumed or (a and a is b):
        return True
    sides = [underlying(side, types) for side in (given, wanted)]
    if a and b and a.members and b.members:
        return not set(a.members).isdisjoint(b.members)
    if any(side.opaque for side in sides):
        return True
    if len(kinds := {side.name for side in sides}) > 1:
        return kinds == _NUMBERS
    if a and b:
        return all(
            can_fit(a.keys[key], b.keys[key], types, assumed | {pair})
            if key in a.keys and key in b.keys
            else (a.keys.get(key) or b.keys[key]).nullable
            for key in {**a.keys, **b.keys}
        )
    pairs = zip(given.arguments, wanted.arguments, strict=False)
    return all(can_fit(*each, types, assumed) for each in pairs)


def check_member(value: Any, enum: Typedef) -> None:
    if value is not None and not is_member(value, enum.members):
        members = list(map(str, enum.members))
        help = did_you_mean(str(value), members) if str(value) not in members else None
        message = f"`{value}` is no member of {enum.name}"
        raise IllTyped(message, help or f"its members are {listed(members)}")


def _check_members(expr: Expr, sides: list[Type], types: Types) -> None:
    """An enum is compared in vain with a constant that is no member."""
    if expr.op not in ("==", "!=", "in", "not in"):
        return
    pairs = [(sides[0], expr.operands[1]), (sides[1], expr.operands[0])]
    if expr.op.endswith("in"):
        pairs = [
            (sides[0], item) for item in expr.operands[1].operands if expr.operands[1].op == "list"
        ]
        pairs += [(sides[1].argument(0), expr.operands[0])] * (sides[1].name in ("list", "dict"))
    for kind, other in pairs:
        if other.op == "const" and kind.name in types and types[kind.name].members:
            check_member(other.value, types[kind.name])


def _key(record: Typedef, key: Expr) -> Type:
    if key.op != "const":
        return ANY
    if not isinstance(key.value, str) or key.value not in record.keys:
        help = did_you_mean(str(key.value), record.keys) or f"its keys are {listed(record.keys)}"
        raise IllTyped(f"{record.name} has no key `{key.value}`", help)
    return record.keys[key.value]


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
        case "get":
            element = _element(*types)
            return element and evolve(element, nullable=True)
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
