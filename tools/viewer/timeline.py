"""A bounded record of a run: each step, with what it changed, as text."""

from collections import deque
from collections.abc import Mapping
from itertools import islice
from typing import Any, Literal
from weakref import WeakKeyDictionary, WeakSet

from attrs import Factory, define, frozen

from ...ir.program import ROOT, Program
from ...ir.text import brief, printable
from ...runtime.errors import RunError
from ...runtime.flow import Flow, Result
from ...runtime.machine.forks import Group
from ...runtime.machine.frames import Frame
from ...runtime.machine.suspension import Suspend
from ...runtime.machine.watcher import Isolation, Watcher
from ...runtime.values import State
from .changes import Change, Texts, changes, shown

FIRST_STEPS, LAST_STEPS = 1_000, 2_000
MOST_FIELDS = 60
LONGEST_NOTE = 8_000

Instances = tuple[tuple[int, int], ...]
"""The place of each fan-out around a step, with the index of the instance."""

StepKind = Literal["enter", "done", "failed", "isolated", "suspended", "completed"]


@frozen
class Step:
    """`state` has the fields that are not among the `changes`, and `unshown` counts the rest."""

    number: int
    kind: StepKind
    place: int
    instances: Instances
    attempt: int
    changes: tuple[Change, ...]
    state: tuple[tuple[str, str], ...]
    unshown: int
    note: str


@frozen
class Timeline:
    """The first and the last steps of a run. The very last one says how it ended."""

    steps: tuple[Step, ...]
    error: RunError | None = None

    @property
    def outcome(self) -> StepKind:
        return self.steps[-1].kind


def record(flow: Flow, input: Mapping[str, Any] | None, max_steps: int | None) -> Timeline:
    program = flow.linked.selection.program
    recorder = (_CanvasRecorder if program.dialect == "canvas" else _Recorder)(program)
    try:
        result = flow.run(input, watchers=[recorder], max_steps=max_steps)
    except RunError as error:
        recorder.end_in_failure(error)
        return Timeline(recorder.steps(), error)
    recorder.end_with(result)
    return Timeline(recorder.steps())


@define
class _Seen:
    """What is known of a frame: its `state` is that from before its current node."""

    instances: Instances = ()
    state: State = Factory(dict)
    attempt: int = 0
    failed: bool = False
    texts: Texts = Factory(Texts)


class _Recorder(Watcher):
    def __init__(self, program: Program) -> None:
        self.program, self.count = program, 0
        self.first: list[Step] = []
        self.last: deque[Step] = deque(maxlen=LAST_STEPS)
        self.frames: WeakKeyDictionary[Frame, _Seen] = WeakKeyDictionary()
        self.told: WeakSet[RunError] = WeakSet()
        self.suspended: tuple[Suspend, _Seen] | None = None

    def steps(self) -> tuple[Step, ...]:
        return (*self.first, *self.last)

    def enter(self, frame: Frame, state: State) -> None:
        instances = self.frames[frame.parent].instances if frame.parent else ()
        if frame.index is not None:
            instances += ((frame.place, frame.index),)
        seen = self.frames[frame] = _Seen(instances, state)
        if self.program.places[frame.place].kind != "call":
            self.add("enter", frame.place, seen)

    def reach(self, frame: Frame, state: State) -> None:
        seen = self.frames[frame]
        seen.state, seen.attempt, seen.failed = state, frame.attempt, False

    def attempt(self, frame: Frame, state: State) -> None:
        seen = self.frames[frame]
        seen.attempt, seen.failed = frame.attempt, False

    def commit(self, frame: Frame, state: State) -> None:
        self.add("done", frame.node, self.frames[frame], after=state)

    def settle(self, group: Group, index: int, frame: Frame) -> None:
        """A branch that is a single call commits nothing, so its update stands for its changes."""
        update = group.outcomes[index]
        if self.program.places[frame.place].kind == "call" and isinstance(update, dict):
            self.add("done", frame.place, self.frames[frame], note=f"it returned {shown(update)}")

    def fail(self, frame: Frame, error: RunError, final: bool) -> None:
        """Record a failure where it begins, and not again on its way out."""
        seen, origin = self.frames[frame], _origin(error)
        if not seen.failed and origin not in self.told:
            self.add("failed", self.where(error)[0], seen, note=error.render())
        seen.failed = True
        self.told.add(origin)

    def isolate(self, frame: Frame, isolation: Isolation) -> None:
        note = f"failure isolation `{isolation.name}` caught: {isolation.caught.message}"
        self.add("isolated", isolation.place, self.frames[frame], note=printable(note))

    def suspend(self, frame: Frame, suspension: Suspend) -> None:
        if self.suspended is None or self.suspended[0] is not suspension:
            self.suspended = suspension, self.frames[frame]

    def end_with(self, result: Result) -> None:
        if result.outcome == "suspended" and self.suspended:
            suspension, seen = self.suspended
            note = f"it waits for the signal {shown(suspension.descriptor.signal_id)}"
            self.add("suspended", suspension.origin, seen, note=note)
        else:
            self.add("completed", ROOT, _Seen(state=self.final_state(result)))

    def end_in_failure(self, error: RunError) -> None:
        """Make the failure the last step, even if other instances have gone on since."""
        place, instances = self.where(error)
        recent = self.last or self.first
        seen = _Seen(instances, self.failing_state(error))
        latest = recent[-1] if recent else None
        if latest and (latest.kind, latest.place, latest.instances) == ("failed", place, instances):
            seen.attempt = recent.pop().attempt
            self.count -= 1
        self.add("failed", place, seen, note=error.render())

    def final_state(self, result: Result) -> State:
        return result.state

    def failing_state(self, error: RunError) -> State:
        return _origin(error).recoverable_state or {}

    def where(self, error: RunError) -> tuple[int, Instances]:
        place, instances = ROOT, []
        for frame in error.frames:
            place = self.program.children[place][frame.name]
            if frame.instance is not None:
                instances.append((place, frame.instance))
        return place, tuple(instances)

    def add(
        self, kind: StepKind, place: int, seen: _Seen, after: State | None = None, note: str = ""
    ) -> None:
        after = seen.state if after is None else after
        changed = dict(islice(changes(seen.state, after, seen.texts), MOST_FIELDS))
        room = MOST_FIELDS if len(changed) < MOST_FIELDS else 0  # Else the rest may have changed.
        others = islice((field for field in after if field not in changed), room)
        state = tuple((printable(field), seen.texts.of(field, after[field])) for field in others)
        self.count += 1
        step = Step(
            self.count,
            kind,
            place,
            seen.instances,
            seen.attempt,
            tuple(changed.values()),
            state,
            len(after) - len(changed) - len(state),
            _shortened(note),
        )
        (self.first if len(self.first) < FIRST_STEPS else self.last).append(step)


class _CanvasRecorder(_Recorder):
    """A firing is compared with the one before, so that what its guard has reset shows too."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.lasting: State | None = None
        self.firing: State = {}
        self.ending: State = {}

    def enter(self, frame: Frame, state: State) -> None:
        super().enter(frame, _named("in", state["inputs"]))

    def reach(self, frame: Frame, state: State) -> None:
        before = _lasting(state) if self.lasting is None else self.lasting
        self.firing = _named("in", state["inputs"]) | before
        super().reach(frame, self.firing)

    def commit(self, frame: Frame, state: State) -> None:
        self.lasting = _lasting(state)
        ports = _named("in", state["inputs"]) | _named("out", state["outputs"])
        super().commit(frame, ports | self.lasting)

    def finish(self, outcome: State | BaseException) -> None:
        """The values that no node has taken show why a node never fired."""
        if not isinstance(outcome, BaseException):
            self.ending = _lasting(outcome)
            for node, inbox in outcome["inboxes"].items():
                self.ending |= _named(f"waiting.{node}", inbox)

    def final_state(self, result: Result) -> State:
        return self.ending

    def failing_state(self, error: RunError) -> State:
        return self.firing


def _lasting(state: State) -> State:
    """Return what outlives a firing: containers, the rounds of loops, and results."""
    fields = _named("loop", state["loops"]) | _named("result", state["results"])
    for container, values in state["containers"].items():
        fields |= _named(f"container.{container}", values)
    for container, variables in state["keyed"].items():
        for name, copies in variables.items():
            prefix = f"container.{container}.{name}"
            fields |= {f"{prefix}[{brief(key)}]": value for key, value in copies.items()}
    return fields


def _named(prefix: str, values: State) -> State:
    return {f"{prefix}.{name}": value for name, value in values.items()}


def _origin(error: RunError) -> RunError:
    """Return the error that the fan-outs and forks around a failure have wrapped."""
    while isinstance(error.__cause__, RunError) and error.__cause__.frames is error.frames:
        error = error.__cause__
    return error


def _shortened(note: str) -> str:
    half = LONGEST_NOTE // 2
    return note if len(note) <= LONGEST_NOTE else f"{note[:half]}\n…\n{note[-half:]}"
