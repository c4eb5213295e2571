"""Searches with a graph's own regular expression, which may backtrack for ever."""

import re
import signal
import threading
import time

MOST_SECONDS = 1.0
_TICK = 0.05


def search(pattern: str, text: str) -> re.Match[str] | None:
    """Like `re.search`, but give up after a second of processor time."""
    if not _can_interrupt():
        return _compiled(pattern).search(text)
    deadline = time.thread_time() + MOST_SECONDS

    def look(*_: object) -> None:
        if time.thread_time() > deadline:  # The timer counts other threads' time too.
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            raise TimeoutError(f"the `pattern` takes longer than the limit of {MOST_SECONDS:g} s")

    signal.signal(signal.SIGVTALRM, look)
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS, _TICK)
    try:
        return _compiled(pattern).search(text)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, signal.SIG_DFL)


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"the `pattern` is no regular expression: {error}") from None


def _can_interrupt() -> bool:
    """Only a signal stops `re`. Only the main thread gets one, and the host may be using it."""
    return (
        hasattr(signal, "setitimer")
        and threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGVTALRM) is signal.SIG_DFL
    )
