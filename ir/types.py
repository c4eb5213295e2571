"""The shape of a graph's state: fields, their types and their reducers."""

from collections.abc import Container, Iterable, Mapping
from functools import cached_property
from typing import Any, Literal

from attrs import frozen, resolve_types

from .reprs import SharedRepr
from .text import brief, did_you_mean, listed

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


@frozen(repr=False)
class Type(SharedRepr):
    """A scalar, `list<T>`, `dict<K,V>` or the name of a `Typedef`. Any other admits any value."""

    name: str
    arguments: tuple["Type", ...] = ()
    nullable: bool = False

    @property
    def opaque(self) -> bool:
        """Whether it is none of the built-in types that limit a value."""
        return self.name not in SCALARS and self.name not in CONTAINER_ARITY

    def argument(self, index: int) -> "Type":
        return self.arguments[index] if self.arguments else ANY

    def parts(self) -> list["Type"]:
        """Return itself and its arguments, at any depth."""
        parts = [self]
        for part in parts:
            parts += part.arguments
        return parts

    def __str__(self) -> str:
        arguments = f"<{','.join(map(str, self.arguments))}>" if self.arguments else ""
        return self.name + arguments + "?" * self.nullable


ANY = resolve_types(Type)("any")


@frozen(repr=False)
class Reducer(SharedRepr):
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


@frozen(repr=False)
class Field(SharedRepr):
    """A field starts as its default, must be given, or is absent until something writes it."""

    name: str
    type: Type
    reducer: Reducer = Reducer()
    presence: Presence = "default"
    default: Any = None


@frozen(repr=False)
class Typedef(SharedRepr):
    """An enum, if it has `members`. Else a record: a mapping that has only the keys of `fields`."""

    name: str
    fields: tuple[tuple[str, Type], ...] = ()
    members: tuple[Any, ...] = ()

    @cached_property
    def keys(self) -> dict[str, Type]:
        return dict(self.fields)


Types = Mapping[str, Typedef]


@frozen(repr=False)
class Schema(SharedRepr):
    """The fields of one graph. An `open` schema also admits any other field, of any type."""

    fields: tuple[Field, ...] = ()
    version: str = ""
    open: bool = False
    types: tuple[Typedef, ...] = ()

    @cached_property
    def typedefs(self) -> Types:
        return {typedef.name: typedef for typedef in self.types}


def reached(roots: Iterable[Type], types: Types) -> list[Typedef]:
    """Return the typedefs that these types name, and those that they name in turn."""
    found: dict[str, Typedef] = {}
    pending = list(roots) if types else []
    for root in pending:
        for name in (part.name for part in root.parts()):
            if name in types and name not in found:
                found[name] = types[name]
                pending += types[name].keys.values()
    return list(found.values())


def mismatch(value: object, expected: Type, types: Types, path: str = "") -> str | None:
    """Say how `value` is not of the `expected` type, or return None if it is."""
    name, detail = expected.name, ""
    if value is None and expected.nullable:
        return None
    if name in SCALARS:
        if isinstance(value, SCALARS[name]) and isinstance(value, bool) == (name == "bool"):
            return None
    elif name == "list" and isinstance(value, list | tuple):
        element = expected.argument(0)
        faults = (mismatch(item, element, types, f"{path}[{i}]") for i, item in enumerate(value))
        return next(filter(None, faults), None)
    elif name == "dict" and isinstance(value, Mapping):
        key_type, item_type = expected.argument(0), expected.argument(1)
        faults = (
            mismatch(key, key_type, types, f"a key of {path or 'the value'}")
            or mismatch(item, item_type, types, f"{path}[{brief(key)}]")
            for key, item in value.items()
        )
        return next(filter(None, faults), None)
    elif name not in types:
        if expected.opaque:
            return None
    elif members := types[name].members:
        if is_member(value, members):
            return None
        detail = f" ({listed(map(str, members))})"
    elif isinstance(value, Mapping):
        return _record_mismatch(value, types[name], types, path)
    found = "null" if value is None else f"{kind_of(value)} {brief(value)}"
    return f"expected {expected}{detail}, found {found}" + (f" at {path}" if path else "")


def is_member(value: object, members: Container[Any]) -> bool:
    return isinstance(value, str | int) and not isinstance(value, bool) and value in members


def _record_mismatch(
    value: Mapping[Any, Any], record: Typedef, types: Types, path: str
) -> str | None:
    def at(key: Any) -> str:
        return f"{path}.{key}".lstrip(".") if isinstance(key, str) else f"{path}[{brief(key)}]"

    for key in (key for key in value if key not in record.keys):
        guess = did_you_mean(str(key), record.keys.keys() - value.keys())
        return f"{record.name} has no key `{key}`, found at {at(key)}" + (
            f"; {guess}" * bool(guess)
        )
    for key, expected in record.fields:
        if key not in value and not expected.nullable:
            return f"expected {expected}, found nothing at {at(key)}"
        if fault := mismatch(value.get(key), expected, types, at(key)):
            return fault
    return None


def kind_of(value: object) -> str:
    """Name a value's type as a fixture would."""
    return {"str": "string", "NoneType": "null"}.get(name := type(value).__name__, name)
