"""`attrs.frozen`, made quicker to apply.

attrs compiles `__eq__`, `__hash__` and `__repr__` from source for each class, which is over half
the cost of making one and a sixth of a short run. These behave the same, and are only closures.
"""

from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import attrs


def _frozen(cls: Any = None, *, eq: bool = True, repr: bool = True, **options: Any) -> Any:
    if cls is None:
        return partial(_frozen, eq=eq, repr=repr, **options)
    cls = attrs.frozen(cls, eq=False, repr=False, **options)
    if eq:
        key = attrgetter("__class__", *(field.name for field in attrs.fields(cls) if field.eq))
        cls.__eq__ = lambda a, b: key(a) == key(b) if type(a) is type(b) else NotImplemented
        cls.__hash__ = lambda self: hash(key(self))
    if repr:
        cls.__repr__ = _repr
    return cls


def _repr(self: Any) -> str:
    shown = (
        f"{field.name}={(repr if field.repr is True else field.repr)(getattr(self, field.name))}"
        for field in attrs.fields(type(self))
        if field.repr
    )
    return f"{type(self).__name__}({', '.join(shown)})"


if TYPE_CHECKING:
    from attrs import frozen as frozen
else:
    frozen = _frozen
