"""What saving, resuming and sessions come to for a canvas graph.

Its state is saved flat, with a field for each value on a wire, in a container or private to a node.
So a save holds only what a firing has changed, as for any other state. A field's name is the JSON
of the keys that lead to its value.
"""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from ...ir.instructions import Call, Container, Send, Start, Variable
from ...ir.program import Program
from ...ir.text import brief
from ...ir.types import Reducer
from ..canvas.calls import copied
from ..canvas.context import PRIVATE
from ..canvas.guards import blank_state
from ..errors import Fault, RunError
from ..machine import code
from ..machine.frames import Frame
from ..machine.run import Run
from ..machine.suspension import Suspend
from ..machine.watcher import Hold
from ..state.revisions import revision, same
from ..values import State, detached
from .errors import RECORD_INVALID, SAME_PROGRAM, reason_of
from .journal.progress import Progress, SavedFrame, SavedPause
from .journal.recorder import Recorder, Track
from .rebase import COUNTER
from .resume.answers import checked_signal
from .resume.checks import Request
from .resume.fit import gone
from .sessions import Session
from .stores.encoding import Encoder

_TABLES = ("inboxes", "containers", "keyed")
_FIRING = "firing"
"""How far into its node's code the run is, since a node may have several places to fire from."""
_PRIVATE = "private"


@lru_cache(maxsize=4_096, typed=True)
def _field(*keys: Any) -> str:
    return json.dumps(keys, ensure_ascii=False, default=brief)


def flattened(state: State, with_inputs: bool = False) -> State:
    flat = {_field("step"): state["step"], _field("loops"): state["loops"]}
    for table in _TABLES:
        for owner, values in state[table].items():
            for key, value in values.items():
                flat[_field(table, owner, key)] = value
    for table in ("results", "views", *["inputs"] * with_inputs):
        flat |= {_field(table, key): value for key, value in state[table].items()}
    return flat


def _nested(flat: State) -> State:
    state: State = blank_state({}) | {_PRIVATE: {}}
    for field, value in flat.items():
        *way, last = json.loads(field)
        table = state
        for key in way:
            table = table.setdefault(key, {})
        table[last] = value
    return state | {"loops": dict(state["loops"])}


class CanvasRecorder(Recorder):
    """Handlers change their private state in place, so this keeps copies to compare it with."""

    _private: dict[str, State]
    _state: State

    def enter(self, frame: Frame, state: State) -> None:
        frame.track = self._outermost = Track(self._root.number, self._root.state)
        self._private, self._state = {}, state
        for field, value in (self._root.state or {}).items():
            if (keys := json.loads(field))[0] == _PRIVATE:
                self._private.setdefault(keys[1], {})[field] = value

    def catch_up(self, innermost: Frame, states: list[State]) -> None:
        self.enter(innermost, states[0])
        for node in self._run.memory.get(PRIVATE, ()):
            self._note_private(node)

    def move(self, frame: Frame, place: int, done: bool, state: State) -> None:
        super().move(frame, place, done, self._flat(frame, place, state, with_inputs=True))

    def commit(self, frame: Frame, state: State) -> Hold:
        return super().commit(frame, self._flat(frame, frame.node, state))

    def pause(self, frame: Frame, suspension: Suspend) -> None:
        self.latest = suspension.place
        super().pause(frame, suspension)

    def explain(self, failure: Exception) -> str:
        if getattr(failure, "code", None) != "unstorable_value":
            return reason_of(failure)
        node = self._run.program.trace(self.latest)
        suspects = [(f"the output `{p}` of `{node}`", v) for p, v in self._state["outputs"].items()]
        flat = (self._outermost.saved if self._outermost else None) or {}
        is_saved = set(map(id, flat.values()))
        wired = [suspect for suspect in suspects if id(suspect[1]) in is_saved]
        kept = [(_described(*json.loads(field)), value) for field, value in flat.items()]
        for name, value in (*wired, *kept):
            try:
                Encoder().pack(value)
            except (TypeError, ValueError) as error:
                return f"{name} cannot be stored: {error}"
        return reason_of(failure)

    def _flat(self, frame: Frame, place: int, state: State, with_inputs: bool = False) -> State:
        self._state, program = state, self._run.program
        self._note_private(program.flat_ids[place])
        flat = flattened(state, with_inputs)
        flat[_field(_FIRING)] = frame.pc - program.starts[place]
        for fields in self._private.values():
            flat |= fields
        return flat

    def _note_private(self, node: str) -> None:
        before, now = self._private.get(node, {}), {}
        for key, value in self._run.memory.get(PRIVATE, {}).get(node, {}).items():
            field = _field(_PRIVATE, node, key)
            is_kept = field in before and same(before[field], value)
            now[field] = (
                before[field] if is_kept else revision(value, before.get(field), detached)[0]
            )
            if not isinstance(key, str | int | float | None):
                now[field] = {key: value}  # Its name could not give the key back, and this fails.
        if now or before:
            self._private[node] = now


def _described(table: str, owner: str = "", key: Any = "") -> str:
    nouns = {"inboxes": "input", "containers": "state", "keyed": "state", _PRIVATE: "private value"}
    return (
        f"the {nouns[table]} `{key}` of `{owner}`" if table in nouns else f"the value of `{owner}`"
    )


def resume_canvas(
    progress: Progress, run: Run, pause: SavedPause | None, request: Request
) -> tuple[int, State]:
    """Return the address and the state to go on from. A signal gives the paused node's outputs."""
    root, program = progress.root, run.program
    if request.changes:
        raise RunError(RECORD_INVALID, "a canvas run has no fields for `changes` to overwrite")
    address, state = fit_canvas(root, program)
    private = state.pop(_PRIVATE)
    run.memory[PRIVATE] = detached(private)
    if root.node is None:
        return 0, state
    kept = {k: v for k, v in (root.state or {}).items() if json.loads(k)[0] in (_PRIVATE, _FIRING)}
    send = address + (type(program.code[address]) is Call)
    op = run.linked.code[send]
    assert isinstance(op, code.Send)
    if pause is not None and request.signal is not None:
        with checked_signal(request.signal, pause):
            signal = copied(request.signal)
        if root.done:
            state = op.deliver(run, state, signal)
        else:
            state["inputs"] = state["inputs"] | signal
        root.pause, root.state = None, flattened(state, not root.done) | kept
    return send + op.then if root.done else address, state


def fit_canvas(root: SavedFrame, program: Program) -> tuple[int, State]:
    """Return the address of the saved firing, and the state. Raises if the program lacks a part."""
    try:
        state = _nested(root.state or {})
    except (ValueError, TypeError):
        raise _misfit("the run is not one of a canvas graph") from None
    containers = {c.id: {v.name: v.initial for v in c.variables} for c in _containers(program)}
    for id, values in state["containers"].items():
        for name in values.keys() - containers.get(id, {}).keys():
            raise _misfit(f"the run has the state `{name}` of `{id}`, and the graph has not")
    state["containers"] = {id: v | state["containers"].get(id, {}) for id, v in containers.items()}
    for node in {*state["inboxes"], *state["loops"]} - {*program.flat_ids}:
        raise _misfit(f"the run has values for `{node}`, and the graph has no such node")
    if root.node is None:
        return 0, state
    if (place := program.place_of(root.node.path)) not in program.starts:
        raise gone(root.node, program.flat_ids)
    address = program.starts[place] + state.pop(_FIRING)
    is_own = program.place_at[address : address + 1] == (place,)
    if not is_own or type(program.code[address]) not in (Call, Send):
        raise _misfit(f"the run was saved at `{root.node.trace}`, which is now of another type")
    return address, state


def _misfit(message: str) -> RunError:
    return RunError(RECORD_INVALID, message, help=SAME_PROGRAM)


def _containers(program: Program) -> tuple[Container, ...]:
    start = program.code[0]
    assert isinstance(start, Start)
    return start.containers


class CanvasSession(Session):
    """It has a field `container.state` for each state that outlives a run, and `[]` after that
    name for its copies by key.
    """

    @staticmethod
    def start(run: Run, kept: State, given: Mapping[str, Any] | None) -> State:
        state = run.linked.initial_state(given)
        for field, table, id, variable in _lasting(run.program):
            if field in kept:
                state[table].setdefault(id, {})[variable.name] = kept[field]
        return state

    def lasting(self, state: State) -> State:
        fields = {
            field: state[table][id][variable.name]
            for field, table, id, variable in _lasting(self._run.program)
            if variable.name in state[table].get(id, ())
        }
        return super().lasting(self._starting() | fields)

    def _declared(self) -> dict[str, Reducer]:
        def reducer(variable: Variable) -> Reducer:
            if variable.reducer == "accumulator":
                return Reducer(
                    "bounded_append" if variable.max_size else "append", variable.max_size
                )
            return COUNTER if variable.reducer == "counter" else Reducer()

        return {
            field: Reducer("merge") if table == "keyed" else reducer(variable)
            for field, table, _, variable in _lasting(self._run.program)
        }

    def _starting(self) -> State:
        lasting = _lasting(self._run.program)
        return {field: each.initial for field, table, _, each in lasting if table == "containers"}

    def _defaults(self) -> State:
        return blank_state({})

    def _admitted(self, fields: State) -> State:
        kinds = {"accumulator": (list,), "counter": (int, float)}
        known = {field: (table, each) for field, table, _, each in _lasting(self._run.program)}
        for field, value in fields.items():
            if field not in known:
                raise Fault("", f"the graph has no lasting state `{field}`", fields=[field])
            table, variable = known[field]
            if not isinstance(
                value, dict if table == "keyed" else kinds.get(variable.reducer, object)
            ):
                raise Fault("", f"`{field}` cannot hold {brief(value)}", fields=[field])
        return Session.lasting(self, fields)


def _lasting(program: Program) -> Iterator[tuple[str, str, str, Variable]]:
    for container in _containers(program):
        for variable in container.variables:
            if {"run_start", "run_end"}.isdisjoint(variable.reset_on):
                field = f"{container.id}.{variable.name}"
                yield field, "containers", container.id, variable
                yield f"{field}[]", "keyed", container.id, variable
