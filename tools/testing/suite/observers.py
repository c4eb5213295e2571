"""The observers that a fixture declares, and its drains."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from ....ir.program import Program
from ....ir.text import did_you_mean
from ....runtime.events.delivery import Observer
from ....runtime.events.event import Event, NodeEvent
from ....runtime.flow import Flow
from ....runtime.machine.context import Context
from ....runtime.machine.run import DrainSummary
from ..clock import VirtualLoop
from ..evidence import Drain, Invocation
from ..scenario import Malformed, Written

RAISED = "as the fixture tells it to"

_SLACK_SECONDS = 0.25  # How late a real timer may be. A virtual one is never late.


def attach_observers(observers: Written, flow: Flow, runs: list[Invocation]) -> list[Observer]:
    """Attach the graph's observers, and return those that each invocation is to be given."""
    passed: list[Observer] = []
    names: dict[str, Written] = {}
    for declared in observers.items():
        if names.setdefault(declared["name"].of(str), declared) is not declared:
            raise Malformed(declared["name"], "is the name of an earlier observer")
        if declared["behavior"].value != "otel":
            attach = passed.append if declared["attach"].value == "invocation" else flow.attach
            attach(_observer(declared, flow.linked.selection.program, runs))
    return passed


def _observer(declared: Written, program: Program, runs: list[Invocation]) -> Observer:
    """It files each event under the latest of `runs`, so that a stray one shows up there."""
    name, pace = declared["name"].of(str), declared["sleep_ms_per_event"]
    subgraph, node = _target(declared["target"], program)

    def receive(event: Event) -> None:
        if isinstance(event, NodeEvent) and node in (None, *event.namespace):
            runs[-1].deliveries.append((name, event))
        if declared["behavior"].value == "raise":
            raise RuntimeError(RAISED)

    first, later = (
        (pace[key] if isinstance(pace.value, dict) else pace).number() / 1000
        for key in ("first_invocation", "subsequent_invocations")
    )

    async def receive_slowly(event: Event) -> None:
        await asyncio.sleep(first if len(runs) == 1 else later)
        receive(event)

    try:
        phases = declared["phases"].of(list, None)
        return Observer(receive_slowly if pace else receive, phases, subgraph)
    except (TypeError, ValueError) as error:
        raise Malformed(declared["phases"], f"is refused: {error}") from None


def _target(target: Written, program: Program) -> tuple[str | None, str | None]:
    """Return the subgraph or else the node to which an observer is confined, if either."""
    name, places = target.of(str, "outer"), program.places
    subgraphs = {place.subgraph: at for at, place in enumerate(places) if place.subgraph}
    if name == "outer":
        return None, None
    if name in subgraphs:
        return name, None
    if any(place.name == name for place in places[1:]):
        return None, name
    if name == "inner" and subgraphs:
        return max(subgraphs, key=lambda used: len(program.lineage(subgraphs[used]))), None
    guess = did_you_mean(name, ["outer", *subgraphs, *(place.name for place in places)])
    raise Malformed(target, "names no subgraph or node that this case uses", guess)


def draining_node(runs: list[Invocation]) -> Callable[..., Awaitable[None]]:
    """Return the built-in `fixir.drain_events`, but one that notes what the node then sees."""

    async def drain_events(_: Mapping[str, Any], ctx: Context) -> None:
        run, timeout = runs[-1], ctx.config.get("timeout_seconds")
        run.node_drains[ctx.node_name] = await timed(ctx.drain_events(timeout), timeout)
        if observer := ctx.config.get("snapshot_observer"):
            run.snapshots[ctx.node_name] = {observer: run.received(observer)}

    return drain_events


async def timed(draining: Awaitable[DrainSummary], timeout: float | None) -> Drain:
    loop = asyncio.get_running_loop()
    started, slack = loop.time(), 1e-6 if isinstance(loop, VirtualLoop) else _SLACK_SECONDS
    summary = await draining
    return Drain(summary, None if timeout is None else loop.time() - started <= timeout + slack)
