"""The format of a journal. An entry is a time and some changes, and a change is a list:

    NAME     node, path, location, subgraphs           gives a node its number
    OPEN     frame, outer frame, fork, member, shared  a subgraph or a member of a fork begins
    MOVE     frame, node, done, assigned, added, gone  a frame is at a node, or after it
    STEP     frame, node, step, attempt, instance      a node completed
    FORK     fork, frame, node, visit, count, digest   a fan-out or a parallel node begins
    SETTLE   fork, member, outcome, frame, fields      an update, an error's category, or null;
                                                       any `fields` are as they are in that frame
    TOTALS   completed, next step, unused, resumes     ends a snapshot
    PAUSE    frame, id, node, and the pause's details  a frame waits for a signal
    CALL     frame, layer, digest, previous call       the host's middleware calls `next`
    SESSION  shared, own fields, marks                 what the run has of its session

A snapshot is the entry that builds a `Progress` from nothing.
"""

from collections.abc import Container, Iterable, Iterator
from itertools import pairwise
from typing import Any

from ....ir.collector import collector_paused
from ...machine.forks import Failed, Outcome, Waiting
from ...state.difference import patch, shared
from ...values import Prefix, State, settled
from ..stores.encoding import unsealed
from .progress import (
    Member,
    Node,
    Position,
    Progress,
    SavedCall,
    SavedFork,
    SavedFrame,
    SavedPause,
    SessionSave,
)

NAME, OPEN, MOVE, STEP, FORK, SETTLE, TOTALS, PAUSE, CALL, SESSION = range(10)
ROOT_FRAME = 0

Change = list[Any]


@collector_paused()
def replay(entries: Iterable[bytes | list[Any]]) -> Progress:
    """Raises ValueError if the entries are damaged. Those of a flow's own store are not packed."""
    reader = _Reader()
    actions = (
        reader.name,
        reader.open,
        reader.move,
        reader.step,
        reader.fork,
        reader.settle,
        reader.totals,
        reader.pause,
        reader.call,
        reader.session,
    )
    try:
        for entry in entries:
            reader.progress.saved_at, *changes = (
                entry if isinstance(entry, list) else unsealed(entry)
            )
            for kind, *operands in changes:
                actions[kind](*operands)
    except (TypeError, LookupError, AssertionError) as error:
        raise ValueError("the journal is inconsistent") from error
    if not reader.has_snapshot:
        raise ValueError("the start of the journal is missing")
    progress, plain = reader.progress, dict[int, tuple[Any, Any]]()
    states = [frame.state for frame in progress.frames()]
    states += progress.session, progress.session_save.own if progress.session_save else None
    for state in filter(None, states):  # What frames shared, they still do.
        for name, value in state.items():
            if type(value) is Prefix:
                if id(value) not in plain:
                    plain[id(value)] = value, settled(value)
                state[name] = plain[id(value)][1]
    return progress


def snapshot(progress: Progress) -> list[Change]:
    numbers: dict[Node, int] = {}

    def number(node: Node | None) -> int | None:
        return None if node is None else numbers.setdefault(node, len(numbers))

    def steps(frame: int | None, positions: Iterable[Position]) -> Iterator[Change]:
        return ([STEP, frame, number(p.node), p.step, p.attempt, p.instance] for p in positions)

    def opening(frame: SavedFrame, outer: SavedFrame, *whose: Member | None) -> Iterator[Change]:
        names = None if frame.state is None else shared(outer.state or {}, frame.state)
        yield [OPEN, frame.number, outer.number, *whose, names]
        yield from standing(frame, names or {})

    def standing(frame: SavedFrame, known: Container[str]) -> Iterator[Change]:
        for earlier, call in pairwise([None, *frame.calls]):
            assert call is not None
            previous = earlier if earlier and earlier.layer == call.layer else None
            yield calling(frame.number, call, previous)
        if frame.state is not None:
            own = {name: value for name, value in frame.state.items() if name not in known}
            yield [MOVE, frame.number, number(frame.node), frame.done, own, {}, []]
        if frame.pause is not None:
            yield pausing(frame.number, number(frame.pause.node), frame.pause)

    changes = list(standing(progress.root, ()))
    for frame in progress.frames():
        changes += steps(frame.number, frame.positions)
        if frame.inner is not None:
            changes += opening(frame.inner, frame, None, None)
        for (_, visit), fork in frame.forks.items():
            changes.append(
                [FORK, fork.number, frame.number, number(fork.node), visit, fork.count, fork.digest]
            )
            changes += (settling(fork.number, *pair) for pair in fork.outcomes.items())
            for member, inner in fork.under_way.items():
                changes += opening(inner, frame, fork.number, member)
                if member in fork.waiting:
                    changes.append([SETTLE, fork.number, member, None])
    if progress.session is not None:
        changes.append(session_change(progress.root.state, progress.session, None))
    if (save := progress.session_save) is not None:
        changes.append(session_change(progress.root.state, save.own, save.marks))
    changes.append([TOTALS, 0, 0, 0])  # The steps above are among those below.
    changes += steps(None, progress.positions)
    totals = progress.completed, progress.next_step, progress.unused, progress.resumes
    changes.append([TOTALS, *totals])
    return [*(naming(index, node) for node, index in numbers.items()), *changes]


def naming(number: int, node: Node) -> Change:
    return [NAME, number, list(node.path), node.location, list(map(list, node.holds))]


def settling(fork: int, member: Member, outcome: Outcome) -> Change:
    if isinstance(outcome, Waiting):
        return [SETTLE, fork, member, None]
    return [SETTLE, fork, member, outcome.category if isinstance(outcome, Failed) else outcome]


def pausing(frame: int, node: int | None, pause: SavedPause) -> Change:
    details = pause.instances, pause.signal_id, {"metadata": pause.metadata}, pause.accepts
    return [PAUSE, frame, pause.id, node, *details, pause.attempt]


def calling(frame: int, call: SavedCall, previous: SavedCall | None) -> Change:
    return [CALL, frame, call.layer, call.digest, previous and [previous.digest, previous.outcome]]


def session_change(outermost: State | None, own: State, marks: dict[str, Any] | None) -> Change:
    """With `marks`, the fields are about to be saved. `SESSION_SAVED` says that they have been."""
    names = shared(outermost or {}, own)
    return [SESSION, names, {name: own[name] for name in own if name not in names}, marks]


SESSION_SAVED: Change = [SESSION, None, None, None]


class _Reader:
    """Middleware may start a subgraph anew while its earlier start still runs. A snapshot leaves
    that one out, so changes to unknown frames and forks are passed over.
    """

    def __init__(self) -> None:
        self.progress = Progress(SavedFrame(ROOT_FRAME, {}))
        self.has_snapshot = False
        self._nodes: dict[int, Node] = {}
        self._frames = {ROOT_FRAME: self.progress.root}
        self._forks: dict[int, SavedFork] = {}

    def name(
        self, number: int, path: list[str], location: str | None, holds: Iterable[list[str]] = ()
    ) -> None:
        self._nodes[number] = Node(tuple(path), location, tuple((a, b) for a, b in holds))

    def open(
        self,
        number: int,
        outer: int,
        fork: int | None,
        member: Member,
        shared: dict[str, str] | None,
    ) -> None:
        self._use(number)
        if outer not in self._frames or not (fork is None or fork in self._forks):
            return
        source = self._frames[outer].state or {}
        state = None if shared is None else {name: source[at] for name, at in shared.items()}
        frame = self._frames[number] = SavedFrame(number, state)
        if fork is None:
            self._frames[outer].inner = frame
        else:
            self._forks[fork].under_way[member] = frame

    def move(
        self,
        number: int,
        node: int | None,
        done: bool,
        assigned: State,
        added: State,
        removed: list[str],
    ) -> None:
        if (frame := self._frames.get(number)) is not None and frame.state is not None:
            patch(frame.state, assigned, added, removed)
            frame.node, frame.done = None if node is None else self._nodes[node], done
            frame.inner = frame.pause = None
            frame.forks.clear()
            if done and frame.calls:
                frame.calls = [call for call in frame.calls if not call.layer[0]]

    def step(self, number: int, node: int, step: int, attempt: int, instance: int | None) -> None:
        progress, position = self.progress, Position(self._nodes[node], step, attempt, instance)
        progress.positions.append(position)
        progress.completed += 1
        progress.next_step = max(progress.next_step, step + 1)
        if (frame := self._frames.get(number)) is not None and frame.state is None:
            frame.positions.append(position)

    def fork(
        self, number: int, frame: int, node: int, visit: int, count: int | None, digest: bytes
    ) -> None:
        self._use(number)
        if frame in self._frames:
            fork = self._forks[number] = SavedFork(number, self._nodes[node], count, digest)
            self._frames[frame].forks[fork.node.path, visit] = fork

    def settle(
        self, number: int, member: Member, outcome: Any, frame: int = 0, saved: Iterable[str] = ()
    ) -> None:
        if (fork := self._forks.get(number)) is None:
            return
        for name in saved:
            outcome[name] = settled((self._frames[frame].state or {})[name])
        if outcome is None:
            fork.waiting.add(member)
        else:
            fork.outcomes[member] = Failed(outcome) if isinstance(outcome, str) else outcome
            fork.under_way.pop(member, None)

    def totals(self, completed: int, next_step: int, unused: int, resumes: int = 0) -> None:
        progress, self.has_snapshot = self.progress, True
        progress.resumes = resumes
        progress.completed, progress.next_step, progress.unused = completed, next_step, unused
        if not completed:
            progress.positions.clear()

    def pause(self, number: int, id: str, node: int, *details: Any) -> None:
        instances, signal_id, more, accepts, attempt = details
        if (frame := self._frames.get(number)) is not None:
            wanted = signal_id, more["metadata"], accepts
            frame.pause = SavedPause(id, self._nodes[node], instances, *wanted, attempt)

    def call(
        self, number: int, layer: list[int], digest: bytes, previous: list[Any] | None
    ) -> None:
        if (frame := self._frames.get(number)) is None:
            return
        calls = [call for call in frame.calls if call.layer < layer]
        if previous is not None:
            calls += [call for call in frame.calls if call.layer == layer][:-1]
            calls.append(SavedCall(layer, *previous))
        frame.calls, frame.inner, frame.forks = [*calls, SavedCall(layer, digest)], None, {}
        if not layer[0]:
            frame.node = None

    def session(self, shared: dict[str, str] | None, own: State, marks: Any) -> None:
        progress = self.progress
        if shared is None:
            assert progress.session_save is not None
            progress.session, progress.session_save = progress.session_save.own, None
            return
        fields = {name: (progress.root.state or {})[at] for name, at in shared.items()} | own
        if marks is None:
            progress.session = fields
        else:
            progress.session_save = SessionSave(fields, marks)

    def _use(self, number: int) -> None:
        self.progress.unused = max(self.progress.unused, number + 1)
