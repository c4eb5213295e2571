"""The stores of a case and their migrations: real ones, seeded as it says, and watched."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import wraps
from tempfile import TemporaryDirectory
from typing import Any, cast

from ....runtime.durable.records import read_record, write_record
from ....runtime.durable.resume.migrations import Migration
from ....runtime.durable.stores.memory import MemoryStore
from ....runtime.durable.stores.protocol import RunSummary, SessionRecord, Store
from ....runtime.flow import Flow
from ....runtime.machine.code import Handler
from ....runtime.values import State
from ..evidence import Invocation
from ..matchers import Fields, Forms
from ..scenario import Malformed, Unsupported, Written


class Checkpoints:
    """Stands before a store. After a crash it lets nothing more be written, as if it were dead."""

    instant = True  # In virtual time, a call on a thread would lose every race with a timer.

    def __init__(self, store: Store, flow: Flow, runs: list[Invocation], logged: bool) -> None:
        self._store, self._flow, self._runs, self._logged = store, flow, runs, logged

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return cast(Callable[..., Any], getattr(self._store, name))

    def write(self, summary: RunSummary, snapshot: bytes | None = None) -> None:
        if not self._runs[-1].crashed:
            self._store.write(summary, snapshot)

    def append(self, run_id: str, entry: bytes) -> None:
        run = self._runs[-1]
        if not run.crashed:
            self._store.append(run_id, entry)
            run.storage.save_count += 1
            if self._logged:  # Reading a record back costs far more than saving it.
                run.storage.saves += filter(None, [self.record(run_id)])

    def seed(self, record: Written) -> str:
        try:
            return write_record(self._flow, self._store, record.mapping())
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            lack = f"needs {error}" if isinstance(error, KeyError) else f"is malformed: {error}"
            raise Malformed(record, lack.replace("'", "`")) from None

    def record(self, run_id: str | None) -> Fields | None:
        record = read_record(self._flow, self._store, run_id) if run_id else None
        if record is None:
            return None
        positions, parents = _all(record["completed_positions"]), record["parent_states"]
        fan_outs = list(map(_progress, record["fan_out_progress"] or ()))
        by_name = Fields({entry["fan_out_node_name"]: entry for entry in reversed(fan_outs)})
        program = self._flow.linked.selection.program
        names = {place.name for place in program.places if place.kind == "fan_out"}
        outermost = {field.name for field in program.schemas[0].fields}
        return Fields(
            record
            | {
                "record_type": "suspended" if record["status"] == "suspended" else "checkpointed",
                "completed_positions": positions,
                "after_node": positions[-1]["node_name"] if positions else None,
                "parent_states_outermost_first": bool(parents) and parents[0].keys() == outermost,
                "fan_out_progress": Forms(by_name or None, fan_outs, by_name),
                "fan_out_node_in_completed_positions": any(
                    position["node_name"] in (by_name or names) for position in positions
                ),
            }
        )


class SessionLog(MemoryStore):
    """A store that notes each load and save with the latest of `runs`."""

    instant = True

    def __init__(self, scenario: Written, version: str, runs: list[Invocation]) -> None:
        super().__init__()
        self._runs = runs
        if scenario["session_store"].value != "in_memory":
            raise Unsupported("a `session_store` other than `in_memory`")
        if seeded := scenario["seeded_session"]:
            owner = seeded["session_id"] or runs[-1].step.setting("session_id")
            version = seeded["schema_version"].of(str, version)
            super().save_session(SessionRecord(owner.of(str), seeded["state"].mapping(), version))

    def load_session(self, session_id: str) -> SessionRecord | None:
        self._runs[-1].storage.session_loads.append(self.peek(session_id))
        return super().load_session(session_id)

    def save_session(self, record: SessionRecord) -> None:
        super().save_session(record)
        self._runs[-1].storage.session_saves += filter(None, [self.peek(record.session_id)])

    def peek(self, session_id: str) -> Fields | None:
        record = super().load_session(session_id)
        names = ("session_id", "state", "schema_version")
        return Fields({name: getattr(record, name) for name in names}) if record else None


def open_store(checkpointer: Written, cleanup: ExitStack) -> tuple[Store, int]:
    """Return a new store of that kind, and how many saves within a fan-out make one write."""
    options = checkpointer if isinstance(checkpointer.value, dict) else Written({})
    flush_every = options["fan_out_internal_save_batching"]["flush_every"].of(int, 1)
    if "sqlite" not in (checkpointer.value, options["kind"].value):
        return MemoryStore(), flush_every
    from ....runtime.durable.stores.sqlite import SQLiteStore

    folder = cleanup.enter_context(TemporaryDirectory(prefix="fixir-"))
    return cleanup.enter_context(SQLiteStore(os.path.join(folder, "runs.db"))), flush_every


def _progress(entry: dict[str, Any]) -> Fields:
    instances = (
        instance | {"completed_inner_positions": _all(instance["completed_inner_positions"])}
        for instance in entry["instances"]
    )
    lineage = _all(entry["enclosing_fan_out_lineage"])
    return Fields(entry | {"instances": _all(instances), "enclosing_fan_out_lineage": lineage})


def _all(entries: Any) -> list[Fields]:
    return list(map(Fields, entries))


FORBIDDEN = "should_not_run"


def _adding(field: str, value: str) -> Callable[[State], State]:
    return lambda state: {field: value} | state


def _raises_keyerror(_: State) -> State:
    raise KeyError("as the fixture tells it to")


_MOCKS: dict[str, Callable[[State], State]] = {
    "add_new_field_default": _adding("new_field", "v2_default"),
    "add_v2_field": _adding("v2_field", "v2_default"),
    "add_v3_field": _adding("v3_field", "v3_default"),
    "add_ten_to_value": lambda state: state | {"value": state["value"] + 10},
    "multiply_value_by_two": lambda state: state | {"value": state["value"] * 2},
    "raises_keyerror": _raises_keyerror,
    **dict.fromkeys(("identity_passthrough", "irrelevant", FORBIDDEN), lambda state: state),
}


def migrations(
    declared: Written, handlers: Mapping[str, Handler], runs: list[Invocation]
) -> list[Migration]:
    """Each notes its calls with the latest of `runs`."""

    def migration(entry: Written) -> Migration:
        start, goal, name = (
            entry[key].of(str) for key in ("from_version", "to_version", "migrate")
        )
        function = handlers.get(name, _MOCKS.get(name))
        if function is None:
            raise Unsupported(f"the migration `{name}`")

        @wraps(function)
        def noted(*arguments: Any) -> Any:
            runs[-1].storage.migrations.append(entry)
            return function(*arguments)

        return Migration(start, goal, noted)

    return list(map(migration, declared.items()))
