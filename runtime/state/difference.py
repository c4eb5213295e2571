"""The difference between two states. They never change, so identity shows what is the same."""

from collections.abc import Mapping
from itertools import compress, islice, starmap
from operator import is_, is_not
from typing import Any

from ..values import Prefix, State, current, settled
from .alignment import Same, common_runs, rest, woven
from .reducers import append, merge

_ABSENT = object()
_FEW, _DEEPEST = 16, 8
_CONTAINERS = frozenset({Prefix, list, dict})


def difference(
    old: Mapping[Any, Any], new: Mapping[Any, Any], same: Same = is_, depth: int = 0
) -> tuple[State, State, list[str]]:
    """Return the fields that were set, the deltas of lists and mappings, and the fields gone.

    A list that has only grown has the items that it gained. If it has mostly stayed, it has the
    `runs` that it keeps and its `new` items. A mapping has the entries that were set, or a
    difference of its own, as a list.
    """
    assigned, added, kept = {}, {}, len(new)
    for name, value in new.items():
        if (before := old.get(name, _ABSENT)) is value:
            continue
        kept -= before is _ABSENT
        if same is not is_ and same(before, value):
            continue
        if type(value) in _CONTAINERS and (delta := _delta(before, value, same, depth)) is not None:
            added[name] = delta
        else:
            assigned[name] = value
    return assigned, added, [] if kept == len(old) else [name for name in old if name not in new]


def gain(delta: Any, value: Any) -> list[Any] | None:
    """Return the items that a delta adds, if `value` is a list that has only grown."""
    items = value.items if type(value) is Prefix else value
    return delta if type(delta) is type(items) is list else None


def patch(state: State, assigned: State, added: State, removed: list[str]) -> None:
    state |= assigned
    for name, delta in added.items():
        base = current(state[name])
        if type(base) is type(delta):
            state[name] = (append if type(base) is list else merge)(state[name], delta)
        elif type(base) is list:
            state[name] = woven(base, delta["runs"], delta["new"])
        else:
            patch(entries := base.copy(), *delta)
            state[name] = entries | {key: settled(entries[key]) for key in delta[1]}
    for name in removed:
        del state[name]


def shared(outer: State, inner: State) -> dict[str, str]:
    """Return, for each list or mapping that `inner` took from `outer`, its field there."""
    names = {id(value): name for name, value in outer.items() if type(value) in _CONTAINERS}
    return {name: names[id(value)] for name, value in inner.items() if id(value) in names}


def _delta(before: Any, after: Any, same: Same, depth: int) -> Any:
    """Return None if `after` is better written whole."""
    if type(before) not in _CONTAINERS or depth > _DEEPEST:
        return None
    if not before and type(after) is not Prefix:  # Any list begins with the empty one.
        return None
    if type(before) is type(after) is Prefix and before.items is after.items:
        if type(after.items) is list and after.length >= before.length:
            return after.items[before.length : after.length]
        if after.length >= before.length:
            gained = islice(reversed(current(after).items()), after.length - before.length)
            return dict(reversed([*gained]))
    before, after = current(before), current(after)
    if type(before) is not type(after):
        return None
    if type(after) is list:
        return _list_delta(before, after, same)
    return _mapping_delta(before, after, same, depth)


def _list_delta(before: list[Any], after: list[Any], same: Same) -> Any:
    if _begins_with(after, before, same):
        return after[len(before) :]
    runs = common_runs(before, after, same) if len(after) >= _FEW else []
    new = rest(after, runs)
    return {"runs": runs, "new": new} if runs and len(runs) + len(new) <= len(after) // 2 else None


def _mapping_delta(before: dict[Any, Any], after: dict[Any, Any], same: Same, depth: int) -> Any:
    gone = []
    if not _begins_with(after, before, same):
        gone = [key for key in before if key not in after]
        before = {key: before[key] for key in before if key in after}
        if len(gone) >= len(before) or not _begins_with(after, before, same):
            return None
    suspects = [*compress(after, map(is_not, before.values(), after.values()))]
    if any(key != key for key in (*suspects, *gone)):  # Once it is read back, NaN finds no entry.
        return None
    old = {key: before[key] for key in suspects}
    new = {key: after[key] for key in (*suspects, *islice(after, len(before), None))}
    assigned, added, _ = difference(old, new, same, depth + 1)
    return [assigned, added, gone] if added or gone else assigned


def _begins_with(whole: Any, start: Any, same: Same) -> bool:
    """Of mappings, this compares the keys."""
    suspects = compress(zip(start, whole, strict=False), map(is_not, start, whole))
    return len(whole) >= len(start) and (
        not any(map(is_not, start, whole)) or all(starmap(same, suspects))
    )
