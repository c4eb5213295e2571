"""Sessions: the part of the outermost state that lasts from one run to the next."""

from collections.abc import Awaitable, Iterable, Mapping
from time import time
from typing import Any

from attrs import field, frozen

from ...ir.text import did_you_mean
from ..errors import Fault, RunError
from ..machine.coroutines import without_loop
from ..machine.run import Run
from ..machine.watcher import Hold
from ..values import State, detached
from .errors import caused_by, help_of, reason_of
from .resume.migrations import Migration, declared, migrated, registered, shortest_chain
from .stores.access import Access
from .stores.protocol import SessionRecord, SessionStore

_LOAD_FAILED = "session_load_failed"
SESSION_SAVE_FAILED = "session_save_failed"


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
    """The session of one run."""

    def __init__(self, run: Run, session_id: str, store: Access, options: Sessions) -> None:
        auto_save, fields = _settings(run.linked.selection.case.scenario)
        self.auto_save = auto_save if options.auto_save is None else options.auto_save
        self._id = session_id
        self._store = store
        self._linked = run.linked
        self._schema = run.linked.schemas[0]
        self._migrations = options.migrations
        self._fields = fields if options.fields is None else options.fields
        known = [each.name for each in self._schema.declared.fields]
        for name in self._fields or ():
            if name not in known and not self._schema.declared.open:
                message = f"the session keeps `{name}`, and the state has no such field"
                raise RunError(_LOAD_FAILED, message, help=did_you_mean(name, known))

    async def initial_state(self, given: Mapping[str, Any] | None) -> State:
        """The session overlays the defaults, and the input then updates it through the reducers."""
        kept = await self._load()
        if not kept:
            return self._linked.initial_state(given)
        if given is None:
            return self._schema.create(
                {**self._linked.selection.case.scenario.get("initial_state", {}), **kept}
            )
        if not isinstance(given, Mapping):
            return self._linked.initial_state(given)
        update = {name: value for name, value in given.items() if name in kept}
        return self._schema.merge(self._schema.create({**given, **kept}), update)

    def save(self, state: State) -> Awaitable[None]:
        version = self._schema.declared.version
        record = SessionRecord(self._id, detached(self._lasting(state)), version, time())
        return self._store.call("save_session", record)

    def save_from_node(self, state: State) -> Hold:
        """Save at once if the store is called in line, and else return what will save."""

        async def save() -> None:
            try:
                await self.save(state)
            except Exception as error:
                message = f"the session cannot be saved: {reason_of(error)}"
                raise Fault(SESSION_SAVE_FAILED, message, help_of(error)) from error

        return without_loop(save()) if self._store.is_inline else save()

    async def _load(self) -> State:
        try:
            record = await self._store.call("load_session", self._id)
        except Exception as error:
            raise caused_by(error, _LOAD_FAILED, f"session `{self._id}` cannot be read") from error
        if record is None:
            return {}
        state, version = record.state, self._schema.declared.version
        if record.schema_version != version:
            known = self._migrations
            if known is None:
                known = declared(self._linked, "session")
            chain = shortest_chain(known, record.schema_version, version, "session")
            state = migrated(state, chain, self._linked, "session")
        try:
            return self._schema.overlay({}, self._lasting(state))
        except Fault as fault:
            message = f"session `{self._id}` does not fit the program: {fault}"
            raise RunError(_LOAD_FAILED, message, details=fault.details) from None

    def _lasting(self, state: State) -> State:
        if self._fields is None:
            return state
        return {name: state[name] for name in self._fields if name in state}


def _settings(scenario: Mapping[str, Any]) -> tuple[bool, tuple[str, ...] | None]:
    """Return `auto_save` and the lasting fields, as the source gives them."""
    match scenario.get("auto_save", True), scenario.get("session_state"):
        case bool(auto_save), None:
            return auto_save, None
        case bool(auto_save), {"fields": list(names) | dict(names)}:
            return auto_save, tuple(map(str, names))
    message = "`auto_save` must be true or false, and `session_state` must list its `fields`"
    raise RunError("fixture_schema_invalid", message)
