"""The difference between two states. They never change, so identity shows what is the same."""

from collections.abc import Callable, Mapping
from itertools import compress, islice
from operator import is_, not_
from typing import Any

from ..values import Prefix, State, settled
from .reducers import append

Same = Callable[[Any, Any], bool]

_ABSENT = object()
_CONTAINERS = frozenset({Prefix, list, dict})


def difference(
    old: Mapping[Any, Any], new: Mapping[Any, Any], same: Same = is_
) -> tuple[State, State, list[str]]:
    """Return the fields that were set, what was added to lists and mappings, and those gone."""
    assigned, added, kept = {}, {}, 0
    for name, value in new.items():
        before = old.get(name, _ABSENT)
        kept += before is not _ABSENT
        if before is value or (same is not is_ and same(before, value)):
            continue
        if type(value) in _CONTAINERS and (more := _growth(before, value, same)) is not None:
            added[name] = more
        else:
            assigned[name] = value
    return assigned, added, [] if kept == len(old) else [name for name in old if name not in new]


def patch(state: State, assigned: State, added: State, removed: list[str]) -> None:
    state |= assigned
    for name, more in added.items():
        state[name] = state[name] | more if type(more) is dict else append(state[name], more)
    for name in removed:
        del state[name]


def shared(outer: State, inner: State) -> dict[str, str]:
    """Return, for each list or mapping that `inner` took from `outer`, its field there."""
    names = {id(value): name for name, value in outer.items() if type(value) in _CONTAINERS}
    return {name: names[id(value)] for name, value in inner.items() if id(value) in names}


def _growth(before: Any, after: Any, same: Same) -> Any:
    """Return what turns `before` into `after` when it is added, or None if nothing does."""
    if type(before) not in _CONTAINERS or len(before) > len(after):
        return None
    if not before and type(after) is not Prefix:  # Any list begins with the empty one.
        return None
    if type(before) is Prefix and type(after) is Prefix and before.items is after.items:
        return after.items[before.length : after.length]
    before, after = settled(before), settled(after)
    if type(before) is not type(after) or not all(map(same, before, after)):
        return None
    if type(after) is list:
        return after[len(before) :]
    replaced = compress(after, map(not_, map(same, before.values(), after.values())))
    return {key: after[key] for key in (*replaced, *islice(after, len(before), None))}
