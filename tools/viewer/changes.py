"""States, and the differences between them, as text of a bounded length."""

from collections.abc import Iterator
from itertools import islice
from operator import is_
from typing import Any

from ...ir.frozen import frozen
from ...ir.text import printable
from ...runtime.values import Prefix, State
from .. import values

LONGEST_VALUE = 600


@frozen
class Change:
    """`before` is None for a new field. If the field `grew`, `after` is what its list gained."""

    field: str
    before: str | None
    after: str
    grew: bool = False


class Texts:
    """Remembers the text of each field, so that a value is written out once while it stays."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[Any, str]] = {}

    def of(self, field: str, value: Any) -> str:
        if field not in self._latest or self._latest[field][0] is not value:
            self._latest[field] = value, shown(value)
        return self._latest[field][1]


def changes(before: State, after: State, texts: Texts) -> Iterator[tuple[str, Change]]:
    for field, new in after.items():
        if field not in before:
            yield field, Change(printable(field), None, texts.of(field, new))
        elif (old := before[field]) is not new:
            gained = _gained(old, new)
            if gained:
                yield field, Change(printable(field), texts.of(field, old), shown(gained), True)
            elif gained is None and values.differs(old, new):
                yield field, Change(printable(field), texts.of(field, old), texts.of(field, new))


def shown(value: Any) -> str:
    return values.shown(value, LONGEST_VALUE)


def _gained(old: Any, new: Any) -> list[Any] | None:
    """Return what was appended to the list `old` to make `new`, or None if that is not how."""
    if not isinstance(old, list | Prefix) or not isinstance(new, list | Prefix):
        return None
    earlier, later = (one.items if isinstance(one, Prefix) else one for one in (old, new))
    kept = earlier is later or all(map(is_, islice(earlier, len(old)), later))
    appending = isinstance(new, Prefix) or bool(old)  # Any list begins with the empty one.
    return later[len(old) : len(new)] if kept and appending and len(new) >= len(old) else None
