"""Whether a stored run may be resumed as asked, and which of its pauses a signal answers."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from attrs import define

from ....ir.text import listed, printable
from ...errors import RunError
from ...machine.code import Linked
from ..errors import RECORD_INVALID
from ..journal.progress import SavedPause
from ..runs import IN_PROGRESS
from ..stores.protocol import RunSummary
from .migrations import Migration

_NOT_SUSPENDED = "suspension_record_invalid"


@define
class Request:
    """The arguments of a resume."""

    run_id: str
    signal: Mapping[str, Any] | None = None
    pause: str | None = None
    changes: Mapping[str, Any] | None = None
    migrations: Iterable[Migration] | None = None


def not_found(request: Request, has_store: bool) -> RunError:
    category = "checkpoint_not_found" if request.signal is None else _NOT_SUSPENDED
    if request.pause is not None and not has_store:  # Its flow keeps no run that has completed.
        category = "pause_not_pending"
    help = None if has_store else "`store=` says where it is"
    return RunError(category, f"the store has no run {request.run_id}", help=help)


def already_running(request: Request) -> RunError:
    category = IN_PROGRESS if request.signal is None else _NOT_SUSPENDED
    help = None if request.signal is None else "an answer that names its pause waits its turn"
    return RunError(category, f"run {request.run_id} is already running", help=help)


def answered(summary: RunSummary, pauses: list[SavedPause], request: Request) -> SavedPause | None:
    """Return None if the run is only to go on."""
    run_id, signal, name = request.run_id, request.signal, request.pause
    if signal is None:
        if summary.status != "suspended" and name is None:
            return None
        message = f"the answer to the pause `{name}` has no signal"
        if name is None:
            signals = listed(dict.fromkeys(pause.signal_id for pause in pauses))
            message = f"run {run_id} is suspended, and waits for the signal {signals}"
        help = "give the signal's payload, which may be `{}`, with `--signal` or `signal=`"
        raise RunError(RECORD_INVALID, message, help=help)
    # Whoever died while delivering a signal cannot know whether it arrived, and may try again.
    if summary.status in ("running", "interrupted") or str(summary.error).startswith("timeout:"):
        given = [payload for *names, payload in summary.answers if name in names]
        if signal in (given if name is not None else [summary.signal]):
            return None
    if name is None and summary.status != "suspended":
        status = "crashed" if summary.status == "running" else summary.status
        advice = None if status == "completed" else "resume it without a signal"
        message = f"run {run_id} is not suspended: its status is `{status}`"
        raise RunError(_NOT_SUSPENDED, message, help=advice)
    return named(summary, pauses, request)


def named(summary: RunSummary, pauses: list[SavedPause], request: Request) -> SavedPause:
    name = request.pause
    found = [pause for pause in pauses if pause.id == name]
    found = found or [pause for pause in pauses if name in (None, pause.signal_id)]
    if len(found) == 1:
        return found[0]
    if found:
        which = "" if name is None else f" for `{name}`"
        message = f"run {request.run_id} has {len(found):,} pauses{which}"
        help = f"name one with `--pause` or `pause=`: {listed(pause.id for pause in found)}"
        raise RunError("pause_ambiguous", message, help=help)
    message = f"run {request.run_id} has no pending pause `{name}`: it is answered, or unknown"
    advice = f"it has {listed(pause.id for pause in pauses)}" if pauses else None
    if summary.status in ("failed", "interrupted"):
        advice = f"the run is listed as {summary.status}: resume it without a signal"
    raise RunError("pause_not_pending", message, help=advice)


def check_case(summary: RunSummary, linked: Linked) -> None:
    """A case that the bundle no longer has may have been renamed to this one."""
    own = linked.selection.case.name
    if summary.case != own and any(case.name == summary.case for case in linked.bundle.cases):
        raise RunError(RECORD_INVALID, f"run {summary.id} is of case `{summary.case}`, not `{own}`")


def warn_of_another_case(summary: RunSummary, linked: Linked) -> None:
    if summary.case != (own := linked.selection.case.name):
        message = f"run {summary.id} was saved by the case `{summary.case}`, and `{own}` resumes it"
        warnings.warn(printable(message), RuntimeWarning, stacklevel=1)
