"""Calls of handlers and of middleware, and what they may return."""

from collections.abc import Awaitable, Mapping
from typing import Any, Protocol

from ...ir.text import brief
from ...ir.types import kind_of
from ..errors import Fault
from ..values import State, Update, detached, view_of, viewed
from .code import Callee
from .context import Context
from .coroutines import awaited
from .frames import Scope, Strand
from .hooks import tell
from .locations import located
from .run import Execute

# Each layer puts a few frames on Python's stack. A new task starts with an empty one.
_LAYERS_PER_TASK = 40


async def call(callee: Callee, context: Context, given: Any) -> Any:
    """Call a handler that takes a context, or that may need a thread."""
    run, strand = context.run, context.frame.strand
    arguments = (given, context) if callee.wants_context else (given,)
    try:
        if callee.blocking and strand.concurrent:
            result = await run.host.in_thread(callee.function, *arguments)
        else:
            result = callee.function(*arguments)
        return result if type(result) is dict else await awaited(result, run.has_loop)
    finally:
        if strand.unfinished:
            await _finish(strand)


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

    async def call_next(given: Mapping[str, Any], attempt: int | None = None) -> Update:
        inner_state = viewed(given)
        if inner_state is None:
            inner_state = frame.schema.overlay(state, given)
        inner = Scope(scope.attempt if attempt is None else attempt, context.place, scope.depth + 1)
        body = execute(run, frame, pc + 1, inner_state, inner)
        try:
            update: Update = detached(
                await (body if inner.depth % _LAYERS_PER_TASK else _task(body))
            )
        except Exception as error:
            if attempt is not None and run.hooks is not None:  # A counted attempt has failed.
                tell(run.hooks.fail, frame, located(error, run, frame, pc, state), True)
            raise
        return update

    arguments = (view_of(state), call_next, context)[: 3 if middleware.wants_context else 2]
    try:
        return as_update(await awaited(middleware.function(*arguments)))
    finally:
        if frame.strand.unfinished:
            await _finish(frame.strand)


def _task(body: Awaitable[Update]) -> Awaitable[Update]:
    import asyncio

    return asyncio.ensure_future(body)
