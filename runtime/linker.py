"""Resolves every import, reducer and expression of a program, once.

Forks, built-in imports and canvas graphs are imported by the first program that has any.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..ir import instructions as ops
from ..ir.bundle import Bundle, Selection
from ..ir.collector import collector_paused
from ..ir.diagnostics import Diagnostic
from ..ir.expressions import Expr
from ..ir.limits import Limits
from ..ir.text import did_you_mean
from .errors import LinkError
from .evaluation import Evaluate, link_expression
from .handlers import Callee, Handler, callee
from .schema import LinkedSchema
from .values import State, Update, detached
from .watch import mark

if TYPE_CHECKING:
    from .canvas.linking import LinkedCanvas
    from .groups import LinkedFanOut, LinkedFork

FALLBACK = "*"

CALL, COMMIT, EVALUATE, ENTER, LEAVE, RETURN, WRAP, FAN_OUT, FORK, TRAP, HALT = range(11)
GUARD, FIRE, SEND = range(11, 14)

LinkedOp = tuple[int, Any, Any]
"""A kind and two operands, which the interpreter unpacks faster than it could read attributes."""

Ports = Mapping[str, Mapping[str, Any]]


class Linked:
    """A program that is ready to run. Nothing in it changes, so any number of runs can share it."""

    def __init__(
        self,
        bundle: Bundle,
        selection: Selection,
        handlers: Mapping[str, Handler],
        ports: Ports | None,
        limits: Limits,
    ) -> None:
        self.bundle = bundle
        self.selection = selection
        self.place_at = selection.program.place_at
        self.handlers = handlers
        self.ports = ports
        self.limits = limits
        self.schemas = [LinkedSchema(schema, limits) for schema in selection.program.schemas]
        self.callees: dict[str, Callee] = {}
        self.middleware: dict[str, Callee] = {}
        self._missing: dict[str, ops.Instruction] = {}
        self.needs_loop = False
        self._canvas: LinkedCanvas | None = None
        with collector_paused():
            is_canvas = selection.program.dialect == "canvas"
            self.code = self._link_canvas() if is_canvas else self._link_fixture()
        if self._missing:
            raise LinkError(self._missing, map(self._unresolved, self._missing))
        self.needs_loop |= any(resolved.waits for resolved in self.callees.values())

    @cached_property
    def marks(self) -> bytearray:
        return mark(self.selection.program)

    def initial_state(self, given: Mapping[str, Any] | None) -> State:
        if self._canvas:
            return self._canvas.initial_state(given)
        if given is None:
            given = self.selection.case.scenario.get("initial_state", {})
        return self.schemas[0].create(given)

    def outputs(self, state: State) -> tuple[State, dict[str, Any]]:
        """Return a result's `state` and `containers`."""
        return self._canvas.outputs(state) if self._canvas else (detached(state), {})

    def _link_fixture(self) -> list[LinkedOp]:
        code = self.selection.program.code
        distinct = dict(zip(map(id, code), code, strict=True))
        linked = {key: self._link(op) for key, op in distinct.items()}
        self.needs_loop = any(kind in (WRAP, FAN_OUT, FORK) for kind, _, _ in linked.values())
        return list(map(linked.__getitem__, map(id, code)))

    def _link_canvas(self) -> list[LinkedOp]:
        from .canvas.linking import LinkedCanvas

        def resolve(call: ops.Call, function: Handler | None) -> Callee | None:
            return self._resolve(call.name, function, 1, self.callees, call)

        self._canvas = LinkedCanvas(self.selection.program, self.handlers, self.ports, resolve)
        return self._canvas.code

    def _link(self, op: ops.Instruction) -> LinkedOp:
        match op:
            case ops.Call():
                resolved = self._handler(op.name, op)
                simple = resolved and not resolved.wants_context
                return CALL, resolved.function if resolved and simple else None, resolved
            case ops.Commit():
                arms = tuple((self._expression(arm.test), arm.target) for arm in op.arms)
                return COMMIT, op.otherwise, arms
            case ops.Update():
                values = op.values
                return EVALUATE, lambda _: values, None
            case ops.Compute():
                return EVALUATE, self._computation(op), None
            case ops.Enter():
                return ENTER, self.schemas[op.schema], op.inputs
            case ops.Leave():
                return LEAVE, op.outputs, None
            case ops.Wrap():
                for name in op.uses:
                    self._handler(name, op)
                return WRAP, self._middleware(op), op.end
            case ops.FanOut():
                return FAN_OUT, self._fan_out(op), op.end
            case ops.Fork():
                return FORK, self._fork(op), op.end
            case ops.Trap():
                return TRAP, op, self._optional(op.value)
            case ops.Return():
                return RETURN, None, None
            case ops.Halt():
                return HALT, None, None
        raise AssertionError(f"the verifier admits no {op} in a fixture's program")

    def _fan_out(self, op: ops.FanOut) -> "LinkedFanOut":
        from .groups import LinkedFanOut

        size = self._optional(op.items or op.count)
        assert size is not None
        return LinkedFanOut(op, self.schemas[op.schema], size, self._optional(op.concurrency))

    def _fork(self, op: ops.Fork) -> "LinkedFork":
        from .groups import LinkedFork

        schemas = (None if b.schema is None else self.schemas[b.schema] for b in op.branches)
        return LinkedFork(op, tuple(schemas), tuple(self._optional(b.when) for b in op.branches))

    def _expression(self, expr: Expr) -> Evaluate:
        return link_expression(expr, self.limits)

    def _optional(self, expr: Expr | None) -> Evaluate | None:
        return self._expression(expr) if expr else None

    def _computation(self, op: ops.Compute) -> Evaluate:
        formulas = [(name, self._expression(expr)) for name, expr in op.values.items()]

        def compute(state: State) -> Update:
            update = {}
            for name, evaluate in formulas:
                update[name] = evaluate(state)
            return update

        return compute

    def _handler(self, name: str, user: ops.Instruction) -> Callee | None:
        function = self.handlers.get(name, _built_in(name) or self.handlers.get(FALLBACK))
        return self._resolve(name, function, 1, self.callees, user)

    def _middleware(self, op: ops.Wrap) -> Callee | None:
        function = self.handlers.get(op.name, _built_in(op.name, wraps=True))
        return self._resolve(op.name, function, 2, self.middleware, op)

    def _resolve(
        self,
        name: str,
        function: Handler | None,
        arguments: int,
        resolved: dict[str, Callee],
        user: ops.Instruction,
    ) -> Callee | None:
        if not callable(function):
            self._missing.setdefault(name, user)
        elif name not in resolved:
            resolved[name] = callee(function, arguments, function is _built_in(name))
        return resolved.get(name)

    def _unresolved(self, name: str) -> Diagnostic:
        program, spans = self.selection.program, self.selection.map
        address = next(at for at, op in enumerate(program.code) if op is self._missing[name])
        user = program.trace(program.place_at[address])
        problem = "is not callable" if name in self.handlers else "is missing"
        guess = did_you_mean(name, (key for key in map(str, self.handlers) if key != name))
        return Diagnostic(
            "missing_handler",
            f"the handler `{name}` {problem}: `{user}` needs it",
            spans.instructions[address] if spans else None,
            help=guess or "supply it with `--handlers` or `handlers=`",
            source=self.selection.source,
        )


def _built_in(name: str, wraps: bool = False) -> Handler | None:
    if not name.startswith(("fixir.", "mock.")):
        return None
    from .built_in import HANDLERS, MIDDLEWARE

    return (MIDDLEWARE if wraps else HANDLERS).get(name)
