"""Calls of handlers and of middleware, and what they may return."""

from collections.abc import Awaitable, Mapping
from functools import partial
from typing import Any, NoReturn, Protocol

from ...ir.text import brief
from ...ir.types import kind_of
from ..errors import Abort, Fault
from ..values import State, Update, view_of, viewed
from .code import Callee, intercepted
from .context import Context
from .coroutines import awaited
from .frames import Scope, Strand
from .hooks import tell
from .locations import located
from .run import Execute
from .suspension import Suspend

# Each layer puts a few frames on Python's stack. A new task starts with an empty one.
_LAYERS_PER_TASK = 40


def call(callee: Callee, context: Context, given: Any) -> Awaitable[Any]:
    """Call a handler that takes a context, that may need a thread, or that is intercepted."""
    if layers := context.run.around_calls:
        return intercepted(layers, context, callee, partial(_call, callee, context), given)
    return _call(callee, context, given)


async def _call(callee: Callee, context: Context, given: Any) -> Any:
    run, strand = context.run, context.frame.strand
    arguments = (given, context) if callee.wants_context else (given,)
    try:
        if callee.blocking and strand.concurrent:
            result = await run.host.in_thread(callee.function, *arguments)
        else:
            result = callee.function(*arguments)
        return result if type(result) is dict else await awaited(result, run.has_loop)
    except BaseExceptionGroup as group:
        _raise_ungrouped(group)
    finally:
        if strand.unfinished:
            await _finish(strand)


def _raise_ungrouped(group: BaseExceptionGroup[BaseException]) -> NoReturn:
    """A task group wraps a suspension like any error. A failure beside it comes first."""
    unwinding, failures = group.split((Suspend, Abort))
    first: BaseException = failures or unwinding or group
    while failures is None and isinstance(first, BaseExceptionGroup):
        first = first.exceptions[0]
    raise (group if unwinding is None else first) from first.__cause__


async def _finish(strand: Strand) -> None:
    unfinished, strand.unfinished = strand.unfinished, ()
    for work in unfinished:
        await work


def as_update(result: Any) -> Update:
    """Return a handler's result as an update. None stands for an empty one."""
    if result is None:
        return {}
    if not isinstance(result, Mapping):
        message = (
            f"a handler must return a mapping of fields, not {kind_of(result)} {brief(result)}"
        )
        raise Fault("state_validation_error", message)
    return dict(result)


class Next(Protocol):
    def __call__(self, state: Mapping[str, Any], attempt: int | None = None) -> Awaitable[Update]:
        """Run what the middleware wraps. A middleware that retries numbers its attempts from 0."""


async def wrap(
    middleware: Callee, context: Context, state: State, scope: Scope, execute: Execute
) -> Update:
    run, frame, pc = context.run, context.frame, context.pc
    is_trusted = middleware.is_intrinsic or run.linked.options.copy is not True

    async def call_next(given: Mapping[str, Any], attempt: int | None = None) -> Update:
        inner_state = viewed(given)
        if inner_state is None:
            inner_state = frame.schema.revise(state, given)
        inner = Scope(scope.attempt if attempt is None else attempt, context.place, scope.depth + 1)
        body = execute(run, frame, pc + 1, inner_state, inner)
        try:
            update: Update = await (body if inner.depth % _LAYERS_PER_TASK else _task(body))
        except Exception as error:
            if attempt is not None and run.hooks is not None:  # A counted attempt has failed.
                tell(run.hooks.fail, frame, located(error, run, frame, pc, state), True)
            raise
        return update if is_trusted else {name: run.lend(update[name]) for name in update}

    async def proceed(*arguments: Any) -> Update:
        try:
            result = middleware.function(*arguments, *[context] * middleware.wants_context)
            return as_update(await awaited(result))
        except BaseExceptionGroup as group:
            _raise_ungrouped(group)

    layers, view = run.around_wraps, view_of(state, run.lend)
    try:
        update: Update = await intercepted(layers, context, middleware, proceed, view, call_next)
        return update if middleware.is_intrinsic else frame.schema.take(update, state)
    finally:
        if frame.strand.unfinished:
            await _finish(frame.strand)


def _task(body: Awaitable[Update]) -> Awaitable[Update]:
    import asyncio

    return asyncio.ensure_future(body)
