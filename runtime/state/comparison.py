"""Equality and order, in which NaN equals nothing.

Within a list or as a key, Python takes an object to equal itself, and so would let the answer
depend on which NaNs happen to be one object.
"""

from collections.abc import Callable
from itertools import chain
from typing import Any


def equal(a: Any, b: Any) -> Any:
    result = a == b
    return result and not _holds_nan(a) if type(a) is list or type(a) is dict else result


def unequal(a: Any, b: Any) -> Any:
    return not equal(a, b) if type(a) is list or type(a) is dict else a != b


def contains(item: Any, container: Any) -> bool:
    return item in container and not _holds_nan(item)


def ordered(compare: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    if type(a) is not list or type(b) is not list:
        return compare(a, b)
    for x, y in zip(a, b, strict=False):
        if not equal(x, y):
            return ordered(compare, x, y)
    return compare(len(a), len(b))


def as_key(value: Any) -> Any:
    """Return `value`, but for NaN a new object, which is found in no dict."""
    return float("nan") if isinstance(value, float) and value != value else value


def _holds_nan(value: Any) -> bool:
    if type(value) is list:
        return any(map(_holds_nan, value))
    if type(value) is dict:
        return any(map(_holds_nan, chain(value, value.values())))
    return isinstance(value, float) and value != value
