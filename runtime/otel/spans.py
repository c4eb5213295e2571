"""The tree of spans of one run."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import cast

import opentelemetry.context as context
import opentelemetry.trace as trace
from attrs import Factory, define

from ...ir.program import ROOT
from ..errors import RunError
from ..errors.causes import message_of
from ..machine.forks import Group, Instances
from ..machine.frames import Frame
from ..machine.run import Run
from ..machine.suspension import Suspend
from ..machine.watcher import Isolation, Watcher
from ..values import State
from .attributes import (
    Attributes,
    Ending,
    is_retried,
    of_invocation,
    of_place,
    of_suspension,
    prefixed,
    set_status,
)

_IDENTITY = context.create_key("fixir.identity")


def current_identity() -> Attributes:
    """Return the attributes that name the traced run which the caller is part of, if any."""
    return cast(Attributes, context.get_value(_IDENTITY) or {})


@contextmanager
def contained() -> Iterator[None]:
    """Turn a fault of telemetry, such as a broken span processor, into a warning."""
    try:
        yield
    except Exception as error:
        message = f"telemetry raised {type(error).__name__}: {message_of(error)}"
        with suppress(RuntimeWarning):  # Even where warnings are errors, the run goes on.
            warnings.warn(message, RuntimeWarning, stacklevel=1)


@define(eq=False)
class _Open:
    """A span that has yet to end.

    `frame` is the one that it stands in. `inner` are the open spans directly below it, and
    `ending` is how it will end if nothing recovers.
    """

    span: trace.Span
    scope: context.Context
    frame: Frame
    outer: "_Open | None"
    inner: dict["_Open", None] = Factory(dict)
    ending: Ending = None
    holds: Frame | None = None
    retried: bool = False


class SpanTree(Watcher):
    """A frame has the span that holds it and, at most, the span of its current node.

    The interpreter unwinds subgraphs and cancels members without a word, so a span that ends
    takes those still open below it along.
    """

    def __init__(self, tracer: trace.Tracer, run: Run, metadata: Attributes) -> None:
        self._tracer, self._run = tracer, run
        self._identity = {"openarmature.correlation_id": run.correlation_id} | metadata
        if run.session_id is not None:
            self._identity["openarmature.session_id"] = run.session_id
        self._scope = context.set_value(_IDENTITY, self._identity)
        self._token = context.attach(self._scope)
        self._holders: dict[Frame, _Open] = {}
        self._nodes: dict[Frame, _Open] = {}
        self._composites: list[tuple[int, _Open]] = []

    def enter(self, frame: Frame, state: State) -> None:
        place = self._run.program.places[frame.place]
        if frame.parent is None:
            holder = self._open("openarmature.invocation", frame, None, of_invocation(self._run))
        elif place.kind == "call":  # Its attempts stand for the branch.
            return
        elif place.kind == "subgraph":
            holder = self._open_node(frame.parent, frame.place, {})
        else:
            attributes = of_place(self._run, frame, frame.place)
            holder = self._open(place.name, frame, self._nodes[frame.parent], attributes)
        self._holders[frame], holder.holds = holder, frame

    def attempt(self, frame: Frame, state: State) -> None:
        counts = {"step": frame.step, "attempt_index": frame.attempt}
        opened = self._open_node(frame, frame.node, prefixed("openarmature.node", counts))
        opened.retried = is_retried(self._run.program, frame.node)

    def commit(self, frame: Frame, state: State) -> None:
        self._end_node(frame, None)

    def fail(self, frame: Frame, error: RunError, final: bool) -> None:
        if final:
            self._end_node(frame, error)
        if waiting := self._nodes.get(frame) or self._holders.get(frame):
            waiting.ending = error

    def suspend(self, frame: Frame, suspension: Suspend) -> None:
        if frame in self._nodes:
            self._nodes[frame].span.set_attributes(of_suspension(suspension.descriptor))
        self._end_node(frame, suspension)

    def pause(self, frame: Frame, suspension: Suspend) -> None:
        if holder := self._holders.get(frame):
            holder.ending = suspension

    def isolate(self, frame: Frame, isolation: Isolation) -> None:
        if isolated := self._nodes.get(frame) or self._holders.get(frame):
            caught = isolation.caught
            attributes = {"name": isolation.name, "message": caught.message}
            attributes |= {"category": caught.category} if caught.category else {}
            isolated.span.add_event("fixir.isolated", prefixed("fixir.isolated", attributes))

    def fork(self, group: Group) -> None:
        attributes: Attributes = {"error_policy": "collect" if group.collects else "fail_fast"}
        if isinstance(group, Instances):
            bound = group.width if group.op.concurrency else 0
            attributes |= {"item_count": len(group.outcomes), "concurrency": bound}
        else:
            attributes["branch_count"] = group.width
        kind = "fan_out" if isinstance(group, Instances) else "parallel_branches"
        self._nodes[group.frame].span.set_attributes(prefixed(f"openarmature.{kind}", attributes))

    def settle(self, group: Group, index: int, frame: Frame) -> None:
        if member := self._holders.get(frame) or self._nodes.get(frame):
            ending = None if isinstance(group.outcomes[index], dict) else _last_ending(member)
            self._end(member, ending)

    def finish(self, outcome: State | BaseException) -> None:
        if not isinstance(outcome, BaseException):
            self._leave_composites(0)
        if not self._holders:  # The input was refused, so no frame has opened.
            self.enter(Frame(None, ROOT, self._run.linked.schemas[0], {}, self._run.strand()), {})
        root = next(iter(self._holders.values()))
        self._end(root, outcome if isinstance(outcome, BaseException) else None)
        if not isinstance(outcome, GeneratorExit):  # The collector calls from any context.
            context.detach(self._token)

    def _open_node(self, frame: Frame, place: int, attributes: Attributes) -> _Open:
        if previous := self._nodes.get(frame):  # Middleware has called `next` again.
            self._end(previous, _last_ending(previous))
        outer = self._holders.get(frame) or self._nodes[frame.parent or frame]
        if self._run.program.dialect == "canvas":
            outer = self._enter_composites(outer, place)
        name = self._run.program.places[place].name
        self._nodes[frame] = self._open(
            name, frame, outer, of_place(self._run, frame, place) | attributes
        )
        return self._nodes[frame]

    def _enter_composites(self, root: _Open, place: int) -> _Open:
        """A canvas composite has no frame, so it gets a span for each stretch of its nodes."""
        program, outer = self._run.program, root
        around = program.lineage(place)[:-1]
        self._leave_composites(len(set(around).intersection(at for at, _ in self._composites)))
        for depth, composite in enumerate(around):
            if depth == len(self._composites):
                attributes = of_place(self._run, root.frame, composite)
                opened = self._open(program.places[composite].name, root.frame, outer, attributes)
                self._composites.append((composite, opened))
            outer = self._composites[depth][1]
        return outer

    def _leave_composites(self, depth: int) -> None:
        while len(self._composites) > depth:
            self._end(self._composites.pop()[1], None)

    def _open(self, name: str, frame: Frame, outer: _Open | None, attributes: Attributes) -> _Open:
        scope, span = outer.scope if outer else self._scope, cast(trace.Span, trace.INVALID_SPAN)
        with contained():
            span = self._tracer.start_span(
                name, scope, attributes=self._identity | attributes, start_time=self._time()
            )
            scope = trace.set_span_in_context(span, scope)
        opened = _Open(span, scope, frame, outer)
        if outer:
            outer.inner[opened], outer.ending = None, None
        context.attach(scope)  # `finish` undoes them all with the run's first token.
        return opened

    def _time(self) -> int | None:
        """What took place on a worker is told later."""
        return self._run.hooks.time if self._run.hooks else None

    def _end_node(self, frame: Frame, ending: Ending) -> None:
        if frame in self._nodes:
            self._end(self._nodes[frame], ending)

    def _end(self, top: _Open, ending: Ending) -> None:
        subtree = [top]
        for opened in subtree:
            subtree += opened.inner
        for opened in reversed(subtree[1:]):
            own_strand = opened.frame.strand is top.frame.strand
            self._close(opened, opened.ending or (ending if own_strand else None) or _Cancelled())
        self._close(top, ending)
        if top.outer and not isinstance(ending, GeneratorExit):
            context.attach(top.outer.scope)

    def _close(self, opened: _Open, ending: Ending) -> None:
        if self._nodes.get(opened.frame) is opened:
            del self._nodes[opened.frame]
        if opened.holds:
            del self._holders[opened.holds]
        if opened.outer:
            del opened.outer.inner[opened]
            if opened.outer.holds:  # A fork learns its own ending, whatever its members do.
                opened.outer.ending = ending
        with contained():
            try:
                set_status(opened.span, ending, opened.retried)
            finally:
                opened.span.end(self._time())


class _Cancelled(BaseException):
    """The ending of a member that was stopped because another one failed or suspended."""


def _last_ending(opened: _Open) -> Ending:
    """Return the ending that waits at the bottom of a chain of subgraphs."""
    while opened.ending is None and opened.inner:
        opened = next(iter(opened.inner))
    return opened.ending
