"""How a value that the host gives becomes a stored one, with as little work as may be."""

from collections.abc import Callable
from gc import get_referents
from itertools import compress, count
from operator import is_not
from typing import Any

from ..values import ATOMS, detached
from .difference import dropped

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
