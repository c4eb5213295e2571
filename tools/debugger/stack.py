"""The call stack that the source suggests, rebuilt from the inlining tree, and each frame's state.

A fixture's state is shown as it is. A canvas run has one state for all its graphs, made of tables,
so each node is shown the part that concerns it.
"""

from collections.abc import Mapping
from typing import Any

from attrs import Factory, frozen

from ...ir.bundle import Selection
from ...ir.program import ROOT, Program
from ...ir.source import Location
from ...runtime.values import State
from .moments import Moment, Thread

_SHARED_TABLES = ("containers", "keyed", "loops", "results", "views")
_TABLES_OF_TABLES = ("containers", "keyed", "inboxes", "views")


@frozen
class SourceFrame:
    """A node under way, with the state of the graph that holds it.

    `fan_out_index` is that of the innermost instance around the node.
    """

    place: int
    trace: str
    location: Location | None
    state: State
    fan_out_index: int | None = None
    shorthands: State = Factory(dict)


def backtrace(selection: Selection, moment: Moment) -> list[SourceFrame]:
    """Return a frame for the node of `moment`, and then one for each node that inlined it."""
    program = selection.program
    if moment.place == ROOT:
        return [SourceFrame(ROOT, "END", None, moment.state)]
    opened = {frame.place: frame for frame in moment.frame.lineage()}
    lineage = program.lineage(moment.place)
    states, state = {}, moment.state
    for place in reversed(lineage):  # A place that opens no frame shares the state within it.
        states[place] = state = opened[place].outer if place in opened else state
    frames, prefix, index = [], "", None
    for place in lineage:
        trace = prefix + program.places[place].name
        state, location = visible(program, place, states[place]), selection.location(place)
        frames.append(SourceFrame(place, trace, location, state, index, shorthands(program, state)))
        own = opened[place].index if place in opened else None
        prefix, index = (f"{trace} > ", index) if own is None else (f"{trace}[{own}] > ", own)
    return frames[::-1]


def thread_name(program: Program, thread: Thread) -> str:
    return program.trace(thread.frame.place, thread.frame.instances()) or "main"


def visible(program: Program, place: int, state: State) -> State:
    if program.dialect != "canvas" or place == ROOT:
        return state
    shared = {table: state[table] for table in _SHARED_TABLES if state.get(table)}
    if not _is_composite(program, place):
        return {table: state.get(table, {}) for table in ("inputs", "outputs")} | shared
    inner = _ids_within(program, place)
    waiting = {node: inbox for node, inbox in state.get("inboxes", {}).items() if node in inner}
    return {"inboxes": waiting} | shared


def shorthands(program: Program, state: State) -> State:
    """Return further names for expressions over a visible state: a canvas node's ports."""
    if program.dialect != "canvas":
        return {}
    return {**state.get("inputs", {}), **state.get("outputs", {})}


def transition(program: Program, moment: Moment) -> tuple[State, State]:
    """Return the fields before and after the node of an `after` moment.

    In a canvas graph these are entries of tables, such as `outputs.text`. What a composite puts
    out is what it delivers to the inboxes of other nodes.
    """
    old, new = moment.prior or {}, moment.state
    if program.dialect != "canvas":
        return old, new
    if not _is_composite(program, moment.place):
        return _entries(old, {"outputs": {}}), _entries(new, {"outputs": new["outputs"]})
    inner = _ids_within(program, moment.place)
    delivered = {
        node: {port: value for port, value in inbox.items() if _is_new(old, node, port, value)}
        for node, inbox in new["inboxes"].items()
        if node not in inner
    }
    return _entries(old, {}), _entries(new, {"inboxes": delivered})


def called(program: Program, name: str, fields: Mapping[str, Any]) -> list[str]:
    """Return the fields that `name` means. Any part of a table's entry will do."""
    if program.dialect != "canvas":
        return [name]
    return [field for field in fields if f".{name}." in f".{field}."]


def can_run(program: Program, place: int) -> bool:
    """A composite has no code, and yet it runs if something within it has."""
    starts = program.starts
    return place in starts or any(inner in starts for inner in _places_within(program, place))


def _is_composite(program: Program, place: int) -> bool:
    return program.places[place].kind == "subgraph"


def _is_new(old: State, node: str, port: str, value: Any) -> bool:
    inbox = old["inboxes"].get(node, {})
    return port not in inbox or inbox[port] is not value


def _entries(state: State, own: State) -> State:
    entries: State = {}
    for table, rows in (own | {table: state[table] for table in _SHARED_TABLES}).items():
        for key, row in rows.items():
            if table in _TABLES_OF_TABLES:
                entries |= {f"{table}.{key}.{name}": value for name, value in row.items()}
            else:
                entries[f"{table}.{key}"] = row
    return entries


def _places_within(program: Program, place: int) -> list[int]:
    places = [place]
    for each in places:
        places += program.children[each].values()
    return places


def _ids_within(program: Program, place: int) -> set[str]:
    return {program.flat_ids[inner] for inner in _places_within(program, place)}
