"""A run's record, as read from a store or from the file that exports it.

`interceptors/tape.py` writes it, and describes its entries.
"""

from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from attrs import Factory, define, frozen

from ...ir.bundle import RUN_MAGIC, Bundle, from_bytes, seal, unseal
from ...ir.errors import BundleError, FixirError
from ...ir.limits import DEFAULT_LIMITS, Limits
from ...ir.messagepack import unpack, unpack_all
from ...ir.program import Program
from ..durable.journal.progress import Member, Path
from ..durable.stores.access import blocking
from ..durable.stores.encoding import verified
from ..errors import RunError
from ..interceptors import tape


@frozen
class Record:
    """`entries` are packed. `builds` has the bytes of each bundle that they name."""

    run_id: str
    entries: bytes
    builds: dict[str, bytes]
    limits: Limits = DEFAULT_LIMITS

    @cached_property
    def bundles(self) -> dict[str, Bundle]:
        name = f"the bundle of run {self.run_id}"
        return {key: from_bytes(data, name, self.limits) for key, data in self.builds.items()}

    @cached_property
    def latest(self) -> tuple[Bundle, str]:
        """The build and the case that last ran it."""
        last = self.parts()[-1]
        return last.bundle, last.given["case"]

    def parts(self) -> list["Part"]:
        """Return each invocation's, ready to be played once."""
        with malformed_record(self.run_id):
            parts: list[Part] = []
            for kind, *operands in unpack_all(self.entries):
                if kind == tape.BEGIN:
                    given = operands[0]
                    if given["version"] > tape.RECORD_VERSION:
                        message = f"the record of run {self.run_id} is from a newer fixir"
                        raise FixirError("store_too_new", message, help="upgrade fixir")
                    bundle = self.bundles[given["build"]]
                    parts.append(Part(given, bundle, bundle.select(given["case"]).program))
                else:
                    parts[-1].add(kind, *operands)
            if not parts:
                raise ValueError("it is empty")
            return parts

    def to_bytes(self) -> bytes:
        contents = {"run_id": self.run_id, "entries": self.entries, "builds": self.builds}
        return seal(RUN_MAGIC, contents, tape.RECORD_VERSION)


def from_store(store: Any, run_id: str, limits: Limits = DEFAULT_LIMITS) -> Record:
    with blocking(store) as found:
        if (summary := found.summary(run_id)) is None:
            raise RunError("checkpoint_not_found", f"the store has no run {run_id}")
        chunks = found.record(summary.id) if summary.is_recorded else []
        if not chunks:
            help = "a run gets one with `--record` or `record=True`"
            raise FixirError("no_record", f"run {run_id} has no record", help=help)
        with malformed_record(run_id):
            entries = b"".join(map(verified, chunks))
            keys = {entry[1]["build"] for entry in unpack_all(entries) if entry[0] == tape.BEGIN}
        builds = {key: found.load_bundle(key) for key in sorted(keys)}
    if None in builds.values():
        raise FixirError("no_record", f"run {run_id} died before its bundle was stored")
    return Record(summary.id, entries, builds, limits)


def from_export(data: bytes, name: str, limits: Limits = DEFAULT_LIMITS) -> Record:
    contents = unseal(RUN_MAGIC, data, name)
    with malformed_record(name):
        record = Record(str(contents["run_id"]), contents["entries"], contents["builds"], limits)
        record.parts()
    return record


@contextmanager
def malformed_record(name: str) -> Iterator[None]:
    try:
        yield
    except FixirError:
        raise
    except Exception as error:  # Data of the wrong shape can fail in any way.
        raise BundleError("record_invalid", f"the record of {name} is malformed") from error


@frozen
class Outcome:
    kind: int
    packed: bytes

    @property
    def details(self) -> Any:
        return unpack(self.packed)


def _outcome(given: list[Any] | None) -> Outcome | None:
    if given is None:
        return None
    unpack(given[1])
    return Outcome(range(tape.UNRECORDED + 1)[given[0]], given[1])


@define(eq=False)
class Exchange:
    """One call of a handler or a middleware. It has no `outcome` if it was cut short.

    A replay on the recorded build fills in the rest, for one on another build to compare with.
    """

    number: int
    path: Path
    name: str
    outcome: Outcome | None = None
    writes: Outcome | None = None
    nexts: list["NextCall"] = Factory(list)

    instances: list[int | None] | None = None
    given: Any = None
    config: Any = None
    result: Any = None
    is_used: bool = False


@define(eq=False)
class NextCall:
    section: "Section"
    changes: Outcome | None
    attempt: int | None
    result: Any = None


@define(eq=False)
class Visit:
    """One visit to a fork. `closed` has the members that ended by themselves, in that order."""

    members: dict[Member, "Section"] = Factory(dict)
    closed: list[Member] = Factory(list)
    halted_by: Member | None = None


@define(eq=False)
class Section:
    """What one strand went through. `reached` is the number of the latest exchange played."""

    is_closed: bool = False
    exchanges: dict[tuple[Path, str], deque[Exchange]] = Factory(dict)
    visits: dict[Path, deque[Visit]] = Factory(dict)
    commits: Counter[Path] = Factory(Counter)
    length: int = 0
    reached: int = 0
    member: tuple[Visit, Member] | None = None

    @property
    def has_run_out(self) -> bool:
        """Whether the recorded strand was cut short, and the replay has come that far."""
        return not self.is_closed and self.reached >= self.length


class Part:
    """One invocation's entries, sorted into sections."""

    def __init__(self, given: dict[str, Any], bundle: Bundle, program: Program) -> None:
        self.given, self.bundle, self.program = given, bundle, program
        self.root = Section()
        self.exchanges: list[Exchange] = []
        self.visits: list[Visit] = []
        self.has_ended = False
        self.error: dict[str, Any] | None = None
        self.records: Outcome | None = None
        self._numbered: dict[int | None, Any] = {0: self.root, None: Section()}
        self._paths: dict[int, Path] = {}

    def add(self, kind: int, *operands: Any) -> None:
        owner = None if kind == tape.END else self._numbered[operands[0]]
        match kind, owner, operands[1:]:
            case tape.COMMIT, Section(), (place,):
                owner.commits[self._path(place)] += 1
            case tape.CALL, Section(), (place, name, outcome, writes):
                exchange = self._exchange(owner, place, name)
                exchange.outcome, exchange.writes = _outcome(outcome), _outcome(writes)
            case tape.WRAP, Section(), (place, name, number):
                self._numbered[number] = self._exchange(owner, place, name)
            case tape.NEXT, Exchange(), (number, changes, int() | None as attempt):
                self._numbered[number] = section = Section()
                owner.nexts.append(NextCall(section, _outcome(changes), attempt))
            case tape.UNWRAP, Exchange(), (outcome,):
                owner.outcome = _outcome(outcome)
            case tape.FORK, Section(), (place, number):
                self._numbered[number] = visit = Visit()
                self.visits.append(visit)
                owner.visits.setdefault(self._path(place), deque()).append(visit)
            case tape.MEMBER, Visit(), (member, number):
                self._numbered[number] = owner.members[member] = Section(member=(owner, member))
            case tape.HALT, Visit(), (member,):
                owner.halted_by = member
                owner.members.setdefault(member, Section()).is_closed = True
            case tape.CLOSE, Section(), ():
                owner.is_closed = True
                if owner.member is not None:
                    owner.member[0].closed.append(owner.member[1])
            case tape.END, None, (records,):
                self.has_ended, self.error, self.records = True, operands[0], _outcome(records)
                self.root.is_closed = not self.failed_from_outside
            case _:
                raise ValueError(kind)

    @property
    def failed_from_outside(self) -> bool:
        """Whether it failed for a cause that no handler gave, and so no replay comes to."""
        error = self.error
        return error is not None and (error["is_timeout"] or error["category"] in _OUTSIDE)

    def _path(self, place: int) -> Path:
        if place not in self._paths:
            self._paths[place] = self.program.path(range(len(self.program.places)).index(place))
        return self._paths[place]

    def _exchange(self, section: Section, place: int, name: str) -> Exchange:
        section.length += 1
        self.exchanges.append(exchange := Exchange(section.length, self._path(place), name))
        section.exchanges.setdefault((exchange.path, name), deque()).append(exchange)
        return exchange


_OUTSIDE = {
    *("checkpoint_save_failed", "suspension_persistence_failed", "session_save_failed"),
    *("session_write_conflict", "executor_failed", "handler_not_sendable", "value_not_sendable"),
}
