"""How a record of the IR is written as a statement. Printer and parser both go by this.

A class's fields and their types decide all of it, so a new operation needs no code of its own.
"""

import re
from collections.abc import Callable
from functools import cache
from types import NoneType, UnionType
from typing import Any, NewType, Union, get_args, get_origin, get_type_hints

from attrs import NOTHING, fields, frozen, has

from ..expressions import Expr
from ..instructions import Offset, Wire
from ..types import Type

HEADER = "fxir"

PlaceIndex = NewType("PlaceIndex", int)
"""An index of a place. The text gives its flat id instead, or `RESULT` for the root."""

RESULT = ".result"
REFERENCES = (Offset, PlaceIndex)

_REFINED: dict[tuple[type, str], Any] = {(Wire, "target"): PlaceIndex}


@frozen
class Notation:
    """`mnemonic positional... keyword=value... -> arrow`, and then a statement for each row.

    `hints` has the type of every field, and `defaults` the value of each that may be left out.
    `rows` has the class of the rows of each field that is a tuple of records.
    """

    mnemonic: str
    hints: dict[str, Any]
    defaults: dict[str, Any]
    positional: tuple[str, ...]
    arrow: str | None
    rows: dict[str, type]


def _notation(record: type) -> Notation:
    resolved, hints, defaults = get_type_hints(record), {}, {}
    for field in fields(record):
        hints[field.name] = _REFINED.get((record, field.name), resolved[field.name])
        if field.default is not NOTHING:
            factory = getattr(field.default, "factory", None)
            defaults[field.name] = factory() if factory else field.default
    rows = {name: row for name, hint in hints.items() if (row := _row(hint))}
    required = [name for name in hints if name not in defaults and name not in rows]
    return Notation(
        mnemonic=re.sub("(?<=.)(?=[A-Z])", "_", record.__name__).lower(),
        hints=hints,
        defaults=defaults,
        positional=tuple(name for name in required if hints[name] not in (int, *REFERENCES)),
        arrow=next((name for name in required if hints[name] in REFERENCES), None),
        rows=rows,
    )


notation: Callable[[type], Notation] = cache(_notation)


@cache
def without_null(hint: Any) -> Any:
    """Return `T` for `T | None`, and any other type as it is."""
    if get_origin(hint) in (Union, UnionType):
        (hint,) = (option for option in get_args(hint) if option is not NoneType)
    return hint


@cache
def entry_hints(hint: Any) -> tuple[Any, ...] | None:
    """Return the types of the keys and values, if `hint` is a dict or a tuple of pairs."""
    if get_origin(hint) is dict:
        return get_args(hint)
    if get_origin(hint) is tuple and get_origin(pair := get_args(hint)[0]) is tuple:
        return None if ... in get_args(pair) else get_args(pair)
    return None


def _row(hint: Any) -> type | None:
    element = get_args(hint)[0] if get_origin(hint) is tuple else None
    return (
        element
        if isinstance(element, type) and has(element) and element not in (Expr, Type)
        else None
    )
