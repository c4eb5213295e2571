"""Copies of values on their way to and from handlers, made with as little work as may be."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from gc import get_referents
from itertools import compress, count, islice
from operator import is_not
from sys import getrefcount
from typing import Any

from ..values import ATOMS, Prefix, detached, settled
from .difference import dropped

_COPIED = frozenset({list, dict, set, bytearray})
_PLAIN = ATOMS | {list, dict}
_FEW, _SHORT = 8, 32
_DEEPEST, _WIDEST = 50, 1_000_000


class Copier:
    """Copies the stored values of one run, and keeps a plan for each that it has met."""

    def __init__(self) -> None:
        self._plans: dict[int, _Plan] = {}
        self._room = 2

    def copy(self, value: Any) -> Any:
        """Return what `detached` would. Any thread may call this."""
        source = value.items if type(value) is Prefix else value
        if type(source) is not list and type(source) is not dict:
            return detached(value)
        copy = source.copy() if source is value else settled(value)
        if not copy:
            return copy
        # The versions of a growing value begin alike. While a plan is in use, it is not here.
        key = id(next(iter(copy)))
        if (plan := self._plans.pop(key, None)) is None:
            if len(copy) < _SHORT and ATOMS.issuperset(map(type, _items(copy))):
                return copy
            plan = _Plan()
        plan.deepen(copy, source)
        self._plans[key] = plan
        if len(self._plans) > self._room:
            self._forget()
        return copy

    def _forget(self) -> None:
        """Drop the plans whose values nothing else holds. Lists admit no weak reference."""
        self._plans = {k: p for k, p in self._plans.copy().items() if getrefcount(p.source) > 2}
        self._room = 2 * len(self._plans) + 2


class _Plan:
    """Lists the containers within a value, so that a copy need not look at the rest.

    It covers those leading items of `source` that it has met twice. A step has the slot of its copy
    in `_slots`, that of its parent's, its key there, and the container. The last copy stays in the
    slots, and so dies piece by piece as the next is made: that gives the cycle collector no cue.
    """

    __slots__ = ("_covered", "_length", "_owners", "_slots", "_steps", "source")

    def __init__(self) -> None:
        self.source: Any = None
        self._length = self._covered = 0
        self._steps: list[tuple[int, int, Any, Any]] = []
        self._owners: list[int] = []
        """For each step, the position of the item that it is part of."""
        self._slots: list[Any] = [None]

    def deepen(self, copy: Any, source: Any) -> None:
        """Turn a shallow copy of `source`, or of its leading items, into a deep one."""
        known = min(self._length, len(copy))
        if source is not self.source:
            known = _alike(self.source, copy, known) if type(source) is type(self.source) else 0
            self.source = source
        self._length = length = len(copy)
        if known and type(copy) is list and known == self._covered and length - known < _FEW:
            for at in range(known, length):  # It grows, so what is new will be read again too.
                if type(item := copy[at]) in _COPIED:
                    self._add(0, at, item, at)
            self._covered = known = length
        elif known != self._covered:
            self._cover(copy, known)
        slots = self._slots
        slots[0] = copy
        for slot, parent, key, container in self._steps:
            slots[parent][key] = slots[slot] = container.copy()
        if known == length:
            return
        if type(copy) is list:
            copy[known:] = detached(copy[known:])
        else:
            copy |= detached(dict(_entries_between(copy, known, len(copy))))

    def _cover(self, value: Any, length: int) -> None:
        steps, owners = self._steps, self._owners
        if length < self._covered:
            kept = bisect_left(owners, length)
            del steps[kept:], owners[kept:], self._slots[kept + 1 :]
        for at, entry in enumerate(_entries_between(value, self._covered, length), self._covered):
            if type(entry[1]) in _COPIED:
                self._add(0, *entry, at)
        self._covered = length

    def _add(self, parent: int, key: Any, container: Any, owner: int) -> None:
        slot = len(self._slots)
        self._slots.append(None)
        self._owners.append(owner)
        self._steps.append((slot, parent, key, container))
        if (kind := type(container)) is dict or kind is list:
            for key, item in container.items() if kind is dict else enumerate(container):
                if type(item) in _COPIED:
                    self._add(slot, key, item, owner)


def _items(container: Any) -> Iterable[Any]:
    items: Iterable[Any] = container if type(container) is list else container.values()
    return items


def _entries_between(container: Any, start: int, stop: int) -> Iterable[tuple[Any, Any]]:
    if type(container) is list:
        return enumerate(container[start:stop], start)
    return islice(container.items(), start, stop)


def _alike(old: Any, new: Any, most: int) -> int:
    """Return how many leading entries are the very same, up to `most`."""
    if type(old) is dict:
        old = old.copy()  # Another thread may be adding to it.
        most = min(most, next(compress(count(), map(is_not, old.values(), new.values())), most))
    return min(most, next(compress(count(), map(is_not, old, new)), most))


def plain(value: Any) -> Any:
    """Return `value` itself if it is made of lists, dicts and atoms, and else a copy."""
    if type(value) is list and len(value) < _SHORT and _is_plain(value, _DEEPEST):
        return value
    level = [value]
    for _ in range(_DEEPEST):
        if len(level) > _WIDEST or not _PLAIN.issuperset(map(type, level)):
            break
        if not (level := get_referents(*level)):
            return value
    return detached(value)


def _is_plain(items: Iterable[Any], room: int) -> bool:
    """For a small value, this is faster than going level by level."""
    for item in items:
        if (kind := type(item)) not in ATOMS:
            inner = item.values() if kind is dict else item if kind is list else None
            if inner is None or len(inner) > _SHORT or not room or not _is_plain(inner, room - 1):
                return False
    return True


def revision(value: Any, prior: Any, take: Callable[[Any], Any]) -> tuple[Any, Any]:
    """Return `take(value)`, but sharing the items that `prior` has too; and the other items.

    A handler often returns what it read, with a small change. Only that is then checked and saved.
    """
    kind = type(value)
    if kind is not type(prior) or (kind is not list and kind is not dict) or not prior:
        return (taken := take(value)), taken
    if kind is dict:
        new = take({k: v for k, v in value.items() if k not in prior or not same(v, prior[k])})
        return {key: new[key] if key in new else prior[key] for key in value}, new
    if drop := dropped(prior, value, same):
        prior = prior[drop:]
    suspects = compress(count(), map(is_not, value, prior))
    changed = [at for at in suspects if not same(value[at], prior[at])]
    new = take([*map(value.__getitem__, changed), *value[len(prior) :]])
    revised = prior[: len(value)] + new[len(changed) :]
    for at, item in zip(changed, new, strict=False):
        revised[at] = item
    return revised, new


def same(a: Any, b: Any) -> bool:
    """Whether nothing could tell two values apart. `==` overlooks types and the order of keys."""
    kind = type(a)
    if a is b or kind is not type(b):
        return a is b
    if kind is dict:
        if len(a) != len(b) or (any(map(is_not, a, b)) and not all(map(same, a, b))):
            return False
        a, b = a.values(), b.values()
    elif kind is not list:
        return kind in ATOMS and a == b and (kind is not float or str(a) == str(b))
    elif len(a) != len(b):
        return False
    for x, y in zip(a, b, strict=False):  # noqa: SIM110, a generator would take twice as long
        if x is not y and not same(x, y):
            return False
    return True
