"""The front end of `fixir dap`.

The main thread loads the handlers and runs the flow, as it does under `fixir run`. From the start
of the run, a second thread answers requests, and passes each motion to the main one.
"""

import os
import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

from attrs import frozen

from ....ir.errors import FixirError
from ....runtime.errors import RunError
from ....runtime.flow import Result, Runnable
from ...values import shown
from ..breakpoints import change_of
from ..core import Debugger, Stop, exit_status
from ..expressions import in_a_line
from ..moments import Motion, MotionKind
from ..stack import thread_name
from .breakpoints import ClientBreakpoints
from .inspection import Handles, Inspection
from .sources import Conventions, Sources
from .transport import NOT_STOPPED, Capture, Json, Request, invalid_request, member

CAPABILITIES = {
    "supportsConfigurationDoneRequest": True,
    "supportsConditionalBreakpoints": True,
    "supportsFunctionBreakpoints": True,
    "supportsDataBreakpoints": True,
    "supportsStepBack": True,
    "supportsEvaluateForHovers": True,
    "supportsExceptionInfoRequest": True,
    "supportsDelayedStackTraceLoading": True,
    "supportsTerminateRequest": True,
    "exceptionBreakpointFilters": [
        {"filter": "uncaught", "label": "Errors that end the run", "default": True},
        {"filter": "all", "label": "All errors, even if retried or collected", "default": False},
    ],
}

_MOTIONS: dict[str, MotionKind] = {
    "continue": "continue",
    "stepIn": "step",
    "next": "next",
    "stepOut": "return",
    "stepBack": "back",
    "reverseContinue": "reverse",
}
_GRACE_SECONDS = 2


@frozen
class Launch:
    """The arguments of a `launch` request, loaded."""

    program: str
    flow: Runnable
    input: Json | None
    max_steps: int | None
    history: int
    stop_on_entry: bool
    debugging: bool


@frozen
class _Session:
    launch: Launch
    debugger: Debugger
    sources: Sources


class Adapter:
    def __init__(self, capture: Capture, load: Callable[[Json], Launch]) -> None:
        self._capture, self._connection, self._load = capture, capture.connection, load
        self._conventions = Conventions()
        self._breakpoints, self._handles = ClientBreakpoints(), Handles()
        self._session: _Session | None = None
        self._inspection: Inspection | None = None
        self._motions: SimpleQueue[Motion | None] = SimpleQueue()
        self._announced: set[int] = set()
        self._configured = self._disconnected = False
        self._stops_on_failure = True
        self._failure: object = None  # That of the last stop. With both filters, one stop will do.
        self._fault: FixirError | None = None
        self._afterwards: list[Callable[[], object]] = []
        """What must wait until the current request has its response."""
        self._requests: dict[str, Callable[[Json], Json | None]] = {
            "initialize": self._initialize,
            "launch": self._launch,
            "configurationDone": self._configuration_done,
            "setBreakpoints": partial(self._breakpoints.replace, "line"),
            "setFunctionBreakpoints": partial(self._breakpoints.replace, "function"),
            "setDataBreakpoints": partial(self._breakpoints.replace, "data"),
            "setExceptionBreakpoints": self._set_exception_breakpoints,
            "dataBreakpointInfo": self._data_breakpoint_info,
            "threads": self._threads,
            "source": self._source,
            "stackTrace": lambda given: self._stopped().stack_trace(given),
            "scopes": lambda given: self._stopped().scopes(given),
            "variables": lambda given: self._stopped().variables(given),
            "evaluate": lambda given: self._stopped().evaluate(given),
            "exceptionInfo": lambda given: self._stopped().exception_info(given),
            "pause": self._pause,
            "terminate": lambda _: self._afterwards.append(self._abandon),
            "disconnect": self._disconnect,
            **{command: partial(self._move, kind) for command, kind in _MOTIONS.items()},
        }

    def serve(self) -> None:
        """Return when the client has disconnected. A broken stream raises `FixirError`."""
        while not (self._session and self._configured) and self._answer():
            pass
        if self._session and not self._disconnected:
            listener = threading.Thread(target=self._listen, daemon=True)
            listener.start()
            self._run(self._session)
            listener.join()
        if self._fault:
            raise self._fault

    def warn(self, message: str) -> None:
        self._print(f"warning: {message}")

    def stopped(self, stop: Stop) -> Motion | None:
        session = self._launched()
        failure = stop.moment.error and stop.moment.error.frames
        news, self._failure = failure not in (None, self._failure), failure
        if stop.reason == "end" and not (
            news and self._stops_on_failure and session.launch.debugging
        ):
            return None
        self._capture.drain()
        self._handles.expire()
        self._inspection = Inspection(session.debugger, stop, session.sources, self._handles)
        living = set(self._inspection.positions)
        for number in sorted(living ^ self._announced):
            self._connection.event(
                "thread", reason="started" if number in living else "exited", threadId=number
            )
        self._announced = living
        thread = stop.moment.thread.number
        self._connection.event(
            "stopped", threadId=thread, allThreadsStopped=True, **self._breakpoints.reason_for(stop)
        )
        return self._motions.get()

    def _run(self, session: _Session) -> None:
        launch, debugger = session.launch, session.debugger
        outcome: Result | RunError | None
        try:
            debugger.run(launch.input, launch.max_steps, launch.stop_on_entry)
            outcome = debugger.outcome
        except RunError as error:
            outcome = error
        except SystemExit as leaving:
            outcome = RunError("node_exception", f"a handler raised {leaving!r}")
        self._inspection = None
        self._capture.drain()
        if isinstance(outcome, RunError):
            self._print(outcome.render(), "stderr")
        elif outcome is not None:
            self._print(f"{outcome.outcome}: {shown(outcome.state, None)}")
        self._connection.event("exited", exitCode=exit_status(outcome))
        self._connection.event("terminated")

    def _listen(self) -> None:
        try:
            while self._answer():
                pass
        finally:
            self._abandon()
        # Nothing else can end a handler that blocks, and the editor must not leave it behind.
        leaving = threading.Timer(_GRACE_SECONDS, os._exit, [0])
        leaving.daemon = True
        leaving.start()

    def _answer(self) -> bool:
        """Answer one request, and say whether there may be more."""
        try:
            request = self._connection.receive()
        except FixirError as error:
            request, self._fault = None, error
        if request is None:
            self._disconnected = True
        else:
            self._dispatch(request)
        return not self._disconnected

    def _dispatch(self, request: Request) -> None:
        try:
            if request.command not in self._requests:
                raise invalid_request(f"the request `{request.command}` is not supported")
            self._connection.respond(request, self._requests[request.command](request.arguments))
        except FixirError as error:
            self._connection.refuse(request, error)
        while self._afterwards:
            self._afterwards.pop(0)()

    def _initialize(self, given: Json) -> Json:
        self._conventions = Conventions(
            int(member(given, "linesStartAt1", bool, True)),
            int(member(given, "columnsStartAt1", bool, True)),
            member(given, "pathFormat", str, "path") == "uri",
        )
        self._afterwards.append(partial(self._connection.event, "initialized"))
        return CAPABILITIES

    def _launch(self, given: Json) -> None:
        if self._session is not None:
            raise invalid_request("a program has been launched already")
        try:
            launch = self._load(given)
        except FixirError as error:
            self._print(error.render(), "stderr")
            raise
        linked = launch.flow.linked
        sources = Sources(linked.selection.source, launch.program, self._conventions, linked.limits)
        self._session = _Session(launch, Debugger(launch.flow, self, launch.history), sources)
        for answer in (
            self._breakpoints.launch(self._session.debugger, sources) if launch.debugging else ()
        ):
            self._connection.event("breakpoint", reason="changed", breakpoint=answer)

    def _configuration_done(self, _: Json) -> None:
        self._configured = True

    def _set_exception_breakpoints(self, given: Json) -> None:
        filters = member(given, "filters", list)
        self._stops_on_failure = "uncaught" in filters
        self._breakpoints.replace("exception", {"breakpoints": [{}] if "all" in filters else []})

    def _data_breakpoint_info(self, given: Json) -> Json:
        """What cannot be watched is no failure, but a null id with the reason."""
        name, holder = member(given, "name", str), member(given, "variablesReference", int, 0)
        try:
            field = self._handles.field(holder, name) if holder else name.strip()
            change_of(self._launched().debugger.selection, field)
        except FixirError as error:
            return {"dataId": None, "description": in_a_line(error)}
        return {"dataId": field, "description": field, "accessTypes": ["write"], "canPersist": True}

    def _threads(self, _: Json) -> Json:
        inspection, threads = self._inspection, [{"id": 1, "name": "main"}]
        if self._session is not None and inspection is not None:
            program = self._session.debugger.selection.program
            threads = [
                {"id": number, "name": thread_name(program, moment.thread)}
                for number, moment in inspection.positions.items()
            ]
        return {"threads": threads}

    def _source(self, given: Json) -> Json:
        reference = {"sourceReference": member(given, "sourceReference", int, 0) or 1}
        named = member(given, "source", dict, {}) if not given.get("sourceReference") else {}
        source = self._launched().sources.named(named or reference)
        if source is None:
            raise invalid_request("this bundle is stripped: launch it with its `map`")
        return {"content": source.text}

    def _pause(self, _: Json) -> None:
        if self._inspection is None:
            self._afterwards.append(self._launched().debugger.pause)

    def _move(self, kind: MotionKind, given: Json) -> Json:
        inspection = self._stopped()
        whole_run = kind in ("continue", "reverse")
        origin = inspection.stop.moment if whole_run else inspection.position(given)
        self._inspection = None
        self._afterwards.append(partial(self._motions.put, Motion(kind, origin, origin.place)))
        return {"allThreadsContinued": True} if kind == "continue" else {}

    def _disconnect(self, _: Json) -> None:
        self._disconnected = True

    def _abandon(self) -> None:
        if self._session is not None:
            self._session.debugger.abandon()
        self._configured = True
        self._motions.put(None)

    def _launched(self) -> _Session:
        if self._session is None:
            raise invalid_request("no program has been launched")
        return self._session

    def _stopped(self) -> Inspection:
        if (inspection := self._inspection) is None:
            raise FixirError(NOT_STOPPED, "the run is not stopped")
        return inspection

    def _print(self, text: str, category: str = "console") -> None:
        self._connection.event("output", category=category, output=f"{text}\n")
