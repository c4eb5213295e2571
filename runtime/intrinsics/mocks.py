"""The handlers and middleware that stand in for real work in fixtures."""

import builtins
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from attrs import evolve

from ...ir.intrinsics import Failure, Flaky, TraceRecorder, Wrapper
from ..machine.calls import Next
from ..machine.context import Context
from ..values import StateMap, Update, detached, viewed

_TOTAL = "flaky calls"


class MockFailure(Exception):
    """What a mock raises, unless the fixture names one of Python's own exceptions."""

    category: str | None = None
    transient = False


def raises(_: StateMap, ctx: Context, config: Failure) -> None:
    raise exception_of(config, "the node raised")


async def sleep(_: StateMap, ctx: Context, config: float) -> None:
    await ctx.clock.sleep(config / 1000)


def flaky(_: StateMap, ctx: Context, config: Flaky) -> None:
    """Its calls are counted across all instances, as by one function that they share."""
    call, sequence = _count(ctx), config.failure_sequence
    if call < len(sequence) and ctx.config["failure_sequence"][call]:  # An empty one succeeds.
        raise exception_of(sequence[call] or Failure(), f"failure {call + 1} of the sequence")
    if call < config.fail_count:
        raise exception_of(config, f"call {call + 1} fails")
    if config.fail_first_invocation_only and not ctx.run.resumed:
        raise exception_of(config, "the first invocation fails")


def flaky_by_index(_: StateMap, ctx: Context, config: Flaky) -> None:
    call, instance = _count(ctx, _instances(ctx)), ctx.frame.instance()
    if "category" not in ctx.config:  # A null one stays null.
        config = evolve(config, category="provider_unavailable")
    item = instance and (instance.index if instance.item is None else instance.item)
    if config.fail_when_idx is not None and item == config.fail_when_idx:
        raise exception_of(config, f"the instance for {item} fails")
    if call < config.fail_count_per_idx:
        raise exception_of(config, f"call {call + 1} of this instance fails")


def flaky_per_index(_: StateMap, ctx: Context, config: Flaky) -> None:
    _count(ctx)
    first_run = () if ctx.run.resumed else config.fail_first_run_indices
    if ctx.fan_out_index in first_run + config.always_fail_indices:
        raise exception_of(config, f"instance {ctx.fan_out_index} fails")


def flaky_instance_only(_: StateMap, ctx: Context, config: Flaky) -> None:
    if (call := _count(ctx, _instances(ctx))) < config.fail_count_per_instance:
        raise exception_of(config, f"call {call + 1} of this instance fails")


def flaky_resume_aware(_: StateMap, ctx: Context, config: Flaky) -> None:
    which = "resumed" if ctx.run.resumed else "first"
    if (call := _count(ctx, ctx.run_id)) < getattr(config, f"fail_{which}_invocation_count"):
        raise exception_of(config, f"call {call + 1} of the {which} invocation fails")


def _instances(ctx: Context) -> object:
    return tuple(frame.index for frame in ctx.frame.lineage())


def calls_counted(memory: Mapping[Any, Any]) -> int:
    """Return how often the flaky mocks that share `memory` have been called."""
    total: int = memory.get(_TOTAL, 0)
    return total


def _count(ctx: Context, within: object = None) -> int:
    """Return how often this instruction has been called before."""
    memory, key = ctx.run.memory, ("calls", ctx.pc, within)
    earlier: int = memory.get(key, 0)
    memory[key], memory[_TOTAL] = earlier + 1, calls_counted(memory) + 1
    return earlier


def exception_of(config: Failure, default_message: str) -> Exception:
    error: Any = _exception(config.exception_kind, config.message or default_message)
    error.category, error.transient = config.category, config.transient
    if config.cause:
        error.__cause__ = exception_of(config.cause, "the cause")
    failure: Exception = error
    return failure


def _exception(name: str | None, message: str) -> Exception:
    """Use Python's own class of that name if it can serve, and else a new one."""
    kind = getattr(builtins, name or "", None)
    if isinstance(kind, type) and issubclass(kind, Exception) and kind is not StopIteration:
        with suppress(TypeError):  # A few need more than a message.
            return kind(message)
    stand_in: type[MockFailure] = type(name, (MockFailure,), {}) if name else MockFailure
    return stand_in(message)


async def trace_recorder(
    state: StateMap, call_next: Next, ctx: Context, config: TraceRecorder
) -> Update:
    record = {"state_in": detached(viewed(state)), "pre_seen": True, "post_seen": False}
    ctx.record(f"trace_records.{config.name}", record)
    update = await call_next(state)
    record |= {"post_seen": True, "partial_update_returned": detached(update)}
    before, after = ([] if m is None else [m] for m in (config.pre_marker, config.post_marker))
    if before or after:
        return update | {"trace": [*before, *update.get("trace", []), *after]}
    return update


def short_circuit(_: StateMap, call_next: Next, ctx: Context, config: Update) -> Any:
    return detached(config)


async def error_recovery(state: StateMap, call_next: Next, ctx: Context, config: Update) -> Any:
    try:
        return await call_next(state)
    except Exception:
        return detached(config)


async def wrap(state: StateMap, call_next: Next, ctx: Context, config: Wrapper) -> Update:
    if config.pre_log is not None:
        ctx.record("middleware_log", config.pre_log)
    if descriptor := config.pre_next_calls_suspend_with_descriptor:
        ctx.suspend(descriptor.signal_id)
    update = await call_next(state)
    if config.post_log is not None:
        ctx.record("middleware_log", config.post_log)
    return update
