"""The watchers of a case: one notes what a run does, and one crashes it on request."""

from ....ir.program import ROOT
from ....runtime.errors import Abort
from ....runtime.events.emitter import Emitter
from ....runtime.events.event import Event
from ....runtime.machine.forks import Branches, Group
from ....runtime.machine.frames import Frame
from ....runtime.machine.locations import error_at
from ....runtime.machine.run import Run
from ....runtime.machine.watcher import Watcher
from ....runtime.values import State, detached
from ..evidence import FanOutVisit, Invocation
from ..scenario import Written


class Crash(BaseException):
    """Stands for the death of the process."""


class CrashInjector(Watcher):
    """`crash_injection` abandons a run. `abort_after_instance` fails it, unless it is a resume."""

    def __init__(self, invocation: Invocation, aborts: Written) -> None:
        self._seen = invocation
        self._crash = invocation.step.setting("crash_injection")
        self._aborts = aborts.of(list, [])
        self._saves_before: dict[Frame, int] = {}

    def start(self, run: Run) -> None:
        self._run = run

    def attempt(self, frame: Frame, state: State) -> None:
        self._saves_before[frame] = self._seen.storage.save_count

    def commit(self, frame: Frame, state: State) -> None:
        storage = self._seen.storage
        if self._saves_before.pop(frame, None) == storage.save_count:
            storage.held_back_in_instance.append(frame.instance() is not None)
        if self._crash["after_node"].value == self._run.program.places[frame.node].name:
            self._die()

    def settle(self, group: Group, index: int, frame: Frame) -> None:
        run = self._run
        instance = {"node": run.program.places[group.place].name, "index": frame.index}
        if self._crash["after_fan_out_instance"].value == instance:
            self._die()
        if instance in self._aborts and not run.resumed:
            message = f"the fixture aborts the run after instance {index}"
            raise Abort(
                error_at(run, group.frame, group.pc, group.state, "node_exception", message)
            )

    def _die(self) -> None:
        self._seen.crashed = True
        raise Crash


class RunLog(Emitter):
    """With `interleave`, each fan-out instance lets the others in once, as if its work waited."""

    def __init__(self, invocation: Invocation, interleave: bool) -> None:
        self._seen = invocation
        self._interleave = interleave
        self._reached: int | None = None
        self._visits: dict[Frame | None, FanOutVisit] = {}
        self._branches: list[Branches] = []

    def start(self, run: Run) -> None:
        super().__init__(run, self)
        super().start(run)
        self._places = run.program.places
        self._seen.run_id, self._seen.correlation_id = run.run_id, run.correlation_id
        self._seen.session_id = run.session_id

    def enter(self, frame: Frame, state: State) -> None:
        if frame.parent is None:
            self._seen.first_state = detached(state)
        else:
            self._note_order(frame.parent)
        if frame.index is not None:
            visit = self._visits[frame.parent]
            visit.started[frame.index] = detached(state)
            visit.in_flight += 1
            visit.peak = max(visit.peak, visit.in_flight)
            if self._interleave:
                frame.strand.next_check = 1

    def reach(self, frame: Frame, state: State) -> None:
        if frame.place == ROOT:
            self._reached = frame.node

    def attempt(self, frame: Frame, state: State) -> None:
        self._note_order(frame)
        super().attempt(frame, state)

    def fork(self, group: Group) -> None:
        if isinstance(group, Branches):
            self._branches.append(group)
            return
        lineage = tuple(frame.index for frame in group.frame.lineage() if frame.index is not None)
        visit = FanOutVisit(self._places[group.place].name, lineage, len(group.outcomes))
        self._visits[group.frame] = visit
        self._seen.fan_outs.append(visit)

    def settle(self, group: Group, index: int, frame: Frame) -> None:
        if frame.index is not None:
            self._visits[frame.parent].in_flight -= 1
        super().settle(group, index, frame)

    def finish(self, outcome: State | BaseException) -> None:
        self._seen.skipped_branches = [
            self._places[place].name
            for group in self._branches
            for index, place in enumerate(group.places)
            if index not in group.dispatched
        ]

    def post(self, event: Event) -> None:
        """All saves so far are nodes' own, since the automatic one comes after the last event."""
        self._seen.emitted.append(event)
        self._seen.storage.explicit_session_saves = len(self._seen.storage.session_saves)

    def _note_order(self, frame: Frame) -> None:
        """An outermost node counts once its body begins, however often that is retried."""
        if frame.place == ROOT and self._reached is not None:
            self._seen.order.append(self._places[self._reached].name)
            self._reached = None
