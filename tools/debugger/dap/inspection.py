"""What the client sees of a run that is stopped: its frames, scopes and tree of variables."""

from collections.abc import Mapping
from typing import Any

from attrs import frozen

from ....ir.types import kind_of
from ....runtime.values import settled
from ...values import changed_keys, shown
from ..core import Debugger, Stop
from ..expressions import INDEX, Expression
from ..moments import Moment
from ..stack import SourceFrame, backtrace, transition
from .sources import Sources
from .transport import Json, invalid_request, member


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
            raise invalid_request(f"the reference {number} is unknown or has expired")
        return self._things[number]

    def field(self, number: int, name: str) -> str:
        """Return `name`, if it is a field of the state with that number."""
        holder = self.get(number, Fields | dict | list)
        if not isinstance(holder, Fields) or name not in holder.state:
            raise invalid_request("only a whole field can be watched")
        return name

    def expire(self) -> None:
        self._things = {}


class Inspection:
    def __init__(self, debugger: Debugger, stop: Stop, sources: Sources, handles: Handles) -> None:
        self.stop = stop
        self.positions = {m.thread.number: m for m in debugger.history.positions(stop.moment)}
        self._debugger = debugger
        self._sources = sources
        self._handles = handles
        self._stacks: dict[Moment, list[tuple[int, SourceFrame]]] = {}

    def position(self, arguments: Json) -> Moment:
        number = member(arguments, "threadId", int, self.stop.moment.thread.number)
        if number not in self.positions:
            raise invalid_request(f"there is no thread {number}")
        return self.positions[number]

    def stack_trace(self, arguments: Json) -> Json:
        stack = self._stack(self.position(arguments))
        start, levels = (member(arguments, name, int, 0) for name in ("startFrame", "levels"))
        frames = [
            {"id": number, "name": frame.trace, "line": 0, "column": 0}
            | self._sources.position(frame.location)
            for number, frame in stack[start:][: levels or None]
        ]
        return {"stackFrames": frames, "totalFrames": len(stack)}

    def scopes(self, arguments: Json) -> Json:
        frame = self._frame(arguments)
        program = self._debugger.selection.program
        node: dict[str, Any] = {"node_id": program.flat_ids[frame.place], "trace": frame.trace}
        if frame.fan_out_index is not None:
            node[INDEX] = frame.fan_out_index
        scopes = [self._scope("State", Fields(frame.state)) | {"presentationHint": "locals"}]
        if frame is self._stack(self.stop.moment)[0][1] and (changes := self._changes()):
            scopes.append(self._scope("Changes", changes))
        return {"scopes": [*scopes, self._scope("Node", node)]}

    def variables(self, arguments: Json) -> Json:
        reference = member(arguments, "variablesReference", int)
        start, count = (member(arguments, name, int, 0) for name in ("start", "count"))
        only = member(arguments, "filter", str, "")
        return {"variables": variables(self._handles, reference, only, start, count)}

    def evaluate(self, arguments: Json) -> Json:
        expression = Expression(member(arguments, "expression", str), self._debugger.limits)
        value = expression.value_in(self._frame(arguments))
        return {"result": shown(value, None), **described(self._handles, value)}

    def exception_info(self, arguments: Json) -> Json:
        moment = self.position(arguments)
        if (error := moment.error) is None:
            raise invalid_request("this thread has not failed")
        return {
            "exceptionId": error.category,
            "description": error.message,
            "breakMode": "unhandled" if moment.kind == "end" else "always",
            "details": {"message": error.message, "stackTrace": error.render()},
        }

    def _stack(self, moment: Moment) -> list[tuple[int, SourceFrame]]:
        if moment not in self._stacks:
            frames = backtrace(self._debugger.selection, moment)
            self._stacks[moment] = [(self._handles.add(frame), frame) for frame in frames]
        return self._stacks[moment]

    def _frame(self, arguments: Json) -> SourceFrame:
        number = member(arguments, "frameId", int, self._stack(self.stop.moment)[0][0])
        frame: SourceFrame = self._handles.get(number, SourceFrame)
        return frame

    def _scope(self, name: str, members: Fields | Json) -> Json:
        return {"name": name, "variablesReference": self._handles.add(members), "expensive": False}

    def _changes(self) -> Json:
        """Return what the node that has just ended did to each field."""
        stop = self.stop
        steps = [stop.moment] if stop.moment.kind == "after" else stop.steps
        if not steps or (stop.backwards and stop.moment.kind != "after"):
            return {}
        old, new = transition(self._debugger.selection.program, steps[-1])
        return {
            field: {
                side: settled(state[field])
                for side, state in (("before", old), ("after", new))
                if field in state
            }
            for field in changed_keys(old, new)
        }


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


def _variable(handles: Handles, key: Any, value: Any) -> Json:
    whole = isinstance(value, str)  # It cannot be expanded, so this is the only way to read it.
    text = shown(value, None) if whole else shown(value)
    return {"name": str(key), "value": text, **described(handles, value)}
