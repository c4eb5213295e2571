"""Guards and deliveries: the steps of a canvas run that need no handler.

The state is a few tables. `inputs` and `outputs` are those of the latest firing, `inboxes` has the
values that wait for each node, and `loops` the iterations that each running loop has completed.
`step` is that count of the outermost loop, and stays when it ends. `containers` has each one's
states, `keyed` their copies by key, `results` the graphOuts' values, `views` each viewer's inputs.
Only watchers keep earlier states, so a step copies the tables if the run is watched, and else
changes them in place. What the tables hold is never changed.
"""

from collections.abc import Collection, Sequence
from typing import Any

from attrs import frozen

from ...ir.canvas_names import CARRIED, FINAL, STEP, STOP, WHOLE_RESULT
from ...ir.instructions import Container, Loop, Repeat, Take
from ..machine.run import Run
from ..values import State, Update
from .containers import Resets, reset

Verdict = tuple[int, State, Update | None]
"""What a guard decides: the offset to go on at, the state, and the outputs if it knows them."""

LinkedWire = tuple[str, str | None, str, bool]
"""The output, the flat id of the target (None for the result), its input, and if that collects."""

_CHANGING = ("inboxes", "loops", "containers", "keyed", "results", "views")
_LATEST = "latest state"
_NOTHING: dict[str, Any] = {}


def blank_state(inputs: dict[str, Any]) -> State:
    return {"inputs": inputs, "outputs": {}, "step": 0} | {table: {} for table in _CHANGING}


def writable(run: Run, state: State) -> State:
    if run.hooks is None:
        return state
    run.memory[_LATEST] = copy = state | {table: state[table].copy() for table in _CHANGING}
    return copy


def latest(run: Run, earlier: State) -> State:
    """Return what an `earlier` state has become."""
    state: State = run.memory.get(_LATEST, earlier)
    return state


@frozen
class Wires:
    wires: Sequence[LinkedWire]

    def __call__(self, run: Run, state: State, outputs: Update) -> State:
        state = writable(run, state)
        state["outputs"], inboxes = outputs, state["inboxes"]
        for output, target, input, collects in self.wires:
            if output in outputs:
                value = outputs[output]
            elif output == WHOLE_RESULT:
                value = outputs
            else:
                continue
            if target is None:
                state["results"][input] = value
                continue
            inbox = inboxes.get(target, _NOTHING)
            if collects:
                value = [*inbox.get(input, ()), *(value if type(value) is list else [value])]
            inboxes[target] = {**inbox, input: value}
        return state


@frozen
class View:
    """What a viewer sends: its inputs, to the host."""

    wires: Wires
    node: str

    def __call__(self, run: Run, state: State, outputs: Update) -> State:
        state = self.wires(run, state, outputs)
        state["views"][self.node] = state["inputs"]
        return state


@frozen
class StartGuard:
    wires: Wires
    containers: Sequence[Container]

    def __call__(self, run: Run, state: State) -> Verdict:
        state = self.wires(run, state, state["inputs"])
        kept = state["containers"]  # By a session.
        state["containers"] = {
            c.id: {v.name: v.initial for v in c.variables} | kept.get(c.id, {})
            for c in self.containers
        }
        return 1, state, None


@frozen
class TakeGuard:
    op: Take
    node: str
    required: frozenset[str]

    def __call__(self, run: Run, state: State) -> Verdict:
        op, inbox = self.op, state["inboxes"].get(self.node, _NOTHING)
        if not (inbox or op.entry) or not inbox.keys() >= self.required:
            return op.skip, state, None
        if op.latch and inbox.get("value") is None:
            return op.skip, state, None
        state = _firing(run, state, inbox)
        if inbox and not op.latch:
            del state["inboxes"][self.node]
        return 1, state, inbox


@frozen
class LoopGuard:
    op: Loop
    node: str
    persistent: Collection[str]
    resets: Resets

    def __call__(self, run: Run, state: State) -> Verdict:
        slots = state["inboxes"].get(self.node, _NOTHING)
        if not slots and self.node not in state["loops"]:
            return self.op.end, state, None
        state = _firing(run, state, slots)
        reset(state, self.resets)
        state["loops"].setdefault(self.node, 0)
        state["step"] = next(iter(state["loops"].values()))
        state["inboxes"][self.node] = {k: v for k, v in slots.items() if k in self.persistent}
        outputs = {slot: value for slot, value in slots.items() if value is not None}
        return 1, state, outputs | {STEP: state["step"]}


@frozen
class RepeatGuard:
    op: Repeat
    node: str
    iter_in: str
    required: frozenset[str]
    resets: Resets

    def __call__(self, run: Run, state: State) -> Verdict:
        inbox = state["inboxes"].get(self.node, _NOTHING)
        ready = inbox.keys() >= self.required and len(inbox) > (STOP in inbox)
        if not ready or self.iter_in not in state["loops"]:
            return self._starve(run, state, inbox)
        state = _firing(run, state, inbox)
        reset(state, self.resets)
        state["loops"][self.iter_in] += 1
        state["step"] = next(iter(state["loops"].values()))
        if inbox.get(STOP) or state["loops"][self.iter_in] >= self.op.budget:
            del state["loops"][self.iter_in]  # The inbox stays, as it does in the canvas.
            return self.op.done, state, _finals(inbox)
        del state["inboxes"][self.node]
        return 1, state, inbox

    def _starve(self, run: Run, state: State, inbox: Update) -> Verdict:
        state = _firing(run, state, inbox)
        state["loops"].pop(self.iter_in, None)
        if not self.op.root:
            return self.op.skip, state, None
        slots = state["inboxes"].get(self.iter_in, _NOTHING)
        carried = {port: slots.get(CARRIED + port) for port in self.op.ports}
        return self.op.done, state, _finals(carried)


def _firing(run: Run, state: State, inputs: Update) -> State:
    state = writable(run, state)
    state["inputs"], state["outputs"] = inputs, _NOTHING
    return state


def _finals(values: Update) -> Update:
    return {FINAL + port: value for port, value in values.items()} | {FINAL + STOP: True}
