"""How states are held, and how they are shown to code that may not change them.

A state is a dict that is never changed once made, and neither is anything in it. So a snapshot is
a reference, and frames, events and instances share values freely. Values are copied only as they
pass to or from the host.
"""

from collections.abc import Iterator, Mapping
from typing import Any

State = dict[str, Any]
Update = dict[str, Any]
StateMap = Mapping[str, Any]
"""A state as handlers and middleware are given it."""

ATOMS = frozenset({int, str, float, bool, type(None), bytes})


class Prefix:
    """A list, held as the first `length` of `items`. It occurs only as the value of a field.

    Appending to the longest prefix extends `items` in place, and older states still see their own
    length. That makes `append` cost the size of the update instead of the size of the list.
    """

    __slots__ = ("items", "length")

    def __init__(self, items: list[Any], length: int) -> None:
        self.items = items
        self.length = length

    def __len__(self) -> int:
        return self.length


def settled(value: Any) -> Any:
    """Return a field's value as plain data, which may still be shared."""
    return value.items[: value.length] if type(value) is Prefix else value


def detached(value: Any) -> Any:
    """Return a copy that shares no list, dict or set with `value`. Other objects stay shared."""
    kind = type(value)
    if kind in ATOMS:
        return value
    if kind is Prefix:
        value = settled(value)
    if isinstance(value, list) or kind is tuple:
        if ATOMS.issuperset(map(type, value)):
            return list(value)
        return [detached(item) for item in value]
    if kind is dict or isinstance(value, Mapping):
        return {key: item if type(item) in ATOMS else detached(item) for key, item in value.items()}
    return value.copy() if kind is set or kind is bytearray else value


class StateView(Mapping[str, Any]):
    """A state as a handler sees it: each list or dict is copied when it is first read."""

    __slots__ = ("_copies", "_state")
    _state: State
    _copies: State

    def __getitem__(self, field: str) -> Any:
        value = self._state[field]
        return value if type(value) in ATOMS else self._copy(field)

    def __iter__(self) -> Iterator[str]:
        return iter(self._state)

    def __len__(self) -> int:
        return len(self._state)

    def __contains__(self, field: object) -> bool:
        return field in self._state

    def __setitem__(self, field: str, value: Any) -> None:
        """Let a handler use its state as scratch. Only what it returns reaches the run."""
        self._state = {**self._state, field: value}
        self._copies = getattr(self, "_copies", {}) | {field: value}

    def __or__(self, other: Mapping[str, Any]) -> State:
        return {**self, **other}

    def __repr__(self) -> str:
        return repr(self.copy())

    def copy(self) -> State:
        return dict(self)

    def _copy(self, field: str) -> Any:
        copies = self._copies = getattr(self, "_copies", {})
        if field not in copies:
            copies[field] = detached(self._state[field])
        return copies[field]


def view_of(state: State) -> StateView:
    view = StateView()  # It has no `__init__`, whose call would cost a tenth of a step.
    view._state = state
    return view


def viewed(mapping: Mapping[str, Any]) -> State | None:
    """Return the state behind `mapping`, if it is a view that cannot have been changed."""
    untouched = type(mapping) is StateView and not hasattr(mapping, "_copies")
    return mapping._state if untouched and isinstance(mapping, StateView) else None
