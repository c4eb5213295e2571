"""An exception as plain data, and a stand-in that retries and reports cannot tell from it."""

import asyncio
import builtins
from contextlib import suppress
from typing import Any

from ...ir.errors import FixirError
from .causes import Fault, category_of, host_traceback, is_transient, message_of

MOST_CAUSES = 64

Traits = dict[str, Any]

_BASES: dict[str, type[BaseException]] = {
    "CancelledError": asyncio.CancelledError,
    "Fault": Fault,
    "FixirError": FixirError,
}
_NEVER_RAISED = (StopIteration, StopAsyncIteration, KeyboardInterrupt, GeneratorExit)


def traits_of(error: BaseException) -> Traits:
    return {
        "classes": [kind.__name__ for kind in type(error).__mro__[:-2]],
        "message": message_of(error),
        "category": category_of(error),
        "transient": is_transient(error),
        "help": error.help if isinstance(error, Fault | FixirError) else None,
    }


def chain_of(error: BaseException) -> list[Traits]:
    """Return the traits of `error` and of each of its causes, with their tracebacks."""
    chain: list[Traits] = []
    cause: BaseException | None = error
    while cause is not None and len(chain) < MOST_CAUSES:
        chain.append(traits_of(cause) | {"traceback": host_traceback(cause)})
        cause = cause.__cause__
    return chain


def revived(chain: list[Traits]) -> BaseException:
    errors = list(map(stand_in, chain))
    for error, traits, cause in zip(errors, chain, [*errors[1:], None], strict=True):
        error.__cause__ = cause
        vars(error)["recorded_traceback"] = traits["traceback"]
    return errors[0]


def stand_in(traits: Traits) -> BaseException:
    """Its classes have the same names, down to the first that is Python's own. None is imported."""
    names, message = traits["classes"] or ["Exception"], str(traits["message"])
    kind: type[BaseException] = Exception
    for at, name in enumerate(names):
        if (base := _base(name)) is not None:
            kind, names = base, names[: at or 1]
            break
    for name in reversed(names):
        kind = type(name, (kind,), {"__str__": lambda _: message})
    error = kind.__new__(kind)
    error.args = (message,)
    kept = {key: traits[key] for key in ("category", "transient", "help")}
    vars(error).update(kept, message=message, code=kept["category"], details={})
    return error


def _base(name: str) -> type[BaseException] | None:
    kind = _BASES.get(name) or getattr(builtins, name, None)
    if isinstance(kind, type) and issubclass(kind, BaseException) and kind not in _NEVER_RAISED:
        with suppress(TypeError):  # A group cannot be made without its members.
            return type(kind.__new__(kind))
    return None
