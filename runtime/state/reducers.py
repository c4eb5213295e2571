"""The eight reducers. None changes its arguments, and each raises on the wrong kind of value."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import chain
from typing import Any

from ...ir.text import brief
from ...ir.types import Reducer, kind_of
from ..values import Prefix, current
from .comparison import as_key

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


def combine(reducer: Reducer, updates: Sequence[Any]) -> Any:
    """Return one update that has the effect of all in turn.

    An update of the wrong kind is passed on, for the reducer to refuse.
    """
    if reducer.name == "last_write_wins":
        return updates[-1]
    for update in updates:
        if not isinstance(update, dict if reducer.name == "merge" else list | tuple):
            return update
    return _joined(updates) if reducer.name == "merge" else [*chain.from_iterable(updates)]


def last_write_wins(_: Any, update: Any) -> Any:
    return update


def append(prior: Any, update: Any) -> Prefix:
    _list(update, "the update")
    items = _list(prior, "the field")
    if type(prior) is not Prefix:
        items = items.copy()
    items += update
    return Prefix(items, len(items))


def merge(prior: Any, update: Any) -> Prefix:
    items, update = _dict(prior, "the field"), _joined([_dict(update, "the update")])
    if type(prior) is not Prefix or not items.keys().isdisjoint(update):
        items = items.copy()
    items |= update
    return Prefix(items, len(items))


def concat_flatten(prior: Any, update: Any) -> Prefix:
    parts = [_list(part, "each item of the update") for part in _list(update, "the update")]
    return append(prior, [*chain(*parts)])


def merge_all(prior: Any, update: Any) -> Prefix:
    parts = [_dict(part, "each item of the update") for part in _list(update, "the update")]
    return merge(prior, _joined(parts))


def bounded_append(prior: Any, update: Any, max_len: int) -> Any:
    if len(_list(prior, "the field")) + len(_list(update, "the update")) <= max_len:
        return append(prior, update)
    return (current(prior) + update)[-max_len:] if update else prior


def dedupe_append(prior: Any, update: Any, key: str | None) -> Prefix:
    return _upsert(prior, update, key, replace=False)


def merge_by_key(prior: Any, update: Any, key: str | None) -> Prefix:
    return _upsert(prior, update, key, replace=True)


class _Index:
    """By identity, the last position among `length` items. A longer version takes it over."""

    def __init__(self, items: list[Any], key: str | None) -> None:
        self.key, self.length = key, len(items)
        self.positions = {_key(item, key): at for at, item in enumerate(items)}


def _upsert(prior: Any, update: Any, key: str | None, replace: bool) -> Prefix:
    items = _list(prior, "the field")
    index = prior.index if type(prior) is Prefix else None
    if index is None or index.key != key or index.length != len(items):
        index = _Index(items, key)
    identities = [_key(item, key) for item in _list(update, "the update")]
    if type(prior) is not Prefix or (replace and not index.positions.keys().isdisjoint(identities)):
        items = items.copy()
    for identity, item in zip(identities, update, strict=True):
        at = index.positions.setdefault(identity, len(items))
        if replace or at == len(items):
            items[at : at + 1] = [item]
    index.length = len(items)
    return Prefix(items, len(items), index)


def _joined(parts: Sequence[dict[Any, Any]]) -> dict[Any, Any]:
    return {as_key(key): item for part in parts for key, item in part.items()}


def _list(value: Any, what: str) -> list[Any]:
    items = current(value)
    if not isinstance(items, list):
        raise TypeError(f"{what} must be a list, not {kind_of(items)} {brief(items)}")
    return items


def _dict(value: Any, what: str) -> dict[Any, Any]:
    if not isinstance(value := current(value), dict):
        raise TypeError(f"{what} must be a mapping, not {kind_of(value)} {brief(value)}")
    return value


def _key(item: Any, key: str | None) -> Hashable:
    if key is not None and key not in _dict(item, "each item"):
        raise LookupError(f"the item {brief(item)} has no key `{key}`")
    identity = item if key is None else item[key]
    if not isinstance(identity, Hashable):
        raise TypeError(f"{kind_of(identity)} {brief(identity)} cannot serve as a key")
    found: Hashable = as_key(identity)
    return found


_PLAIN: dict[str, Reduce] = {
    reduce.__name__: reduce
    for reduce in (last_write_wins, append, merge, concat_flatten, merge_all)
}
