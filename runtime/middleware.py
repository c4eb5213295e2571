"""Retry, timing and failure isolation."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .causes import category_of, cause_chain, is_carrier, is_transient, message_of
from .errors import Abort, RunError
from .evaluation import bounded
from .events import IsolationEvent
from .locating import error_at
from .values import Update, detached, view_of, viewed
from .watch import tell

if TYPE_CHECKING:
    from .context import Context
    from .wrapping import Next

StateMap = Mapping[str, Any]


async def retry(state: StateMap, call_next: "Next", ctx: "Context") -> Update:
    config, attempt = ctx.config, ctx.run.first_attempts.pop(ctx.pc, 0)
    while True:
        try:
            return await call_next(state, attempt)
        except Exception as error:
            last = attempt + 1 >= config.get("max_attempts", 3)
            if last or not await _worth_retrying(error, state, ctx):
                raise
            if attempt + 1 >= ctx.run.step_limit:
                message = f"the retries have not ended in {attempt + 1:,} attempts"
                stop = error_at(ctx.run, ctx.frame, ctx.pc, dict(state), "step_limit", message)
                raise Abort(stop) from error
            if on_retry := config.get("on_retry"):
                await ctx.call_back(on_retry["handler"], error, attempt)
        await ctx.clock.sleep(_backoff(config.get("backoff", {}), attempt))
        attempt += 1


async def _worth_retrying(error: Exception, state: StateMap, ctx: "Context") -> bool:
    classifier = ctx.config.get("classifier", {})
    suspects = _surface_and_cause(error, ctx)
    if not classifier:
        return any(map(is_transient, suspects))
    categories = classifier.get("transient_categories", ())
    classes = {kind.__name__ for suspect in suspects for kind in type(suspect).__mro__}
    return bool(
        any(category_of(suspect) in categories for suspect in suspects)
        or classes.intersection(classifier.get("exceptions", ()))
        or ("type" in classifier and state["max_retries_remaining"] > 0)
        or ("handler" in classifier and await ctx.call_back(classifier["handler"], error, state))
    )


def _surface_and_cause(error: BaseException, ctx: "Context") -> list[BaseException]:
    """Look through one carrier, so that a failure deep inside is left to a retry down there.

    A fork's own wrapper does not count against a retry on that very node.
    """
    cause = error.__cause__
    kind = ctx.run.program.places[ctx.place].kind
    own_fork = kind in ("fan_out", "branches") and ctx.frame.place != ctx.place
    if own_fork and isinstance(cause, RunError) and is_carrier(error):
        error, cause = cause, cause.__cause__
    return [error, cause] if cause and is_carrier(error) else [error]


def _backoff(config: Mapping[str, Any], attempt: int) -> float:
    """Exponential with full jitter, unless it is a fixed number of `seconds`."""
    import random

    if "seconds" in config:
        return float(config["seconds"])
    ceiling = config.get("base_seconds", 1) * 2 ** min(attempt, 64)
    return random.uniform(0, min(config.get("cap_seconds", 30), ceiling))


async def timing(state: StateMap, call_next: "Next", ctx: "Context") -> Update:
    started = ctx.clock.monotonic()

    async def report(error: Exception | None) -> None:
        record = {
            "node_name": ctx.config.get("node_name", ctx.node_name),
            "duration_ms": round((ctx.clock.monotonic() - started) * 1000, 6),
            "outcome": "success" if error is None else "exception",
            "exception_category": category_of(error),
        }
        sinks = ctx.config.get("on_complete", {})
        if "capture_to" in sinks or "handler" not in sinks:
            ctx.record(sinks.get("capture_to", "timing_records"), record)
        if "handler" in sinks:
            await ctx.call_back(sinks["handler"], record)

    try:
        update = await call_next(state)
    except Exception as error:
        await report(error)
        raise
    await report(None)
    return update


async def failure_isolation(state: StateMap, call_next: "Next", ctx: "Context") -> Update:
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
            frame, name = ctx.frame, config["event_name"]
            place = ctx.run.program.places[ctx.place]
            node = place.parent if place.kind == "branch" else ctx.place
            before = detached(state) if received is None else received
            event = IsolationEvent(
                ctx.run, frame, node, frame.attempt, before, name, update, caught
            )
            tell(hooks.isolate, frame, event)
        update, renames = update | await _on_caught(error, state, ctx), config.get("renames", {})
        return {renames.get(name, name): value for name, value in update.items()}


async def _catches(error: Exception, category: str | None, ctx: "Context") -> bool:
    predicate = ctx.config.get("predicate", {})
    if category not in ctx.config.get("catch", [category]):
        return False
    if predicate.get("matches_category", category_of(error)) != category_of(error):
        return False
    return "handler" not in predicate or bool(await ctx.call_back(predicate["handler"], error))


def _derived(template: Mapping[str, Any], state: StateMap, ctx: "Context") -> Update:
    """The parts of a template alternate between text and the names of fields."""
    parts = [str(state[part]) if i % 2 else part for i, part in enumerate(template["parts"])]
    return {template["field"]: "".join(bounded(parts, 1, ctx.run.limits))}


async def _on_caught(error: Exception, state: StateMap, ctx: "Context") -> Update:
    config, update = ctx.config.get("on_caught", {}), {}
    if "handler" in config:
        await ctx.call_back(config["handler"], error)
    if counter := config.get("increment_field"):
        update[counter] = state[counter] + 1
    if field := config.get("capture_message_field"):
        update[field] = message_of(error)
    return update


async def beside(state: StateMap, call_next: "Next", ctx: "Context") -> Update:
    """Call an import before or after what is wrapped, for its effect alone."""
    name = ctx.config["handler"]
    wants_context = ctx.run.linked.callees[name].wants_context
    arguments = (state, ctx.with_config(ctx.config["with"]))[: 2 if wants_context else 1]
    if ctx.config["after"]:
        update = await call_next(state)
        await ctx.call_back(name, *arguments)
        return update
    inner = viewed(state)
    await ctx.call_back(name, *arguments)
    return await call_next(state if inner is None else view_of(inner))
