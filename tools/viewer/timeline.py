"""A bounded record of a run: each step, with what it changed, as text."""

import json
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import islice
from operator import is_
from typing import Any, Literal
from weakref import WeakKeyDictionary, WeakSet

from attrs import Factory, define, frozen

from ...ir.program import ROOT, Program
from ...ir.text import brief, printable
from ...runtime.errors import RunError
from ...runtime.events import IsolationEvent
from ...runtime.flow import Flow
from ...runtime.frames import Frame
from ...runtime.groups import Group
from ...runtime.values import Prefix, State
from ...runtime.watch import Watcher

FIRST_STEPS, LAST_STEPS = 1_000, 2_000
MOST_FIELDS = 60
LONGEST_VALUE = 600
LONGEST_ERROR = 8_000

Instances = tuple[tuple[int, int], ...]
"""The place of each fan-out around a step, with the index of the instance."""

StepKind = Literal["enter", "done", "failed", "isolated", "end"]


@frozen
class Change:
    """`before` is None for a new field. If the field `grew`, `after` is what its list gained."""

    field: str
    before: str | None
    after: str | None
    grew: bool = False


@frozen
class Step:
    """`state` has the fields that are not among the `changes`, and `unshown` counts the rest."""

    number: int
    kind: StepKind
    place: int
    instances: Instances = ()
    attempt: int = 0
    changes: tuple[Change, ...] = ()
    state: tuple[tuple[str, str], ...] = ()
    unshown: int = 0
    note: str = ""


@frozen
class Timeline:
    """The first and the last steps of a run. The very last one says how it ended."""

    steps: tuple[Step, ...]
    error: RunError | None


def record(flow: Flow, input: Mapping[str, Any] | None, max_steps: int) -> Timeline:
    recorder = _Recorder(flow.linked.selection.program)
    try:
        result = flow.run(input, watchers=[recorder], max_steps=max_steps)
    except RunError as error:
        recorder.end_in_failure(error)
        return Timeline((*recorder.first, *recorder.last), error)
    recorder.add("end", ROOT, _Seen(state=result.state))
    return Timeline((*recorder.first, *recorder.last), None)


@define
class _Seen:
    """What is known of a frame. `texts` spares writing out a value again while it stays."""

    instances: Instances = ()
    state: State = Factory(dict)
    attempt: int = 0
    failed: bool = False
    texts: dict[str, tuple[Any, str]] = Factory(dict)

    def text(self, field: str, value: Any) -> str:
        if field not in self.texts or self.texts[field][0] is not value:
            self.texts[field] = value, shown(value)
        return self.texts[field][1]


class _Recorder(Watcher):
    def __init__(self, program: Program) -> None:
        self.program, self.count = program, 0
        self.first: list[Step] = []
        self.last: deque[Step] = deque(maxlen=LAST_STEPS)
        self.frames: WeakKeyDictionary[Frame, _Seen] = WeakKeyDictionary()
        self.told: WeakSet[RunError] = WeakSet()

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
            seen = self.frames[frame]
            self.add("done", frame.place, seen, note=f"it returned {shown(update)}")

    def fail(self, frame: Frame, error: RunError, final: bool) -> None:
        """Record a failure where it begins, and not again on its way out."""
        seen, origin = self.frames[frame], _origin(error)
        if not seen.failed and origin not in self.told:
            self.add("failed", self.where(error)[0], seen, note=_account(error))
        seen.failed = True
        self.told.add(origin)

    def isolate(self, frame: Frame, event: IsolationEvent) -> None:
        note = f"failure isolation `{event.event_name}` caught: {event.caught_exception.message}"
        self.add("isolated", event.place, self.frames[frame], note=printable(note[:LONGEST_ERROR]))

    def end_in_failure(self, error: RunError) -> None:
        place, instances = self.where(error)
        recent = self.last or self.first
        attempt = 0
        if recent and (recent[-1].kind, recent[-1].place) == ("failed", place):
            attempt = recent.pop().attempt
            self.count -= 1
        seen = _Seen(instances, _origin(error).recoverable_state or {}, attempt)
        self.add("failed", place, seen, note=_account(error))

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
        changes = dict(islice(_changes(seen, after), MOST_FIELDS))
        others = islice((field for field in after if field not in changes), MOST_FIELDS)
        state = tuple((printable(field), seen.text(field, after[field])) for field in others)
        unshown = len(after) - len(state) - sum(field in after for field in changes)
        self.count += 1
        step = Step(
            self.count,
            kind,
            place,
            seen.instances,
            seen.attempt,
            (*changes.values(),),
            state,
            unshown,
            note,
        )
        (self.first if len(self.first) < FIRST_STEPS else self.last).append(step)


def _changes(seen: _Seen, after: State) -> Iterator[tuple[str, Change]]:
    before = seen.state
    for field, new in after.items():
        if field not in before:
            yield field, Change(printable(field), None, seen.text(field, new))
        elif (old := before[field]) is not new:
            gained = _gained(old, new)
            if gained or (gained is None and not _alike(old, new)):
                was, now = seen.text(field, old), shown(gained) if gained else seen.text(field, new)
                yield field, Change(printable(field), was, now, grew=bool(gained))
    for field, old in before.items():
        if field not in after:
            yield field, Change(printable(field), seen.text(field, old), None)


def _gained(old: Any, new: Any) -> list[Any] | None:
    """Return what was appended to the list `old` to make `new`, or None if that is not how."""
    if not isinstance(old, list | Prefix) or type(new) is not Prefix or len(new) < len(old):
        return None
    items = old.items if isinstance(old, Prefix) else old
    kept = items is new.items or all(map(is_, islice(items, len(old)), new.items))
    return new.items[len(old) : len(new)] if kept else None


def _alike(old: Any, new: Any) -> bool:
    try:
        return type(old) is type(new) and bool(old == new)
    except Exception:  # A handler's own objects may refuse to be compared, as arrays do.
        return False


def shown(value: Any) -> str:
    """Return the beginning of a value as JSON, at a cost that does not grow with its length."""
    text = ""
    try:
        for piece in _ENCODER.iterencode(value):
            text += piece
            if len(text) > LONGEST_VALUE:
                return printable(text[:LONGEST_VALUE]) + "…"
    except (TypeError, ValueError, RecursionError):
        text = brief(value)
    return printable(text)


def _as_json(value: Any) -> Any:
    return value.items[: min(len(value), LONGEST_VALUE)] if type(value) is Prefix else brief(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, default=_as_json)


def _origin(error: RunError) -> RunError:
    """Return the error that the fan-outs and forks around a failure have wrapped."""
    while isinstance(error.__cause__, RunError) and error.__cause__.frames is error.frames:
        error = error.__cause__
    return error


def _account(error: RunError) -> str:
    text, half = error.render(), LONGEST_ERROR // 2
    return text if len(text) <= LONGEST_ERROR else f"{text[:half]}\n…\n{text[-half:]}"
