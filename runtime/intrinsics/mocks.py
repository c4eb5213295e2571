"""The handlers and middleware that stand in for real work in fixtures."""

import builtins
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..machine.calls import Next
from ..machine.context import Context
from ..values import StateMap, Update, detached, viewed

_TOTAL = "flaky calls"


class MockFailure(Exception):
    """What a mock raises, unless the fixture names one of Python's own exceptions."""

    category: str | None = None
    transient = False


def raises(_: StateMap, ctx: Context) -> None:
    raise _failure(ctx.config, "the node raised")


async def sleep(_: StateMap, ctx: Context) -> None:
    await ctx.clock.sleep(ctx.config / 1000)


def flaky(_: StateMap, ctx: Context) -> None:
    """Its calls are counted across all instances, as by one function that they share."""
    _tally(ctx)
    config, call = ctx.config, _count(ctx)
    sequence = config.get("failure_sequence", [])
    if call < len(sequence) and sequence[call]:
        raise _failure(sequence[call], f"failure {call + 1} of the sequence")
    if call < config.get("fail_count", 0):
        raise _failure(config, f"call {call + 1} fails")
    if config.get("fail_first_invocation_only") and not ctx.run.resumed:
        raise _failure(config, "the first invocation fails")


def flaky_by_index(_: StateMap, ctx: Context) -> None:
    _tally(ctx)
    config, instance = {"category": "provider_unavailable"} | ctx.config, ctx.frame.instance()
    item = instance and (instance.index if instance.item is None else instance.item)
    if "fail_when_idx" in config and item == config["fail_when_idx"]:
        raise _failure(config, f"the instance for {item} fails")
    _fail_early_calls(ctx, config, "fail_count_per_idx")


def flaky_per_index(_: StateMap, ctx: Context) -> None:
    _tally(ctx)
    config, index = ctx.config, ctx.fan_out_index
    first_run = [] if ctx.run.resumed else config.get("fail_first_run_indices", [])
    if index in first_run or index in config.get("always_fail_indices", []):
        raise _failure(config, f"instance {index} fails")


def flaky_instance_only(_: StateMap, ctx: Context) -> None:
    _tally(ctx)
    _fail_early_calls(ctx, ctx.config, "fail_count_per_instance")


def flaky_resume_aware(_: StateMap, ctx: Context) -> None:
    _tally(ctx)
    which = "resumed" if ctx.run.resumed else "first"
    if (call := _count(ctx, ctx.run_id)) < ctx.config.get(f"fail_{which}_invocation_count", 0):
        raise _failure(ctx.config, f"call {call + 1} of the {which} invocation fails")


def _fail_early_calls(ctx: Context, config: Mapping[str, Any], key: str) -> None:
    instance = tuple(frame.index for frame in ctx.frame.lineage())
    if (call := _count(ctx, instance)) < config.get(key, 0):
        raise _failure(config, f"call {call + 1} of this instance fails")


def calls_counted(memory: Mapping[Any, Any]) -> int:
    """Return how often the flaky mocks that share `memory` have been called."""
    total: int = memory.get(_TOTAL, 0)
    return total


def _tally(ctx: Context) -> None:
    ctx.run.memory[_TOTAL] = calls_counted(ctx.run.memory) + 1


def _count(ctx: Context, within: object = None) -> int:
    """Return how often this instruction has been called before."""
    memory, key = ctx.run.memory, ("calls", ctx.pc, within)
    earlier: int = memory.get(key, 0)
    memory[key] = earlier + 1
    return earlier


def _failure(config: Mapping[str, Any], default_message: str) -> Exception:
    error: Any = _exception(config.get("exception_kind"), config.get("message") or default_message)
    error.category, error.transient = config.get("category"), config.get("transient", False)
    if config.get("cause"):
        error.__cause__ = _failure(config["cause"], "the cause")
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


async def trace_recorder(state: StateMap, call_next: Next, ctx: Context) -> Update:
    config = ctx.config
    record = {"state_in": detached(viewed(state)), "pre_seen": True, "post_seen": False}
    ctx.record(f"trace_records.{config['name']}", record)
    update = await call_next(state)
    record |= {"post_seen": True, "partial_update_returned": detached(update)}
    before, after = (
        [config[key]] if key in config else [] for key in ("pre_marker", "post_marker")
    )
    return (
        update | {"trace": [*before, *update.get("trace", []), *after]}
        if before or after
        else update
    )


def short_circuit(_: StateMap, call_next: Next, ctx: Context) -> Any:
    return ctx.config


async def error_recovery(state: StateMap, call_next: Next, ctx: Context) -> Any:
    try:
        return await call_next(state)
    except Exception:
        return ctx.config


async def wrap(state: StateMap, call_next: Next, ctx: Context) -> Update:
    config = ctx.config
    if "pre_log" in config:
        ctx.record("middleware_log", config["pre_log"])
    if descriptor := config.get("pre_next_calls_suspend_with_descriptor"):
        ctx.suspend(descriptor["signal_id"])
    update = await call_next(state)
    if "post_log" in config:
        ctx.record("middleware_log", config["post_log"])
    return update
