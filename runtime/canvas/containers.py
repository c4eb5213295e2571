"""Containers: their reducers and lifetimes, and the access that a grant gives to one firing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Number
from typing import Any

from ...ir.instructions import Container, Variable
from ...ir.text import brief, did_you_mean, listed
from ..values import Prefix, State, detached, settled

Resets = Sequence[tuple[str, dict[str, Any]]]
"""For one signal, the id of each container that it affects, and the values that it puts back."""

_ABSENT: Any = object()


class AccessError(KeyError):
    """A handler used a container with no grant, an undeclared state, or wrote too late."""

    def __str__(self) -> str:
        return str(self.args[0])


def resets_on(signal: str, containers: Sequence[Container]) -> Resets:
    found = (
        (container.id, {v.name: v.initial for v in container.variables if signal in v.reset_on})
        for container in containers
    )
    return [(id, values) for id, values in found if values]


def reset(state: State, resets: Resets) -> None:
    containers, keyed = state["containers"], state["keyed"]
    for id, values in resets:
        containers[id] = containers[id] | values
        if id in keyed:
            keyed[id] = {name: copies for name, copies in keyed[id].items() if name not in values}


class Access:
    """One container, for one firing. It reads its own writes, which land when the handler returns.

    A `key` selects a separate copy of a state, which starts as the state itself did. Kept beyond
    its firing, it reads the run's latest values and refuses to write.
    """

    def __init__(self, container: Container, state: State, log: list[Any]) -> None:
        self.id = self.container_id = container.id
        self._variables = {variable.name: variable for variable in container.variables}
        self._latest: Callable[[], State] | None = None
        self._log = log
        self._load(state)

    def _load(self, state: State) -> None:
        self._values: dict[str, Any] = state["containers"][self.id]
        self._keyed: dict[str, dict[Any, Any]] = state["keyed"].get(self.id, {})

    def read(self, name: str, key: Any = None) -> Any:
        if self._latest:
            self._load(self._latest())
        return detached(self._current(self._variable(name), key))

    def write(
        self, name: str, value: Any = _ABSENT, key: Any = None, *, data: Any = _ABSENT
    ) -> None:
        """Replace a `lastWrite` state, append to an `accumulator`, or add to a `counter`.

        `data` is the canvas's name for `value`.
        """
        if (value is _ABSENT) == (data is _ABSENT):
            raise TypeError("`write` takes a state's name and one value")
        self._check_open()
        variable, value = self._variable(name), data if value is _ABSENT else value
        reduced = _reduced(variable, self._current(variable, key), value := detached(value))
        self._log.append([self.id, "write", name, value, key])
        if key is None:
            self._values = self._values | {name: reduced}
        else:
            self._keyed = self._keyed | {name: self._keyed.get(name, {}) | {key: settled(reduced)}}

    def evict(self, key: Any) -> None:
        """Drop the copy of each state that has this `key`."""
        self._check_open()
        self._log.append([self.id, "evict", key])
        self._keyed = {
            name: {k: copies[k] for k in copies if k != key} if key in copies else copies
            for name, copies in self._keyed.items()
        }

    def land(self, state: State, watched: bool, latest: Callable[[], State]) -> None:
        """Watchers expect plain lists below a state's fields, so only others keep a `Prefix`."""
        values = self._values
        state["containers"][self.id] = (
            {k: settled(values[k]) for k in values} if watched else values
        )
        if self._keyed:
            state["keyed"][self.id] = self._keyed
        self._latest = latest

    def _check_open(self) -> None:
        if self._latest:
            help = "take it from the `ctx` of the firing that writes"
            raise AccessError(f"this handle on `{self.id}` is from a firing that has ended; {help}")

    def _variable(self, name: str) -> Variable:
        if name not in self._variables:
            known = self._variables
            hint = did_you_mean(str(name), known) or f"it has {listed(known) or 'none'}"
            raise AccessError(f"the container `{self.id}` has no state `{name}`; {hint}")
        return self._variables[name]

    def _current(self, variable: Variable, key: Any) -> Any:
        if key is None:
            return self._values[variable.name]
        return self._keyed.get(variable.name, {}).get(key, variable.initial)

    def __repr__(self) -> str:
        return f"<container {self.id}>"


class Granted(Mapping[str, Access]):
    """The containers of one firing, by flat id.

    The id within its own graph finds one too, so a block's handlers work wherever it is used.
    `writes` has each change, as a container's id, a method and its arguments.
    """

    def __init__(self, node: str, containers: Sequence[Container], state: State) -> None:
        self._node = node
        self.writes: list[Any] = []
        self._by_id = {each.id: Access(each, state, self.writes) for each in containers}
        self._by_name = {container.name: self._by_id[container.id] for container in containers}

    def __getitem__(self, id: str) -> Access:
        if access := self._by_id.get(id) or self._by_name.get(id):
            return access
        held = f"its grants are for {listed(self)}" if self else "it has none"
        raise AccessError(f"`{self._node}` has no grant for the container `{id}`; {held}")

    def written(self, state: State) -> State:
        """Return the two tables of `state` as they will be once the writes so far have landed."""
        held = self._by_id.values()
        containers = {
            id: {name: settled(value) for name, value in values.items()}
            for id, values in (state["containers"] | {a.id: a._values for a in held}).items()
        }
        return {"containers": containers, "keyed": state["keyed"] | {a.id: a._keyed for a in held}}

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_id)

    def __len__(self) -> int:
        return len(self._by_id)


def _reduced(variable: Variable, prior: Any, value: Any) -> Any:
    if variable.reducer == "lastWrite":
        return value
    if variable.reducer == "counter":
        if not isinstance(value, Number):
            raise TypeError(f"the counter `{variable.name}` adds numbers, not {brief(value)}")
        return prior + value
    if variable.max_size:
        return [*settled(prior), value][-variable.max_size :]
    longest = type(prior) is Prefix and prior.length == len(prior.items)
    items = prior.items if longest else list(settled(prior))
    items.append(value)
    return Prefix(items, len(items))
