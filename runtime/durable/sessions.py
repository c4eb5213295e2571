"""Sessions: the part of the outermost state that lasts from one run to the next."""

from collections.abc import Iterable, Mapping
from time import time
from typing import Any

from attrs import field, frozen

from ...ir.text import did_you_mean
from ...ir.types import Reducer
from ..errors import Fault, RunError
from ..errors.causes import category_of
from ..machine.coroutines import awaited, without_loop
from ..machine.run import Run
from ..machine.watcher import Hold
from ..values import State, detached, settled
from .errors import caused_by, help_of, reason_of
from .journal.entries import SESSION_SAVED
from .journal.progress import Progress, SessionSave
from .journal.recorder import Recorder
from .rebase import marks, rebased, resolved
from .resume.migrations import Migration, declared, migrated, registered, shortest_chain
from .stores.access import Access
from .stores.protocol import SessionRecord, SessionStore

_LOAD_FAILED = "session_load_failed"


def _names(given: Iterable[str] | None) -> tuple[str, ...] | None:
    return None if given is None else (given,) if isinstance(given, str) else tuple(given)


def _migrations(given: Iterable[Migration] | None) -> tuple[Migration, ...] | None:
    return None if given is None else registered(given, "session")


@frozen
class Sessions:
    """How sessions are kept. What is left as None comes from the run's store, or from the source.

    Only `fields` persist, if any are named. Without `auto_save`, only `ctx.save_session` saves.
    """

    store: SessionStore | None = None
    fields: tuple[str, ...] | None = field(default=None, converter=_names)
    auto_save: bool | None = None
    migrations: tuple[Migration, ...] | None = field(default=None, converter=_migrations)


class Session:
    """The session of one run. `base` is what the run has last read from it or written to it.

    A first invocation replaces the session, as the spec has it. Once the run is resumed, other runs
    may have come between, so it writes only what it has changed since `base`.
    """

    def __init__(self, run: Run, session_id: str, store: Access, options: Sessions) -> None:
        auto_save, fields = _settings(run.linked.selection.case.scenario)
        self.auto_save = auto_save if options.auto_save is None else options.auto_save
        self.base: State | None = None
        self.recorder: Recorder | None = None
        self._doubt: SessionSave | None = None
        self._id = session_id
        self._store = store
        self._run = run
        self._schema = run.linked.schemas[0]
        self._migrations = options.migrations
        self._fields = fields if options.fields is None else options.fields
        self._is_with_runs = options.store is None
        self._reducers = self._declared()
        for name in self._fields or ():
            if name not in self._reducers and not self._schema.declared.open:
                message = f"the session keeps `{name}`, and the state has no such field"
                raise RunError(_LOAD_FAILED, message, help=did_you_mean(name, self._reducers))

    async def initial_state(self, given: Mapping[str, Any] | None) -> tuple[State, State]:
        """Return the state to start from, and what the session has given to it."""
        kept = await self._load()
        state = self.start(self._run, kept, given)
        self.base = self.lasting(state if given is None else self._defaults()) | kept
        return state, kept

    def take_up(self, progress: Progress, was_saved: bool) -> None:
        """A store of format 1 has no base, but a run that suspended had just saved its session."""
        self.base, self._doubt = progress.session, progress.session_save
        if (
            self.base is None
            and was_saved
            and self.auto_save
            and self._run.program.dialect == "fixture"
        ):
            self.base = progress.session = self.lasting(progress.root.state or {})

    async def save(self, state: State) -> None:
        if not self._run.resumed or self.base is None:
            await self._write(own := self.lasting(state), own)
            return
        claim = f"session {self._id}"
        if self._is_with_runs:
            await self._store.wait_for_claim(claim, self._store.is_inline)
        try:
            own, held = self.lasting(state), await self._load()
            base = resolved(self.base, self._doubt, held) if self._doubt else self.base
            await self._write(own, rebased(base, detached(own), held, self._reducers))
        finally:
            if self._is_with_runs:
                await self._store.release(claim)

    def save_from_node(self, state: State) -> Hold:
        """Save at once if the stores are called in line, and else return what will save."""

        async def save() -> None:
            try:
                await self.save(state)
            except Exception as error:
                message = f"the session cannot be saved: {reason_of(error)}"
                raise Fault(failure_category(error), message, help_of(error)) from error

        is_inline = self._store.is_inline and (not self.recorder or self.recorder.writer.is_inline)
        return without_loop(save()) if is_inline and self._run.host.is_on_loop() else save()

    @staticmethod
    def start(run: Run, kept: State, given: Mapping[str, Any] | None) -> State:
        """The session overlays the defaults, and the input then updates it through the reducers."""
        linked, schema = run.linked, run.linked.schemas[0]
        if not kept or not isinstance(given, Mapping | None):
            return linked.initial_state(given)
        if given is None:
            return schema.create(
                {**linked.selection.case.scenario.get("initial_state", {}), **kept}
            )
        update = {name: value for name, value in given.items() if name in kept}
        return schema.merge(schema.create({**given, **kept}), update)

    def lasting(self, state: State) -> State:
        if self._fields is None:
            return state
        return {name: state[name] for name in self._fields if name in state}

    def _declared(self) -> dict[str, Reducer]:
        return {each.name: each.reducer for each in self._schema.declared.fields}

    def _defaults(self) -> State:
        return self._schema.project((), {}, self._schema)

    def _admitted(self, fields: State) -> State:
        return self._schema.overlay({}, self.lasting(fields))

    async def _write(self, own: State, written: State) -> None:
        """The run's journal hears of it first, so that no crash can make it add its items twice."""
        record = SessionRecord(self._id, detached(written), self._schema.declared.version, time())
        if recorder := self.recorder:
            await awaited(recorder.announce_session_save(own, marks(record.state, self._reducers)))
        await self._store.call("save_session", record)
        self.base, self._doubt = {name: settled(value) for name, value in own.items()}, None
        if recorder:
            recorder.writer.pending.append(SESSION_SAVED)

    async def _load(self) -> State:
        try:
            record = await self._store.call("load_session", self._id)
        except Exception as error:
            raise caused_by(error, _LOAD_FAILED, f"session `{self._id}` cannot be read") from error
        if record is None:
            return {}
        state, version, linked = record.state, self._schema.declared.version, self._run.linked
        if record.schema_version != version:
            known = self._migrations
            if known is None:
                known = declared(linked, "session")
            chain = shortest_chain(known, record.schema_version, version, "session")
            state = migrated(state, chain, linked, "session")
        try:
            return self._admitted(state)
        except Fault as fault:
            message = f"session `{self._id}` does not fit the program: {fault}"
            raise RunError(_LOAD_FAILED, message, details=fault.details) from None


def failure_category(error: Exception, otherwise: str = "session_save_failed") -> str:
    """A store's own word that another writer came first reaches the host as it is."""
    conflict = "session_write_conflict"
    return conflict if conflict in (category_of(error), getattr(error, "code", None)) else otherwise


def _settings(scenario: Mapping[str, Any]) -> tuple[bool, tuple[str, ...] | None]:
    """Return `auto_save` and the lasting fields, as the source gives them."""
    match scenario.get("auto_save", True), scenario.get("session_state"):
        case bool(auto_save), None:
            return auto_save, None
        case bool(auto_save), {"fields": list(names) | dict(names)}:
            return auto_save, tuple(map(str, names))
    message = "`auto_save` must be true or false, and `session_state` must list its `fields`"
    raise RunError("fixture_schema_invalid", message)
