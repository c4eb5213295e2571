"""The parts in which two states differ, as text of a bounded length."""

from collections.abc import Iterator, Sequence
from itertools import compress, count, islice
from operator import ne
from typing import Any

from attrs import frozen

from ...ir.text import printable
from ...runtime.state.alignment import Same
from ...runtime.state.difference import difference, gain
from ...runtime.values import State, settled
from .. import values

LONGEST_VALUE = 600
LONGEST_WHOLE = 120
"""A value that is longer than this is narrowed down to its parts that differ."""
MOST_PARTS = 12

_CONTEXT = 30
_DEEPEST = 20


@frozen
class Change:
    """`path` leads into a field, such as `messages[3].role`. What is not there is None.

    If the field `grew`, `after` is what its list gained.
    """

    path: str
    before: str | None
    after: str | None
    grew: bool = False


class Texts:
    """Remembers the text of each field, so that a value is written out once while it stays."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[Any, str]] = {}

    def of(self, field: str, value: Any) -> str:
        if field not in self._latest or self._latest[field][0] is not value:
            self._latest[field] = value, shown(value)
        return self._latest[field][1]


def shown(value: Any) -> str:
    return values.shown(value, LONGEST_VALUE)


def changes(before: State, after: State, texts: Texts) -> Iterator[tuple[str, list[Change]]]:
    """Yield each field that changed, with its changes."""
    assigned, added, _ = difference(before, after)
    for field, new in after.items():
        path, gained = printable(field), gain(added.get(field), new)
        if field not in before:
            yield field, [Change(path, None, texts.of(field, new))]
        elif gained is not None:
            if gained:
                yield field, [Change(path, None, shown(gained), grew=True)]
        elif (field in assigned or field in added) and values.differs(before[field], new):
            parts = list(islice(_parts(path, before[field], new), MOST_PARTS + 1))
            if len(parts) > MOST_PARTS:
                parts[-1] = Change(f"{path} and more", None, None)
            yield field, parts


def _parts(path: str, old: Any, new: Any, depth: int = 0) -> Iterator[Change]:
    old, new = settled(old), settled(new)
    whole = Change(path, shown(old), shown(new))
    long = max(len(whole.before or ""), len(whole.after or "")) > LONGEST_WHOLE
    if not long or type(old) is not type(new) or depth > _DEEPEST:
        yield whole
    elif type(new) is str:
        before, after = _excerpts(old, new)
        yield Change(path, before, after)
    elif type(new) is dict:
        yield from _entries(path, old, new, depth)
    elif type(new) is list:
        yield from _items(path, old, new, depth)
    else:
        yield whole


def _entries(path: str, old: dict[Any, Any], new: dict[Any, Any], depth: int) -> Iterator[Change]:
    for key in values.changed_keys(old, new):
        plain = isinstance(key, str) and key.isidentifier()
        inner = f"{path}.{key}" if plain else f"{path}[{values.shown(key)}]"
        if key in old and key in new:
            yield from _parts(inner, old[key], new[key], depth + 1)
        else:
            before, after = (shown(side[key]) if key in side else None for side in (old, new))
            yield Change(inner, before, after)


def _items(path: str, old: list[Any], new: list[Any], depth: int) -> Iterator[Change]:
    start, end = _alike(old, new, values.differs)
    gone, come = old[start : len(old) - end], new[start : len(new) - end]
    if not gone and not end:
        yield Change(path, None, shown(come), grew=True)
    elif lost := _slid(old, new):
        yield Change(f"{path}[0:{lost}]", shown(old[:lost]), None)
        if gained := new[len(old) - lost :]:
            yield Change(path, None, shown(gained), grew=True)
    elif gone and come:
        for index in compress(count(), map(values.differs, gone, come)):
            yield from _parts(f"{path}[{start + index}]", gone[index], come[index], depth + 1)
        if len(gone) != len(come):
            paired = min(len(gone), len(come))
            yield _splice(path, start + paired, gone[paired:], come[paired:])
    else:
        yield _splice(path, start, gone, come)


def _slid(old: list[Any], new: list[Any]) -> int:
    """Return how many items a list lost at its front if it kept the rest, as a window does."""
    firsts = (at for at, item in enumerate(old) if new and not values.differs(item, new[0]))
    lost = next(firsts, 0)
    kept = len(old) - lost <= len(new) and not any(map(values.differs, old[lost:], new))
    return lost if kept else 0


def _splice(path: str, start: int, gone: list[Any], come: list[Any]) -> Change:
    before, after = (shown(side) if side else None for side in (gone, come))
    return Change(f"{path}[{start}:{start + len(gone or come)}]", before, after)


def _excerpts(old: str, new: str) -> Iterator[str]:
    """Yield each text from a little before its first difference to a little after its last."""
    start, end = (max(length - _CONTEXT, 0) for length in _alike(old, new, ne))
    for text in (old, new):
        part, half = text[start : len(text) - end], LONGEST_VALUE // 2
        if len(part) > LONGEST_VALUE:
            part = f"{part[:half]}…{part[-half:]}"
        yield "…" * bool(start) + values.shown(part, None) + "…" * bool(end)


def _alike(old: Sequence[Any], new: Sequence[Any], differ: Same) -> tuple[int, int]:
    """Return how many items are the same at the start, and how many more at the end."""
    most = min(len(old), len(new))
    start = next(compress(count(), map(differ, old, new)), most)
    end = next(compress(count(), map(differ, reversed(old), reversed(new))), most)
    return start, min(end, most - start)
