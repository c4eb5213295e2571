"""What any exception is to the engine: its category, its message and its traceback."""

import os
from typing import Any

from ...ir.errors import FixirError

CARRIERS = ("node_exception", "parallel_branches_branch_failed")
TRANSIENT_CATEGORIES = (
    "provider_unavailable",
    "provider_rate_limit",
    "provider_model_not_loaded",
    "timeout",
)
_OWN_CODE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Fault(Exception):
    """A failure that the engine has found, and that the interpreter has yet to locate."""

    def __init__(
        self, category: str, message: str, help: str | None = None, **details: Any
    ) -> None:
        super().__init__(message)
        self.category = category
        self.help = help
        self.details = details


class TransientError(Exception):
    """A failure worth retrying. Any other exception is one too if its `transient` is true."""

    transient = True


def is_carrier(error: BaseException | None) -> bool:
    return isinstance(error, FixirError) and category_of(error) in CARRIERS


def is_transient(error: BaseException) -> bool:
    return getattr(error, "transient", None) is True or category_of(error) in TRANSIENT_CATEGORIES


def category_of(error: BaseException | None) -> str | None:
    category = getattr(error, "category", None)
    return category if isinstance(category, str) and category else None


def message_of(error: BaseException) -> str:
    try:
        return error.message if isinstance(error, FixirError) else str(error)
    except Exception:  # A broken `__str__` must not hide the failure.
        return "(its message cannot be shown)"


def describe(error: BaseException) -> str:
    return ": ".join(filter(None, [type(error).__name__, message_of(error)]))


def host_traceback(error: BaseException) -> str:
    import traceback

    if isinstance(recorded := getattr(error, "recorded_traceback", None), str):
        return recorded
    report = traceback.TracebackException.from_exception(error)
    entries = list(report.stack)
    own = [index for index, entry in enumerate(entries) if entry.filename.startswith(_OWN_CODE)]
    report.stack[:] = entries[own[-1] + 1 :] if own else entries
    return "".join(report.format()).rstrip() if report.stack else ""
