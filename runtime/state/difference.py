"""The difference between two states. They never change, so identity shows what is the same."""

from collections.abc import Callable, Iterator, Mapping
from itertools import compress, count, islice, repeat
from operator import is_, is_not
from typing import Any

from ..values import Prefix, State, current
from .reducers import append, merge

Same = Callable[[Any, Any], bool]

_ABSENT = object()
_FEW = 16
_CONTAINERS = frozenset({Prefix, list, dict})


def difference(
    old: Mapping[Any, Any], new: Mapping[Any, Any], same: Same = is_
) -> tuple[State, State, list[str]]:
    """Return the fields that were set, what was added to lists and mappings, and those gone.

    A mapping adds entries, and a list adds items. A list that changed in other ways, and mostly
    stayed, has a mapping: the start and stop of the slice that it keeps, and then items by index.
    """
    assigned, added, kept = {}, {}, len(new)
    for name, value in new.items():
        if (before := old.get(name, _ABSENT)) is value:
            continue
        kept -= before is _ABSENT
        if same is not is_ and same(before, value):
            continue
        if type(value) in _CONTAINERS and (more := _growth(before, value, same)) is not None:
            added[name] = more
        else:
            assigned[name] = value
    return assigned, added, [] if kept == len(old) else [name for name in old if name not in new]


def patch(state: State, assigned: State, added: State, removed: list[str]) -> None:
    state |= assigned
    for name, more in added.items():
        if type(more) is list:
            state[name] = append(state[name], more)
        elif type(items := current(state[name])) is dict:
            state[name] = merge(state[name], more)
        else:
            state[name] = items = items[slice(*more["keep"])]
            for at, item in islice(more.items(), 1, None):
                items[at : at + 1] = [item]
    for name in removed:
        del state[name]


def shared(outer: State, inner: State) -> dict[str, str]:
    """Return, for each list or mapping that `inner` took from `outer`, its field there."""
    names = {id(value): name for name, value in outer.items() if type(value) in _CONTAINERS}
    return {name: names[id(value)] for name, value in inner.items() if id(value) in names}


def _growth(before: Any, after: Any, same: Same) -> Any:
    """Return what turns `before` into `after` when it is added, or None if nothing does."""
    if type(before) not in _CONTAINERS:
        return None
    if not before and type(after) is not Prefix:  # Any list begins with the empty one.
        return None
    shrank = len(after) < len(before)
    if type(before) is type(after) is Prefix and before.items is after.items and not shrank:
        if type(after.items) is list:
            return after.items[before.length : after.length]
        gained = islice(reversed(current(after).items()), after.length - before.length)
        return dict(reversed([*gained]))
    before, after = current(before), current(after)
    if type(before) is not type(after):
        return None
    if type(after) is list:
        grew = not shrank and next(_changed(before, after, same), None) is None
        return after[len(before) :] if grew else _edit(before, after, same)
    if shrank or (any(map(is_not, before, after)) and not all(map(same, before, after))):
        return None
    suspects = compress(after, map(is_not, before.values(), after.values()))
    replaced = (key for key in suspects if not same(before[key], after[key]))
    return {key: after[key] for key in (*replaced, *islice(after, len(before), None))}


def _changed(before: list[Any], after: list[Any], same: Same) -> Iterator[int]:
    suspects = compress(count(), map(is_not, before, after))
    return (at for at in suspects if not same(before[at], after[at]))


def _edit(before: list[Any], after: list[Any], same: Same) -> dict[Any, Any] | None:
    if len(after) < _FEW:
        return None
    drop = dropped(before, after, same)
    changed = _changed(before[drop:] if drop else before, after, same)
    positions = [*changed, *range(len(before) - drop, len(after))]
    if len(positions) > len(after) // 2:
        return None
    return {"keep": [drop, drop + len(after)]} | {at: after[at] for at in positions}


def dropped(before: list[Any], after: list[Any], same: Same) -> int:
    """Guess how many leading items a list has lost, as a queue or a window does."""
    if len(after) < _FEW or any(map(same, before, after[:2])):
        return 0
    return next(compress(count(), map(same, before, repeat(after[0]))), 0)
