"""What a run that did not fail gives back."""

from typing import Any, Literal

from attrs import Factory, frozen

from ..ir.source import Location
from .machine.run import Run
from .machine.suspension import Descriptor, Suspend
from .values import State, detached


@frozen
class Result:
    """A run that did not fail. `records` holds what timing and `ctx.record` collected.

    If it is suspended, `state` is the outermost graph's so far, `descriptor` says what it waits
    for, and `namespace` and `location` lead to the node that suspended it.
    """

    state: State
    run_id: str
    correlation_id: str
    outcome: Literal["completed", "suspended"] = "completed"
    records: dict[str, list[Any]] = Factory(dict)
    containers: dict[str, Any] = Factory(dict)
    descriptor: Descriptor | None = None
    namespace: tuple[str, ...] = ()
    location: Location | None = None
    views: dict[str, dict[str, Any]] = Factory(dict)

    @property
    def node_name(self) -> str | None:
        return self.namespace[-1] if self.namespace else None


def completed(run: Run, state: State) -> Result:
    state, tables = run.linked.outputs(state)
    return Result(state, run.run_id, run.correlation_id, "completed", run.records, **tables)


def suspended(run: Run, state: State, suspension: Suspend) -> Result:
    places = (run.program.places[place] for place in run.program.lineage(suspension.origin))
    return Result(
        detached(state),
        run.run_id,
        run.correlation_id,
        "suspended",
        run.records,
        descriptor=suspension.descriptor,
        namespace=tuple(place.name for place in places if place.kind != "branch"),
        location=run.linked.selection.location(suspension.origin),
    )
