"""`copy="check"`: shares values as `copy=False` does, and fails the handler that changes one."""

from collections.abc import Mapping
from typing import Any

from ..errors import Abort
from ..machine.calls import Next
from ..machine.code import Callee, Proceed
from ..machine.context import Context
from ..machine.locations import error_at
from ..state.revisions import same
from ..values import ATOMS, State, StateView, Update, detached, settled


async def check_mutation(
    context: Context, callee: Callee, arguments: tuple[Any, ...], proceed: Proceed
) -> Any:
    """What a handler once returned is in a state by now, so those of all frames are checked."""
    if callee.is_intrinsic or not arguments or not isinstance(view := arguments[0], StateView):
        return await proceed(*arguments)
    watched = _with_copies(view._state)
    before = {name: copy for name, _, copy in watched}
    for frame in context.frame.lineage():
        watched += _with_copies(frame.outer)

    async def call_next(state: Mapping[str, Any], attempt: int | None = None) -> Update:
        given: Next = arguments[1]
        update = await given(state, attempt)
        watched.extend(_with_copies(update))
        return dict(update)

    result = await proceed(view, *[call_next] * (len(arguments) > 1))
    lent = (view._copies or {}).items()
    watched += (
        (name, v, before[name]) for name, v in lent if view._state[name] is not v and name in before
    )
    for name, value, copy in watched:
        if not same(detached(settled(value)), copy):
            message = f"`{callee.name}` has changed `{name}` in place, which `copy=False` forbids"
            help = "change a copy, and return that; keep no hold on what was returned"
            where = context.run, context.frame, context.pc, view._state
            raise Abort(error_at(*where, "state_mutated", message, help, {"field": name}))
    return result


def _with_copies(state: State) -> list[tuple[str, Any, Any]]:
    return [(name, v, detached(v)) for name, v in state.items() if type(v) not in ATOMS]
