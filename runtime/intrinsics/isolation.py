"""Failure isolation: a node that fails gives a degraded update instead."""

from ...ir.intrinsics import FailureIsolation, Predicate
from ..errors.causes import category_of, message_of
from ..errors.chains import cause_chain
from ..machine.calls import Next
from ..machine.context import Context
from ..machine.hooks import tell
from ..machine.watcher import Isolation
from ..state.expressions import bounded
from ..values import StateMap, Update, detached, viewed


async def failure_isolation(
    state: StateMap, call_next: Next, ctx: Context, config: FailureIsolation
) -> Update:
    received = viewed(state)
    try:
        return await call_next(state)
    except Exception as error:
        caught = cause_chain(error)
        listed = config.catch is None or caught.category in config.catch
        if not listed or not await _holds(config.predicate, error, ctx):
            raise
        update = _degraded(config, state, ctx)
        if (hooks := ctx.run.hooks) is not None:
            place = ctx.run.program.places[ctx.place]
            node = place.parent if place.kind == "branch" else ctx.place
            before = detached(state) if received is None else received
            isolation = Isolation(node, before, config.event_name, update.copy(), caught)
            tell(hooks.isolate, ctx.frame, isolation)
        if config.on_caught.handler:
            await ctx.call_back(config.on_caught.handler, error)
        if counter := config.on_caught.increment_field:
            update[counter] = state[counter] + 1
        if field := config.on_caught.capture_message_field:
            update[field] = message_of(error)
        return {(config.renames or {}).get(name, name): value for name, value in update.items()}


async def _holds(predicate: Predicate, error: Exception, ctx: Context) -> bool:
    if predicate.matches_category not in (None, category_of(error)):
        return False
    return not predicate.handler or bool(await ctx.call_back(predicate.handler, error))


def _degraded(config: FailureIsolation, state: StateMap, ctx: Context) -> Update:
    if config.update is not None or config.template is None:
        return dict(detached(config.update or {}))
    parts = [str(state[part]) if i % 2 else part for i, part in enumerate(config.template.parts)]
    return {config.template.field: "".join(bounded(parts, 1, ctx.run.limits))}
