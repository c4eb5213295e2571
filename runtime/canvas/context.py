"""The `ctx` of a canvas handler. As in the canvas, its other attributes are the node's own."""

from collections.abc import Mapping
from typing import Any, NoReturn

from ...ir.instructions import Call
from ..machine.context import Context
from ..machine.frames import Frame, Scope
from ..machine.run import Run
from ..values import State
from .containers import Access, Granted

PRIVATE = "private"
"""The key in a run's `memory` of its nodes' private states, by flat id. They change in place."""

_SEEN_BY_CLASSES = frozenset(
    {"containers", "graph_state", "step"}
    | {"context", "drain_events", "emit", "private", "record", "save_session", "suspend"}
    | {"add_metadata", "llm", "tool_call"}
    | {"correlation_id", "node_id", "node_type", "run_id", "session_id"}
)


_FREE = ("add_metadata", "context", "emit", "llm", "metadata", "report", "tool_call")
"""A node may keep its own values under these names, and then reads those back."""


class _Firing(Context):
    __slots__ = ("containers",)
    containers: Granted


class NodeContext(_Firing):
    """The `ctx` argument of a canvas handler. A name that it lacks is a key of `private`."""

    __slots__ = ()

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
        """The iterations that the outermost loop has completed, also once it has ended."""
        step: int = self._state["step"]
        return step

    @property
    def private(self) -> dict[Any, Any]:
        """A dict that is this node's own for the whole run."""
        states: dict[str, dict[Any, Any]] = self.run.memory.setdefault(PRIVATE, {})
        return states.setdefault(self.node_id, {})

    def suspend(self, *arguments: Any, **options: Any) -> NoReturn:
        """As for any handler. The signal gives this node's outputs, or more inputs to run again."""
        self.frame.pc = self.pc
        super().suspend(*arguments, **options)

    def _outermost(self, update: Mapping[str, Any]) -> State:
        return self._state | self.containers.written(self._state)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self.private.get(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FREE or not hasattr(NodeContext, name):
            _keep(self.private, name, value)
        elif name.startswith("_"):
            super().__setattr__(name, value)
        else:
            raise AttributeError(f"`ctx.{name}` is fixir's own; use `ctx.private[{name!r}]`")


def _yielding(name: str) -> property:
    own = getattr(Context, name)

    def read(context: NodeContext) -> Any:
        kept = context.run.memory.get(PRIVATE, {}).get(context.node_id, {})
        return kept[name] if name in kept else own.__get__(context)

    return property(read)


for _name in _FREE:
    setattr(NodeContext, _name, _yielding(_name))


def node_context(
    run: Run, frame: Frame, pc: int, state: State, scope: Scope, containers: Granted
) -> NodeContext:
    context: Any = _Firing(run, frame, pc, state, scope, None)
    context.containers = containers
    context.__class__ = NodeContext  # Only now does setting an attribute keep it for the node.
    return context  # type: ignore[no-any-return]


class ClassContext:
    """The `ctx` of a node class. As in the canvas, names such as `trace` and `frame` are free."""

    __slots__ = ("_context",)
    _context: NodeContext

    def __init__(self, context: NodeContext) -> None:
        object.__setattr__(self, "_context", context)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        private = self._context.private
        is_absent = name == "llm" and self._context.run.linked.options.llm is None
        if name in _SEEN_BY_CLASSES and name not in private and not is_absent:
            return getattr(self._context, name)
        return private.get(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "step":  # The canvas gives each firing the loop's count afresh.
            _keep(self._context.private, name, value)


def _keep(private: dict[Any, Any], name: str, value: Any) -> None:
    if not name.startswith("_"):  # The canvas takes such a name, but never gives it back.
        private[name] = value
