"""The intrinsics by name. A host's handler of the same name takes their place.

Each takes a handler's or a middleware's arguments, and then its `config`, which the linker binds.
"""

from ...ir.intrinsics import Beside, DrainEvents, Log, Suspend
from ...ir.text import printable_lines
from ..machine.calls import Next
from ..machine.code import Handler
from ..machine.context import Context
from ..values import StateMap, Update, detached, view_of, viewed
from . import mocks
from .isolation import failure_isolation
from .retry import retry
from .timeout import timeout
from .timing import timing


def suspend(_: StateMap, ctx: Context, config: Suspend) -> None:
    if config.fan_out_index in (None, ctx.fan_out_index):
        ctx.suspend(
            config.signal_id,
            config.metadata,
            mark_node_completed=config.mark_node_completed,
            accepts=config.accepts,
        )


def save_session(_: StateMap, ctx: Context, config: object) -> None:
    ctx.save_session()


def log(_: StateMap, ctx: Context, config: Log) -> None:
    import logging

    level = logging.getLevelNamesMapping()[config.level]
    # With no handler set up, logging writes straight to the terminal.
    logging.getLogger("fixir.node").log(level, "%s", printable_lines(str(config.message)))


async def drain_events(_: StateMap, ctx: Context, config: DrainEvents) -> None:
    await ctx.drain_events(config.timeout_seconds)


async def beside(state: StateMap, call_next: Next, ctx: Context, config: Beside) -> Update:
    """Call an import before or after what is wrapped, for its effect alone."""
    wants_context = ctx.run.linked.callees[config.handler].wants_context
    arguments = (state, ctx.with_config(detached(config.with_)))[: 2 if wants_context else 1]
    if config.after:
        update = await call_next(state)
        await ctx.call_back(config.handler, *arguments)
        return update
    inner = viewed(state)
    await ctx.call_back(config.handler, *arguments)
    return await call_next(state if inner is None else view_of(inner, ctx.run.lend))


def _named(prefix: str, *functions: Handler) -> dict[str, Handler]:
    return {f"{prefix}.{function.__name__}": function for function in functions}


HANDLERS = _named("fixir", suspend, save_session, log, drain_events) | _named(
    "mock",
    mocks.raises,
    mocks.sleep,
    mocks.flaky,
    mocks.flaky_by_index,
    mocks.flaky_per_index,
    mocks.flaky_instance_only,
    mocks.flaky_resume_aware,
)
MIDDLEWARE = _named("fixir", retry, timeout, timing, failure_isolation, beside) | _named(
    "mock", mocks.trace_recorder, mocks.short_circuit, mocks.error_recovery, mocks.wrap
)
