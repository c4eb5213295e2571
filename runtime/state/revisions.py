"""How a value that the host gives becomes a stored one, with as little work as may be."""

from collections.abc import Callable
from gc import get_referents
from operator import is_not
from typing import Any

from ..values import ATOMS, detached
from .alignment import common_runs, rest, woven

_PLAIN = ATOMS | {list, dict}
_SMALL, _DEEPEST, _WIDEST = 32, 50, 1_000_000


def plain(value: Any) -> Any:
    """Return `value` itself if it is made of lists, dicts and atoms, and else a copy."""
    if type(value) is list and _is_small_and_plain(value):
        return value
    level = [value]
    for _ in range(_DEEPEST):
        if len(level) > _WIDEST or not _PLAIN.issuperset(map(type, level)):
            break
        if not (level := get_referents(*level)):
            return value
    return detached(value)


def _is_small_and_plain(value: list[Any]) -> bool:
    """For a message or two, this is faster than going level by level."""
    containers: list[Any] = [value]
    for items in containers:
        if len(items) + len(containers) > _SMALL:
            return False
        for item in items:
            if (kind := type(item)) not in ATOMS:
                if kind is not dict and kind is not list:
                    return False
                containers.append(item.values() if kind is dict else item)
    return True


def revision(value: Any, prior: Any, take: Callable[[Any], Any]) -> tuple[Any, Any]:
    """Return `take(value)`, but sharing the items that `prior` has too; and the other items.

    A handler often returns what it read, with a small change. Only that is then checked and saved.
    """
    kind = type(value)
    if kind is not type(prior) or (kind is not list and kind is not dict) or not prior:
        return (taken := take(value)), taken
    if kind is list:
        runs = common_runs(prior, value, same)
        new = take(rest(value, runs))
        return woven(prior, runs, new), new
    revised, changed = {}, {}
    for key, item in value.items():
        if key not in prior or not same(item, prior[key]):
            revised[key], changed[key] = revision(item, prior.get(key), take)
        elif type(key) is str:
            revised[key] = prior[key]
        else:  # `1.0` finds the entry of `1`, and so must be checked.
            revised[key] = changed[key] = prior[key]
    return revised, changed


def same(a: Any, b: Any) -> bool:
    """Whether nothing could tell two values apart. `==` overlooks types and the order of keys."""
    kind = type(a)
    if a is b or kind is not type(b):
        return a is b
    if kind is dict:
        if len(a) != len(b) or (any(map(is_not, a, b)) and not all(map(same, a, b))):
            return False
        a, b = a.values(), b.values()
    elif kind is set:
        return {*map(id, a)} == {*map(id, b)}
    elif kind is bytearray:
        return bool(a == b)
    elif kind is not list:
        return kind in ATOMS and a == b and (kind is not float or str(a) == str(b))
    elif len(a) != len(b):
        return False
    for x, y in zip(a, b, strict=False):  # noqa: SIM110, a generator would take twice as long
        if x is not y and not same(x, y):
            return False
    return True
