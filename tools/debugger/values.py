"""Values, their changes and errors, as lines of text."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from ...ir.errors import FixirError
from ...ir.text import brief, printable_json
from ...runtime.values import settled

UNSET: Any = object()

_ENCODER = json.JSONEncoder(ensure_ascii=False, default=brief)
_WIDTH = 72
_MOST_KEYS = 4


def shown(value: Any, most: int | None = _WIDTH) -> str:
    """Return `value` as one line of JSON, cut short at about `most` characters."""
    if value is UNSET:
        return "(no value)"
    text = ""
    try:
        for piece in _ENCODER.iterencode(settled(value)):
            text += piece
            if most is not None and len(text) > most:
                text = text[: most - 3] + "..."
                break
    except (TypeError, ValueError, RecursionError):  # Handlers may store what JSON cannot say.
        text = brief(settled(value))
    return printable_json(text)


def in_a_line(error: FixirError) -> str:
    return error.message + (f" ({error.help})" if error.help else "")


def differs(old: Any, new: Any) -> bool:
    if old is new:
        return False
    old, new = settled(old), settled(new)
    try:
        return type(old) is not type(new) or bool(old != new)
    except Exception:  # Some of the host's objects, such as arrays, refuse to be compared.
        return True


def changed_keys(old: Mapping[Any, Any], new: Mapping[Any, Any]) -> list[Any]:
    keys = {**new, **old}
    return [key for key in keys if differs(old.get(key, UNSET), new.get(key, UNSET))]


def described_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for field in changed_keys(old, new):
        yield from _described(field, settled(old.get(field, UNSET)), settled(new.get(field, UNSET)))


def _described(field: str, old: Any, new: Any) -> Iterator[str]:
    """Two long values would look alike once cut short, so show the part that differs."""
    if type(old) is type(new) is list and old and not differs(old, new[: len(old)]):
        yield f"{field} += {shown(new[len(old) :])}"
    elif (
        type(old) is type(new) is dict and old and len(keys := changed_keys(old, new)) <= _MOST_KEYS
    ):
        for key in keys:
            yield _transition(f"{field}[{shown(key)}]", old.get(key, UNSET), new.get(key, UNSET))
    else:
        yield _transition(field, old, new)


def _transition(name: str, old: Any, new: Any) -> str:
    if old is UNSET:
        return f"{name} = {shown(new)}"
    return f"{name}: {shown(old)} -> {shown(new)}"
