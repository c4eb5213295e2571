"""The types of node that work without a handler."""

import re
import signal
import threading
import time
from typing import Any

from ...ir.canvas_names import VIEWERS
from ..machine.code import Handler
from ..values import Update
from .calls import NodeContext


def text_parse(inputs: Update, ctx: NodeContext) -> Update:
    """Pick one of `choices` out of the text, or the first match of `pattern`."""
    config, text = ctx.config, "" if inputs["text"] is None else str(inputs["text"])
    mode = config.get("mode") or ("regex" if config.get("pattern") else "choice")
    default = "" if config.get("default") is None else config["default"]
    if mode == "regex":
        match = search(config.get("pattern") or "", text)
        if match is None:
            return {"value": default, "index": -1, "rest": text}
        return {"value": match[1 if match.re.groups else 0], "index": 0, "rest": _rest(match)}
    if mode != "choice":
        raise ValueError(f"the `mode` of a textParse is `choice` or `regex`, not `{mode}`")
    choices = _choices(config.get("choices") or "")
    match = _find_choice(choices, text, config.get("scan") == "last_line_first")
    if match and match.lastindex:
        index = match.lastindex - 1
        return {"value": choices[index], "index": index, "rest": _rest(match)}
    index = choices.index(default) if default in choices else -1
    return {"value": default, "index": index, "rest": text}


def _choices(given: Any) -> list[str]:
    names = given.split(",") if isinstance(given, str) else map(str, given)
    return [name.strip() for name in names if name.strip()]


def _find_choice(choices: list[str], text: str, last_line_first: bool) -> re.Match[str] | None:
    """Find a choice as a whole word, in any case. Group N + 1 of the match is choice N."""
    options = "|".join(f"({re.escape(choice)})" for choice in choices)
    pattern = re.compile(rf"(?<!\w)(?:{options})(?!\w)", re.IGNORECASE)
    lines = [line.span() for line in re.finditer(".+", text)]
    matches = (pattern.search(text, *line) for line in (lines[::-1] if last_line_first else lines))
    return next(filter(None, matches), None)


def _rest(match: re.Match[str]) -> str:
    return (match.string[: match.start()] + match.string[match.end() :]).strip()


def history_log(inputs: Update, ctx: NodeContext) -> Update:
    """Keep the newest `max_entries` entries, each written by `template`, and give them as lines."""
    lines = ctx.private.setdefault("lines", [])
    if inputs.get("entry") is not None:
        template = ctx.config.get("template") or "Step {step}: {entry}"
        lines.append(
            template.replace("{step}", str(ctx.step)).replace("{entry}", str(inputs["entry"]))
        )
    if most := int(ctx.config.get("max_entries") or 0):
        del lines[:-most]
    return {"history": "\n".join(lines)}


BUILT_IN: dict[str, Handler] = {
    "textParse": text_parse,
    "historyLog": history_log,
    "nullSource": lambda _: {"value": None},
    **dict.fromkeys(("note", *VIEWERS), lambda _: None),
}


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
