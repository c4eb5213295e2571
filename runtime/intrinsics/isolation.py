"""Failure isolation: a node that fails gives a degraded update instead."""

from collections.abc import Mapping
from typing import Any

from ..errors.causes import category_of, cause_chain, message_of
from ..machine.calls import Next
from ..machine.context import Context
from ..machine.hooks import tell
from ..machine.watcher import Isolation
from ..state.expressions import bounded
from ..values import StateMap, Update, detached, viewed


async def failure_isolation(state: StateMap, call_next: Next, ctx: Context) -> Update:
    config, received = ctx.config, viewed(state)
    try:
        return await call_next(state)
    except Exception as error:
        caught = cause_chain(error)
        if not await _catches(error, caught.category, ctx):
            raise
        update: Update = (
            config["update"] if "update" in config else _derived(config["template"], state, ctx)
        )
        if (hooks := ctx.run.hooks) is not None:
            place = ctx.run.program.places[ctx.place]
            node = place.parent if place.kind == "branch" else ctx.place
            before = detached(state) if received is None else received
            isolation = Isolation(node, before, config["event_name"], update, caught)
            tell(hooks.isolate, ctx.frame, isolation)
        update, renames = update | await _on_caught(error, state, ctx), config.get("renames", {})
        return {renames.get(name, name): value for name, value in update.items()}


async def _catches(error: Exception, category: str | None, ctx: Context) -> bool:
    predicate = ctx.config.get("predicate", {})
    if category not in ctx.config.get("catch", [category]):
        return False
    if predicate.get("matches_category", category_of(error)) != category_of(error):
        return False
    return "handler" not in predicate or bool(await ctx.call_back(predicate["handler"], error))


def _derived(template: Mapping[str, Any], state: StateMap, ctx: Context) -> Update:
    """The parts of a template alternate between text and the names of fields."""
    parts = [str(state[part]) if i % 2 else part for i, part in enumerate(template["parts"])]
    return {template["field"]: "".join(bounded(parts, 1, ctx.run.limits))}


async def _on_caught(error: Exception, state: StateMap, ctx: Context) -> Update:
    config, update = ctx.config.get("on_caught", {}), {}
    if "handler" in config:
        await ctx.call_back(config["handler"], error)
    if counter := config.get("increment_field"):
        update[counter] = state[counter] + 1
    if field := config.get("capture_message_field"):
        update[field] = message_of(error)
    return update
