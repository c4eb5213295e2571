"""One `__repr__` for the attrs classes that every start-up defines."""

from typing import Any

from attrs import fields


class SharedRepr:
    """The base of a class with `repr=False`. Half of attrs' time goes into compiling a repr."""

    __slots__ = ()

    def __repr__(self: Any) -> str:
        shown = (field.name for field in fields(type(self)) if field.repr)
        parts = ", ".join(f"{name}={getattr(self, name)!r}" for name in shown)
        return f"{type(self).__qualname__}({parts})"
