"""What a list keeps of an earlier one, found in linear time. It may overlook items that moved."""

from collections.abc import Callable, Iterable
from itertools import compress, count, islice, repeat
from operator import is_not
from typing import Any

Same = Callable[[Any, Any], bool]

Runs = list[list[int]]
"""For each stretch of kept items: where it starts now, where it started before, and its length."""

_VAIN_SEARCHES, _FEW = 3, 16


def common_runs(before: list[Any], after: list[Any], same: Same) -> Runs:
    """Items may have been replaced, dropped or inserted anywhere."""
    runs = _greedy(before, after, same, _VAIN_SEARCHES)
    if runs and _kept(runs) < min(len(before), len(after)) - _FEW:  # A far match may have misled.
        return max(runs, _greedy(before, after, same, 0), key=_kept)
    return runs


def rest(after: list[Any], runs: Runs) -> list[Any]:
    """Return the items that are in no run."""
    items, end = [], 0
    for at, _, length in runs:
        items += after[end:at]
        end = at + length
    return items + after[end:]


def woven(before: list[Any], runs: Runs, new: list[Any]) -> list[Any]:
    """Return the list that has those runs of `before`, and whose `rest` is `new`."""
    items: list[Any] = []
    others = iter(new)
    for at, start, length in runs:
        items += islice(others, at - len(items))
        items += before[start : start + length]
    return [*items, *others]


def _kept(runs: Runs) -> int:
    return sum(length for _, _, length in runs)


def _greedy(before: list[Any], after: list[Any], same: Same, searches: int) -> Runs:
    """Go through both lists once. After that many vain `searches`, look ahead no more."""
    runs: Runs = []
    old = new = passed = 0  # `passed` counts the new items since the last run.
    while old < len(before) and new < len(after):
        start: int | None = old + passed
        if not _match(before, old + passed, after, new, same):
            start = old if passed and same(before[old], after[new]) else None
            is_replaced = start is None and _match(before, old + passed + 1, after, new + 1, same)
            if start is None and searches and not is_replaced:
                found = map(same, _from(before, old), repeat(after[new]))
                start = next(compress(count(old), found), None)
                searches -= start is None
        if start is None:
            new, passed = new + 1, passed + 1
        else:
            length = 1 + _common_length(before, start + 1, after, new + 1, same)
            runs.append([new, start, length])
            old, new, passed = start + length, new + length, 0
    return runs


def _match(before: list[Any], old: int, after: list[Any], new: int, same: Same) -> bool:
    return old < len(before) and new < len(after) and same(before[old], after[new])


def _common_length(before: list[Any], old: int, after: list[Any], new: int, same: Same) -> int:
    suspects = compress(count(), map(is_not, _from(before, old), _from(after, new)))
    unlike = (at for at in suspects if not same(before[old + at], after[new + at]))
    return next(unlike, min(len(before) - old, len(after) - new))


def _from(items: list[Any], start: int) -> Iterable[Any]:
    """`islice` is faster by the item, but goes through those that it skips."""
    if start < 100:
        return islice(items, start, None)
    return map(items.__getitem__, range(start, len(items)))
