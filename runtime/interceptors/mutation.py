"""`copy="check"`: shares values as `copy=False` does, and fails the handler that changes one."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary

from ..errors import Abort
from ..machine.calls import Next
from ..machine.code import Callee, Proceed
from ..machine.context import Context
from ..machine.locations import error_at
from ..machine.run import Run
from ..state.revisions import same
from ..values import MUTABLE, Prefix, State, StateView, Update, settled

_Snapshot = tuple[str, Any, Any]
"""A field, a container within its value, and a shallow copy of that."""

_returned: WeakKeyDictionary[Run, dict[str, list[_Snapshot]]] = WeakKeyDictionary()
"""Each handler's last update, which may still be waiting for its merge."""


async def check_mutation(
    context: Context, callee: Callee, arguments: tuple[Any, ...], proceed: Proceed
) -> Any:
    """What a handler once returned is in a state by now, so those of all frames are checked."""
    if callee.is_intrinsic or not arguments or not isinstance(view := arguments[0], StateView):
        return await proceed(*arguments)
    states = view._state, *(frame.outer for frame in context.frame.lineage())
    watched = [each for state in states for each in _snapshots(state)]

    async def call_next(state: Mapping[str, Any], attempt: int | None = None) -> Update:
        given: Next = arguments[1]
        update = await given(state, attempt)
        watched.extend(_snapshots(update))
        return dict(update)

    returned = _returned.setdefault(context.run, {})
    try:
        result = await proceed(view, *[call_next] * (len(arguments) > 1))
    finally:  # A retry would hide what a handler did before it failed.
        watched += chain.from_iterable([*returned.values()])
        for name, lent in (view._copies or {}).items():
            if type(stored := view._state[name]) is Prefix:
                watched.append((name, lent, settled(stored)))
        if (field := _first_changed(watched)) is not None:
            message = f"`{callee.name}` has changed `{field}` in place, which `copy=False` forbids"
            help = "change a copy, and return that; keep no hold on what was returned"
            where = context.run, context.frame, context.pc, view._state
            raise Abort(error_at(*where, "state_mutated", message, help, {"field": field}))
    returned[callee.name] = [*_snapshots(result)] if type(result) is dict else []
    return result


def _snapshots(state: State) -> Iterator[_Snapshot]:
    for name, value in state.items():
        pending, seen = [settled(value)], set()
        for each in pending:
            if (kind := type(each)) in MUTABLE and id(each) not in seen:
                seen.add(id(each))
                yield name, each, each.copy()
                pending += each if kind is list else each.values() if kind is dict else ()


def _first_changed(watched: list[_Snapshot]) -> str | None:
    """It also undoes the changes, since the flow's defaults and constants serve later runs."""
    changed = [(name, each, copy) for name, each, copy in watched if not same(each, copy)]
    for _, each, copy in changed:
        each.clear()
        (each.update if type(each) in (dict, set) else each.extend)(copy)
    return changed[0][0] if changed else None
