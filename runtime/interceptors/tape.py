"""Writes a run's record: all that came to it from outside its program.

A record is a sequence of entries, each a list in msgpack. Each invocation has sections, in which
entries are in order: its own, which is 0, one for each member of a fork, and one for each call of
`next` by a recorded middleware. A place is a number of the invocation's build.

    BEGIN   what the invocation was given       the entries up to the next `BEGIN` are its own
    CALL    section, place, name, outcome, writes  a handler has ended
    COMMIT  section, place                      a node has completed
    FORK    section, place, fork                a fan-out or a parallel node begins
    MEMBER  fork, member, new section           an instance or a branch begins
    HALT    fork, member                        that member has stopped the others
    WRAP    section, place, name, wrap          a middleware begins
    NEXT    wrap, new section, changes, attempt it calls `next`, with these changes to its state
    UNWRAP  wrap, outcome                       it has ended
    CLOSE   section                             it has ended by itself, and was not cut short
    END     error, records                      the invocation has ended

An outcome is one of the kinds below, and then its details, packed by themselves.
"""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from itertools import count
from typing import Any

from attrs import asdict, frozen

from ...ir.messagepack import pack, packer
from ..errors import Abort, RunError
from ..machine.code import Callee, Proceed
from ..machine.context import Context
from ..machine.coroutines import is_own_ending
from ..machine.forks import Group
from ..machine.frames import Frame, Strand
from ..machine.run import Run
from ..machine.suspension import Suspend
from ..machine.watcher import Watcher, watch
from ..state.difference import difference
from ..state.revisions import same
from ..values import State, StateView, Update, detached, viewed

RECORD_VERSION = 2
BEGIN, CALL, COMMIT, FORK, MEMBER, HALT, WRAP, NEXT, UNWRAP, CLOSE, END = range(11)

RETURNED, REVISED, PASSED_ON, RAISED, SUSPENDED, ABORTED, UNRECORDED = range(7)
"""`REVISED` has an update as its difference from the state. `PASSED_ON` has the number of the call
of `next` whose update or error a middleware made its own."""

_LONG = 16

_WITHIN_NEXT: ContextVar[tuple[Strand, Any] | None] = ContextVar("fixir.section", default=None)


@frozen
class Entry:
    """What a worker reports, for the run's own tape to take."""

    data: bytes


def is_recorded(callee: Callee) -> bool:
    """An intrinsic does the same again, unless it depends on the time or on the order of calls."""
    return not callee.is_intrinsic or callee.name.startswith(("fixir.timeout", "mock.flaky"))


def section_of(frame: Frame) -> Any:
    within = _WITHIN_NEXT.get()
    return within[1] if within and within[0] is frame.strand else frame.strand.section


async def in_section(section: Any, frame: Frame, call_next: Proceed, *arguments: Any) -> Any:
    """Middleware may call `next` several times at once, so the strand cannot say which is meant."""
    token = _WITHIN_NEXT.set((frame.strand, section))
    try:
        return await call_next(*arguments)
    finally:
        _WITHIN_NEXT.reset(token)


def beginning(run: Run, given: dict[str, Any]) -> bytes:
    linked = run.linked
    used = (*linked.callees.values(), *linked.middleware.values())
    facts = {
        "version": RECORD_VERSION,
        "build": linked.build[0],
        "case": linked.selection.case.name,
        "limits": asdict(linked.limits),
        "ports": linked.ports,
        "hosted": [callee.name for callee in used if not callee.is_intrinsic],
    }
    facts |= {name: getattr(run, name) for name in ("run_id", "correlation_id", "max_steps")}
    return pack([BEGIN, facts | detached(given)])


def ending(run: Run, error: RunError | None) -> bytes:
    failure = error and {
        "category": error.category,
        "message": error.message,
        "help": error.help,
        "trace": [[frame.name, frame.instance] for frame in error.frames],
        "address": error._address,
        "is_timeout": run.is_cancelled,
    }
    return pack([END, failure, _outcome(RETURNED, run.records)])


class Tape(Watcher):
    """Its sections, forks and wraps are numbered from `first`."""

    def __init__(self, run: Run, write: Callable[[bytes], None], first: int = 1) -> None:
        self._run, self._write, self._pack = run, write, packer()
        self._numbers = count(first)

    def attach(self) -> None:
        run = self._run
        watch(run, [self])
        run.around_calls = (self._call, *run.around_calls)
        run.around_wraps = (self._wrap, *run.around_wraps)

    def enter(self, frame: Frame, state: State) -> None:
        if frame.parent is None:
            frame.strand.section = 0
        elif frame.strand is not frame.parent.strand:
            fork, frame.strand.section = frame.strand.section, next(self._numbers)
            name = self._run.program.places[frame.place].name
            member = name if frame.index is None else frame.index
            self._note(MEMBER, fork, member, frame.strand.section)

    def commit(self, frame: Frame, state: State) -> None:
        self._note(COMMIT, section_of(frame), frame.node)

    def fork(self, group: Group) -> None:
        group.section = next(self._numbers)
        self._note(FORK, section_of(group.frame), group.place, group.section)

    def settle(self, group: Group, index: int, frame: Frame) -> None:
        self._note(CLOSE, frame.strand.section)

    def halt(self, group: Group, index: int) -> None:
        self._note(HALT, group.section, group.identity(index)[1])

    def report(self, frame: Frame, place: int, fact: Any) -> None:
        if type(fact) is Entry:
            self._write(fact.data)

    def _note(self, *entry: Any) -> None:
        """A worker has its own tape, so what it went through is not noted a second time."""
        if self._run.hooks is not None and self._run.hooks.time is None:
            self._write(self._pack(entry))

    async def _call(
        self, context: Context, callee: Callee, given: tuple[Any, ...], proceed: Proceed
    ) -> Any:
        if not is_recorded(callee):
            return await proceed(*given)
        where = CALL, section_of(context.frame), context.place, callee.name
        try:
            result = await proceed(*given)
        except BaseException as ending:
            if outcome := self._ending(ending):
                self._note(*where, outcome, _writes(context))
            raise
        self._note(*where, _returned(result, given[0], context), _writes(context))
        return result

    async def _wrap(
        self, context: Context, callee: Callee, given: tuple[Any, ...], proceed: Proceed
    ) -> Any:
        if not is_recorded(callee):
            return await proceed(*given)
        (view, inner), frame, wrap = given, context.frame, next(self._numbers)
        outcomes: list[Any] = []

        async def call_next(state: Mapping[str, Any], attempt: int | None = None) -> Update:
            section, at = next(self._numbers), len(outcomes)
            outcomes.append(None)
            changes = None
            if viewed(state) is not context._state:
                fields = detached(state) if isinstance(state, Mapping) else {}
                changes = _outcome(REVISED, difference(context._state, fields, same)[:2])
            self._note(NEXT, wrap, section, changes, attempt)
            try:
                update: Update = await in_section(section, frame, inner, state, attempt)
            except (Exception, Suspend, Abort) as ending:
                outcomes[at] = ending
                self._note(CLOSE, section)
                raise
            outcomes[at] = update if callee.is_intrinsic else detached(update)
            self._note(CLOSE, section)
            return update

        self._note(WRAP, section_of(frame), context.place, callee.name, wrap)
        try:
            result = await proceed(view, call_next)
        except BaseException as ending:
            own = (_outcome(PASSED_ON, at) for at, each in enumerate(outcomes) if each is ending)
            if outcome := next(own, None) or self._ending(ending):
                self._note(UNWRAP, wrap, outcome)
            raise
        alike = (_outcome(PASSED_ON, at) for at, each in enumerate(outcomes) if same(each, result))
        self._note(UNWRAP, wrap, next(alike, None) or _returned(result, view, context))
        return result

    def _ending(self, ending: BaseException) -> list[Any] | None:
        """Return None for a call that was cancelled."""
        from ..errors.stand_ins import chain_of

        if isinstance(ending, Suspend):
            signal = ending.descriptor.signal_id, ending.descriptor.metadata
            return _outcome(SUSPENDED, [*signal, ending.completes, ending.accepts])
        if isinstance(ending, Abort):
            error = ending.error
            return _outcome(ABORTED, [error.category, error.message, error.help])
        if isinstance(ending, Exception) or (not self._run.is_cancelled and is_own_ending(ending)):
            return _outcome(RAISED, chain_of(ending))
        return None


def _returned(result: Any, given: Any, context: Context) -> list[Any]:
    """A handler often returns a long list that it read, with a small change."""
    if type(result) is dict and isinstance(given, StateView):
        for value in result.values():
            if type(value) in (list, dict) and len(value) >= _LONG:
                assigned, added, _ = difference(context._state, result, same)
                return _outcome(REVISED, [assigned, added, list(result)])
    return _outcome(RETURNED, result)


def _writes(context: Context) -> list[Any] | None:
    writes = getattr(context.containers, "writes", None)
    return _outcome(RETURNED, writes) if writes else None


def _outcome(kind: int, details: Any) -> list[Any]:
    try:
        return [kind, pack(details)]
    except (TypeError, ValueError):
        try:
            return [kind, pack(detached(details))]
        except (TypeError, ValueError, RecursionError) as error:
            return [UNRECORDED, pack(str(error))]
