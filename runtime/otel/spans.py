"""The tree of spans of one run."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

import opentelemetry.context as context
import opentelemetry.trace as trace
from attrs import Factory, define

from ...ir.program import ROOT
from ..errors import RunError
from ..errors.causes import message_of
from ..machine.forks import Group, Instances
from ..machine.frames import Frame, metadata_at, new_frame
from ..machine.run import Run
from ..machine.suspension import Suspend
from ..machine.watcher import Isolation, Watcher
from ..metadata import Metadata
from ..reports import MetadataChange, ModelCall, Reported, ToolRun
from ..values import State, detached
from . import langfuse
from .attributes import (
    CATEGORY,
    USER,
    Attributes,
    Ending,
    is_retried,
    of_invocation,
    of_place,
    of_suspension,
    prefixed,
    present,
    set_failed,
    set_status,
)
from .calls import MODEL_SPAN, TOOL_SPAN, of_model_call, of_tool_run
from .options import Options

_INVOCATION = "openarmature.invocation"
_INHERITED = ("openarmature.node.fan_out_index", "openarmature.node.branch_name")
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
    `ending` is how it will end if nothing recovers. One that `mirrors` stands for the same work as
    the span above it, in a detached trace.
    """

    span: trace.Span
    scope: context.Context
    frame: Frame
    outer: "_Open | None"
    attributes: Attributes
    identity: Attributes
    inner: dict["_Open", None] = Factory(dict)
    ending: Ending = None
    holds: Frame | None = None
    retried: bool = False
    mirrors: bool = False
    is_fork: bool = False
    is_root: bool = False
    detached: list[str] = Factory(list)
    """The ids of the traces that it has begun."""

    def set(self, attributes: Attributes) -> None:
        self.attributes |= attributes
        self.span.set_attributes(attributes)


class SpanTree(Watcher):
    """A frame has the span that holds it and, at most, the span of its current node.

    The interpreter unwinds subgraphs and cancels members without a word, so a span that ends
    takes those still open below it along.
    """

    def __init__(
        self, tracer: trace.Tracer, run: Run, metadata: Attributes, options: Options
    ) -> None:
        self._tracer, self._run, self._options = tracer, run, options
        self._identity = {"openarmature.correlation_id": run.correlation_id} | metadata
        if run.session_id is not None:
            self._identity["openarmature.session_id"] = run.session_id
        self._scope = context.set_value(_IDENTITY, self._identity)
        self._token = context.attach(self._scope)
        self._holders: dict[Frame, _Open] = {}
        self._nodes: dict[Frame, _Open] = {}
        self._composites: list[tuple[int, _Open]] = []
        self._last: tuple[int, State] = ROOT, {}

    def enter(self, frame: Frame, state: State) -> None:
        run, options = self._run, self._options
        place = run.program.places[frame.place]
        if frame.parent is None:
            holder = self._open_run(frame, state)
        elif place.kind == "call":  # Its attempts stand for the branch.
            return
        elif place.kind == "subgraph":
            holder = self._open_node(frame.parent, frame.place, {})
            if run.hooks and options.langfuse:  # It lists a step for each observation.
                counts = {"step": run.hooks.next_step, "attempt_index": frame.parent.attempt}
                holder.attributes |= prefixed("openarmature.node", counts)
            if place.subgraph in options.detached_subgraphs:
                holder = self._detach(place.subgraph, frame, holder)
                assert holder.outer is not None
                holder.outer.mirrors = True
        elif place.kind == "fan_out" and place.name in options.detached_fan_outs:
            holder = self._detach(place.name, frame, self._nodes[frame.parent])
        else:
            attributes = of_place(run, frame, frame.place)
            holder = self._open(place.name, frame, self._nodes[frame.parent], attributes)
        self._holders[frame], holder.holds = holder, frame

    def attempt(self, frame: Frame, state: State) -> None:
        counts = {"step": frame.step, "attempt_index": frame.attempt}
        opened = self._open_node(frame, frame.node, prefixed("openarmature.node", counts))
        opened.retried = is_retried(self._run.program, frame.node)

    def commit(self, frame: Frame, state: State) -> None:
        self._end_node(frame, None)
        if frame.parent is None:
            self._last = frame.node, state

    def fail(self, frame: Frame, error: RunError, final: bool) -> None:
        if frame.parent is None:
            self._last = frame.node, self._last[1]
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
        self._nodes[group.frame].set(prefixed(f"openarmature.{kind}", attributes))
        self._nodes[group.frame].is_fork = True

    def settle(self, group: Group, index: int, frame: Frame) -> None:
        if member := self._holders.get(frame) or self._nodes.get(frame):
            ending = None if isinstance(group.outcomes[index], dict) else _last_ending(member)
            self._end(member.outer if member.mirrors and member.outer else member, ending)

    def report(self, frame: Frame, place: int, fact: Any) -> None:
        """What middleware does is beside its node, so it goes below the span around that."""
        if type(fact) is not Reported:
            return
        own = None if fact.in_middleware else self._nodes.get(frame)
        outer = own or self._holders.get(frame) or self._nodes.get(frame.parent or frame)
        match report := fact.report:
            case MetadataChange():
                self._label(outer, _labels(report.added))
            case ModelCall() if not self._options.disable_llm_spans:
                self._call(MODEL_SPAN, report, of_model_call(report, self._options), outer, fact)
            case ToolRun():
                self._call(TOOL_SPAN, report, of_tool_run(report, self._options), outer, fact)

    def finish(self, outcome: State | BaseException) -> None:
        if not isinstance(outcome, BaseException):
            self._leave_composites(0)
        if not self._holders:  # The input was refused, so no frame has opened.
            self.enter(
                new_frame(None, ROOT, self._run.linked.schemas[0], {}, self._run.strand()), {}
            )
        root = next(iter(self._holders.values()))
        if shown := self._options.langfuse:
            status = "suspended" if isinstance(outcome, Suspend) else "failed"
            status = status if isinstance(outcome, BaseException) else "completed"
            stub = {"final_node": self._run.program.places[self._last[0]].name, "status": status}
            self._show(root, "output", self._last[1], shown.trace_output_from_state, stub)
        self._end(root, outcome if isinstance(outcome, BaseException) else None)
        if not isinstance(outcome, GeneratorExit):  # The collector calls from any context.
            context.detach(self._token)

    def _open_run(self, frame: Frame, state: State) -> _Open:
        run, scope, shown = self._run, self._scope, self._options.langfuse
        if shown and not trace.get_current_span(scope).get_span_context().is_valid:
            scope = langfuse.trace_scope(run.run_id, scope)
        root = self._open(_INVOCATION, frame, None, of_invocation(run), scope)
        root.is_root, self._last = True, (ROOT, state)
        if shown:
            stub = {"entry_node": root.attributes["openarmature.graph.entry_node"]}
            stub["correlation_id"] = run.correlation_id
            self._show(root, "input", state, shown.trace_input_from_state, stub)
        return root

    def _show(self, root: _Open, side: str, state: State, summary: Any, stub: Attributes) -> None:
        with contained():
            visible = self._run.linked.outputs(state, detached)[0] if state else {}
            text = langfuse.of_state(visible, summary, stub, self._options)
            root.span.set_attribute(f"langfuse.trace.{side}", text)

    def _detach(self, name: str, frame: Frame, outer: _Open) -> _Open:
        """Begin a trace that `outer` links to, and return the span of `frame` within it."""
        scope = trace.set_span_in_context(trace.INVALID_SPAN, self._scope)
        root = self._open(_INVOCATION, frame, outer, of_invocation(self._run, frame.place), scope)
        outer.span.add_link(target := root.span.get_span_context())
        outer.detached.append(trace.format_trace_id(target.trace_id))
        holder = self._open(name, frame, root, of_place(self._run, frame, frame.place))
        root.is_root = holder.mirrors = True
        return holder

    def _label(self, opened: _Open | None, labels: Attributes) -> None:
        """A fork's span is all its members', and so is that of the run around a fork."""
        is_shared = False
        while opened is not None:
            is_shared = is_shared or opened.is_fork
            if not opened.is_fork and not (is_shared and opened.is_root):
                opened.set(labels)
                opened.identity |= labels
            opened = opened.outer

    def _call(
        self,
        name: str,
        call: ModelCall | ToolRun,
        attributes: Attributes,
        outer: _Open | None,
        fact: Reported,
    ) -> None:
        if outer is None:  # Its node has ended without it.
            return
        around = {key: outer.attributes.get(key) for key in _INHERITED}
        attributes = self._identity | _labels(fact.metadata) | present(around) | attributes
        span = self._tracer.start_span(
            name, outer.scope, attributes=attributes, start_time=call.started
        )
        if category := getattr(call, "error_category", call.error_type):
            exception = {"type": call.error_type or "LLMError", "message": call.error_message}
            attributes[CATEGORY] = set_failed(span, category, exception)
        else:
            set_status(span, _Cancelled() if getattr(call, "cancelled", False) else None, False)
        if self._options.langfuse:
            span.set_attributes(langfuse.of_call(call, attributes))
        span.end(call.ended)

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

    def _open(
        self,
        name: str,
        frame: Frame,
        outer: _Open | None,
        attributes: Attributes,
        scope: context.Context | None = None,
    ) -> _Open:
        identity = self._identity | _labels(metadata_at(frame, self._run.metadata))
        scope = context.set_value(_IDENTITY, identity, scope or (outer.scope if outer else None))
        attributes, span = identity | attributes, cast(trace.Span, trace.INVALID_SPAN)
        with contained():
            span = self._tracer.start_span(
                name, scope, attributes=attributes, start_time=self._time()
            )
            scope = trace.set_span_in_context(span, scope)
        opened = _Open(span, scope, frame, outer, attributes, identity)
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
        subtree = [(top, ending)]
        for outer, outer_ending in subtree:
            for opened in outer.inner:
                shared = ending if opened.frame.strand is top.frame.strand else None
                own = _last_ending(opened) if opened.is_root else opened.ending
                own = own or shared or _Cancelled()
                subtree.append(
                    (opened, (_last_ending(opened) or outer_ending) if opened.mirrors else own)
                )
        for opened, own_ending in reversed(subtree):
            self._close(opened, own_ending)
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
                category = set_status(opened.span, ending, opened.retried)
                if self._options.langfuse:
                    self._for_langfuse(opened, opened.attributes | {CATEGORY: category})
            finally:
                opened.span.end(self._time())

    def _for_langfuse(self, opened: _Open, attributes: Attributes) -> None:
        links = {"detached": True, "detached_child_trace_ids": opened.detached}
        opened.span.set_attributes(
            langfuse.of_observation(attributes, links if opened.detached else {})
        )
        if opened.is_root:
            origin = {"detached_from_invocation_id": self._run.run_id} if opened.outer else {}
            opened.span.set_attributes(langfuse.of_trace(attributes, origin))


def _labels(metadata: Metadata) -> Attributes:
    return {USER + key: value for key, value in metadata.items()}


class _Cancelled(BaseException):
    """The ending of a member that was stopped because another one failed or suspended."""


def _last_ending(opened: _Open) -> Ending:
    """Return the ending that waits at the bottom of a chain of subgraphs."""
    while opened.ending is None and opened.inner:
        opened = next(iter(opened.inner))
    return opened.ending
