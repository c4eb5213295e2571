"""The directives that exist only to probe an engine's telemetry."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ....runtime.errors.causes import TransientError
from ....runtime.events.event import Event
from ....runtime.machine.code import Handler
from ....runtime.machine.context import Context
from ....runtime.machine.frames import Frame
from ....runtime.machine.run import Run
from ....runtime.machine.watcher import Watcher
from ....runtime.values import State, StateMap, Update


async def augment_metadata(_: StateMap, ctx: Context) -> None:
    ctx.add_metadata(ctx.config)


async def augment_metadata_from_field(state: StateMap, ctx: Context) -> None:
    """The field is the state's, or else one of the item that the instance is for."""
    fields = {**_item(ctx.frame), **state}
    ctx.add_metadata({key: fields[name] for key, name in ctx.config.items()})


async def capture_invocation_metadata_into(_: StateMap, ctx: Context) -> Update:
    return {ctx.config: dict(ctx.metadata)}


async def per_attempt_behavior(state: StateMap, ctx: Context) -> Update:
    update: Update = {}
    steps = (step for step in ctx.config if step["attempt"] == ctx.attempt_index)
    for key, value in next(steps, {}).items():
        if key == "raises":
            raise TransientError(value)
        if key in PROBES:
            update |= await PROBES[key](state, ctx.with_config(value)) or {}
    return update


async def calls_tool(_: StateMap, ctx: Context) -> Update:
    call, mock = ctx.config, ctx.config["mock_tool"]
    with ctx.tool_call(call["tool_name"], call.get("arguments"), call.get("tool_call_id")) as tool:
        if raises := mock.get("raises"):
            raise type(raises["error_type"], (Exception,), {})(raises.get("message", ""))
        tool.result = mock.get("returns")
    return {call["stores_result_in"]: tool.result} if "stores_result_in" in call else {}


PROBES: dict[str, Handler] = {
    probe.__name__: probe
    for probe in (
        augment_metadata,
        augment_metadata_from_field,
        capture_invocation_metadata_into,
        per_attempt_behavior,
        calls_tool,
    )
} | {"augment_metadata_from_outer_item": augment_metadata_from_field}


class Accumulator:
    """An observer that nodes can query. It keeps each run's events until one drops them."""

    def __init__(self) -> None:
        self._buckets: dict[str, dict[str, str]] = defaultdict(dict)
        self.handlers: dict[str, Handler] = {
            "capture_queryable_observer_read_into": self._read,
            "then_drop_for_current_invocation": self._drop,
            "then_assert_bucket_absent_into": self._is_absent,
        }

    def __call__(self, event: Event) -> None:
        bucket = self._buckets[event.run_id]
        bucket[f"{event.run_id}/{len(bucket)}"] = repr(event)

    async def _read(self, _: StateMap, ctx: Context) -> Update:
        await ctx.drain_events()
        bucket = self._buckets[ctx.run_id]
        read = len(bucket) if ctx.config["method"] == "get_count" else dict(bucket)
        return {ctx.config["state_field"]: read}

    async def _drop(self, _: StateMap, ctx: Context) -> None:
        del self._buckets[ctx.run_id]

    async def _is_absent(self, _: StateMap, ctx: Context) -> Update:
        return {ctx.config: ctx.run_id not in self._buckets}


class ImpliedInputs(Watcher):
    """Fills in a field that a subgraph fans out over, but neither declares nor is given.

    The suite means that of the instance's item, or else that of the graph around it.
    """

    def start(self, run: Run) -> None:
        self._program = run.program

    def enter(self, frame: Frame, state: State) -> None:
        around, program = {**frame.outer, **_item(frame)}, self._program
        names = (field.name for field in frame.schema.declared.fields)
        if implied := {
            name: around[name] for name in names if name in around.keys() - state.keys()
        }:
            nodes = (at for at, place in enumerate(program.places) if place.parent == frame.place)
            frame.resume_at = min(program.starts[node] for node in nodes), state | implied


def _item(frame: Frame) -> Mapping[str, Any]:
    instance = frame.instance()
    return instance.item if instance and isinstance(instance.item, Mapping) else {}
