"""Calls the handler of a canvas node."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from attrs import frozen

from ...ir.instructions import Container
from ...ir.text import brief
from ...ir.types import kind_of
from ..errors import Fault
from ..machine.calls import call
from ..machine.code import Callee
from ..machine.coroutines import awaited
from ..machine.frames import Frame, Scope
from ..machine.run import Run
from ..machine.suspension import Suspend
from ..values import State, Update, detached
from .containers import Granted
from .context import node_context
from .guards import latest, writable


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
        granted = None
        if (
            callee.wants_context
            or run.around_calls
            or (callee.blocking and frame.strand.concurrent)
        ):
            granted = Granted(self.node, self.containers, state)
            context = node_context(run, frame, pc, state, scope, granted)
            try:
                result = await call(callee, context, inputs)
            except Suspend as suspension:
                suspension.update = granted.written(state)
                raise
        elif type(result := callee.function(inputs)) is not dict:
            result = await awaited(result, run.has_loop)
        outputs = _outputs(result)
        if not self.may_return_error and (error := outputs.get("error")):
            help = "if `error` is an ordinary output, wire it or declare it in `outputs`"
            shown = error if isinstance(error, str) else brief(error)
            raise Fault("node_exception", f"the node returned an error: {shown}", help)
        if granted:
            state = writable(run, state)
            for access in granted.values():
                access.land(state, run.hooks is not None, partial(latest, run, state))
        return state, outputs


def _outputs(result: Any) -> Update:
    if result is None:
        return {}
    if type(result) is not dict and not isinstance(result, Mapping):
        children = result if isinstance(result, list) else ()
        if hasattr(result, "specs") or any(hasattr(child, "node_type") for child in children):
            message = (
                "the node returned a list of child calls, and fixir runs only those in the graph"
            )
            help = "wire the children as nodes, or call them from within `forward`"
            raise Fault("state_validation_error", message, help)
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
