"""How far a run has got, in terms that no build of its program decides: names and values."""

from collections import deque
from collections.abc import Iterator

from attrs import Factory, define, frozen

from ...machine.forks import Outcome
from ...values import State

Path = tuple[str, ...]
Member = int | str
"""An instance's index, or a branch's name."""

KEPT_POSITIONS = 1_000


@frozen
class Node:
    path: Path
    location: str | None = None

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


def _recent() -> deque[Position]:
    return deque(maxlen=KEPT_POSITIONS)


@define(eq=False, repr=False)
class SavedFrame:
    """A graph under way: at `node`, or after it if it is `done`.

    An instance starts afresh on a resume, so in and below one there is neither `state` nor `node`.
    Such a frame keeps the forks of its whole strand, each by its path and the number of earlier
    visits to it. Any other keeps only what its current node has opened.
    """

    number: int
    state: State | None
    node: Node | None = None
    done: bool = False
    inner: "SavedFrame | None" = None
    forks: "dict[tuple[Path, int], SavedFork]" = Factory(dict)
    positions: deque[Position] = Factory(_recent)


@define(eq=False, repr=False)
class SavedFork:
    """One visit to a fan-out of `count` instances, or to branches if that is None.

    Its outcomes hold only for the inputs that have this `digest`.
    """

    number: int
    node: Node
    count: int | None
    digest: bytes | None
    outcomes: dict[Member, Outcome] = Factory(dict)
    under_way: dict[Member, SavedFrame] = Factory(dict)


@define(eq=False, repr=False)
class Progress:
    """`positions` are the last few of `completed`. Frames and forks are numbered below `unused`."""

    root: SavedFrame
    positions: deque[Position] = Factory(_recent)
    completed: int = 0
    next_step: int = 0
    unused: int = 1
    saved_at: float = 0.0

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
