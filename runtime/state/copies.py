"""Deep copies of stored values for handlers. Such a value never changes, so a plan for it keeps."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import compress, count, islice
from operator import is_not, itemgetter
from sys import getrefcount
from typing import Any

from ..values import ATOMS, MUTABLE, Prefix, detached, settled

_FEW, _SHORT = 8, 32

_Chain = tuple[Any, ...]
"""A key and a container, then the key and the container of the only one within that, and so on."""


class Copier:
    """Copies the stored values of one run, and keeps a plan for each that it has met."""

    def __init__(self) -> None:
        self._plans: dict[int, _Plan] = {}
        self._room = 2

    def copy(self, value: Any) -> Any:
        """Return what `detached` would. Any thread may call this."""
        source = value.items if type(value) is Prefix else value
        if (kind := type(source)) is not list and kind is not dict:
            return detached(value)
        if not (length := len(value) if source is value else value.length):
            return kind()
        items = source if kind is list else settled(value)
        # The versions of a growing value begin alike. While a plan is in use, it is not here.
        key = id(items[0] if kind is list else next(iter(items)))
        plan = self._plans.pop(key, None)
        if plan is None or type(plan.source) is not kind:
            if length < _SHORT:
                copy = items[:length] if kind is list else items.copy()
                if ATOMS.issuperset(map(type, copy if kind is list else copy.values())):
                    return copy
            plan = _Plan(source)
        copy = plan.copy(source, items, length)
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

    It covers those leading entries of `source` that it has met twice. They, and each container that
    holds several others, have a template: a shallow copy that no handler sees. A step copies a
    chain of one to four containers into a template. It has the position of the entry that it is
    part of, the template and the chain. Templates are themselves copied last, from the inside out.

    The last copy stays in the templates, and so dies piece by piece as the next is made. That gives
    the cycle collector no cue.
    """

    __slots__ = ("_length", "_steps", "_template", "source")

    def __init__(self, source: Any) -> None:
        self.source = source
        self._length = 0
        self._template = type(source)()
        self._steps: tuple[list[tuple[Any, ...]], ...] = [], [], [], []

    def copy(self, source: Any, items: Any, length: int) -> Any:
        """Return a deep copy of the first `length` of `items`, which are those of `source`."""
        known, covered = self._length if self._length < length else length, len(self._template)
        if source is not self.source:
            known, self.source = _alike(self.source, items, known), source
        self._length = length
        if known == covered > 0 and length - known < _FEW:
            known = length  # It grows, so what is new will be read again too.
        if known > covered:
            self._cover(_entries(items, covered, known))
        elif known < covered:
            self._shorten(known)

        ones, twos, threes, fours = self._steps
        for _, into, i, a, j, b, k, c, m, d in fours:
            into[i] = a = a.copy()
            a[j] = b = b.copy()
            b[k] = c = c.copy()
            c[m] = d.copy()
        for _, into, i, a, j, b, k, c in threes:
            into[i] = a = a.copy()
            a[j] = b = b.copy()
            b[k] = c.copy()
        for _, into, i, a, j, b in twos:
            into[i] = a = a.copy()
            a[j] = b.copy()
        for _, into, i, a in ones:
            into[i] = a.copy()

        copy = self._template.copy()
        if known < length and type(copy) is list:
            copy += detached(items[known:length])
        elif known < length:
            copy |= detached(dict(_entries(items, known, length)))
        return copy

    def _cover(self, entries: Iterable[tuple[Any, Any]]) -> None:
        template = self._template
        for key, item in entries:
            at = len(template)
            if type(template) is list:
                template.append(item)
            else:
                template[key] = item
            if type(item) in MUTABLE:
                chain = self._chain(key, item, at)
                self._steps[len(chain) // 2 - 1].append((at, template, *chain))

    def _chain(self, key: Any, container: Any, at: int) -> _Chain:
        """Return the chain that starts with `container`, or else give that a template."""
        chains = []
        if (kind := type(container)) is dict or kind is list:
            for inner, item in container.items() if kind is dict else enumerate(container):
                if type(item) in MUTABLE:
                    chains.append(self._chain(inner, item, at))
        if not chains:
            return key, container
        first = chains[0]
        if len(chains) == 1 and len(first) < 8 and first[1] is container[first[0]]:
            return key, container, *first
        template = container.copy()
        for chain in chains:
            self._steps[len(chain) // 2 - 1].append((at, template, *chain))
        return key, template

    def _shorten(self, length: int) -> None:
        for steps in self._steps:
            del steps[bisect_left(steps, length, key=itemgetter(0)) :]
        template = self._template
        drop = template.pop if type(template) is list else template.popitem
        for _ in range(len(template) - length):
            drop()


def _entries(container: Any, start: int, stop: int) -> Iterable[tuple[Any, Any]]:
    if type(container) is list:
        return enumerate(container[start:stop], start)
    return islice(container.items(), start, stop)


def _alike(old: Any, new: Any, most: int) -> int:
    """Return how many leading entries are the very same, up to `most`."""
    if type(old) is dict:
        old = old.copy()  # Another thread may be adding to it.
        most = min(most, next(compress(count(), map(is_not, old.values(), new.values())), most))
    return min(most, next(compress(count(), map(is_not, old, new)), most))
