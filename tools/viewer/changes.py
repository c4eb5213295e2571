"""States, and the differences between them, as text of a bounded length."""

from collections.abc import Iterator
from typing import Any

from attrs import frozen

from ...ir.text import printable
from ...runtime.state.difference import difference
from ...runtime.values import State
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
    assigned, added, _ = difference(before, after)
    for field, new in after.items():
        if field not in before:
            yield field, Change(printable(field), None, texts.of(field, new))
        elif type(gained := added.get(field)) is list:
            if gained:
                old = texts.of(field, before[field])
                yield field, Change(printable(field), old, shown(gained), True)
        elif (field in assigned or field in added) and values.differs(before[field], new):
            old = texts.of(field, before[field])
            yield field, Change(printable(field), old, texts.of(field, new))


def shown(value: Any) -> str:
    return values.shown(value, LONGEST_VALUE)
