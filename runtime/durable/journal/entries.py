"""The format of a journal. An entry is a time and some changes, and a change is a list:

    NAME    node, path, location                      gives a node its number
    OPEN    frame, outer frame, fork, member, shared  a subgraph or a member of a fork begins
    MOVE    frame, node, done, assigned, added, gone  a frame is at a node, or after it
    STEP    frame, node, step, attempt, instance      a node completed
    FORK    fork, frame, node, visit, count, digest   a fan-out or a parallel node begins
    SETTLE  fork, member, update or error category    a member has its outcome
    TOTALS  completed, next step, unused number       ends a snapshot

A snapshot is the entry that builds a `Progress` from nothing.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from ...machine.forks import Failed, Outcome
from ...state.difference import patch
from ...values import State, settled
from ..stores.encoding import unsealed
from .progress import Member, Node, Position, Progress, SavedFork, SavedFrame

NAME, OPEN, MOVE, STEP, FORK, SETTLE, TOTALS = range(7)
ROOT_FRAME = 0

Change = list[Any]


def replay(entries: Iterable[bytes]) -> Progress:
    """Raises ValueError if the entries are damaged."""
    reader = _Reader()
    actions = (
        reader.name,
        reader.open,
        reader.move,
        reader.step,
        reader.fork,
        reader.settle,
        reader.totals,
    )
    try:
        for entry in entries:
            reader.progress.saved_at, *changes = unsealed(entry)
            for kind, *operands in changes:
                actions[kind](*operands)
    except (TypeError, LookupError) as error:
        raise ValueError("the journal is inconsistent") from error
    if not reader.has_snapshot:
        raise ValueError("the start of the journal is missing")
    for frame in reader.progress.frames():
        if frame.state is not None:
            frame.state = {name: settled(value) for name, value in frame.state.items()}
    return reader.progress


def snapshot(progress: Progress) -> list[Change]:
    numbers: dict[Node, int] = {}

    def number(node: Node | None) -> int | None:
        return None if node is None else numbers.setdefault(node, len(numbers))

    def steps(frame: int | None, positions: Iterable[Position]) -> Iterator[Change]:
        return ([STEP, frame, number(p.node), p.step, p.attempt, p.instance] for p in positions)

    def opening(frame: SavedFrame, *whose: Member | None) -> Change:
        return [OPEN, frame.number, *whose, None if frame.state is None else {}]

    changes: list[Change] = []
    for frame in progress.frames():
        if frame.state is not None:
            changes.append(
                [MOVE, frame.number, number(frame.node), frame.done, frame.state, {}, []]
            )
        changes += steps(frame.number, frame.positions)
        if frame.inner is not None:
            changes.append(opening(frame.inner, frame.number, None, None))
        for (_, visit), fork in frame.forks.items():
            changes.append(
                [FORK, fork.number, frame.number, number(fork.node), visit, fork.count, fork.digest]
            )
            changes += (settling(fork.number, *pair) for pair in fork.outcomes.items())
            for member, inner in fork.under_way.items():
                changes.append(opening(inner, frame.number, fork.number, member))
    changes.append([TOTALS, 0, 0, 0])  # The steps above are among those below.
    changes += steps(None, progress.positions)
    changes.append([TOTALS, progress.completed, progress.next_step, progress.unused])
    return [*(naming(index, node) for node, index in numbers.items()), *changes]


def naming(number: int, node: Node) -> Change:
    return [NAME, number, list(node.path), node.location]


def settling(fork: int, member: Member, outcome: Outcome) -> Change:
    return [SETTLE, fork, member, outcome.category if isinstance(outcome, Failed) else outcome]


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

    def name(self, number: int, path: list[str], location: str | None) -> None:
        self._nodes[number] = Node(tuple(path), location)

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
            frame.inner = None
            frame.forks.clear()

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

    def settle(self, number: int, member: Member, outcome: State | str) -> None:
        if (fork := self._forks.get(number)) is not None:
            fork.outcomes[member] = Failed(outcome) if isinstance(outcome, str) else outcome
            fork.under_way.pop(member, None)

    def totals(self, completed: int, next_step: int, unused: int) -> None:
        progress, self.has_snapshot = self.progress, True
        progress.completed, progress.next_step, progress.unused = completed, next_step, unused
        if not completed:
            progress.positions.clear()

    def _use(self, number: int) -> None:
        self.progress.unused = max(self.progress.unused, number + 1)
