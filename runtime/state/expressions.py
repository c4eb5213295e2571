"""Links an expression into nested closures over a state."""

import operator
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

from ...ir.expressions import Expr
from ...ir.limits import Limits
from ...ir.text import brief
from ...ir.types import kind_of
from ..values import Prefix, State, current, settled
from .comparison import as_key, contains, equal, ordered, unequal

Evaluate = Callable[[State], Any]

_NUMBERS = (int, float)
_TEXTS, _CONTAINERS = (str, bytes), (list, dict)
_SIZELESS = frozenset({float, bool, type(None)})
_ITEM_SIZE, _CONTAINER_SIZE = 8, 64  # Roughly in bytes, as a character counts 1.


def link_expression(expr: Expr, limits: Limits) -> Evaluate:
    match expr:
        case Expr("const", _, value):
            return lambda _: value
        case Expr("field", _, name):
            return _field(name)
        case Expr("len", (Expr("field", _, name),)):  # These three need no copy of a growing field.
            return lambda state: len(_stored(name, state))
        case Expr("index", (Expr("field", _, name), key)):
            index = link_expression(key, limits)
            return lambda state: _index(current(_stored(name, state)), index(state))
        case Expr("in" | "not in", (left_operand, Expr("field", _, name))):
            item, test = link_expression(left_operand, limits), _BINARY[expr.op]
            return lambda state: test(item(state), current(_stored(name, state)))
    operands = [link_expression(operand, limits) for operand in expr.operands]
    if expr.op in _COLLECTIONS:
        build = _COLLECTIONS[expr.op]
        return lambda state: build(bounded([operand(state) for operand in operands], 1, limits))
    if expr.op in _UNARY:
        unary, (only,) = _UNARY[expr.op], operands
        return lambda state: unary(only(state))
    left, right = operands
    if expr.op == "and":
        return lambda state: left(state) and right(state)
    if expr.op == "or":
        return lambda state: left(state) or right(state)
    binary = _BINARY.get(expr.op) or partial(_GROWING[expr.op], limits)
    match expr.operands:
        case Expr("field", _, name), Expr("const", _, value):
            if expr.op in _COMPARISONS and not isinstance(value, _CONTAINERS):
                binary = _COMPARISONS[expr.op]
            return _field_with_constant(binary, name, value)
        case Expr("field", _, one), Expr("field", _, other) if expr.op in _COMPARISONS:
            return _compare_fields(expr.op, one, other)
    return lambda state: binary(left(state), right(state))


def _field(name: str) -> Evaluate:
    def evaluate(state: State) -> Any:
        value = state.get(name)
        return settled(_stored(name, state)) if value is None or type(value) is Prefix else value

    return evaluate


def _field_with_constant(binary: Callable[[Any, Any], Any], name: str, constant: Any) -> Evaluate:
    """The usual loop condition and counter, in one call instead of three."""

    def evaluate(state: State) -> Any:
        value = state.get(name)
        return binary(value if type(value) is int else settled(_stored(name, state)), constant)

    return evaluate


def _compare_fields(op: str, one: str, other: str) -> Evaluate:
    """The same, for a loop whose bound is in the state."""
    integers, values, left, right = _COMPARISONS[op], _BINARY[op], _field(one), _field(other)

    def evaluate(state: State) -> Any:
        a, b = state.get(one), state.get(other)
        return integers(a, b) if type(a) is type(b) is int else values(left(state), right(state))

    return evaluate


def _stored(name: str, state: State) -> Any:
    if name not in state:
        raise LookupError(f"`{name}` has no value")
    return state[name]


def _index(container: Any, key: Any) -> Any:
    if isinstance(container, dict):
        if as_key(key) not in container:
            raise LookupError(f"{brief(container)} has no key {brief(key)}")
        return container[key]
    if not isinstance(container, list | str) or type(key) is not int:
        raise TypeError(f"{kind_of(container)} {brief(container)} has no part {brief(key)}")
    length = len(container)
    if not -length <= key < length:
        raise LookupError(f"the index {brief(key)} is outside a length of {length}")
    return container[key]


def _add(limits: Limits, a: Any, b: Any) -> Any:
    if type(a) not in _NUMBERS:
        bounded([a, b], 1, limits)
        return a + b
    total = a + b
    if type(total) is int and total.bit_length() > limits.integer_bits:
        raise _too_many_bits(limits)
    return total


def _subtract(limits: Limits, a: Any, b: Any) -> Any:
    if not isinstance(a, _NUMBERS) or not isinstance(b, _NUMBERS):
        raise TypeError(f"`-` cannot be applied to {kind_of(a)} and {kind_of(b)}")
    return _add(limits, a, -b)


def _multiply(limits: Limits, a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int):
        if a.bit_length() + b.bit_length() > limits.integer_bits + 1:
            raise _too_many_bits(limits)
    elif isinstance(a, int) or isinstance(b, int):
        times, repeated = (a, b) if isinstance(a, int) else (b, a)
        if not isinstance(repeated, float):
            bounded([repeated], times, limits)
    return a * b


def _remainder(a: Any, b: Any) -> Any:
    if not isinstance(a, _NUMBERS):  # Python would format a string, to any width.
        raise TypeError(f"`%` cannot be applied to {kind_of(a)} and {kind_of(b)}")
    return a % b


def _too_many_bits(limits: Limits) -> OverflowError:
    return OverflowError(f"the result has more than the limit of {limits.integer_bits:,} bits")


def bounded(values: list[Any], times: int, limits: Limits) -> list[Any]:
    """Return `values`, unless that many copies of what they hold would be too large."""
    size, level = 0, values
    while times > 0 and not _SIZELESS.issuperset(map(type, level)):
        holders: list[Any] = []
        for item in level:
            if type(item) is int:
                size += item.bit_length() // 64 * _ITEM_SIZE
            elif isinstance(item, _TEXTS):
                size += len(item)
            elif isinstance(item, _CONTAINERS):
                size += _ITEM_SIZE * len(item) + (0 if level is values else _CONTAINER_SIZE)
                holders += (item, item.values()) if isinstance(item, dict) else (item,)
        if size * times > limits.value_size:
            raise OverflowError(f"the result is larger than the limit of {limits.value_size:,}")
        level = [*chain.from_iterable(holders)]
    return values


_COLLECTIONS: dict[str, Callable[[list[Any]], Any]] = {
    "list": list,
    "dict": lambda parts: dict(zip(map(as_key, parts[::2]), parts[1::2], strict=True)),
}
_UNARY: dict[str, Callable[[Any], Any]] = {"neg": operator.neg, "not": operator.not_, "len": len}
_GROWING = {"+": _add, "-": _subtract, "*": _multiply}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COMPARISONS = {"==": operator.eq, "!=": operator.ne, **_ORDERS}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "index": _index,
    "get": lambda whole, key: whole.get(as_key(key)) if type(whole) is dict else _index(whole, key),
    "==": equal,
    "!=": unequal,
    **{name: partial(ordered, compare) for name, compare in _ORDERS.items()},
    "in": contains,
    "not in": lambda item, container: not contains(item, container),
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": _remainder,
}
