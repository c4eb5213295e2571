"""What a failure was, seen through the errors that carry it out of nodes and instances."""

import os
from typing import Any

from attrs import frozen

from ...ir.errors import FixirError
from ...ir.reprs import SharedRepr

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


@frozen(repr=False)
class CauseLink(SharedRepr):
    category: str | None
    message: str
    carrier: bool


@frozen(repr=False)
class CauseChain(SharedRepr):
    """Every link, outermost first, and the category and message that best describe the whole."""

    chain: tuple[CauseLink, ...]
    category: str | None
    message: str


def cause_chain(error: BaseException) -> CauseChain:
    """The category is that of the outermost link that is no carrier and has one."""
    links: dict[int, CauseLink] = {}
    cause: BaseException | None = error
    while cause is not None and id(cause) not in links:
        links[id(cause)] = CauseLink(category_of(cause), message_of(cause), is_carrier(cause))
        cause = cause.__cause__
    chain = tuple(links.values())
    real = [link for link in chain if not link.carrier]
    telling = next((link for link in real if link.category), (real or chain)[0])
    return CauseChain(chain, telling.category if real else None, telling.message)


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
