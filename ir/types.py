"""The shape of a graph's state: fields, their types and their reducers."""

from collections.abc import Mapping
from typing import Any, Literal

from attrs import frozen, resolve_types

from .text import brief

SCALARS: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "int": (int,),
    "float": (float, int),
    "bool": (bool,),
}
CONTAINER_ARITY = {"list": 1, "dict": 2}

ReducerName = Literal[
    "last_write_wins",
    "append",
    "merge",
    "concat_flatten",
    "merge_all",
    "bounded_append",
    "dedupe_append",
    "merge_by_key",
]
Presence = Literal["default", "required", "optional"]


@frozen
class Type:
    """A scalar, `list<T>` or `dict<K,V>`. Every other name is opaque and admits any value."""

    name: str
    arguments: tuple["Type", ...] = ()

    @property
    def opaque(self) -> bool:
        return self.name not in SCALARS and self.name not in CONTAINER_ARITY

    def argument(self, index: int) -> "Type":
        return self.arguments[index] if self.arguments else ANY

    def __str__(self) -> str:
        return f"{self.name}<{','.join(map(str, self.arguments))}>" if self.arguments else self.name


ANY = resolve_types(Type)("any")


@frozen
class Reducer:
    """How an update meets a field's value. `max_len` and `key` configure the last three."""

    name: ReducerName = "last_write_wins"
    max_len: int | None = None
    key: str | None = None

    @property
    def takes_many(self) -> bool:
        """Whether an update is a list of values of the field's type, rather than one."""
        return self.name in ("concat_flatten", "merge_all")

    @property
    def misconfiguration(self) -> str | None:
        if self.name == "bounded_append" and (self.max_len is None or self.max_len < 1):
            return "`bounded_append` needs a `max_len` of at least 1"
        if self.name == "merge_by_key" and self.key is None:
            return "`merge_by_key` needs a `key`"
        return None


@frozen
class Field:
    """A field starts as its default, must be given, or is absent until something writes it."""

    name: str
    type: Type
    reducer: Reducer = Reducer()
    presence: Presence = "default"
    default: Any = None


@frozen
class Schema:
    """The fields of one graph. An `open` schema also admits any other field, of any type."""

    fields: tuple[Field, ...] = ()
    version: str = ""
    open: bool = False


def mismatch(value: object, expected: Type, path: str = "") -> str | None:
    """Say how `value` is not of the `expected` type, or return None if it is."""
    if expected.name in SCALARS:
        fits = isinstance(value, SCALARS[expected.name])
        if fits and isinstance(value, bool) == (expected.name == "bool"):
            return None
    elif expected.opaque:
        return None
    elif expected.name == "list" and isinstance(value, list | tuple):
        element = expected.argument(0)
        faults = (mismatch(item, element, f"{path}[{i}]") for i, item in enumerate(value))
        return next(filter(None, faults), None)
    elif expected.name == "dict" and isinstance(value, Mapping):
        key_type, item_type = expected.argument(0), expected.argument(1)
        faults = (
            mismatch(key, key_type, f"a key of {path or 'the value'}")
            or mismatch(item, item_type, f"{path}[{brief(key)}]")
            for key, item in value.items()
        )
        return next(filter(None, faults), None)
    found = "null" if value is None else f"{kind_of(value)} {brief(value)}"
    return f"expected {expected}, found {found}" + (f" at {path}" if path else "")


def kind_of(value: object) -> str:
    """Name a value's type as a fixture would."""
    return {"str": "string", "NoneType": "null"}.get(name := type(value).__name__, name)
