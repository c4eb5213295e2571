"""Whether a stored run may be resumed as asked."""

from collections.abc import Mapping
from typing import Any

from ...errors import RunError
from ...machine.code import Linked
from ..errors import RECORD_INVALID
from ..runs import IN_PROGRESS
from ..stores.protocol import RunSummary

Signal = Mapping[str, Any] | None

_NOT_SUSPENDED = "suspension_record_invalid"


def not_found(run_id: str, signal: Signal, has_store: bool) -> RunError:
    category = "checkpoint_not_found" if signal is None else _NOT_SUSPENDED
    help = None if has_store else "`store=` says where it is"
    return RunError(category, f"the store has no run {run_id}", help=help)


def already_running(run_id: str, signal: Signal) -> RunError:
    category = IN_PROGRESS if signal is None else _NOT_SUSPENDED
    return RunError(category, f"run {run_id} is already running")


def check_signal(summary: RunSummary, run_id: str, signal: Signal) -> None:
    if summary.status == "suspended" and signal is None:
        message = f"run {run_id} is suspended, and waits for the signal `{summary.signal_id}`"
        help = "give the signal's payload, which may be `{}`, with `--signal` or `signal=`"
        raise RunError(RECORD_INVALID, message, help=help)
    # Whoever died while delivering a signal cannot know whether it arrived, and may try again.
    repeated = summary.status in ("running", "interrupted") and summary.signal == signal
    if summary.status != "suspended" and signal is not None and not repeated:
        status = "crashed" if summary.status == "running" else summary.status
        advice = None if status == "completed" else "resume it without a signal"
        message = f"run {run_id} is not suspended: its status is `{status}`"
        raise RunError(_NOT_SUSPENDED, message, help=advice)


def check_case(summary: RunSummary, run_id: str, linked: Linked) -> None:
    """A case that the bundle no longer has may have been renamed to this one."""
    own = linked.selection.case.name
    if summary.case != own and any(case.name == summary.case for case in linked.bundle.cases):
        raise RunError(RECORD_INVALID, f"run {run_id} is of case `{summary.case}`, not `{own}`")
