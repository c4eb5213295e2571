"""Reports how long a node took."""

from ...ir.intrinsics import Timing
from ..errors.causes import category_of
from ..machine.calls import Next
from ..machine.context import Context
from ..values import StateMap, Update


async def timing(state: StateMap, call_next: Next, ctx: Context, config: Timing) -> Update:
    started, sinks = ctx.clock.monotonic(), config.on_complete

    async def report(error: Exception | None) -> None:
        record = {
            "node_name": ctx.node_name if config.node_name is None else config.node_name,
            "duration_ms": round((ctx.clock.monotonic() - started) * 1000, 6),
            "outcome": "success" if error is None else "exception",
            "exception_category": category_of(error),
        }
        if sinks.capture_to or not sinks.handler:
            ctx.record(sinks.capture_to or "timing_records", record)
        if sinks.handler:
            await ctx.call_back(sinks.handler, record)

    try:
        update = await call_next(state)
    except Exception as error:
        await report(error)
        raise
    await report(None)
    return update
