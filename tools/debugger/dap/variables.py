"""Values as the client's tree of variables."""

from collections.abc import Mapping
from typing import Any

from attrs import frozen

from ....ir.errors import FixirError
from ....ir.types import kind_of
from ....runtime.values import settled
from ...values import shown
from .wire import Json, member


@frozen
class Fields:
    """A state, as opposed to a dict within one. Only its members can be watched."""

    state: Mapping[str, Any]


class Handles:
    """Numbers by which the client refers to things, for as long as the run stays stopped."""

    def __init__(self) -> None:
        self._things: dict[int, Any] = {}
        self._last = 0

    def add(self, thing: Any) -> int:
        self._last += 1
        self._things[self._last] = thing
        return self._last

    def get(self, number: int, kind: Any) -> Any:
        if not isinstance(self._things.get(number), kind):
            raise FixirError("invalid_request", f"the reference {number} is unknown or has expired")
        return self._things[number]

    def expire(self) -> None:
        self._things = {}


def described(handles: Handles, value: Any) -> Json:
    """Return what a variable and the result of an evaluation have in common."""
    value = settled(value)
    description = {"type": kind_of(value), "variablesReference": 0}
    if isinstance(value, list | dict) and value:
        count = "indexedVariables" if isinstance(value, list) else "namedVariables"
        description |= {"variablesReference": handles.add(value), count: len(value)}
    return description


def variables(handles: Handles, reference: int, only: str, start: int, count: int) -> list[Json]:
    holder = handles.get(reference, Fields | dict | list)
    indexed = isinstance(holder, list)
    if only == ("named" if indexed else "indexed"):
        return []
    members: Any = holder.state if isinstance(holder, Fields) else holder
    keys = (range(len(members)) if indexed else list(members))[start:][: count or None]
    return [_variable(handles, key, members[key]) for key in keys]


def data_breakpoint_info(handles: Handles, given: Json) -> Json:
    name, holder = member(given, "name", str), member(given, "variablesReference", int, 0)
    if holder and not isinstance(handles.get(holder, Fields | dict | list), Fields):
        return {"dataId": None, "description": "only a whole field can be watched"}
    return {"dataId": name, "description": name, "accessTypes": ["write"], "canPersist": True}


def _variable(handles: Handles, key: Any, value: Any) -> Json:
    whole = isinstance(value, str)  # It cannot be expanded, so this is the only way to read it.
    text = shown(value, None) if whole else shown(value)
    return {"name": str(key), "value": text, **described(handles, value)}
