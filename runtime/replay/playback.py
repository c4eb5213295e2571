"""Makes each invocation of a recorded run again, against a store in memory.

A record holds no states. To hold another build to it, the run is first replayed on its own builds,
which gives the state of every call.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from attrs import evolve

from ...ir.bundle import Bundle
from ...ir.instructions import imports
from ...ir.limits import DEFAULT_LIMITS, Limits
from ..durable.canvas import fit_canvas
from ..durable.resume.migrations import Migration
from ..durable.runs import progress_of
from ..durable.stores.encoding import fingerprint
from ..durable.stores.memory import ObjectStore
from ..durable.stores.protocol import Store, StorePath
from ..errors import RunError
from ..flow import Flow, Observing
from ..interceptors import tape
from ..invocation import Invocation, Shared
from ..linker import is_intrinsic, link_program
from ..machine.clock import Clock
from ..machine.code import Linked, LinkOptions
from ..machine.forks import Group
from ..machine.locations import error_at
from ..machine.run import Execute, Stop
from ..result import Result, result_of
from ..values import State
from .player import DIVERGED, Player, RanOut
from .record import Part, Record, from_store, malformed_record


def replay(
    bundle: Bundle,
    store: Store | StorePath,
    run_id: str,
    *,
    case: str | None = None,
    observers: Sequence[Observing] = (),
    limits: Limits = DEFAULT_LIMITS,
) -> Result:
    """Run a recorded run again, and return its result or raise its error. It calls no handler."""
    return Replay(bundle, from_store(store, run_id, limits), case).run(observers=observers)


class Replay:
    """A recorded run, linked to one build. It runs like a `Flow`, but takes no input."""

    def __init__(self, bundle: Bundle, record: Record, case: str | None = None) -> None:
        self.record = record
        recorded, name = record.latest
        if case is None and any(each.name == name for each in bundle.cases):
            case = name
        with malformed_record(record.run_id):
            self.linked = _linked(bundle, case, record.parts()[-1], record.limits)
        self._is_own = (bundle.digest, self.linked.selection.case.name) == (recorded.digest, name)

    def run(self, input: None = None, **options: Any) -> Result:
        """Of `options`, `observers` and `watchers` count. They see this build's invocations."""
        shown = {name: options.get(name, ()) for name in ("observers", "watchers")}
        if self._is_own:
            return _Playback(self.record, self.linked, shown).play(self.record.parts())
        return _Playback(self.record, self.linked, shown).play(self.record.parts(), self.played())

    def played(self) -> list[Part]:
        """Return the record's parts, with all that a replay on their own builds fills in."""
        parts = self.record.parts()
        with suppress(RunError):
            _Playback(self.record, None, {}).play(parts)
        return parts


class _NoWaiting(Clock):
    async def sleep(self, seconds: float) -> None:
        pass


def _never_called(*_: object) -> None:
    raise AssertionError("a replay has called a handler")


def _linked(bundle: Bundle, case: str | None, part: Part, limits: Limits) -> Linked:
    """A record's limits are its own only where they are tighter, since it may come from anyone."""
    selection, given = bundle.select(case), part.given
    names = {name for op in selection.program.code for name in imports(op)}
    hosted = [name for name in names if name in given["hosted"] or not is_intrinsic(name)]
    own = {name: min(n, getattr(limits, name)) for name, n in given["limits"].items()}
    options = LinkOptions(limits=evolve(limits, **own), ports=given["ports"])
    return link_program(bundle, selection, dict.fromkeys(hosted, _never_called), options)


class _Playback:
    """`linked` serves for every invocation of its build, and for all if there are `references`."""

    def __init__(self, record: Record, linked: Linked | None, shown: dict[str, Any]) -> None:
        self._record, self._linked, self._shown = record, linked, shown
        self._store = ObjectStore()

    def play(self, parts: list[Part], references: list[Part] | None = None) -> Result:
        outcome: Result | RunError | None = None
        for at, part in enumerate(parts):
            if outcome is not None and not _leads_to(outcome, parts[at - 1], part):
                break
            with malformed_record(self._record.run_id):
                invocation = self._invocation(part, references[at] if references else None)
                work = invocation.again(self._record.run_id, outcome)
            try:
                outcome = invocation.wait(work)
            except RanOut as ending:
                outcome = self._cut_short(invocation, ending)
            except RunError as error:
                outcome = error
            if part.failed_from_outside and getattr(outcome, "category", None) != DIVERGED:
                outcome = invocation.recorded_error()
        assert outcome is not None
        if isinstance(outcome, RunError):
            raise outcome
        return outcome

    def _invocation(self, part: Part, reference: Part | None) -> "_Invocation":
        linked, shown = self._linked, self._shown
        if linked is None or (reference is None and part.bundle.digest != linked.bundle.digest):
            linked, shown = _linked(part.bundle, part.given["case"], part, self._record.limits), {}
        invocation = _Invocation(linked, self._store, part, reference)
        Flow(linked)._equip(invocation, **shown)
        return invocation

    def _cut_short(self, invocation: "_Invocation", ending: RanOut) -> Result | RunError:
        part, run = invocation.part, invocation.run
        if part.error is not None and not invocation.compares:
            return invocation.recorded_error()
        if part.root.is_closed:
            return ending.error
        summary = self._store.summary(self._record.run_id)
        assert summary is not None
        root = progress_of(self._store, summary).root
        is_canvas = run.program.dialect == "canvas"
        state = fit_canvas(root, run.program)[1] if is_canvas else root.state or {}
        return result_of(run, state, "crashed")


def _leads_to(outcome: Result | RunError, part: Part, following: Part) -> bool:
    """Tell whether a replay that has come to `outcome` can go on as the run did after `part`."""
    if isinstance(outcome, RunError):
        return outcome.category != DIVERGED and (part.error is not None or not part.has_ended)
    if outcome.outcome == "suspended":
        return following.given["pause"] is not None or not part.has_ended
    return outcome.outcome == "crashed"


class _Invocation(Invocation):
    def __init__(self, linked: Linked, store: Store, part: Part, reference: Part | None) -> None:
        given = part.given
        ids = {name: given[name] for name in ("run_id", "correlation_id", "max_steps")}
        resumed = "input" not in given
        super().__init__(linked, Shared(1), store=store, clock=_NoWaiting(), resumed=resumed, **ids)
        self.part, self.compares, self._memory = part, reference is not None, store
        self._player = Player(self.run, part, reference)

    def again(self, run_id: str, before: Result | RunError | None) -> Any:
        given = self.part.given
        if before is None:
            return self.start(given["input"])
        summary = self._memory.summary(run_id)
        assert summary is not None
        version = self.run.linked.schemas[0].declared.version
        migrations = [Migration(summary.schema_version, version, self._migrated)]
        pause = given["pause"] and _counterpart(given["pause"], summary.pauses)
        return self.resume(run_id, given["signal"], pause, given["changes"], migrations)

    async def _begin(self, input: Mapping[str, Any] | None) -> State:
        return await self._durable().begin(input, self.part.given["session"])

    async def schedule(
        self, group: Group, execute: Execute, members: list[int] | None = None
    ) -> Stop | None:
        return await self._player.schedule(group, execute)

    async def _execute(self, address: int, state: State) -> Result:
        self.run.run_id = self.part.given["run_id"]
        self._player.attach()
        result = await super()._execute(address, state)
        records = self.part.records
        is_kept = records is not None and records.kind == tape.RETURNED
        return evolve(result, records=records.details) if records and is_kept else result

    async def _complete(self, state: State) -> None:
        if not self.part.has_ended:  # It died after its last node.
            raise RanOut(RunError(DIVERGED, "the recorded run did not complete"))
        await super()._complete(state)

    def recorded_error(self) -> RunError:
        with malformed_record(self.run.run_id):
            return self._recorded_error(self.part.error or {})

    def _recorded_error(self, error: dict[str, Any]) -> RunError:
        program = self.run.program
        facts = error["category"], error["message"]
        place = program.place_of(name for name, _ in error["trace"])
        if not place or place not in program.starts:
            return RunError(*facts, help=error["help"], run_id=self.run.run_id)
        pairs = zip(program.lineage(place), error["trace"], strict=True)
        instances = {at: index for at, (_, index) in pairs if index is not None}
        pc = error["address"]
        if pc not in range(len(program.code)) or program.place_at[pc] != place:
            pc = program.starts[place]
        return error_at(self.run, instances, pc, None, *facts, error["help"])

    def _migrated(self, state: State, path: tuple[str, ...]) -> State:
        key = [list(path), fingerprint(state)]
        migrated: State = next(new for *known, new in self.part.given["migrated"] if known == key)
        return migrated


def _counterpart(recorded: dict[str, Any], pending: list[dict[str, Any]]) -> str:
    """In another build, a pause may have another id."""
    for keys in (("id",), ("trace", "signal_id"), ("signal_id", "metadata")):
        for pause in pending:
            if all(pause[key] == recorded[key] for key in keys):
                return str(pause["id"])
    message = f"the run does not pause at `{recorded['trace']}` for `{recorded['signal_id']}`"
    raise RunError(DIVERGED, f"{message}, where it was answered")
