"""Resolves every import, reducer and expression of a program, once.

Intrinsics and canvas graphs are imported by the first program that has any.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import compress, repeat
from operator import is_not
from typing import TYPE_CHECKING, Any

from attrs import evolve

from ..ir import instructions as ops
from ..ir.bundle import Bundle, Selection
from ..ir.collector import collector_paused
from ..ir.diagnostics import Diagnostic
from ..ir.expressions import Expr
from ..ir.text import did_you_mean
from .errors import LinkError
from .machine import code
from .machine.boundaries import specialize_boundaries
from .machine.code import (
    FALLBACK,
    Callee,
    Handler,
    Interceptor,
    Linked,
    LinkOptions,
    Operation,
    callee,
)
from .machine.context import NAME_A_MODEL
from .state.expressions import Evaluate, link_expression
from .state.schema import LinkedSchema
from .values import ATOMS, Lend, State, Update

if TYPE_CHECKING:
    from .interceptors.classes import Classes

Ports = Mapping[str, Mapping[str, Any]]


def link_program(
    bundle: Bundle, selection: Selection, handlers: Mapping[str, Handler], options: LinkOptions
) -> Linked:
    """Raises `LinkError` with all that is missing."""
    given, ports = handlers, {}
    if options.llm is not None and FALLBACK not in handlers:
        handlers = {**options.llm.handlers, **handlers}
    linker = _Linker(selection, handlers, options)
    with collector_paused():
        if selection.program.dialect == "canvas":
            from .canvas.linker import LinkedCanvas

            canvas = LinkedCanvas(selection.program, handlers, options.ports, linker.canvas_node)
            linked, initial_state, outputs = canvas.code, canvas.initial_state, canvas.outputs
            ports = canvas.ports
        else:
            linked, initial_state, outputs = linker.fixture(), linker.initial_state, _outputs
    if linker.missing:
        raise LinkError(linker.missing, map(linker.unresolved, linker.missing))
    around: tuple[Interceptor, ...] = ()
    if options.copy == "check":
        from .interceptors.mutation import check_mutation

        around = (check_mutation,)
    classes = _classes(selection, options.types) if options.types else None
    around += (classes.intercept,) if classes else ()
    return Linked(
        bundle=bundle,
        selection=selection,
        options=options,
        handlers=given,
        code=linked,
        place_at=selection.program.place_at,
        schemas=linker.schemas,
        callees=linker.callees,
        middleware=linker.middleware,
        needs_loop=linker.needs_loop or any(each.waits for each in linker.callees.values()),
        waits=linker.needs_loop and selection.program.waits,
        initial_state=initial_state,
        outputs=outputs,
        ports=ports,
        around_calls=around,
        around_wraps=around,
        classes=classes,
    )


def _classes(selection: Selection, types: Mapping[str, type]) -> "Classes":
    from .interceptors.classes import Classes

    classes = Classes(selection.program, types)
    if misfits := list(classes.misfits()):
        raise LinkError((), (Diagnostic("type_misfit", text, help=help) for text, help in misfits))
    return classes


def by_name(handlers: Mapping[str, Handler] | Iterable[Any]) -> dict[str, Handler]:
    """Handlers come by name or in pairs, except that a canvas node class has a name of its own."""
    if isinstance(handlers, Mapping):
        return dict(handlers)
    listed: Iterable[Any] = handlers
    return dict((each.node_type, each) if hasattr(each, "node_type") else each for each in listed)


def _outputs(state: State, lend: Lend) -> tuple[State, dict[str, Any]]:
    outputs = state.copy()
    for name, value in state.items():
        if type(value) not in ATOMS:
            outputs[name] = lend(value)
    return outputs, {}


_MISSING = Callee("", NotImplemented, False, False, False)
"""Holds a missing handler's place until all are known, and linking fails."""


class _Linker:
    def __init__(
        self, selection: Selection, handlers: Mapping[str, Handler], options: LinkOptions
    ) -> None:
        self.selection = selection
        self.handlers = handlers
        self.limits, copy = options.limits, options.copy is True
        self.schemas = [LinkedSchema(each, self.limits, copy) for each in selection.program.schemas]
        self.callees: dict[str, Callee] = {}
        self.middleware: dict[str, Callee] = {}
        self.missing: dict[str, ops.Instruction] = {}
        self.needs_loop = False

    def initial_state(self, given: Mapping[str, Any] | None) -> State:
        if given is None:
            given = self.selection.case.scenario.get("initial_state", {})
        return self.schemas[0].create(given)

    def fixture(self) -> list[Operation]:
        program = self.selection.program.code
        distinct = dict(zip(map(id, program), program, strict=True))
        uncommitted = map(is_not, map(type, program[1:]), repeat(ops.Commit))
        held = set(map(id, compress(program, uncommitted)))
        linked = {key: self._link(op, key in held) for key, op in distinct.items()}
        self.needs_loop = any(
            type(op) in (ops.Wrap, ops.FanOut, ops.Fork) for op in distinct.values()
        )
        operations = list(map(linked.__getitem__, map(id, program)))
        if any(type(op) is ops.Leave for op in distinct.values()):
            specialize_boundaries(self.selection.program, operations, self.schemas)
        return operations

    def canvas_node(self, call: ops.Call, function: Handler | None) -> Callee:
        return self._resolve(call.name, function, 1, self.callees, call)

    def _link(self, op: ops.Instruction, is_held: bool) -> Operation:
        match op:
            case ops.Call():
                resolved = self._configured(self._handler(op.name, op), op)
                is_direct = not resolved.wants_context and not is_held
                return code.Call(resolved, resolved.function if is_direct else None, is_held)
            case ops.Commit():
                arms = tuple((self._expression(arm.test), arm.target) for arm in op.arms)
                return code.Commit(arms, op.otherwise)
            case ops.Update():
                values = op.values
                return code.Compute(lambda _: values)
            case ops.Compute():
                return code.Compute(self._computation(op))
            case ops.Enter():
                return code.Enter(self.schemas[op.schema], op.inputs)
            case ops.Wrap():
                for name in op.uses:
                    self._handler(name, op)
                return code.Wrap(self._configured(self._middleware(op), op), op.end)
            case ops.FanOut():
                size = self._optional(op.items or op.count)
                assert size is not None
                return code.FanOut(
                    op, self.schemas[op.schema], size, self._optional(op.concurrency)
                )
            case ops.Fork():
                schemas = (
                    None if b.schema is None else self.schemas[b.schema] for b in op.branches
                )
                guards = (self._optional(branch.when) for branch in op.branches)
                return code.Fork(op, tuple(schemas), tuple(guards))
            case ops.Trap():
                return code.Trap(op, self._optional(op.value))
            case ops.Leave():
                return code.Leave(op.outputs)
            case ops.Return() | ops.Halt():
                return op
        raise AssertionError(f"the verifier admits no {op} in a fixture's program")

    def _expression(self, expr: Expr) -> Evaluate:
        return link_expression(expr, self.limits)

    def _optional(self, expr: Expr | None) -> Evaluate | None:
        return self._expression(expr) if expr else None

    def _computation(self, op: ops.Compute) -> Evaluate:
        formulas = [(name, self._expression(expr)) for name, expr in op.values.items()]
        if len(formulas) == 1:  # As at the end of most fan-out instances.
            [(only, formula)] = formulas
            return lambda state: {only: formula(state)}

        def compute(state: State) -> Update:
            update = {}
            for name, evaluate in formulas:
                update[name] = evaluate(state)
            return update

        return compute

    def _handler(self, name: str, user: ops.Instruction) -> Callee:
        function = self.handlers.get(name, _intrinsic(name) or self.handlers.get(FALLBACK))
        return self._resolve(name, function, 1, self.callees, user)

    def _middleware(self, op: ops.Wrap) -> Callee:
        function = self.handlers.get(op.name, _intrinsic(op.name, wraps=True))
        return self._resolve(op.name, function, 2, self.middleware, op)

    def _configured(self, resolved: Callee, op: ops.Call | ops.Wrap) -> Callee:
        """Bind an intrinsic to its configuration. The host's handlers read `ctx.config`."""
        if resolved.function is not _intrinsic(op.name, type(op) is ops.Wrap):
            return resolved
        from ..ir.intrinsics import configuration

        try:
            return evolve(resolved, function=partial(resolved.function, config=configuration(op)))
        except ValueError as error:
            raise LinkError((), [self._at(op, "ir_malformed", str(error))]) from None

    def _resolve(
        self,
        name: str,
        function: Handler | None,
        arguments: int,
        resolved: dict[str, Callee],
        user: ops.Instruction,
    ) -> Callee:
        if not callable(function):
            self.missing.setdefault(name, user)
        elif name not in resolved:
            resolved[name] = callee(
                function, arguments, function is _intrinsic(name, arguments > 1), name
            )
        return resolved.get(name, _MISSING)

    def unresolved(self, name: str) -> Diagnostic:
        problem = "is not callable" if name in self.handlers else "is missing"
        guess = did_you_mean(name, (key for key in map(str, self.handlers) if key != name))
        help = guess or "supply it with `--handlers` or `handlers=`"
        if name in ("calls_llm", "llmCall"):
            help = f"it calls a model: {NAME_A_MODEL}"
        fault = f"the handler `{name}` {problem}"
        return self._at(self.missing[name], "missing_handler", fault, help)

    def _at(self, user: object, code: str, fault: str, help: str | None = None) -> Diagnostic:
        program, spans = self.selection.program, self.selection.map
        address = next(at for at, op in enumerate(program.code) if op is user)
        message = f"{fault}: `{program.trace(program.place_at[address])}` needs it"
        span = spans.instructions[address] if spans else None
        return Diagnostic(code, message, span, help=help, source=self.selection.source)


def is_intrinsic(name: str) -> bool:
    return bool(_intrinsic(name) or _intrinsic(name, wraps=True))


def _intrinsic(name: str, wraps: bool = False) -> Handler | None:
    if not name.startswith(("fixir.", "mock.")):
        return None
    from .intrinsics.table import HANDLERS, MIDDLEWARE

    return (MIDDLEWARE if wraps else HANDLERS).get(name)
