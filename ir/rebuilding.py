"""Rebuilds the IR's records from plain data, and refuses a value of any other type.

cattrs writes that data. It does not read it, because importing it and generating its readers
would be a fifth of a short run, and because it takes any iterable for a tuple.
"""

from collections.abc import Callable
from functools import cache, partial
from types import NoneType
from typing import Any, Literal, NewType, TypeVar, get_args, get_origin

from attrs import fields, has, resolve_types

from .text import brief, listed

T = TypeVar("T")
Rebuild = Callable[[Any], Any]


def exactly(kind: type[T], value: Any) -> T:
    if type(value) is not kind:
        found = "null" if value is None else type(value).__name__
        raise TypeError(f"expected {kind.__name__}, found {found}")
    return value


def rebuilt(kind: Callable[..., T], data: Any) -> T:
    """Return an attrs record. A field that `data` leaves out has its default."""
    parts = _field_rebuilders(kind)
    if unknown := exactly(dict, data).keys() - parts.keys():
        raise ValueError(f"a record has the unknown keys {brief(unknown)}")
    values = {name: parts[name](value) for name, value in data.items()}
    try:
        return kind(**values)
    except TypeError:
        missing = listed(name for name in parts if name not in values)
        raise ValueError(f"a record lacks a required key, among {missing}") from None


@cache
def _field_rebuilders(kind: Any) -> dict[str, Rebuild]:
    return {field.name: rebuilder(field.type) for field in fields(resolve_types(kind))}


def rebuilder(hint: Any) -> Rebuild:
    """Return the function that makes a value of the type `hint` from its plain form."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Any:
        return lambda value: value
    if isinstance(hint, NewType):
        return rebuilder(hint.__supertype__)
    if origin is None:
        return partial(rebuilt if has(hint) else exactly, hint)
    if origin is Literal:
        return partial(_one_of, arguments)
    parts = [rebuilder(each) for each in arguments if each not in (NoneType, ...)]
    first, last = parts[0], parts[-1]
    if NoneType in arguments:
        return lambda value: None if value is None else first(value)
    if origin is dict:
        return lambda value: {first(key): last(item) for key, item in exactly(dict, value).items()}
    if ... in arguments:
        return lambda value: tuple(map(first, exactly(list, value)))
    return partial(_row, parts)


def _one_of(choices: tuple[str, ...], value: Any) -> Any:
    if value not in choices:
        raise ValueError(f"{brief(value)} is none of {', '.join(choices)}")
    return value


def _row(parts: list[Rebuild], value: Any) -> tuple[Any, ...]:
    if len(exactly(list, value)) != len(parts):
        raise ValueError(f"expected {len(parts)} items, found {len(value)}")
    return tuple(part(item) for part, item in zip(parts, value, strict=True))
