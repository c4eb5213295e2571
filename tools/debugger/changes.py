"""What a step did to a state, as lines of text."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...runtime.values import settled
from ..values import changed_keys, differs, shown

_UNSET: Any = object()
_MOST_KEYS = 4


def has_changed(key: Any, old: Mapping[Any, Any], new: Mapping[Any, Any]) -> bool:
    return differs(old.get(key, _UNSET), new.get(key, _UNSET))


def described_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for field, gained in changed_keys(old, new).items():
        before, after = (settled(state.get(field, _UNSET)) for state in (old, new))
        yield from _described(field, before, after, gained)


def _described(field: str, old: Any, new: Any, gained: list[Any] | None) -> Iterator[str]:
    """Two long values would look alike once cut short, so show the part that differs."""
    if gained and old:
        yield f"{field} += {shown(gained)}"
    elif (
        type(old) is type(new) is dict and old and len(keys := changed_keys(old, new)) <= _MOST_KEYS
    ):
        for key in keys:
            yield _transition(f"{field}[{shown(key)}]", old.get(key, _UNSET), new.get(key, _UNSET))
    else:
        yield _transition(field, old, new)


def _transition(name: str, old: Any, new: Any) -> str:
    if old is _UNSET:
        return f"{name} = {shown(new)}"
    return f"{name}: {shown(old)} -> {'(no value)' if new is _UNSET else shown(new)}"
