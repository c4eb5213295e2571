"""Puts the changes that one run has made to a session on top of what the session holds by now."""

from collections.abc import Mapping
from itertools import compress, count
from operator import not_
from typing import Any

from ...ir.types import Reducer
from ..state.reducers import link_reducer
from ..state.revisions import same
from ..values import State, settled
from .journal.progress import SessionSave
from .stores.encoding import fingerprint

COUNTER = Reducer("last_write_wins", key="counter")
"""Stands for a canvas counter, whose changes add up."""

_ABSENT = object()
_KEYED = ("dedupe_append", "merge_by_key")


def rebased(base: State, own: State, held: State, reducers: Mapping[str, Reducer]) -> State:
    """`base` is what the run had last read or written, and `own` what it has made of that."""
    result = held.copy()
    for name, mine in own.items():
        before, theirs = base.get(name, _ABSENT), held.get(name, _ABSENT)
        if theirs is _ABSENT or same(before, theirs):
            result[name] = mine
        elif not same(before, mine):
            result[name] = _merged(before, mine, theirs, reducers.get(name, Reducer()))
    return result


def marks(written: State, reducers: Mapping[str, Reducer]) -> dict[str, list[Any]]:
    """Only a field that adds up is harmed by getting the same change twice."""
    adding = (name for name in written if reducers.get(name, Reducer()) != Reducer())
    lengths = {name: len(v) if type(v := written[name]) is list else None for name in adding}
    return {name: [length, fingerprint(written[name])] for name, length in lengths.items()}


def resolved(base: State, save: SessionSave, held: State) -> State:
    """Return the base of a run that died around a save, by what the session shows of that save."""

    def has_landed(name: str) -> bool:
        if name not in save.marks:
            return same(held.get(name, _ABSENT), save.own[name])
        length, digest = save.marks[name]
        value = held.get(name)
        return bool(fingerprint(value[:length] if type(value) is list else value) == digest)

    return base | {name: value for name, value in save.own.items() if has_landed(name)}


def _merged(before: Any, mine: Any, theirs: Any, reducer: Reducer) -> Any:
    kind = type(mine)
    if reducer == COUNTER:
        return theirs + mine - (theirs if before is _ABSENT else before)
    if reducer.name == "last_write_wins" or kind is not type(theirs) or kind not in (list, dict):
        return mine
    if kind is dict:
        before = before if type(before) is dict else {}
        return theirs | {k: v for k, v in mine.items() if not same(v, before.get(k, _ABSENT))}
    before = before if type(before) is list else mine[: _common(mine, theirs)]
    if reducer.name in _KEYED:
        changed = [v for at, v in enumerate(mine) if at >= len(before) or not same(v, before[at])]
        return settled(link_reducer(reducer)(theirs, changed))
    if reducer.max_len:
        starts = (at for at in count() if _common(before[at:], mine) == len(before) - at)
        return (theirs + mine[len(before) - next(starts) :])[-reducer.max_len :]
    kept = _common(before, mine)
    if _common(before, theirs) == len(before):  # A node that ran again may have taken some back.
        theirs = theirs[:kept] + theirs[len(before) :]
    return theirs + mine[kept:]


def _common(a: list[Any], b: list[Any]) -> int:
    """Return how many leading items are the same."""
    return next(compress(count(), map(not_, map(same, a, b))), min(len(a), len(b)))
