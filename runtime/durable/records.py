"""A saved run in the shape that the OpenArmature spec gives a checkpoint record, as plain data.

A namespace is the path of the graph around a node. `state` is that of the innermost subgraph that
is open outside any fork, and `parent_states` are those around it, the outermost first.
"""

from collections.abc import Mapping
from itertools import count
from time import time
from typing import Any, Protocol
from uuid import uuid4

from ..machine.code import FanOut, Linked
from ..machine.coroutines import without_loop
from ..machine.forks import Failed, Outcome
from .journal.entries import ROOT_FRAME
from .journal.places import operation
from .journal.progress import Node, Path, Position, Progress, SavedFork, SavedFrame
from .journal.writer import Writer
from .runs import progress_of
from .stores.access import Access, blocking
from .stores.protocol import RunSummary, Store, StorePath

Record = dict[str, Any]

UNVERSIONED = "unversioned"
"""The `schema_version` of a record whose state declares none."""


class Flow(Protocol):
    linked: Linked


def read_record(flow: Flow, store: Store | StorePath, run_id: str) -> Record | None:
    """Return the latest record of a run, or None if the store has no such run."""
    with blocking(store) as found:
        if (summary := found.summary(run_id)) is None:
            return None
        progress = progress_of(found, summary)
    *parents, innermost = progress.chain()
    descriptor = {"signal_id": summary.signal_id, "metadata": summary.metadata}
    return {
        "invocation_id": summary.invocation_id,
        "correlation_id": summary.correlation_id,
        "status": summary.status,
        "descriptor": descriptor if summary.status == "suspended" else None,
        "state": innermost.state,
        "parent_states": [frame.state for frame in parents],
        "completed_positions": list(map(_position, progress.positions)),
        "completed_node_count": progress.completed,
        "fan_out_progress": _fan_outs(flow, progress) or None,
        "last_saved_at": progress.saved_at,
        "schema_version": summary.schema_version or UNVERSIONED,
    }


def write_record(flow: Flow, store: Store | StorePath, record: Mapping[str, Any]) -> str:
    """Store a record as a run that has crashed, and return its id. Only `state` is required."""
    run_id, now = record.get("invocation_id") or str(uuid4()), time()
    version = record.get("schema_version", UNVERSIONED)
    summary = RunSummary(
        id=run_id,
        invocation_id=run_id,
        correlation_id=record.get("correlation_id") or str(uuid4()),
        status="running",
        started_at=now,
        saved_at=now,
        case=flow.linked.selection.case.name,
        schema_version="" if version == UNVERSIONED else version,
    )
    with blocking(store, create=True) as found:
        writer = Writer(flow.linked, Access(found, True), summary, _progress(flow, record))
        without_loop(writer.open())
    return run_id


def _position(position: Position) -> Record:
    *namespace, name = position.node.path
    return {
        "namespace": namespace,
        "node_name": name,
        "step": position.step,
        "attempt_index": position.attempt,
        "fan_out_index": position.instance,
    }


def _fan_outs(flow: Flow, progress: Progress) -> list[Record]:
    entries = []
    lineages: dict[SavedFrame | None, list[Record]] = {progress.root: []}
    for frame in progress.frames():
        lineage = lineages[frame.inner] = lineages[frame]
        for fork in frame.forks.values():
            *namespace, name = fork.node.path
            identity = {"namespace": namespace, "fan_out_node_name": name}
            for member, inner in fork.under_way.items():
                own = [] if fork.count is None else [identity | {"fan_out_index": member}]
                lineages[inner] = lineage + own
            if fork.count is not None:
                field = _collected_field(flow, fork.node.path)
                instances = [_instance(fork, index, field) for index in range(fork.count)]
                more = {"instance_count": fork.count, "enclosing_fan_out_lineage": lineage}
                entries.append(identity | more | {"instances": instances})
    return entries


def _instance(fork: SavedFork, index: int, field: str) -> Record:
    outcome, frame = fork.outcomes.get(index), fork.under_way.get(index)
    if isinstance(outcome, Failed):
        result: Any = {"fan_out_index": str(index), "category": outcome.category}
    else:
        result = outcome.get(field) if isinstance(outcome, dict) else None
    unfinished = "not_started" if frame is None else "in_flight"
    return {
        "state": unfinished if outcome is None else "completed",
        "result": result,
        "result_is_error": isinstance(outcome, Failed),
        "completed_inner_positions": list(map(_position, frame.positions if frame else ())),
    }


def _collected_field(flow: Flow, path: Path) -> str:
    """Return the field of an instance that is its result, or "" if there is none."""
    found = operation(flow.linked, flow.linked.selection.program.place_of(path), FanOut)
    return next((field for _, field in found[1].op.collect), "") if found else ""


def _progress(flow: Flow, record: Mapping[str, Any]) -> Progress:
    numbers = count(ROOT_FRAME)
    states = [*(record.get("parent_states") or ()), record["state"]]
    frames = [SavedFrame(next(numbers), dict(state)) for state in states]
    progress = Progress(frames[0])
    for given in record.get("completed_positions") or ():
        node = Node((*given.get("namespace", ()), given["node_name"]))
        step, attempt = given.get("step", progress.next_step), given.get("attempt_index", 0)
        progress.positions.append(Position(node, step, attempt, given.get("fan_out_index")))
        progress.completed, progress.next_step = progress.completed + 1, step + 1
    path = progress.positions[-1].node.path if progress.positions else ()

    # By lineage, the frame that holds the fan-outs there. A lineage that names none is left out.
    holders: dict[tuple[tuple[Path, int], ...], SavedFrame] = {(): frames[-1]}
    done = len(path) == len(frames)
    for entry in sorted(record.get("fan_out_progress") or (), key=lambda e: len(_lineage(e))):
        lineage, node = _lineage(entry), Node(_fan_out_path(entry))
        if lineage not in holders or not (lineage or len(node.path) == len(frames)):
            continue
        if not lineage:
            path, done = node.path, False
        fork = SavedFork(next(numbers), node, entry["instance_count"], None)
        holders[lineage].forks[node.path, 0] = fork
        for index, instance in enumerate(entry["instances"]):
            if instance["state"] == "completed":
                fork.outcomes[index] = _outcome(instance, _collected_field(flow, node.path))
            elif instance["state"] == "in_flight":
                fork.under_way[index] = SavedFrame(next(numbers), None)
                holders[*lineage, (node.path, index)] = fork.under_way[index]

    for depth, frame in enumerate(frames[: len(path)], 1):
        frame.node = Node(path[:depth])
        frame.inner = frames[depth] if depth < len(frames) else None
    frames[-1].done, progress.unused = done, next(numbers)
    return progress


def _fan_out_path(entry: Mapping[str, Any]) -> Path:
    return (*entry.get("namespace", ()), entry["fan_out_node_name"])


def _lineage(entry: Mapping[str, Any]) -> tuple[tuple[Path, int], ...]:
    around = entry.get("enclosing_fan_out_lineage") or ()
    return tuple((_fan_out_path(outer), outer["fan_out_index"]) for outer in around)


def _outcome(instance: Mapping[str, Any], field: str) -> Outcome:
    result = instance.get("result")
    if instance.get("result_is_error"):
        named = result.get("category") if isinstance(result, Mapping) else None
        return Failed(named or "node_exception")
    return {field: result}
