"""The watcher that saves a run as it goes, and that steers a resumed one back to where it was."""

import os
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, cast

from attrs import Factory, define

from ....ir.program import ROOT, Program
from ...errors import Abort
from ...machine.forks import Group, Instances, Waiting
from ...machine.frames import Frame
from ...machine.locations import error_at
from ...machine.run import Run
from ...machine.suspension import Descriptor, Suspend
from ...machine.watcher import Hold, Watcher
from ...state.difference import difference, shared
from ...values import State, Update, detached
from ..errors import RECORD_INVALID, SAVE_FAILED, help_of, reason_of
from ..stores.encoding import fingerprint
from .entries import FORK, MOVE, OPEN, STEP, Change, pausing, session_change, settling
from .places import node_at, retry_around
from .progress import Member, Progress, SavedFork, SavedFrame, SavedPause, pause_id
from .writer import Writer

Moment = TypeVar("Moment", bound=Callable[..., Hold])


@define(eq=False, repr=False)
class Track:
    """What the journal knows of a frame. `saved` is None in and below an instance that cannot wait.

    `reached` is the state at the current node, until the journal has it. `plan` is what an earlier
    invocation left here, and `returning` holds until the run is back there. `group` is
    the latest fork, `fork` its number, and `under_way` has the plans of its members. `opened` has
    each one's latest frame, which is the only one that a snapshot keeps.
    """

    number: int
    saved: State | None
    instance: int | None = None
    plan: SavedFrame | None = None
    returning: bool = False
    reached: State | None = None
    group: Group | None = None
    fork: int | None = None
    under_way: dict[Member, SavedFrame] = Factory(dict)
    opened: dict[Member, Frame] = Factory(dict)
    visits: dict[int, int] = Factory(dict)


def _whole_or_fatal(moment: Moment) -> Moment:
    """Ctrl-C may leave a change half noted, and other strands go on for a while. None may save."""

    def guarded(recorder: "Recorder", *arguments: Any) -> Hold:
        try:
            return moment(recorder, *arguments)
        except BaseException as failure:
            recorder.writer.failure = recorder.writer.failure or failure
            raise

    return cast(Moment, guarded)


class Recorder(Watcher):
    """`latest` is the place last reached, and `buffered` counts the saves that are held back."""

    def __init__(self, run: Run, writer: Writer, start: Progress, flush_every: int) -> None:
        self.latest = ROOT
        self.buffered = 0
        self._run = run
        self._flush_every = flush_every
        self.writer = writer
        self._pending = writer.pending
        self._places = run.program.places
        self._root = start.root
        self._unused, self._resumes = start.unused, start.resumes
        self._outermost: Track | None = None

    @_whole_or_fatal
    def enter(self, frame: Frame, state: State) -> None:
        if frame.parent is None:
            frame.track = self._outermost = self._taken_up(frame, self._root, None)
            return
        outer, place = frame.parent.track, self._places[frame.place]
        member: Member | None = frame.index
        if place.kind in ("branch", "call"):
            member = place.name
        instance = outer.instance if frame.index is None else frame.index
        if member is not None:
            plan, fork = outer.under_way.pop(member, None), outer.fork
            outer.opened[member] = frame
        elif outer.saved is None:
            frame.track = outer
            return
        else:
            self.anchor(frame.parent, frame.place)
            plan = fork = None
            if outer.plan is not None:
                plan, outer.plan.inner = outer.plan.inner, None
        if plan is not None:
            frame.track = self._taken_up(frame, plan, instance)
            return
        names = None
        if outer.saved is not None and (frame.index is None or outer.group.waits):
            names = {} if place.kind == "call" else shared(outer.saved, state)
        saved = None if names is None else {name: state[name] for name in names}
        frame.track = Track(self._number(), saved, instance)
        self._pending.append([OPEN, frame.track.number, outer.number, fork, member, names])

    def reach(self, frame: Frame, state: State) -> None:
        track, self.latest = frame.track, frame.node
        if track.returning:
            track.returning = False
        elif track.saved is not None:
            track.reached, track.plan = state, None

    @_whole_or_fatal
    def commit(self, frame: Frame, state: State) -> Hold:
        track, node = frame.track, frame.node
        if track.returning:  # This node was saved before. Only its edge has been followed again.
            track.returning, self.latest = False, node
            return None
        if node not in self.writer.named:
            self.writer.name(node)
        if track.saved is not None:
            self._pending.append([MOVE, track.number, node, True, *difference(track.saved, state)])
            track.saved = state
        if self._places[node].kind != "subgraph":
            step = [STEP, track.number, node, frame.step, frame.attempt, track.instance]
            self._pending.append(step)
        elif track.saved is None:
            return None
        return self._save(frame, node, state, track.saved is None)

    @_whole_or_fatal
    def fork(self, group: Group) -> None:
        track, visit = group.frame.track, 0
        if track.saved is None:
            visit = track.visits[group.place] = track.visits.get(group.place, -1) + 1
        self.anchor(group.frame, group.place)
        count = len(group.outcomes) if isinstance(group, Instances) else None
        digest = _digest(group, exact_position=track.saved is not None)
        track.group, track.opened = group, {}
        if track.plan is not None:
            earlier = track.plan.forks.pop((self._run.program.path(group.place), visit), None)
            if earlier is not None and self._still_holds(earlier, group, count, digest):
                track.fork, track.under_way = earlier.number, earlier.under_way
                _restore(group, earlier)
                return
        track.fork, track.under_way, node = self._number(), {}, self.writer.name(group.place)
        self._pending.append([FORK, track.fork, track.number, node, visit, count, digest])

    @_whole_or_fatal
    def pause(self, frame: Frame, suspension: Suspend) -> None:
        place, origin, track = suspension.place, suspension.origin, frame.track
        self.move(frame, place, suspension.completes, suspension.state)
        if suspension.completes:
            self._pending.append([STEP, None, place, frame.step, frame.attempt, track.instance])
        program, accepts = self._run.program, suspension.accepts
        pause = SavedPause(
            pause_id(
                self.writer.summary.id, self._resumes, program.trace(origin, suspension.instances)
            ),
            node_at(self._run.linked, origin),
            [suspension.instances.get(each) for each in program.lineage(origin)],
            suspension.descriptor.signal_id,
            suspension.descriptor.metadata,
            None if accepts is None else list(accepts),
            _attempt_to_keep(program, suspension),
        )
        self._pending.append(pausing(track.number, self.writer.name(origin), pause))

    @_whole_or_fatal
    def settle(self, group: Group, index: int, frame: Frame) -> Hold:
        track, outcome = group.frame.track, group.outcomes[index]
        if track.group is group and outcome is not None:
            member = group.identity(index)[1]
            is_kept = track.opened.pop(member, None) is frame
            if is_kept and type(outcome) is dict and frame.track.saved:
                self._pending.append(_settling_from(frame.track, track.fork, member, outcome))
            else:
                self._pending.append(settling(track.fork, member, detached(outcome)))
            internal = track.saved is None or isinstance(group, Instances)
            return self._save(frame, frame.place, group.state, internal)
        return None

    def move(self, frame: Frame, place: int, done: bool, state: State) -> None:
        """Note that a frame is at a node or after it, which drops whatever it had opened."""
        track, node = frame.track, self.writer.name(place)
        self._pending.append([MOVE, track.number, node, done, *difference(track.saved, state)])
        track.saved, track.reached = state, None

    def announce_session_save(self, own: State, marks: dict[str, Any]) -> Hold:
        outermost = self._outermost.saved if self._outermost else self._root.state
        self._pending.append(session_change(outermost, own, marks))
        return self.writer.save()

    def catch_up(self, innermost: Frame, states: list[State]) -> None:
        """Learn of the subgraphs that a run has opened unwatched, from their current states."""
        frames = innermost.lineage()
        root = frames[0].parent if frames else innermost
        for frame, state in zip(filter(None, [root, *frames]), states, strict=True):
            self.enter(frame, state)
            self.reach(frame, state)

    def anchor(self, frame: Frame, place: int) -> None:
        """A node that opens frames is saved with the state that its middleware was given."""
        if frame.track.reached is not None:
            self.move(frame, place, False, frame.track.reached)

    def _taken_up(self, frame: Frame, plan: SavedFrame, instance: int | None) -> Track:
        program = self._run.program
        if self._places[frame.place].kind == "call":
            if plan.state:
                frame.pending = plan.state
                state = frame.schema.merge(frame.outer, plan.state)
                frame.resume_at = program.starts[frame.place], state
        elif plan.node is not None and plan.state is not None:
            place = program.children[frame.place][plan.node.path[-1]]
            frame.resume_at = (program.commits if plan.done else program.starts)[place], plan.state
        return Track(plan.number, plan.state, instance, plan, returning=plan.node is not None)

    def _still_holds(
        self, earlier: SavedFork, group: Group, count: int | None, digest: bytes | None
    ) -> bool:
        """An instance that starts afresh may well come to a fork with other inputs than before."""
        same_inputs = earlier.digest in (None, digest)
        if earlier.count != count and (same_inputs or group.frame.track.saved is not None):
            message = f"the fan-out was saved with {earlier.count} instances, and now has {count}"
        elif group.waits and not same_inputs and any(m.node for m in earlier.under_way.values()):
            message = "the fan-out was saved with other items, whose instances are under way"
        else:
            return same_inputs
        help = "its saved results would not line up; start a new run"
        raise Abort(
            error_at(self._run, group.frame, group.pc, group.state, RECORD_INVALID, message, help)
        )

    def _number(self) -> int:
        self._unused += 1
        return self._unused - 1

    def _save(self, frame: Frame, place: int, state: State, within_fan_out: bool) -> Hold:
        if within_fan_out and self.buffered + 1 < self._flush_every:
            self.buffered += 1
            return None
        self.buffered = 0
        try:
            saving = self.writer.save()
        except Exception as cause:
            raise self._unsaved(cause, frame, place, state) from cause
        return None if saving is None else self._saved(saving, frame, place, state)

    async def _saved(self, saving: Awaitable[Any], frame: Frame, place: int, state: State) -> None:
        try:
            await saving
        except Exception as cause:
            raise self._unsaved(cause, frame, place, state) from cause

    def _unsaved(self, cause: Exception, frame: Frame, place: int, state: State) -> Abort:
        program, message = self._run.program, f"the run cannot be saved: {self.explain(cause)}"
        pc = program.commits.get(place) or program.starts[place]
        error = error_at(self._run, frame, pc, state, SAVE_FAILED, message, help_of(cause))
        error.__cause__ = cause
        return Abort(error)

    def explain(self, failure: Exception) -> str:
        return reason_of(failure)


def _settling_from(own: Track, fork: int, member: Member, outcome: Update) -> Change:
    """A list or a mapping that the member's saved state has too is not written again."""
    assert own.saved is not None
    _, deltas, _ = difference(own.saved, outcome)
    saved = [name for name in outcome if name in deltas and not deltas[name]]
    saved += (name for name, field in shared(own.saved, outcome).items() if name == field)
    others = {name: None if name in saved else detached(outcome[name]) for name in outcome}
    return [*settling(fork, member, others), *([own.number, saved] if saved else ())]


def _attempt_to_keep(program: Program, suspension: Suspend) -> int:
    """A node that is done has left its own retry, but not one around its graph."""
    origin = suspension.origin
    if not suspension.attempt or suspension.place != origin:
        return 0
    retry = retry_around(program, origin)
    has_left = retry is None or (suspension.completes and program.place_at[retry] == origin)
    return 0 if has_left else suspension.attempt


def _restore(group: Group, earlier: SavedFork) -> None:
    for index in range(len(group.outcomes)):
        member = group.identity(index)[1]
        group.outcomes[index] = earlier.outcomes.get(member)
        if (plan := earlier.under_way.get(member)) is None:
            continue
        pause = next((route[-1][2].pause for route in plan.pauses()), None)
        if pause is not None and (member in earlier.waiting or pause is plan.pause):
            group.outcomes[index] = Waiting(Descriptor(pause.signal_id, pause.metadata))
        elif plan.node or plan.forks or plan.calls:
            group.begun.add(index)


def _digest(group: Group, exact_position: bool) -> bytes | None:
    """Sum up what decides the members' outcomes. Members that resume in place need little guard."""
    if not isinstance(group, Instances):
        if exact_position:
            return None
        inputs: object = group.state
    elif group.waits:
        return fingerprint(group.items)
    else:
        given = [group.shared.get(name) for name, _ in group.op.inputs]
        taken = sorted({field for _, field in (*group.op.collect, *group.op.fold)})
        inputs = [group.items, given, taken]
    # Nothing can show that inputs which are not plain data are the same again.
    return fingerprint(inputs) or os.urandom(16)
