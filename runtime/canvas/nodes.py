"""The types of node that work without a handler. Each gives what the canvas's own gives."""

import json
import re
import signal
import string
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ...ir.canvas_names import VIEWERS
from ..machine.code import Handler
from ..values import Update
from .context import NodeContext

MOST_SECONDS, _TICK = 1.0, 0.05
MOST_PADDING = 10_000

_LINE = "Step {step}: {entry}"
_SIZES = re.compile(r"(?:.?[<>=^])?[^\d.]*(?P<width>\d*)[,_]?(?:\.(?P<precision>\d*))?", re.DOTALL)


def text_parse(inputs: Update, ctx: NodeContext) -> Update:
    """Pick a choice, a match or a JSON field out of the text."""
    config, text = ctx.config, str(inputs["text"] or "")
    default = str(config.get("default") or "")
    unmatched = {"value": default, "index": -1, "rest": text}
    match str(config.get("mode") or "choice").strip():
        case "choice":
            return unmatched | _choice(text, config, default)
        case "regex":
            return unmatched | _capture(text, str(config.get("pattern") or ""))
        case "json_field":
            return unmatched | _field(text, str(config.get("json_key", "")))
    return unmatched | {"value": ""}


def _choice(text: str, config: Update, default: str) -> Update:
    """The first choice that occurs wins, in any case, and even within a word."""
    given = config.get("choices", "")
    names = map(str, given) if isinstance(given, list) else str(given).split(",")
    choices = list(filter(None, map(str.strip, names)))
    upper = text.upper()
    by_line = str(config.get("scan") or "last_line_first").strip() == "last_line_first"
    last_line = upper.rstrip().splitlines()[-1:] if by_line else []
    found = (each for part in (*last_line, upper) for each in choices if each.upper() in part)
    value = next(found, default)
    outputs = {"value": value, "index": choices.index(value) if value in choices else -1}
    if value and (start := upper.find(value.upper())) >= 0:
        outputs["rest"] = _without(text, start, start + len(value))
    return outputs


def _capture(text: str, pattern: str) -> Update:
    if not pattern or (match := _search(pattern, text)) is None:
        return {}
    return {"value": match[1 if match.re.groups else 0], "rest": _without(text, *match.span())}


def _field(text: str, path: str) -> Update:
    """Models put prose around their JSON, so the outermost braces are tried second."""
    value = None
    for candidate in (text, text[text.find("{") : text.rfind("}") + 1]):
        with suppress(ValueError):
            value = json.loads(candidate)
            break
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return {} if value is None else {"value": str(value)}


def _without(text: str, start: int, end: int) -> str:
    return (text[:start] + text[end:]).strip()


def history_log(inputs: Update, ctx: NodeContext) -> Update:
    """Give the newest `max_entries` entries as lines, after one that counts the others."""
    config, private = ctx.config, ctx.private
    lines = private.setdefault("lines", [])
    if inputs.get("entry") is not None and (entry := str(inputs["entry"]).strip()):
        lines.append(_line(str(config.get("template") or _LINE), ctx.step, entry))
        private["count"] = private.get("count", 0) + 1
    if not lines:
        return {"history": "(no history yet)"}
    most = 20 if config.get("max_entries") in (None, "") else int(config["max_entries"])
    if most > 0:
        del lines[:-most]
    omitted = private["count"] - most
    heading = [f"(...{omitted} earlier steps omitted)"] if omitted > 0 else []
    return {"history": "\n".join(heading + lines[-most:])}


def _line(template: str, step: int, entry: str) -> str:
    try:
        return _Template().format(template, step=step, entry=entry)
    except (LookupError, ValueError, TypeError, OverflowError):
        return _LINE.format(step=step, entry=entry)


class _Template(string.Formatter):
    """`str.format` for one line of a graph's own, without attributes and with bounded padding."""

    padding = 0

    def get_field(self, name: str, args: Sequence[Any], values: Mapping[str, Any]) -> Any:
        if "." in name:
            raise KeyError(name)
        return super().get_field(name, args, values)

    def format_field(self, value: Any, spec: str) -> str:
        if sizes := _SIZES.match(spec):
            decimals = 0 if isinstance(value, str) else int(sizes["precision"] or 0)
            self.padding += int(sizes["width"] or 0) + decimals
        if self.padding > MOST_PADDING:
            raise ValueError(spec)
        return format(value, spec)


BUILT_IN: dict[str, Handler] = {
    "textParse": text_parse,
    "historyLog": history_log,
    "nullSource": lambda _: {"value": None},
    **dict.fromkeys(("note", *VIEWERS), lambda _: None),
}


def _search(pattern: str, text: str) -> re.Match[str] | None:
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
        return re.compile(pattern, re.DOTALL | re.IGNORECASE)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"the `pattern` is no regular expression: {error}") from None


def _can_interrupt() -> bool:
    """Only a signal stops `re`. Only the main thread gets one, and the host may be using it."""
    return (
        hasattr(signal, "setitimer")
        and threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGVTALRM) is signal.SIG_DFL
    )
