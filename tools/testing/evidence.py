"""What is noted down while a case runs, for its assertions to judge afterwards."""

from typing import Any

from attrs import Factory, define, frozen

from ...ir.errors import FixirError
from ...ir.program import Program
from ...runtime.events.event import Event, IsolationEvent, NodeEvent
from ...runtime.flow import Result
from ...runtime.machine.run import DrainSummary
from ...runtime.values import State
from .matchers import Fields
from .plan import Step
from .scenario import Written


@frozen
class Drain:
    """`in_time` is None if there was no timeout."""

    summary: DrainSummary
    in_time: bool | None


@define
class FanOutVisit:
    """`lineage` has the indices of the instances around it, and `peak` the most in flight."""

    name: str
    lineage: tuple[int, ...]
    count: int
    started: dict[int, State] = Factory(dict)
    in_flight: int = 0
    peak: int = 0


@define
class Storage:
    """One invocation's dealings with its stores. Records have the shape that the spec gives."""

    loaded: Fields | None = None
    saves: list[Fields] = Factory(list)
    save_count: int = 0
    held_back_in_instance: list[bool] = Factory(list)
    """For each node that completed with no write to the store, whether it is in a fan-out."""
    latest: Fields | None = None
    migrations: list[Written] = Factory(list)
    session_loads: list[Fields | None] = Factory(list)
    session_saves: list[Fields] = Factory(list)
    explicit_session_saves: int = 0
    session_at_resume: Fields | None = None
    session_after: Fields | None = None


@define(eq=False)
class Invocation:
    """It ends with a `result` or an `error`, unless it `crashed` as the fixture told it to."""

    step: Step
    result: Result | None = None
    error: FixirError | None = None
    raised_at: str = "invocation"
    crashed: bool = False
    run_id: str | None = None
    correlation_id: str | None = None
    session_id: str | None = None

    first_state: State | None = None
    order: list[str] = Factory(list)
    emitted: list[Event] = Factory(list)
    fan_outs: list[FanOutVisit] = Factory(list)
    skipped_branches: list[str] = Factory(list)
    records: dict[str, list[Any]] = Factory(dict)
    flaky_calls: int = 0

    collected: list[Event] = Factory(list)
    """What an observer has been given, of every kind."""
    deliveries: list[tuple[str, NodeEvent]] = Factory(list)
    drain: Drain | None = None
    node_drains: dict[str, Drain] = Factory(dict)
    snapshots: dict[str, dict[str, list[NodeEvent]]] = Factory(dict)

    storage: Storage = Factory(Storage)
    spans: list[Fields] = Factory(list)
    logs: list[Fields] = Factory(list)
    metrics: list[Fields] = Factory(list)
    other_tracers: Any = None
    """Stands for the global provider, which a process can set only once."""
    other_spans: list[Fields] = Factory(list)
    refusal: ValueError | None = None
    """Why `arun` took none of its arguments."""

    @property
    def outcome(self) -> str:
        if self.result is not None:
            return self.result.outcome
        return "crashed" if self.crashed else "errored"

    @property
    def events(self) -> list[NodeEvent]:
        return [event for event in self.emitted if isinstance(event, NodeEvent)]

    @property
    def isolations(self) -> list[IsolationEvent]:
        return [event for event in self.emitted if isinstance(event, IsolationEvent)]

    @property
    def roots(self) -> list[Fields]:
        return [span for span in self.spans if span["is_root"]]

    def received(self, observer: str) -> list[NodeEvent]:
        return [event for name, event in self.deliveries if name == observer]


@frozen
class Evidence:
    """What one assertion may look at: its own invocation, and all those of its case.

    `events` are those that it is about, which may be a snapshot of the invocation's.
    """

    scenario: Written
    program: Program
    runs: list[Invocation]
    run: Invocation
    events: list[NodeEvent]
    written: Written

    @property
    def observers(self) -> list[Written]:
        return self.scenario["observers"].items()

    @property
    def starts(self) -> list[NodeEvent]:
        return [event for event in self.events if event.phase == "started"]

    @property
    def inner(self) -> list[NodeEvent]:
        return [event for event in self.events if len(event.namespace) > 1]

    def events_of(self, node: str) -> list[NodeEvent]:
        return [event for event in self.events if event.node_name == node]
