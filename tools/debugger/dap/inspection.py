"""Answers the client's questions about a run that is stopped."""

from typing import Any

from ....ir.errors import FixirError
from ....runtime.values import settled
from ...values import changed_keys, shown
from ..core import Debugger, Stop
from ..formulas import INDEX, Formula
from ..moments import Moment
from ..stack import SourceFrame, backtrace
from ..views import transition
from .sources import Sources
from .variables import Fields, Handles, described, variables
from .wire import Json, member


class Inspection:
    def __init__(self, debugger: Debugger, stop: Stop, sources: Sources, handles: Handles) -> None:
        self.stop = stop
        self.positions = {m.thread.number: m for m in debugger.record.positions(stop.moment)}
        self._debugger = debugger
        self._sources = sources
        self._handles = handles
        self._stacks: dict[Moment, list[tuple[int, SourceFrame]]] = {}

    def position(self, arguments: Json) -> Moment:
        number = member(arguments, "threadId", int, self.stop.moment.thread.number)
        if number not in self.positions:
            raise FixirError("invalid_request", f"there is no thread {number}")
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
        formula = Formula(member(arguments, "expression", str), self._debugger.limits)
        value = formula.value_in(self._frame(arguments))
        return {"result": shown(value, None), **described(self._handles, value)}

    def exception_info(self, arguments: Json) -> Json:
        moment = self.position(arguments)
        if (error := moment.error) is None:
            raise FixirError("invalid_request", "this thread has not failed")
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
