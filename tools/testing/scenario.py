"""A value of a scenario that knows where it stands, and what can be wrong there."""

from typing import Any, TypeVar

from attrs import frozen

from ...compiler.readers.tree import Path
from ...ir.errors import FixirError
from ...ir.text import brief

T = TypeVar("T")

_NOUNS = {dict: "a mapping", list: "a list", str: "text", bool: "true or false"}


@frozen
class Finding:
    """One reason why a case fails. `error` is the run's, where that explains it."""

    code: str
    message: str
    path: Path = ()
    notes: tuple[str, ...] = ()
    help: str | None = None
    error: FixirError | None = None


class Stopped(Exception):
    """A case fails, and cannot go on."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


class Malformed(Stopped):
    """A scenario cannot be followed as it is written."""

    def __init__(self, at: "Written", problem: str, help: str | None = None) -> None:
        super().__init__(Finding("fixture_schema_invalid", f"`{at}` {problem}", at.path, help=help))


class Unsupported(Exception):
    """A case needs what fixir lacks. The arguments name it."""


@frozen
class Written:
    """A bundle's scenario may hold anything, so each way of reading a value checks its type."""

    value: Any
    path: Path = ()

    def __contains__(self, key: str) -> bool:
        return isinstance(self.value, dict) and key in self.value

    def __getitem__(self, key: Any) -> "Written":
        """Return the entry under `key`, whose value is None if there is none."""
        return Written(self.mapping().get(key), (*self.path, key))

    def __bool__(self) -> bool:
        return self.value is not None

    def __str__(self) -> str:
        steps = (f"[{step}]" if type(step) is int else f".{step}" for step in self.path)
        return "".join(steps).removeprefix(".")

    def mapping(self) -> dict[Any, Any]:
        return self.of(dict, {})

    def entries(self) -> list[tuple[str, "Written"]]:
        return [(str(key), self[key]) for key in self.mapping()]

    def items(self) -> list["Written"]:
        return [Written(item, (*self.path, at)) for at, item in enumerate(self.of(list, []))]

    def number(self, default: float = 0) -> float:
        return self.value if type(self.value) is float else self.of(int, default)

    def of(self, kind: type[T], default: Any = ...) -> T:
        """Return the value, which must be of that `kind`, or missing if there is a `default`."""
        value: T = default if self.value is None and default is not ... else self.value
        if type(value) is not kind and value is not default:
            raise Malformed(self, f"must be {_NOUNS.get(kind, 'a number')}, not {brief(value)}")
        return value
