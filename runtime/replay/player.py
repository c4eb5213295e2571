"""Answers the calls of one invocation from its part of the record.

Nothing runs at the same time. The members of a fork run one by one, in the order in which they
finished, and a strand that was cut short runs as far as its section goes.
"""

from collections.abc import Mapping
from typing import Any

from ...ir.program import ROOT
from ...ir.text import brief
from ..errors import Abort, RunError
from ..errors.stand_ins import revived
from ..interceptors import tape
from ..machine.code import Callee, Proceed
from ..machine.context import Context
from ..machine.forks import Group
from ..machine.frames import Frame
from ..machine.locations import error_at
from ..machine.run import Execute, Run, Stop
from ..machine.suspension import Suspend
from ..machine.watcher import Watcher, watch
from ..state.difference import patch
from ..state.revisions import same
from ..values import State, StateView, detached, settled
from .record import Exchange, NextCall, Outcome, Part, Section, Visit

DIVERGED = "replay_diverged"

_ABSENT: Any = object()


class RanOut(BaseException):
    """The recorded strand got no further. `error` says where, in case it should have."""

    def __init__(self, error: RunError) -> None:
        self.error = error


class Player(Watcher):
    """`reference` is the same part, already played on its own build, if this run is of another."""

    def __init__(self, run: Run, part: Part, reference: Part | None) -> None:
        self._run, self._part, self._compares = run, part, reference is not None
        self._alike: dict[str, list[Exchange]] = {}
        for own, played in zip(
            part.exchanges, reference.exchanges if reference else (), strict=False
        ):
            own.instances, own.given, own.config = played.instances, played.given, played.config
            for call, same_call in zip(own.nexts, played.nexts, strict=True):
                call.result = same_call.result
            self._alike.setdefault(own.name, []).append(own)

    def attach(self) -> None:
        run = self._run
        watch(run, [self])
        run.around_calls, run.around_wraps = (self._call,), (*run.around_wraps, self._wrap)

    def enter(self, frame: Frame, state: State) -> None:
        if frame.parent is None:
            frame.strand.section = self._part.root
        elif isinstance(visit := frame.strand.section, Visit):
            name = self._run.program.places[frame.place].name
            member = name if frame.index is None else frame.index
            frame.strand.section = visit.members.get(member) or Section(is_closed=True)

    def commit(self, frame: Frame, state: State) -> None:
        section, path = tape.section_of(frame), self._run.program.path(frame.node)
        section.commits[path] -= 1
        if section.commits[path] < 0 and self._part.program.place_of(path) is not None:
            self._stop_if_run_out(section, frame, frame.node, state)

    def suspend(self, frame: Frame, suspension: Suspend) -> None:
        self._stop_if_run_out(tape.section_of(frame), frame, suspension.place, suspension.state)

    def settle(self, group: Group, index: int, frame: Frame) -> None:
        if isinstance(section := frame.strand.section, Section) and section.has_run_out:
            group.outcomes[index] = None
            self._stop_if_run_out(section, group.frame, group.place, group.state)

    async def schedule(self, group: Group, execute: Execute) -> Stop | None:
        section = tape.section_of(group.frame)
        visits = section.visits.get(self._run.program.path(group.place))
        if not visits:
            self._stop_if_run_out(section, group.frame, group.place, group.state)
        group.section = visit = visits.popleft() if visits else Visit()
        wanted = {group.identity(index)[1]: index for index in group.wanted()}
        cut = [name for name, each in visit.members.items() if not each.is_closed]
        ran_out = None
        for name in dict.fromkeys([*visit.closed, *cut, visit.halted_by, *wanted]):
            if name not in wanted:
                continue
            if name not in visit.members and visits is not None and not section.is_closed:
                self._stop_if_run_out(section, group.frame, group.place, group.state)
            try:
                await group.run_member(wanted[name], execute)
            except RanOut as ending:
                ran_out = ran_out or ending
            except (RunError, Suspend, Abort) as stop:
                if name not in cut or _has_diverged(stop):
                    return wanted[name], stop
                if self._compares and visit.halted_by is None:
                    return wanted[name], stop
                ran_out = ran_out or self._ran_out(group.frame, group.place, group.state)
        if ran_out is not None:
            raise ran_out
        return None

    async def _call(
        self, context: Context, callee: Callee, given: tuple[Any, ...], proceed: Proceed
    ) -> Any:
        if not tape.is_recorded(callee):
            return await proceed(*given)
        exchange = self._exchange(context, callee, given[0] if given else None)
        for id, method, *arguments in self._details(exchange.writes, context) or ():
            if id not in context.containers or method not in ("write", "evict"):
                raise self._diverged(context, f"`{callee.name}` wrote to `{id}`, and has no grant")
            getattr(context.containers[id], method)(*arguments)
        return self._outcome(exchange, context, [])

    async def _wrap(
        self, context: Context, callee: Callee, given: tuple[Any, ...], proceed: Proceed
    ) -> Any:
        key = self._run.program.path(context.place), callee.name
        is_new = callee.is_intrinsic and not tape.section_of(context.frame).exchanges.get(key)
        if not tape.is_recorded(callee) or (is_new and self._compares):
            return await proceed(*given)
        view, call_next = given
        exchange = self._exchange(context, callee, view)
        results = [await self._next(call, context, view, call_next) for call in exchange.nexts]
        passed_on = exchange.outcome and exchange.outcome.kind == tape.PASSED_ON
        for at, (call, result) in enumerate(zip(exchange.nexts, results, strict=True)):
            if isinstance(result, RanOut) and call.section.is_closed:
                raise result
            shown = result if type(result) is dict else {"error": type(result).__name__}
            if not self._compares:
                call.result = detached(shown)
            elif not (passed_on and exchange.outcome and exchange.outcome.details == at) and (
                how := first_difference(call.result, shown)
            ):
                raise self._diverged(context, f"`next` gives `{callee.name}` another result: {how}")
        return self._outcome(exchange, context, results)

    async def _next(self, call: NextCall, context: Context, view: Any, call_next: Proceed) -> Any:
        """Return the update or what was raised. The middleware's outcome says what came of it."""
        if (changes := self._details(call.changes, context)) is not None:
            patch(state := dict(context._state), changes[0], changes[1], [])
            view = {name: settled(value) for name, value in state.items()}
        try:
            return await tape.in_section(call.section, context.frame, call_next, view, call.attempt)
        except (Exception, RanOut) as ending:
            return ending
        except (Suspend, Abort) as ending:
            if call.section.is_closed or _has_diverged(ending):
                raise
            return ending

    def _exchange(self, context: Context, callee: Callee, argument: Any) -> Exchange:
        section, program = tape.section_of(context.frame), self._run.program
        path, indices = program.path(context.place), context.frame.instances()
        instances = list(map(indices.get, program.lineage(context.place)))
        given, config = (
            _given(context, argument),
            None if callee.name == _TIMEOUT else context.config,
        )
        queue = section.exchanges.get((path, callee.name))
        while queue and queue[0].is_used:
            queue.popleft()
        exchange = queue.popleft() if queue else self._moved(callee.name, path, instances, given)
        if exchange is None:
            self._stop_if_run_out(section, context.frame, context.place, context._state)
            raise self._diverged(context, f"the record has no such call of `{callee.name}`")
        exchange.is_used, section.reached = True, max(section.reached, exchange.number)
        if not self._compares:
            exchange.instances, exchange.given, exchange.config = instances, given, config
        elif exchange.instances is not None:
            if how := first_difference(exchange.given, given):
                raise self._diverged(context, f"`{callee.name}` gets another state: {how}")
            if how := first_difference({"with": exchange.config}, {"with": config}):
                raise self._diverged(context, f"`{callee.name}` is configured otherwise: {how}")
        return exchange

    def _moved(self, name: str, path: Any, instances: list[Any], given: State) -> Exchange | None:
        """Find a call that an edit has renamed, or has moved into or out of middleware."""
        program, wanted = self._run.program, [at for at in instances if at is not None]
        for exchange in self._alike.get(name, ()):
            if exchange.is_used or exchange.instances is None:
                continue
            place = program.place_of(exchange.path)
            is_here = place is None or program.path(place) == path
            in_instance = [at for at in exchange.instances if at is not None] == wanted
            if is_here and in_instance and not first_difference(exchange.given, given):
                return exchange
        return None

    def _outcome(self, exchange: Exchange, context: Context, nexts: list[Any]) -> Any:
        if exchange.outcome is None:
            inner = next((each for each in nexts if isinstance(each, RanOut)), None)
            raise inner or self._ran_out(context.frame, context.place, context._state)
        details = self._details(exchange.outcome, context)
        try:
            result = _played(exchange.outcome.kind, details, context, nexts)
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            raise self._diverged(context, "the record of this call is malformed") from error
        if isinstance(result, BaseException):
            exchange.result = result
            raise result
        exchange.result = result if self._compares else detached(result)
        return result

    def _details(self, outcome: Outcome | None, context: Context) -> Any:
        if outcome is not None and outcome.kind == tape.UNRECORDED:
            message = f"what this call gave could not be recorded: {outcome.details}"
            raise RanOut(self._diverged(context, message).error)
        return None if outcome is None else outcome.details

    def _stop_if_run_out(self, section: Section, frame: Frame, place: int, state: State) -> None:
        if section.has_run_out:
            raise self._ran_out(frame, place, state)

    def _ran_out(self, frame: Frame, place: int, state: State) -> RanOut:
        pc = self._run.program.starts[place] if place != ROOT else 0
        message = "the recorded run was stopped before it got further than this"
        return RanOut(error_at(self._run, frame, pc, state, DIVERGED, message))

    def _diverged(self, context: Context, message: str) -> Abort:
        where = self._run, context.frame, context.pc, context._state
        return Abort(error_at(*where, DIVERGED, message))


_TIMEOUT = "fixir.timeout"


def _has_diverged(ending: BaseException) -> bool:
    return isinstance(ending, Abort) and ending.error.category == DIVERGED


def _given(context: Context, argument: Any) -> State:
    """Return what a call could see: a state, or a canvas node's inputs and containers."""
    if context.run.program.dialect == "fixture":
        return context._state if isinstance(argument, StateView) else {}
    held = context._state["containers"]
    return {**argument, **{f"container {id}": held[id] for id in context.containers}}


def _played(kind: int, details: Any, context: Context, nexts: list[Any]) -> Any:
    """Return what the call returned or raised."""
    match kind:
        case tape.REVISED:
            assigned, added, fields = details
            patch(state := dict(context._state), assigned, added, [])
            return {name: settled(state[name]) for name in fields}
        case tape.PASSED_ON:
            return nexts[details]
        case tape.RAISED:
            return revived(details)
        case tape.SUSPENDED:
            signal_id, metadata, completes, accepts = details
            context.suspend(signal_id, metadata, mark_node_completed=completes, accepts=accepts)
        case tape.ABORTED:
            return Abort(error_at(context.run, context.frame, context.pc, context._state, *details))
    return details


def first_difference(recorded: Mapping[Any, Any], now: Mapping[Any, Any]) -> str | None:
    """Say where two states first differ, down to the item."""
    for name in {**recorded, **now}:
        path, old, new = str(name), recorded.get(name, _ABSENT), now.get(name, _ABSENT)
        if old is new or same(old := settled(old), new := settled(new)):
            continue
        while type(old) is type(new) and type(old) in (list, dict):
            was, now_ = (dict(enumerate(v)) if type(v) is list else v for v in (old, new))
            keys = (
                k for k in {**was, **now_} if not same(was.get(k, _ABSENT), now_.get(k, _ABSENT))
            )
            if (key := next(keys, _ABSENT)) is _ABSENT:
                return f"`{path}` has its keys in another order"
            path += f".{key}" if isinstance(key, str) else f"[{key}]"
            old, new = was.get(key, _ABSENT), now_.get(key, _ABSENT)
        before, after = ("absent" if value is _ABSENT else brief(value) for value in (old, new))
        return f"`{path}` is {after}, and was {before}"
    return None
