"""Carries a saved state from the schema version that it was saved under to the current one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from attrs import evolve, frozen

from ....ir.text import brief
from ...errors import RunError
from ...machine.code import Linked, callee
from ...values import State, detached
from ..errors import caused_by
from ..journal.progress import Path
from ..stores.encoding import fingerprint

Subject = Literal["checkpoint", "session"]


@frozen
class Migration:
    """`migrate` is a function from state to state, or the name of one among the flow's handlers.

    If it has a second parameter, that is given the path of the subgraph that the state belongs to.
    """

    from_version: str
    to_version: str
    migrate: Callable[..., Mapping[str, Any]] | str

    def __str__(self) -> str:
        return f"`{self.from_version}` -> `{self.to_version}`"


def registered(migrations: Iterable[Migration], subject: Subject) -> tuple[Migration, ...]:
    """Return the migrations, unless two are between the same versions."""
    by_versions: dict[tuple[str, str], Migration] = {}
    for migration in migrations:
        versions = migration.from_version, migration.to_version
        if versions in by_versions:
            message = f"there are two migrations {migration}"
            raise _error(subject, "chain_ambiguous", message, *versions, "remove one")
        by_versions[versions] = migration
    return tuple(by_versions.values())


def declared(linked: Linked, subject: Subject) -> tuple[Migration, ...]:
    """Return the migrations that the source lists."""
    key = "migrations" if subject == "checkpoint" else "session_migrations"
    try:
        listed = [
            Migration(str(entry["from_version"]), str(entry["to_version"]), str(entry["migrate"]))
            for entry in linked.selection.case.scenario.get(key) or ()
        ]
    except (TypeError, LookupError):
        message = f"each of `{key}` must have a `from_version`, a `to_version` and a `migrate`"
        raise RunError("fixture_schema_invalid", message) from None
    return registered(listed, subject)


def chain_for(version: str, linked: Linked, given: Iterable[Migration] | None) -> list[Migration]:
    """Return what takes a run that was saved under `version` to the program at hand."""
    known = None if given is None else registered(given, "checkpoint")
    if version == (goal := linked.schemas[0].declared.version):
        return []
    known = declared(linked, "checkpoint") if known is None else known
    return shortest_chain(known, version, goal, "checkpoint")


def noting(chain: list[Migration], log: list[Any]) -> list[Migration]:
    """Have a chain log, for each state, its graph's path, its fingerprint and what it becomes."""

    def before(state: State, path: Path) -> State:
        log.append([list(path), fingerprint(state)])
        return state

    def after(state: State) -> State:
        log[-1].append(state)
        return state

    return chain and [evolve(chain[0], migrate=before), *chain, evolve(chain[-1], migrate=after)]


def shortest_chain(
    migrations: Sequence[Migration], start: str, goal: str, subject: Subject
) -> list[Migration]:
    # For each version at the current distance, the shortest ways to it. Two show an ambiguity.
    frontier: dict[str, list[list[Migration]]] = {start: [[]]}
    seen = {start}
    while frontier and goal not in frontier:
        further: dict[str, list[list[Migration]]] = {}
        for step in migrations:
            if step.from_version in frontier and step.to_version not in seen:
                ways = further.setdefault(step.to_version, [])
                ways += ([*way, step] for way in frontier[step.from_version][:2])
        frontier = further
        seen.update(further)
    if goal not in frontier:
        known = ", ".join(map(str, migrations)) or "none"
        message = (
            f"the {subject} has schema version `{start}` and the program `{goal}`,"
            " and no migrations lead from one to the other"
        )
        error = _error(subject, "missing", message, start, goal, f"registered: {known}")
        error.details |= {
            "registered_migrations_count": len(migrations),
            "registry_description": known,
        }
        raise error
    if len(frontier[goal]) > 1:
        message = f"several equally short chains of migrations lead from `{start}` to `{goal}`"
        help = "remove one, or add a direct migration"
        raise _error(subject, "chain_ambiguous", message, start, goal, help)
    return frontier[goal][0]


def migrated(
    state: State, chain: Iterable[Migration], linked: Linked, subject: Subject, path: Path = ()
) -> State:
    for step in chain:
        function = step.migrate if callable(step.migrate) else linked.handlers.get(step.migrate)
        if function is None:
            message = f"the migration {step} needs the handler `{step.migrate}`, which is missing"
            help = "supply it with `--handlers` or `handlers=`"
            raise _error(subject, "failed", message, step.from_version, step.to_version, help)
        arguments = (detached(state), path)[: 2 if callee(function, 1).wants_context else 1]
        try:
            result = function(*arguments)
            if not isinstance(result, Mapping):
                raise TypeError(f"it must return a state, not {brief(result)}")
        except Exception as error:
            where = f" on the state of `{' > '.join(path)}`" if path else ""
            details = {"from_version": step.from_version, "to_version": step.to_version}
            category, what = f"{subject}_state_migration_failed", f"the migration {step} failed"
            raise caused_by(error, category, what + where, details=details) from error
        state = dict(result)
    return state


def _error(
    subject: Subject, fault: str, message: str, start: str, goal: str, help: str
) -> RunError:
    details = {"from_version": start, "to_version": goal}
    return RunError(f"{subject}_state_migration_{fault}", message, help=help, details=details)
