"""A bounded record of a run: each step, with what it changed, as text."""

from collections import deque
from collections.abc import Callable
from itertools import chain, islice
from typing import Literal
from weakref import WeakKeyDictionary, WeakSet

from attrs import Factory, define, evolve, frozen

from ...ir.instructions import Trap
from ...ir.program import ROOT, Program
from ...ir.text import brief, printable
from ...runtime.errors import RunError
from ...runtime.flow import Result
from ...runtime.machine.forks import Group
from ...runtime.machine.frames import Frame
from ...runtime.machine.suspension import Suspend
from ...runtime.machine.watcher import Isolation, Watcher
from ...runtime.values import State
from .changes import Change, Texts, changes, shown

FIRST_STEPS, LAST_STEPS = 1_000, 2_000
MOST_INCIDENTS = 5_000
"""Of the failures and pauses between the first and the last steps, this many are kept."""
MOST_FIELDS = 60
LONGEST_NOTE = 8_000

Instances = tuple[tuple[int, int], ...]
"""The place of each fan-out around a step, with the index of the instance."""

StepKind = Literal["enter", "done", "failed", "isolated", "suspended", "completed", "crashed"]

_INCIDENTS = ("failed", "isolated", "suspended")


@frozen
class Step:
    """`state` is that after the step, and `unshown` counts the fields that it has no room for.

    `attempt` counts from 0. `address` is that of the node's edge, if it is the edge that failed.
    """

    number: int
    kind: StepKind
    place: int
    instances: Instances
    attempt: int | None
    changes: tuple[Change, ...]
    state: tuple[tuple[str, str], ...]
    unshown: int
    note: str
    address: int | None = None


@frozen
class Timeline:
    """The steps of a run that were kept. The very last one says how it ended."""

    steps: tuple[Step, ...]
    error: RunError | None = None

    @property
    def outcome(self) -> StepKind:
        return self.steps[-1].kind


def record(program: Program, run: Callable[..., Result]) -> Timeline:
    """Return the timeline of `run`, which runs `program` with the `watchers` that it is given."""
    recorder = (_CanvasRecorder if program.dialect == "canvas" else _Recorder)(program)
    try:
        result = run(watchers=[recorder])
    except RunError as error:
        recorder.end_in_failure(error)
        return Timeline(recorder.steps.kept(), error)
    recorder.end_with(result)
    return Timeline(recorder.steps.kept())


class _Steps:
    """Keeps the first and the last steps, and between them incidents and each node's firsts."""

    def __init__(self) -> None:
        self.count = self.incidents = 0
        self.earlier: list[Step] = []
        self.recent: deque[Step] = deque()
        self.known: set[tuple[StepKind, int]] = set()

    def append(self, step: Step) -> None:
        self.count = step.number
        self.recent.append(step)
        if len(self.recent) > LAST_STEPS:
            oldest = self.recent.popleft()
            self.incidents += (incident := oldest.kind in _INCIDENTS)
            first = oldest.number <= FIRST_STEPS or (oldest.kind, oldest.place) not in self.known
            if first or (incident and self.incidents <= MOST_INCIDENTS):
                self.known.add((oldest.kind, oldest.place))
                self.earlier.append(oldest)

    def kept(self) -> tuple[Step, ...]:
        return (*self.earlier, *self.recent)


@define
class _Seen:
    """What is known of a frame: its `state` is that from before its current node."""

    instances: Instances = ()
    state: State = Factory(dict)
    attempt: int | None = None
    failed: bool = False
    texts: Texts = Factory(Texts)


class _Recorder(Watcher):
    def __init__(self, program: Program) -> None:
        self.program, self.steps = program, _Steps()
        self.frames: WeakKeyDictionary[Frame, _Seen] = WeakKeyDictionary()
        self.failures: WeakKeyDictionary[RunError, Step] = WeakKeyDictionary()
        self.suspensions: WeakSet[Suspend] = WeakSet()
        traps = (op.category for op in program.code if isinstance(op, Trap))
        self.edge_categories = {"edge_exception", *traps}

    def enter(self, frame: Frame, state: State) -> None:
        instances = self.frames[frame.parent].instances if frame.parent else ()
        if frame.index is not None:
            instances += ((frame.place, frame.index),)
        seen = self.frames[frame] = _Seen(instances, state)
        if self.program.places[frame.place].kind != "call":
            note = "" if frame.item is None else f"its item is {shown(frame.item)}"
            self.add("enter", frame.place, seen, note=note)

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
        place, _ = self.where(error)
        if origin in self.failures:
            pass
        elif origin.category in self.edge_categories and place in self.program.commits:
            # The node itself is done, though a run is told so only once its edge has a target.
            merged = origin.recoverable_state or {}
            self.add("done", place, seen, after=merged)
            self.failures[origin] = self.add_failure(error, evolve(seen, state=merged), edge=True)
        elif not seen.failed:
            self.failures[origin] = self.add_failure(error, seen)
        seen.failed = True

    def isolate(self, frame: Frame, isolation: Isolation) -> None:
        seen = self.frames[frame]
        seen.attempt = None  # What follows is the work of no attempt.
        note = (
            f"`{isolation.name}` goes on with {shown(isolation.update)}, "
            f"having caught: {isolation.caught.message}"
        )
        self.add("isolated", isolation.place, seen, note=printable(note))

    def suspend(self, frame: Frame, suspension: Suspend) -> None:
        if suspension not in self.suspensions and not suspension.stands_for_members:
            self.suspensions.add(suspension)
            note = f"it waits for the signal {shown(suspension.descriptor.signal_id)}"
            if suspension.descriptor.metadata is not None:
                note += f", with {shown(suspension.descriptor.metadata)}"
            self.add("suspended", suspension.origin, self.frames[frame], note=note)

    def end_with(self, result: Result) -> None:
        ending = _Seen(state=self.final_state(result))
        if result.outcome != "suspended":
            self.add(result.outcome, ROOT, ending)
        elif self.steps.recent[-1].kind != "suspended":
            self.add("suspended", ROOT, ending, note="the run waits")

    def end_in_failure(self, error: RunError) -> None:
        """Make the failure the last step, even if other instances have gone on since."""
        told, recent = self.failures.get(_origin(error)), self.steps.recent
        if told is None:
            seen = _Seen(self.where(error)[1], self.failing_state(error))
            self.add_failure(error, seen, edge=error.category == "step_limit")
        else:
            number = recent.pop().number if recent[-1] is told else self.steps.count + 1
            self.steps.append(evolve(told, number=number, note=_shortened(error.render())))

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

    def add_failure(self, error: RunError, seen: _Seen, edge: bool = False) -> Step:
        place, _ = self.where(error)
        address = self.program.commits.get(place) if edge else None
        return self.add("failed", place, seen, note=error.render(), address=address)

    def add(
        self,
        kind: StepKind,
        place: int,
        seen: _Seen,
        after: State | None = None,
        note: str = "",
        address: int | None = None,
    ) -> Step:
        after = seen.state if after is None else after
        changed = dict(islice(changes(seen.state, after, seen.texts), MOST_FIELDS))
        fields = list(islice(after, MOST_FIELDS))
        step = Step(
            self.steps.count + 1,
            kind,
            place,
            seen.instances,
            seen.attempt,
            tuple(chain(*changed.values())),
            tuple((printable(field), seen.texts.of(field, after[field])) for field in fields),
            len(after) - len(fields),
            _shortened(note),
            address,
        )
        self.steps.append(step)
        return step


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
        if isinstance(outcome, BaseException):
            self.ending = self.lasting or {}
        else:
            self.ending = _lasting(outcome)
            for node, inbox in outcome["inboxes"].items():
                self.ending |= _named(f"waiting.{node}", inbox)

    def final_state(self, result: Result) -> State:
        return self.ending

    def failing_state(self, error: RunError) -> State:
        return self.firing


def _lasting(state: State) -> State:
    """Return what outlives a firing: containers, the rounds of loops, results and views."""
    fields = _named("loop", state["loops"]) | _named("result", state["results"])
    for viewer, inputs in state["views"].items():
        fields |= _named(f"view.{viewer}", inputs)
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
