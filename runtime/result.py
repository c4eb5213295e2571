"""What a run that did not fail gives back."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from attrs import Factory, evolve, frozen

from ..ir.reprs import SharedRepr
from ..ir.source import Location
from .machine.run import Run
from .machine.suspension import Descriptor
from .values import State, detached

if TYPE_CHECKING:
    from .durable.journal.progress import SavedPause

Outcome = Literal["completed", "suspended", "crashed"]
"""Only a replay gives `crashed`, for a run whose record breaks off."""


@frozen(repr=False)
class Pause(SharedRepr):
    """A node that waits for a signal. `trace` has its instances, as in `each[2] > ask`."""

    id: str
    signal_id: str
    metadata: Any
    trace: str
    location: Location | None


@frozen(repr=False)
class Result(SharedRepr):
    """A run that did not fail. `records` holds what timing and `ctx.record` collected.

    If it is suspended, `state` is the outermost graph's so far, and `pauses` are those pending.
    `descriptor`, `namespace` and `location` are those of the first.
    """

    state: State
    run_id: str
    correlation_id: str
    outcome: Outcome = "completed"
    records: dict[str, list[Any]] = Factory(dict)
    containers: dict[str, Any] = Factory(dict)
    descriptor: Descriptor | None = None
    namespace: tuple[str, ...] = ()
    location: Location | None = None
    views: dict[str, dict[str, Any]] = Factory(dict)
    pauses: tuple[Pause, ...] = ()

    @property
    def node_name(self) -> str | None:
        return self.namespace[-1] if self.namespace else None


def result_of(run: Run, state: State, outcome: Outcome = "completed") -> Result:
    linked = run.linked
    state, tables = linked.outputs(state, run.lend if linked.options.copy is True else detached)
    if linked.classes is not None:
        state = linked.classes.typed(state, linked.schemas[0])
    return Result(state, run.run_id, run.correlation_id, outcome, run.records, **tables)


def suspended(run: Run, state: State, saved: "Sequence[SavedPause]") -> Result:
    program, locate = run.program, run.linked.selection.location
    places = [program.place_of(pause.node.path) for pause in saved]
    pauses = tuple(
        Pause(
            pause.id,
            pause.signal_id,
            detached(pause.metadata),
            pause.trace,
            locate(at) if at else None,
        )
        for pause, at in zip(saved, places, strict=True)
    )
    way = (program.places[place] for place in program.lineage(places[0] or 0))
    return evolve(
        result_of(run, state, "suspended"),
        descriptor=Descriptor(pauses[0].signal_id, pauses[0].metadata),
        namespace=tuple(place.name for place in way if place.kind != "branch"),
        location=pauses[0].location,
        pauses=pauses,
    )
