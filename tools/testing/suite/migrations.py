"""The migrations that a fixture registers: its host's, or else mocks."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from ....runtime.durable.resume.migrations import Migration
from ....runtime.machine.code import Handler
from ....runtime.values import State
from ..evidence import Invocation
from ..scenario import Unsupported, Written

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
