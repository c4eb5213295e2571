"""How far a run has got, in terms that no build of its program decides: names and values."""

from collections import deque
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

from attrs import Factory, define, frozen

from ....ir.program import indexed
from ...machine.forks import Outcome
from ...values import State

Path = tuple[str, ...]
Member = int | str
"""An instance's index, or a branch's name."""

KEPT_POSITIONS = 1_000


@frozen
class Node:
    """`holds` names the subgraphs that it runs: each after its branch's name, or after ""."""

    path: Path
    location: str | None = None
    holds: tuple[tuple[str, str], ...] = ()

    @property
    def trace(self) -> str:
        return " > ".join(self.path)


@frozen
class Position:
    """A node that completed."""

    node: Node
    step: int
    attempt: int
    instance: int | None


@frozen
class SavedPause:
    """`node` has suspended. `instances` has an index or None for each name of its path."""

    id: str
    node: Node
    instances: list[int | None]
    signal_id: str
    metadata: Any
    accepts: list[str] | None
    attempt: int

    @property
    def trace(self) -> str:
        return indexed(zip(self.node.path, self.instances, strict=True))

    def listed(self) -> dict[str, Any]:
        """Return it as a run's summary has it."""
        keys = ("id", "signal_id", "metadata", "trace")
        return {key: getattr(self, key) for key in keys} | {"location": self.node.location}


def pause_id(run_id: str, resumes: int, trace: str) -> str:
    """A node pauses at most once between two resumes. A replay comes to the same id."""
    text = f"{run_id} {resumes} {trace}".encode(errors="surrogatepass")
    return f"p{blake2b(text, digest_size=6).hexdigest()}"


@frozen
class SavedCall:
    """One call of `next` by the host's middleware, with the digest of the state that it gave.

    `layer` is 0 for middleware around the whole frame and 1 for its node's, and then its depth.
    `outcome` is an update, or an error's category and message, or None while there is none.
    """

    layer: list[int]
    digest: bytes
    outcome: State | list[str] | None = None


@frozen
class SessionSave:
    """A save of the run's `own` fields that may or may not have reached its session.

    `marks` tell, for each field that grows, how the session would begin if it has.
    """

    own: State
    marks: dict[str, list[Any]]


def _recent() -> deque[Position]:
    return deque(maxlen=KEPT_POSITIONS)


@define(eq=False, repr=False)
class SavedFrame:
    """A graph under way: at `node`, or after it if it is `done`.

    An instance that cannot wait starts afresh on a resume, so in and below one there is neither
    `state` nor `node`. Such a frame keeps the forks of its whole strand, each by its path and the
    number of earlier visits to it. Any other keeps only what its current node has opened.
    The `state` of a `call` branch is the update that it has so far.
    """

    number: int
    state: State | None
    node: Node | None = None
    done: bool = False
    inner: "SavedFrame | None" = None
    forks: "dict[tuple[Path, int], SavedFork]" = Factory(dict)
    positions: deque[Position] = Factory(_recent)
    pause: SavedPause | None = None
    calls: list[SavedCall] = Factory(list)

    def pauses(self) -> "Iterator[Route]":
        """Yield the way to each pause in or below this frame, in the order of the members."""
        stack: list[Route] = [((None, 0, self),)]
        while stack:
            frame = (route := stack.pop())[-1][2]
            if frame.pause is not None:
                yield route
            if frame.inner is not None:
                stack.append((*route, (None, 0, frame.inner)))
            for fork in frame.forks.values():
                members = list(fork.under_way) if fork.count is None else sorted(fork.under_way)
                stack += ((*route, (fork, m, fork.under_way[m])) for m in reversed(members))


@define(eq=False, repr=False)
class SavedFork:
    """One visit to a fan-out of `count` instances, or to branches if that is None.

    Its outcomes hold only for the inputs that have this `digest`. Of the members `under_way`, those
    `waiting` can do nothing until a pause within them is answered.
    """

    number: int
    node: Node
    count: int | None
    digest: bytes | None
    outcomes: dict[Member, Outcome] = Factory(dict)
    under_way: dict[Member, SavedFrame] = Factory(dict)
    waiting: set[Member] = Factory(set)


Route = tuple[tuple[SavedFork | None, Member, SavedFrame], ...]
"""Frames from the outside in, each after the fork that it is a member of, if any."""


@define(eq=False, repr=False)
class Progress:
    """`positions` are the last few of `completed`. Frames and forks are numbered below `unused`.

    `session` is what the run last read from its session or wrote to it.
    """

    root: SavedFrame
    positions: deque[Position] = Factory(_recent)
    completed: int = 0
    next_step: int = 0
    unused: int = 1
    saved_at: float = 0.0
    resumes: int = 0
    session: State | None = None
    session_save: SessionSave | None = None

    def pauses(self) -> list[SavedPause]:
        return [pause for route in self.root.pauses() if (pause := route[-1][2].pause)]

    def chain(self) -> list[SavedFrame]:
        """Return the root and the subgraphs that are open in it, outside any fork."""
        frames = [self.root]
        while (inner := frames[-1].inner) is not None and inner.node is not None:
            frames.append(inner)
        return frames

    def frames(self) -> Iterator[SavedFrame]:
        """Yield every frame, after the one that holds it."""
        stack = [self.root]
        while stack:
            yield (frame := stack.pop())
            stack += filter(None, [frame.inner])
            stack += (member for fork in frame.forks.values() for member in fork.under_way.values())
