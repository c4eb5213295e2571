"""What a handler or a middleware can ask about its call."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NoReturn

from ...ir.instructions import Wrap
from ..errors import Abort, Fault, RunError
from ..metadata import Metadata, checked_metadata
from ..values import State, Update, detached
from .clock import Clock
from .code import intercepted
from .coroutines import awaited
from .frames import Frame, Scope, metadata_at
from .hooks import tell
from .locations import Position, error_at
from .run import DrainSummary, Run
from .suspension import Descriptor, Suspend

if TYPE_CHECKING:  # Most runs report nothing, and start sooner without these.
    from ..reports import Report, ToolRun

NAME_A_MODEL = "name one with `--llm URL --model NAME`, or `llm=fixir.LLM(...)`"
_UNREAD: Any = object()


class Context(Position):
    """The `ctx` argument."""

    __slots__ = ("_config", "_pending", "_scope", "_state", "frame", "pc", "place", "run")

    def __init__(
        self,
        run: Run,
        frame: Frame,
        pc: int,
        state: State,
        scope: Scope,
        pending: Update | None,
        config: Any = _UNREAD,
    ) -> None:
        self.run = run
        self.frame = frame
        self.pc = pc
        self.place = run.program.place_at[pc]
        self._state = state
        self._scope = scope
        self._pending = pending
        self._config = config

    @property
    def config(self) -> Any:
        """This call's own copy of the node's `with`, or of the directive's value."""
        if self._config is _UNREAD:
            self._config = detached(getattr(self.run.program.code[self.pc], "config", None))
        return self._config

    @property
    def containers(self) -> Mapping[str, Any]:
        """The containers that this node has a grant for, by id. Only a canvas node has any."""
        return {}

    @property
    def correlation_id(self) -> str:
        return self.run.correlation_id

    @property
    def session_id(self) -> str | None:
        return self.run.session_id

    @property
    def attempt_index(self) -> int:
        """The attempt of the innermost retry around this node, from 0."""
        return self._scope.attempt

    @property
    def clock(self) -> Clock:
        return self.run.clock

    @property
    def context(self) -> Any:
        """What the run was given as `context=`."""
        return self.run.host.context

    def emit(self, value: Any) -> None:
        """Put a copy of `value` in the run's stream at once. It works from any thread."""
        run, hooks = self.run, self.run.hooks
        if hooks is not None and hooks.emit and not run.has_ended:
            run.host.on_loop(partial(tell, hooks.emit, self.frame, self.place, detached(value)))

    @property
    def llm(self) -> Any:
        """The flow's model client."""
        if (llm := self.run.linked.options.llm) is None:
            raise Fault(
                "missing_llm", "`ctx.llm` needs a model, and the flow has none", NAME_A_MODEL
            )
        return llm.client(self)

    @property
    def metadata(self) -> Metadata:
        """What the run was given as `metadata=`, and what handlers have added in this scope."""
        return MappingProxyType(detached(metadata_at(self.frame, self.run.metadata)))

    def add_metadata(self, entries: Metadata | None = None, /, **more: Any) -> None:
        """Label the spans and log records of this instance or branch, from now on."""
        from ..reports import MetadataChange

        added = checked_metadata({**(entries or {}), **more})
        self.frame.strand.metadata = {**metadata_at(self.frame, self.run.metadata), **added}
        Context.report(self, MetadataChange(added))

    def tool_call(
        self, name: str, arguments: Any = None, tool_call_id: str | None = None
    ) -> AbstractContextManager["ToolRun"]:
        """Give a `with` block a span and an event. The block sets `result` on what it is given."""
        from ..reports import ToolRun, tool_run

        use = ToolRun(name, detached(arguments), tool_call_id)
        return tool_run(use, partial(Context.report, self))

    def report(self, report: "Report") -> None:
        run, hooks = self.run, self.run.hooks
        if hooks is not None and hooks.report and not run.has_ended:
            from ..reports import Reported

            in_middleware = type(run.program.code[self.pc]) is Wrap
            metadata = metadata_at(self.frame, run.metadata)
            fact = Reported(report, self.attempt_index, in_middleware, self._state, metadata)
            run.host.on_loop(partial(tell, hooks.report, self.frame, self.place, fact))

    def record(self, channel: str, value: Any) -> None:
        """Add `value` to `result.records[channel]`, outside the state."""
        self.run.records.setdefault(channel, []).append(value)

    def suspend(
        self,
        signal_id: str,
        metadata: Any = None,
        *,
        mark_node_completed: bool = True,
        accepts: Iterable[str] | None = None,
    ) -> NoReturn:
        """Pause the run until it is resumed with a signal. This raises, and so never returns.

        The run goes on after this node, or with this node again if not `mark_node_completed`.
        If `accepts` names fields, the signal may set only those.
        """
        if self.run.has_ended:
            raise RunError(
                "suspension_in_unsupported_context", "cannot suspend a run that has ended"
            )
        in_middleware = type(self.run.program.code[self.pc]) is Wrap
        if in_middleware or self.frame.strand.collecting:
            where = "from middleware" if in_middleware else "under `error_policy: collect`"
            help = None if in_middleware else "let the members wait, with `on_suspend: wait`"
            category, message = "suspension_in_unsupported_context", f"cannot suspend {where}"
            raise Abort(
                error_at(self.run, self.frame, self.pc, self._state, category, message, help)
            )
        plain = self.run.linked.plain(metadata)
        descriptor, update = Descriptor(signal_id, detached(plain)), self._pending or {}
        if accepts is not None:
            accepts = (accepts,) if isinstance(accepts, str) else tuple(map(str, accepts))
        where_from = self.frame, self.place, self._state, update, self.attempt_index
        raise Suspend(descriptor, mark_node_completed, *where_from, accepts)

    def save_session(self, update: Mapping[str, Any] | None = None) -> None:
        """Save the session now, if there is one, as it will be once `update` is merged.

        A session is the outermost graph's state, so within a subgraph `update` has no part in it.
        """
        save = self.run.host.save_session
        if save is not None and (saving := save(self._outermost(update or {}))) is not None:
            self.run.host.wait_for(saving, self.frame.strand)

    def _outermost(self, update: Mapping[str, Any]) -> State:
        if frames := self.frame.lineage():
            return frames[0].outer
        schema = self.frame.schema
        return schema.merge(
            self._state, schema.combine(self._pending or {}, self.run.linked.plain(dict(update)))
        )

    async def drain_events(self, timeout: float | None = None) -> DrainSummary:
        """Wait until observers have had the events that this run has emitted so far."""
        return await self.run.host.drain_events(timeout)

    async def call_back(self, handler: str, *arguments: Any) -> Any:
        """Call one of the imports that this middleware `uses`."""
        callee = self.run.linked.callees[handler]

        async def proceed(*arguments: Any) -> Any:
            return await awaited(callee.function(*arguments))

        return await intercepted(self.run.around_calls, self, callee, proceed, *arguments)

    def with_config(self, config: Any) -> "Context":
        return Context(self.run, self.frame, self.pc, self._state, self._scope, None, config)

    def __repr__(self) -> str:
        return f"<Context at {self.trace}>"
