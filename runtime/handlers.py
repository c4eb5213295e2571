"""The host's functions: how each wants to be called, and what it may return."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from ..ir.frozen import frozen
from ..ir.text import brief
from ..ir.types import kind_of
from .errors import Fault
from .values import Update
from .waiting import on_new_loop

Handler = Callable[..., Any]

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


@frozen
class Callee:
    """A handler. One that is `blocking` gets a thread when other strands may run beside it."""

    function: Handler
    wants_context: bool
    waits: bool
    blocking: bool


def callee(function: Handler, arguments: int, built_in: bool) -> Callee:
    """Describe a function that takes that many `arguments`, and perhaps a context after them."""
    candidates = (function, inspect.unwrap(function), type(function).__call__)
    waits = any(map(inspect.iscoroutinefunction, candidates))
    return Callee(function, _wants_context(function, arguments), waits, not waits and not built_in)


def _wants_context(function: Handler, arguments: int) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return False
    extra = [parameter for parameter in parameters if parameter.kind in _POSITIONAL][arguments:]
    # In `lambda state, n=n: ...` the second parameter is not for a context.
    return bool(extra) and (
        extra[0].default is extra[0].empty or extra[0].name in ("ctx", "context")
    )


async def awaited(result: Any, has_loop: bool = True) -> Any:
    if not inspect.isawaitable(result):
        return result
    return await result if has_loop else on_new_loop(result)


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
