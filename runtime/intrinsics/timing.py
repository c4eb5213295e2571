"""Reports how long a node took."""

from ..errors.causes import category_of
from ..machine.calls import Next
from ..machine.context import Context
from ..values import StateMap, Update


async def timing(state: StateMap, call_next: Next, ctx: Context) -> Update:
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
