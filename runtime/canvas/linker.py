"""Links a canvas program. Only here are all of a node's required and list ports known."""

from collections.abc import Callable, Mapping
from typing import Any

from attrs import evolve

from ...ir import instructions as ops
from ...ir.canvas_names import VIEWERS
from ...ir.program import ROOT, Program
from ...ir.text import brief, did_you_mean, listed
from ...ir.types import kind_of
from ..errors import Fault
from ..machine import code
from ..machine.code import FALLBACK, Callee, Handler, Operation
from ..values import Lend, State
from .calls import NodeCall, copied
from .classes import by_node_type, handler_of, is_node_class, ports_of
from .containers import resets_on
from .guards import (
    LinkedWire,
    LoopGuard,
    RepeatGuard,
    StartGuard,
    TakeGuard,
    View,
    Wires,
    blank_state,
)
from .nodes import BUILT_IN
from .ports import Declaration, declared_by, table_of

Resolve = Callable[[ops.Call, Handler | None], Callee]


class LinkedCanvas:
    def __init__(
        self,
        program: Program,
        handlers: Mapping[str, Handler],
        ports: Mapping[str, Mapping[str, Any]] | None,
        resolve: Resolve,
    ) -> None:
        start = program.code[0]
        assert isinstance(start, ops.Start)
        self._program, self._start = program, start
        self._step_start = resets_on("step_start", start.containers)
        self._step_end = resets_on("step_end", start.containers)
        self._callees: dict[str, Callee] = {}
        self._declared: dict[int, Declaration] = {}
        self._lists: dict[int, set[str]] = {}
        table, handlers = table_of(ports), {**by_node_type(handlers.values()), **handlers}
        for address, (op, place) in enumerate(zip(program.code, program.place_at, strict=True)):
            if not isinstance(op, ops.Take | ops.Repeat):
                continue
            declared = table.get("iterOut", {}) if isinstance(op, ops.Repeat) else {}
            if isinstance(call := program.code[address + 1], ops.Call):
                # `*` comes before the built-ins, so that one stub can stand for every node.
                function = handlers.get(call.name, handlers.get(FALLBACK, BUILT_IN.get(call.name)))
                declared = declared_by(function) | table.get(call.name, {})
                if is_node_class(function):
                    declared = ports_of(function, call.config) | declared
                    function = handler_of(function)
                callee = resolve(call, function)
                if function is BUILT_IN.get(call.name):  # On a thread, no signal could stop `re`.
                    callee = evolve(callee, blocking=False)
                self._callees[call.name] = callee
            self._declared[place] = declared = declared | table.get(program.flat_ids[place], {})
            self._lists[place] = {*op.lists, *declared.get("list", ())}
        self.ports = {program.flat_ids[at]: ports for at, ports in self._declared.items() if ports}
        self.code = [self._link(address) for address in range(len(program.code))]

    def initial_state(self, given: Mapping[str, Any] | None) -> State:
        given = {} if given is None else given
        if not isinstance(given, Mapping):
            message = f"it must map ports to values, not be {kind_of(given)} {brief(given)}"
            raise Fault("state_validation_error", message)
        known = dict.fromkeys(wire.output for wire in self._start.wires)
        for port in given:
            if port not in known:
                help = did_you_mean(str(port), known) or f"its ports are {listed(known) or 'none'}"
                message = f"the graph has no graphIn with the port name `{port}`"
                raise Fault("state_validation_error", message, help, fields=[port])
        return blank_state(copied(given))

    def outputs(self, state: State, lend: Lend) -> tuple[State, dict[str, Any]]:
        tables = {name: lend(state[name]) for name in ("containers", "views")}
        return lend(state["results"]), tables

    def _link(self, address: int) -> Operation:
        program, containers = self._program, self._start.containers
        place = program.place_at[address]
        node = program.flat_ids[place]
        match op := program.code[address]:
            case ops.Take():
                return code.Guard(TakeGuard(op, node, self._required(op, place)))
            case ops.Send():
                wires, call = self._wires(op.wires), program.code[address - 1]
                shows = isinstance(call, ops.Call) and call.name in VIEWERS
                return code.Send(View(wires, node) if shows else wires, op.then)
            case ops.Call():
                take, send = program.code[address - 1], program.code[address + 1]
                assert isinstance(take, ops.Take)
                assert isinstance(send, ops.Send)
                outputs = (
                    *(w.output for w in send.wires),
                    *self._declared[place].get("outputs", ()),
                )
                granted, callee = [containers[n] for n in take.grants], self._callees[op.name]
                return code.Fire(NodeCall(callee, node, granted, "error" in outputs))
            case ops.Loop():
                return code.Guard(LoopGuard(op, node, frozenset(op.persistent), self._step_start))
            case ops.Repeat():
                [back] = ops.successors(program.code[address + 1])
                iter_in = program.flat_ids[program.place_at[address + 1 + back]]
                required = self._required(op, place)
                return code.Guard(RepeatGuard(op, node, iter_in, required, self._step_end))
            case ops.Start():
                return code.Guard(StartGuard(self._wires(op.wires), containers))
        return ops.Halt()

    def _required(self, op: ops.Take | ops.Repeat, place: int) -> frozenset[str]:
        return frozenset((*op.required, *self._declared[place].get("required", ())))

    def _wires(self, wires: tuple[ops.Wire, ...]) -> Wires:
        def linked(wire: ops.Wire) -> LinkedWire:
            target = None if wire.target == ROOT else self._program.flat_ids[wire.target]
            return wire.output, target, wire.input, wire.input in self._lists.get(wire.target, ())

        return Wires([linked(wire) for wire in wires])
