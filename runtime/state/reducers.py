"""The eight reducers. None changes its arguments, and each raises on the wrong kind of value."""

from collections.abc import Callable, Hashable
from functools import partial
from itertools import chain
from typing import Any

from ...ir.text import brief
from ...ir.types import Reducer, kind_of
from ..values import Prefix, settled

Reduce = Callable[[Any, Any], Any]


def link_reducer(reducer: Reducer) -> Reduce:
    match reducer.name:
        case "bounded_append":
            return partial(bounded_append, max_len=reducer.max_len or 0)
        case "dedupe_append":
            return partial(dedupe_append, key=reducer.key)
        case "merge_by_key":
            return partial(merge_by_key, key=reducer.key)
    return _PLAIN[reducer.name]


def combine(reducer: Reducer, first: Any, second: Any) -> Any:
    """Return one update that has the effect of `first` and then `second`.

    An update of the wrong kind is passed on, for the reducer to refuse.
    """
    if reducer.name == "last_write_wins":
        return second
    if reducer.name == "merge":
        both = isinstance(first, dict) and isinstance(second, dict)
        return first | second if both else second if isinstance(first, dict) else first
    both = isinstance(first, list | tuple) and isinstance(second, list | tuple)
    return [*first, *second] if both else second if isinstance(first, list | tuple) else first


def last_write_wins(_: Any, update: Any) -> Any:
    return update


def append(prior: Any, update: Any) -> Prefix:
    _list(update, "the update")
    if type(prior) is Prefix and prior.length == len(prior.items):
        items = prior.items
        items += update
    else:
        items = _list(prior, "the field") + update
    return Prefix(items, len(items))


def merge(prior: Any, update: Any) -> dict[Any, Any]:
    return _dict(prior, "the field") | _dict(update, "the update")


def concat_flatten(prior: Any, update: Any) -> Prefix:
    parts = [_list(part, "each item of the update") for part in _list(update, "the update")]
    return append(prior, [*chain(*parts)])


def merge_all(prior: Any, update: Any) -> dict[Any, Any]:
    merged = _dict(prior, "the field").copy()
    for part in _list(update, "the update"):
        merged |= _dict(part, "each item of the update")
    return merged


def bounded_append(prior: Any, update: Any, max_len: int) -> list[Any]:
    items = _list(prior, "the field")
    return (items + update)[-max_len:] if _list(update, "the update") else items


def dedupe_append(prior: Any, update: Any, key: str | None) -> list[Any]:
    items = _list(prior, "the field").copy()
    seen = {_key(item, key) for item in items}
    for item in _list(update, "the update"):
        if (identity := _key(item, key)) not in seen:
            seen.add(identity)
            items.append(item)
    return items


def merge_by_key(prior: Any, update: Any, key: str | None) -> list[Any]:
    items = _list(prior, "the field").copy()
    index_of = {_key(item, key): index for index, item in enumerate(items)}
    for item in _list(update, "the update"):
        index = index_of.setdefault(_key(item, key), len(items))
        items[index : index + 1] = [item]
    return items


def _list(value: Any, what: str) -> list[Any]:
    items = settled(value)
    if not isinstance(items, list):
        raise TypeError(f"{what} must be a list, not {kind_of(items)} {brief(items)}")
    return items


def _dict(value: Any, what: str) -> dict[Any, Any]:
    if not isinstance(value, dict):
        raise TypeError(f"{what} must be a mapping, not {kind_of(value)} {brief(value)}")
    return value


def _key(item: Any, key: str | None) -> Hashable:
    if key is not None and key not in _dict(item, "each item"):
        raise LookupError(f"the item {brief(item)} has no key `{key}`")
    identity = item if key is None else item[key]
    if not isinstance(identity, Hashable):
        raise TypeError(f"{kind_of(identity)} {brief(identity)} cannot serve as a key")
    return identity


_PLAIN: dict[str, Reduce] = {
    reduce.__name__: reduce
    for reduce in (last_write_wins, append, merge, concat_flatten, merge_all)
}
