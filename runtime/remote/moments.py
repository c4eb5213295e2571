"""A worker writes down the moments of its instances, and the run replays them to its watchers.

Frames cannot travel, so entries refer to them by number: an instance's frame by its index, and
those within instances by negative numbers.
"""

from collections.abc import Sequence
from time import time_ns
from typing import Any

from ..interceptors import tape
from ..machine.forks import Group, Instances, group_of
from ..machine.frames import Frame, Scope, new_frame
from ..machine.hooks import Hook, tell
from ..machine.suspension import Suspend
from ..machine.watcher import Watcher
from ..reports import Reported
from ..values import State, detached

Entry = tuple[Any, ...]
"""A moment, a frame's number, that frame's node, step and attempt, the time, and what the moment
adds.
"""


def _noting(moment: str) -> Any:
    return lambda log, frame, *details: log._write(moment, frame, *details)


class MomentLog(Watcher):
    """`outer` is the frame in which the fan-out stands."""

    def __init__(self, outer: Frame, schemas: Sequence[Any]) -> None:
        self.entries: list[Entry] = []
        self._outer = outer
        self._schemas = {schema: index for index, schema in enumerate(schemas)}
        self._numbers: dict[Frame, int] = {}

    enter, reach, attempt = map(_noting, ("enter", "reach", "attempt"))
    fail, isolate, emit, report = map(_noting, ("fail", "isolate", "emit", "report"))

    def commit(self, frame: Frame, state: State) -> None:
        self._write("commit", frame, state, detached(frame.update))

    def suspend(self, frame: Frame, suspension: Suspend) -> None:
        self._write("suspend", frame, frameless(suspension))

    def pause(self, frame: Frame, suspension: Suspend) -> None:
        self._write("pause", frame, frameless(suspension))

    def note(self, entry: bytes) -> None:
        """Keep an entry of the run's record in its turn, so that it is saved with its moment."""
        self.entries.append(("note", 0, 0, 0, 0, 0, (entry,)))

    def fork(self, group: Group) -> None:
        self._write("fork", group.frame, group.pc, group.state, group.scope.attempt)

    def settle(self, group: Group, index: int, frame: Frame) -> None:
        self._write("settle", frame, index, group.outcomes[index])

    def _write(self, moment: str, frame: Frame, *details: Any) -> None:
        number = self._numbers[frame] if frame in self._numbers else self._introduce(frame)
        self.entries.append(
            (moment, number, frame.node, frame.step, frame.attempt, time_ns(), details)
        )

    def _introduce(self, frame: Frame) -> int:
        parent, strand = frame.parent, frame.strand
        assert parent is not None
        if parent is self._outer and frame.index is not None:
            self._numbers[frame] = frame.index
            return frame.index
        number = self._numbers[frame] = -len(self._numbers)
        flags = None if strand is parent.strand else (strand.concurrent, strand.collecting)
        rest = frame.index, frame.item, frame.pending
        schema = self._schemas[frame.schema]
        self._write("open", parent, number, frame.place, schema, frame.outer, flags, rest)
        return number


def frameless(suspension: Suspend) -> dict[str, Any]:
    """The run goes on from the fan-out, so it needs nothing of the frames within."""
    return {key: value for key, value in vars(suspension).items() if key not in ("frame", "states")}


def framed(fields: dict[str, Any], frame: Frame) -> Suspend:
    return Suspend(frame=frame, **fields)


async def replay(group: Instances, entries: list[Entry], steps: int) -> None:
    """Tell the run's watchers what a batch of `group` went through, in so many `steps`."""
    run, hooks = group.run, group.run.hooks
    assert hooks is not None
    first_step, hooks.next_step = hooks.next_step, hooks.next_step + steps
    frames: dict[int, Frame] = {}
    forks: dict[Frame | None, Group] = {group.frame: group}

    async def told(moment: list[Hook], time: int, *arguments: Any) -> None:
        for hook in moment:
            if (hold := hooks.tell_late(hook, time, *arguments)) is not None:
                await hold

    for moment, number, node, step, attempt, time, details in entries:
        if moment == "note":
            tell(hooks.report, group.frame, group.place, tape.Entry(*details))
            continue
        if number not in frames:
            frames[number] = group.launch(number)[0]
        frame = frames[number]
        frame.node, frame.step, frame.attempt = node, first_step + step, attempt
        match moment:
            case "open":
                inner, place, schema, outer, flags, rest = details
                strand = frame.strand
                if flags is not None:
                    strand = run.strand(strand.concurrent or flags[0], flags[1])
                frames[inner] = new_frame(
                    frame, place, run.linked.schemas[schema], outer, strand, *rest
                )
            case "fork":
                pc, state, attempt = details
                fork: Any = run.linked.code[pc]
                forks[frame] = group_of(run, frame, pc, state, Scope(attempt), fork)
                await told(hooks.fork, time, forks[frame])
            case "settle":
                position, outcome = details
                fork, index = forks[frame.parent], position if number < 0 else number
                fork.outcomes[index] = outcome
                await told(hooks.settle, time, fork, index, frame)
            case "commit":
                state, frame.update = details
                await told(hooks.commit, time, frame, state)
            case "suspend" | "pause":
                await told(getattr(hooks, moment), time, frame, framed(details[0], frame))
            case "report" if type(fact := details[1]) is Reported:
                frame.strand.metadata = fact.metadata
                await told(hooks.report, time, frame, *details)
            case _:
                await told(getattr(hooks, moment), time, frame, *details)
