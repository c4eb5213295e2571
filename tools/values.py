"""Shows and compares the values of a run, among which a handler may have put any object."""

import json
from collections.abc import Mapping
from itertools import islice
from typing import Any

from ..ir.text import brief, printable, printable_json
from ..runtime.state.difference import difference, gain
from ..runtime.values import Prefix, current

_ENCODER = json.JSONEncoder(ensure_ascii=False, default=brief)
_WIDTH = 72


def shown(value: Any, most: int | None = _WIDTH) -> str:
    """Return one line of JSON. It is cut short at `most` characters, and the rest is not walked."""
    if type(value) is Prefix:
        kind, length = type(value.items), min(len(value), most or len(value))
        value = kind(islice(value.items if kind is list else value.items.items(), length))
    text = ""
    try:
        for piece in _ENCODER.iterencode(value):
            text += piece
            if most is not None and len(text) > most:
                return printable_json(text[: most - 3]) + "..."
    except (TypeError, ValueError, RecursionError):  # JSON cannot say it.
        return printable(brief(value))
    return printable_json(text)


def differs(old: Any, new: Any) -> bool:
    if old is new:
        return False
    if type(old) is type(new) is Prefix and len(old) != len(new):
        return True
    old, new = current(old), current(new)
    try:
        return type(old) is not type(new) or bool(old != new)
    except Exception:  # Some of the host's objects, such as arrays, refuse to be compared.
        return True


def changed_keys(old: Mapping[Any, Any], new: Mapping[Any, Any]) -> dict[Any, Any]:
    """Return the keys whose values differ, in order, each with what its list gained or None."""
    assigned, added, removed = difference(old, new, lambda a, b: not differs(a, b))
    changed = {*assigned, *added, *removed}
    gained = {key: gain(delta, new[key]) for key, delta in added.items()}
    return {key: gained.get(key) for key in {**new, **old} if key in changed}
