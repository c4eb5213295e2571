"""Fails what takes too long."""

from ...ir.intrinsics import Timeout
from ..errors import Fault
from ..machine.calls import Next
from ..machine.context import Context
from ..values import StateMap, Update


async def timeout(state: StateMap, call_next: Next, ctx: Context, config: Timeout) -> Update:
    """Plain handlers within get threads, so that the loop is free to keep the time."""
    import asyncio

    strand, limit = ctx.frame.strand, asyncio.timeout(config.seconds)
    was_concurrent, strand.concurrent = strand.concurrent, True
    try:
        async with limit:
            update = await call_next(state)
    except Exception:
        if not limit.expired():
            raise
    finally:
        strand.concurrent = was_concurrent
    if limit.expired():  # Even if a handler has swallowed the cancellation.
        ctx.run.stopped_at = None
        raise expiry(config.seconds)
    return update


def expiry(seconds: float) -> Fault:
    return Fault("timeout", f"it has not ended in {seconds:g} s")
