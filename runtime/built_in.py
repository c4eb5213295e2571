"""The imports that need no host. A host's handler of the same name takes their place."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..ir.text import printable_lines
from . import middleware, mocks
from .handlers import Handler

if TYPE_CHECKING:
    from .context import Context


def suspend(_: Mapping[str, Any], ctx: "Context") -> None:
    config = ctx.config
    if config.get("fan_out_index", ctx.fan_out_index) == ctx.fan_out_index:
        completed = config.get("mark_node_completed", True)
        ctx.suspend(config["signal_id"], config.get("metadata"), mark_node_completed=completed)


def save_session(_: Mapping[str, Any], ctx: "Context") -> None:
    ctx.save_session()


def log(_: Mapping[str, Any], ctx: "Context") -> None:
    import logging

    level = logging.getLevelNamesMapping()[ctx.config.get("level", "INFO")]
    # With no handler set up, logging writes straight to the terminal.
    logging.getLogger("fixir.node").log(level, "%s", printable_lines(str(ctx.config["message"])))


async def drain_events(_: Mapping[str, Any], ctx: "Context") -> None:
    await ctx.drain_events(ctx.config.get("timeout_seconds"))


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
MIDDLEWARE = _named(
    "fixir", middleware.retry, middleware.timing, middleware.failure_isolation, middleware.beside
) | _named("mock", mocks.trace_recorder, mocks.short_circuit, mocks.error_recovery, mocks.wrap)
