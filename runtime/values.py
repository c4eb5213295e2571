"""How states are held, and how they are shown to code that may not change them.

A state is a dict that is never changed once made, and neither is anything in it. So a snapshot is
a reference, and frames, events and instances share values freely. Values are copied only as they
pass to or from the host.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

State = dict[str, Any]
Update = dict[str, Any]
StateMap = Mapping[str, Any]
"""A state as handlers and middleware are given it."""

Lend = Callable[[Any], Any]
"""Gives what a handler gets when it reads a stored value."""

ATOMS = frozenset({int, str, float, bool, type(None), bytes})
MUTABLE = frozenset({list, dict, set, bytearray})


class Prefix:
    """A list or a dict, held as the first `length` of `items`. Only a field's value can be one.

    Adding to the longest prefix extends `items` in place, and older states still see their own
    length. So a reducer costs the size of the update instead of the size of the field. `index` is
    for the reducers that look items up.
    """

    __slots__ = ("index", "items", "length")

    def __init__(self, items: Any, length: int, index: Any = None) -> None:
        self.items = items
        self.length = length
        self.index = index

    def __len__(self) -> int:
        return self.length


def settled(value: Any) -> Any:
    """Return a field's value as plain data, which may still be shared."""
    if type(value) is not Prefix:
        return value
    if type(value.items) is list:
        return value.items[: value.length]
    copy = value.items.copy()  # In one go, since another thread may be adding to them.
    for _ in range(len(copy) - value.length):
        copy.popitem()
    return copy


def current(value: Any) -> Any:
    """Like `settled`, and often without a copy. The result is good only until the next merge."""
    is_longest = type(value) is Prefix and value.length == len(value.items)
    return value.items if is_longest else settled(value)


def entries(container: Any) -> Iterable[tuple[Any, Any]]:
    """Return the indices or keys of a list or a dict, each with its item."""
    return enumerate(container) if type(container) is list else container.items()


def detached(value: Any) -> Any:
    """Return a copy that shares no list, dict or set with `value`. Other objects stay shared."""
    kind = type(value)
    if kind is dict:
        copy = value.copy()
        for key, item in value.items():
            if type(item) not in ATOMS:
                copy[key] = detached(item)
        return copy
    if kind is list:
        if len(value) > 8 and ATOMS.issuperset(map(type, value)):
            return value.copy()
        return [item if type(item) in ATOMS else detached(item) for item in value]
    if kind in ATOMS:
        return value
    if kind is Prefix:
        return detached(settled(value))
    if kind is tuple or isinstance(value, list):
        return detached(list(value))
    if isinstance(value, Mapping):
        return detached(dict(value.items()))
    return value.copy() if kind is set or kind is bytearray else value


class StateView(Mapping[str, Any]):
    """A state as a handler sees it. A list or dict goes through `_lend` when it is first read."""

    __slots__ = ("_copies", "_lend", "_state")
    _state: State
    _lend: Lend
    _copies: State | None

    def __getitem__(self, field: str) -> Any:
        value = self._state[field]
        if type(value) in ATOMS:
            return value
        if (copies := self._copies) is None:
            copies = self._copies = {}
        elif field in copies:
            return copies[field]
        copy = copies[field] = self._lend(value)
        return copy

    def __iter__(self) -> Iterator[str]:
        return iter(self._state)

    def __len__(self) -> int:
        return len(self._state)

    def __contains__(self, field: object) -> bool:
        return field in self._state

    def __setitem__(self, field: str, value: Any) -> None:
        """Let a handler use its state as scratch. Only what it returns reaches the run."""
        self._state = {**self._state, field: value}
        self._copies = (self._copies or {}) | {field: value}

    def __or__(self, other: Mapping[str, Any]) -> State:
        return {**self, **other}

    def __repr__(self) -> str:
        return repr(self.copy())

    def copy(self) -> State:
        return dict(self)


def view_of(state: State, lend: Lend = detached) -> StateView:
    view = StateView()  # It has no `__init__`, whose call would cost a tenth of a step.
    view._state, view._lend, view._copies = state, lend, None
    return view


def viewed(mapping: Mapping[str, Any]) -> State | None:
    """Return the state behind `mapping`, if it is a view that cannot have been changed."""
    return mapping._state if isinstance(mapping, StateView) and mapping._copies is None else None


def unlent(mapping: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the entries of `mapping`. Those of a view that nobody has read stay uncopied."""
    return mapping._state | (mapping._copies or {}) if isinstance(mapping, StateView) else mapping
