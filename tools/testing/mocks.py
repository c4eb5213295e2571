"""The `mocks` of a case, which stand between the interpreter and the handlers."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from ...ir.converter import structure
from ...ir.errors import FixirError
from ...ir.instructions import Call, Wrap, imports
from ...ir.intrinsics import Failure
from ...ir.program import Program
from ...ir.text import counted, did_you_mean
from ...runtime.errors import Abort
from ...runtime.intrinsics.mocks import exception_of
from ...runtime.linker import is_intrinsic
from ...runtime.machine.code import Callee, Proceed
from ...runtime.machine.context import Context
from ...runtime.machine.locations import error_at
from ...runtime.machine.run import Run
from ...runtime.machine.watcher import Watcher
from ...runtime.values import detached
from ..nodes import place_called
from .scenario import Finding, Malformed, Written

_ENDINGS = ("returns", "raises", "suspends")


def unsupplied(*_: object) -> None:
    """Holds the place of a missing handler. `Mocks` sees to it that it is never called."""


class Mocks(Watcher):
    """A mock of an instance comes before one of its node, and that before one of the handler."""

    def __init__(self, written: Written, program: Program) -> None:
        self.fault: Finding | None = None
        self._written, self._program = written, program
        self._calls: Counter[tuple[Any, ...]] = Counter()
        self._by_name: dict[str, Written] = {}
        self._by_place: dict[int, list[tuple[dict[int, int], Written]]] = {}
        names = {name for op in program.code for name in imports(op) if not is_intrinsic(name)}
        for key, mock in written.entries():
            for reply in _replies(mock):
                if sum(ending in reply for ending in _ENDINGS) > 1:
                    raise Malformed(
                        reply, "can have only one of `returns`, `raises` and `suspends`"
                    )
            if key in names:
                self._by_name[key] = mock
            else:
                place, instances = self._node(key, mock, names)
                self._by_place.setdefault(place, []).append((instances, mock))
        for mocks in self._by_place.values():
            mocks.sort(key=lambda pair: -len(pair[0]))

    def covers(self, name: str) -> bool:
        """Tell whether no call can get through to the handler."""
        uses = zip(self._program.code, self._program.place_at, strict=True)
        return name in self._by_name or all(
            type(op) is Call
            and any(not instances for instances, _ in self._by_place.get(place, ()))
            for op, place in uses
            if name in imports(op)
        )

    def start(self, run: Run) -> None:
        run.around_calls = (self._call, *run.around_calls)
        run.around_wraps = (self._call, *run.around_wraps)

    def _node(self, key: str, mock: Written, names: Iterable[str]) -> tuple[int, dict[int, int]]:
        try:
            place, instances = place_called(self._program, key)
        except FixirError as error:
            help = did_you_mean(key, sorted(names)) or error.help
            raise Malformed(mock, "matches no handler and no node", help) from None
        own = (
            op
            for op, at in zip(self._program.code, self._program.place_at, strict=True)
            if at == place
        )
        if not any(type(op) is Call and not is_intrinsic(op.name) for op in own):
            help = "mock the handlers within it, or replace its subgraph under `subgraphs`"
            raise Malformed(mock, "matches a node that calls no handler", help)
        return place, instances

    def _mock(self, context: Context, callee: Callee) -> Written | None:
        if type(self._program.code[context.pc]) is Call:
            around = context.frame.instances().items()
            for instances, mock in self._by_place.get(context.place, ()):
                if instances.items() <= around:
                    return mock
        return self._by_name.get(callee.name)

    async def _call(
        self, context: Context, callee: Callee, given: tuple[Any, ...], proceed: Proceed
    ) -> Any:
        mock = None if is_intrinsic(callee.name) else self._mock(context, callee)
        trace = self._program.trace(context.place, context.frame.instances())
        if mock is None:
            if callee.function is unsupplied:
                message = f"`{trace}` calls `{callee.name}`, which is neither mocked nor supplied"
                raise self._failed(context, "missing_handler", message, self._written.path[:0])
            return await proceed(*given)
        replies, made = _replies(mock), self._calls[mock.path]
        self._calls[mock.path] += 1
        if isinstance(mock.value, list) and made >= len(replies):
            message = f"`{mock}` has run out at `{trace}`, after {counted(made, 'call')}"
            raise self._failed(context, "mock_exhausted", message, mock.path)
        is_middleware = (
            type(op := self._program.code[context.pc]) is Wrap and op.name == callee.name
        )
        reply = replies[made if isinstance(mock.value, list) else 0]
        return await _play(reply, context, given if is_middleware else None)

    def _failed(self, context: Context, code: str, message: str, path: Any) -> Abort:
        """No middleware may catch it."""
        error = error_at(context.run, context.frame, context.pc, None, code, message)
        self.fault = self.fault or Finding(code, message, path)
        return Abort(error)


def _replies(mock: Written) -> list[Written]:
    return mock.items() if isinstance(mock.value, list) else [mock]


async def _play(reply: Written, context: Context, wrapped: tuple[Any, ...] | None) -> Any:
    if reply["sleep_ms"]:
        await context.clock.sleep(reply["sleep_ms"].number() / 1000)
    for id, method, *arguments in detached(reply["writes"].of(list, [])):
        container = context.containers[id]
        (container.evict if method == "evict" else container.write)(*arguments)
    ends = any(ending in reply for ending in _ENDINGS)
    if wrapped is not None:
        overlays = reply["next"].of(list, [] if ends else [{}])
        outcome = await _call_next(overlays, *wrapped)
        if not ends:
            return outcome()
    if raises := reply["raises"]:
        kind = {"exception_kind": raises.value, "transient": raises.value == "TransientError"}
        raise exception_of(
            structure(raises.value if isinstance(raises.value, dict) else kind, Failure),
            "the mock raised",
        )
    if pause := reply["suspends"]:
        context.suspend(
            **(pause.value if isinstance(pause.value, dict) else {"signal_id": pause.value})
        )
    return detached(reply["returns"].value)


async def _call_next(overlays: list[Any], state: Any, call_next: Proceed) -> Callable[[], Any]:
    """Return what gives the last call's update, or raises its error."""
    update, error = None, None
    for overlay in overlays:
        try:
            update, error = await call_next({**state, **overlay} if overlay else state), None
        except Exception as raised:
            error = raised

    def outcome() -> Any:
        if error is not None:
            raise error
        return update

    return outcome
