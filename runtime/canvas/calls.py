"""Calls the handler of a canvas node."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

from attrs import frozen

from ...ir.instructions import Call, Container
from ...ir.text import brief
from ...ir.types import kind_of
from ..errors import Abort, Fault
from ..machine.code import Callee
from ..machine.context import Context
from ..machine.coroutines import awaited
from ..machine.frames import Frame, Scope
from ..machine.locations import error_at
from ..machine.run import Run
from ..values import State, Update, detached
from .containers import Access, Granted
from .guards import latest, step_of, writable


class NodeContext(Context):
    """The `ctx` argument of a canvas handler."""

    __slots__ = ("containers",)
    containers: Granted

    @property
    def graph_state(self) -> Access | None:
        """The container `graph_state`, if this node has a grant for it."""
        return self.containers.get("graph_state")

    @property
    def node_type(self) -> str:
        call = self.run.program.code[self.pc]
        assert isinstance(call, Call)
        return call.name

    @property
    def step(self) -> int:
        """The iterations that the outermost loop around this node has completed."""
        return step_of(self._state)

    @property
    def private(self) -> dict[Any, Any]:
        """A dict that is this node's own for the whole run."""
        private: dict[Any, Any] = self.run.memory.setdefault(("private", self.place), {})
        return private

    def suspend(self, *arguments: Any, **options: Any) -> NoReturn:
        category, message = "suspension_in_unsupported_context", "a canvas run cannot suspend"
        raise Abort(error_at(self.run, self.frame, self.pc, self._state, category, message))


@frozen
class NodeCall:
    """`may_return_error` says that `error` is one of the node's outputs, and so no failure."""

    callee: Callee
    node: str
    containers: Sequence[Container]
    may_return_error: bool

    async def __call__(
        self, run: Run, frame: Frame, pc: int, state: State, scope: Scope
    ) -> tuple[State, Update]:
        callee, inputs = self.callee, detached(state["inputs"])
        if callee.wants_context:
            context = NodeContext(run, frame, pc, state, scope, None)
            context.containers = Granted(self.node, self.containers, state)
            arguments: tuple[Any, ...] = inputs, context
        else:
            arguments = (inputs,)
        if callee.blocking and frame.strand.concurrent:
            result = await run.host.in_thread(callee.function, *arguments)
        else:
            result = callee.function(*arguments)
        if type(result) is not dict:
            result = await awaited(result, run.has_loop)
        outputs = _outputs(result)
        if not self.may_return_error and (error := outputs.get("error")):
            help = "if `error` is an ordinary output, wire it or declare it in `outputs`"
            shown = error if isinstance(error, str) else brief(error)
            raise Fault("node_exception", f"the node returned an error: {shown}", help)
        if callee.wants_context and self.containers:
            state = writable(run, state)
            for access in context.containers.values():
                access.land(state, run.hooks is not None, partial(latest, run, state))
        return state, outputs


def _outputs(result: Any) -> Update:
    if result is None:
        return {}
    if type(result) is not dict and not isinstance(result, Mapping):
        message = f"a handler must return values by port, not {kind_of(result)} {brief(result)}"
        raise Fault("state_validation_error", message)
    return copied(result)


def copied(values: Mapping[str, Any]) -> Update:
    try:
        copy: Update = detached(values)
    except RecursionError:
        message = "a port's value contains itself, or is nested too deeply"
        raise Fault("state_validation_error", message) from None
    return copy
