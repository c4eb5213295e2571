"""A schema, linked: it makes states, and merges updates into them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain, repeat
from sys import intern
from typing import Any

from ...ir.instructions import Copies
from ...ir.limits import Limits
from ...ir.text import brief, did_you_mean, listed
from ...ir.types import ANY, SCALARS, Field, Schema, Type, Types, kind_of, mismatch, reached
from ..errors import Fault
from ..values import Prefix, State, Update, current, detached, settled, unlent
from .reducers import append, combine, last_write_wins, link_reducer, merge
from .revisions import plain, revision, same

_INVALID = "state_validation_error"
_CONTAINERS = {"list": list, "dict": dict}


def _item_classes(kind: Type) -> frozenset[type]:
    """Return classes whose every instance may be an item of such a list."""
    item = kind.argument(0)
    if kind.name != "list" or item.arguments:
        return frozenset()
    classes: dict[str, tuple[type, ...]] = {
        "list": (list,),
        "dict": (dict,),
        "any": (str, int, list, dict),
        **SCALARS,
    }
    return frozenset(classes.get(item.name, ()))


class _Slot:
    def __init__(self, field: Field, types: Types) -> None:
        self.field, self._types = field, types
        self.reduce = link_reducer(field.reducer)
        self.container = _CONTAINERS.get(field.type.name)
        self.item_classes = _item_classes(field.type)
        self.meaning = field.type, reached([field.type], types)
        """What makes two fields hold the same values, whichever schemas they are of."""

    def check(self, value: Any, news: Iterable[Any]) -> None:
        """`news` are values of the field's type that hold all of `value` that is yet unchecked."""
        name, expected, types = self.field.name, self.field.type, self._types
        try:
            if _surely_fit(news, expected, types):
                return
            if not any(mismatch(new, expected, types) for new in news):
                return
            if _surely_fit([whole := settled(value)], expected, types):  # A record needs all keys.
                return
            fault = mismatch(whole, expected, types, name)  # The whole gives the path.
        except RecursionError:
            raise _too_deep(name) from None
        if fault:
            message = f"`{name}` has the wrong type: {fault}".removesuffix(f" at {name}")
            raise Fault(_INVALID, message, fields=[name])

    def admit(self, value: Any) -> Any:
        is_list = type(value) is list is self.container
        if not is_list or not self.item_classes.issuperset(map(type, value)):
            self.check(value, [value])
        return value

    def refusal(self, reason: str) -> Fault:
        name, reducer = self.field.name, self.field.reducer.name
        message = f"`{reducer}` cannot update `{name}`: {reason}"
        return Fault("reducer_error", message, field=name, reducer=reducer)


_UNDECLARED = _Slot(Field("", ANY), {})


class LinkedSchema:
    """Unless it is to `copy` them, it keeps the very lists and dicts of an input or update."""

    def __init__(self, schema: Schema, limits: Limits, copy: bool = True) -> None:
        self.declared = schema
        self._take = detached if copy else plain
        self._longest = limits.list_length
        # The literals in handlers are interned too, so a lookup need not compare characters.
        fields = {intern(field.name): field for field in schema.fields}.items()
        self._slots = {name: _Slot(field, schema.typedefs) for name, field in fields}
        self.defaults = {name: f.default for name, f in fields if f.presence == "default"}
        self._required = [name for name, field in fields if field.presence == "required"]
        self.reduced = {name for name, f in fields if f.reducer.name != "last_write_wins"}
        """The fields whose value an update does not simply replace."""
        # A value of exactly this class needs no copy, no reducer and no further check.
        self._direct = {
            name: SCALARS[field.type.name][0]
            for name, field in fields
            if field.type.name in SCALARS and field.reducer.name == "last_write_wins"
        }

    def merge(self, state: State, update: Update) -> State:
        merged = state.copy()
        direct = self._direct
        for name in update:
            merged[name] = value = update[name]
            if type(value) is not direct.get(name):
                merged[name] = self._reduced(name, state.get(name), value)
        return merged

    def combine(self, *updates: Update) -> Update:
        """Return one update that has the effect of all in turn."""
        columns: dict[str, list[Any]] = {}
        for update in updates:
            for name, value in update.items():
                columns.setdefault(name, []).append(value)
        slots = self._slots
        return {
            name: combine(slots.get(name, _UNDECLARED).field.reducer, values)
            if len(values) > 1
            else values[0]
            for name, values in columns.items()
        }

    def create(self, given: Mapping[str, Any]) -> State:
        """Return the defaults overlaid with the host's values, which must include the required."""
        state = self.overlay(self.defaults, given)
        if self._required:
            self.require(state)
        return state

    def overlay(self, state: State, given: Mapping[str, Any]) -> State:
        """Return `state` with the host's values in place of its own. No reducer has a say."""
        if type(given) is not dict and not isinstance(given, Mapping):
            raise Fault(_INVALID, f"a state must be a mapping, not {kind_of(given)} {brief(given)}")
        state, direct = state.copy(), self._direct
        for name, value in given.items():
            if (kind := type(value)) is not direct.get(name):
                slot = self._slots.get(name) or self._slot(name)
                is_empty = kind is slot.container and not value
                value = kind() if is_empty else slot.admit(self._revision(name, value, None)[0])
            state[name] = value
        return state

    def revise(self, state: State, given: Mapping[str, Any]) -> State:
        """Like `overlay`, for values that are mostly those of `state`. The rest is checked."""
        if not isinstance(given, Mapping):
            return self.overlay(state, given)
        revised = state.copy()
        for name, value in unlent(given).items():
            slot, prior = self._slot(name), state.get(name)
            if value is not prior or name not in state:
                value, new = self._revision(name, settled(value), current(prior))
                slot.check(value, [new])
                revised[name] = prior if same(value, current(prior)) else value
        return revised

    def take(self, update: Update, state: State) -> Update:
        """Return an update that its handler cannot change, to be merged into `state` later."""
        taken = update.copy()
        for name, value in update.items():
            prior = None if name in self.reduced else current(state.get(name))
            with suppress(RecursionError):  # The merge refuses it, as it does all that misfits.
                taken[name] = revision(value, prior, self._take)[0]
        return taken

    def project(self, inputs: Copies, outer: State, source: "LinkedSchema") -> State:
        """Return the defaults overlaid with `inputs` from `outer`, a state of `source`."""
        state = self.defaults.copy()
        for name, outer_name in inputs:
            if outer_name in outer:
                state[name] = value = outer[outer_name]
                if type(value) is not self._direct.get(name):
                    slot = self._slot(name)
                    if slot.meaning != source._slot(outer_name).meaning:
                        state[name] = slot.admit(settled(value))
        return state

    def fits(self, copies: Copies, source: "LinkedSchema") -> bool:
        """Tell whether each field may hold whatever the one that it is copied from may."""
        own, other = self._slots, source._slots
        return all(
            a in own and b in other and own[a].meaning == other[b].meaning for a, b in copies
        )

    def admit(self, name: str, value: Any) -> Any:
        """Return `value` if the field may hold it."""
        return value if type(value) is self._direct.get(name) else self._slot(name).admit(value)

    def admits_all(self, name: str, values: list[Any]) -> bool:
        """A fast test, which may refuse values that the field could hold."""
        try:
            return _surely_fit(values, self._slot(name).field.type, self.declared.typedefs)
        except RecursionError:
            return False

    def type_of(self, name: str) -> Type:
        return self._slots.get(name, _UNDECLARED).field.type

    def require(self, state: State) -> None:
        if missing := [name for name in self._required if name not in state]:
            message = f"there is no value and no default for {listed(missing)}"
            raise Fault(_INVALID, message, fields=missing)

    def _reduced(self, name: str, prior: Any, value: Any) -> Any:
        slot = self._slots.get(name) or self._slot(name)
        if type(value) is list and type(prior) is Prefix and slot.reduce is append:
            # An agent's every step: a message more, on a history that has not forked.
            items, length = prior.items, prior.length + len(value)
            is_last = len(items) == prior.length and length <= self._longest
            if is_last and type(items) is list and slot.item_classes.issuperset(map(type, value)):
                try:
                    items += self._take(value)
                except RecursionError:
                    raise _too_deep(name) from None
                return Prefix(items, length)
        if slot.reduce is last_write_wins:
            result, new = self._revision(name, value, current(prior))
            slot.check(result, [new])
            return result
        value, _ = self._revision(name, value, current(prior) if slot.reduce is merge else None)
        try:
            result = slot.reduce(prior, value)
        except (TypeError, LookupError) as error:
            raise slot.refusal(str(error)) from error
        if len(result) > self._longest:
            raise slot.refusal(f"it would hold more than the limit of {self._longest:,} items")
        slot.check(result, value if slot.field.reducer.takes_many else [value])
        return result

    def _revision(self, name: str, value: Any, prior: Any) -> tuple[Any, Any]:
        try:
            return revision(value, prior, self._take)
        except RecursionError:
            raise _too_deep(name) from None

    def _slot(self, name: str) -> _Slot:
        if name in self._slots:
            return self._slots[name]
        if self.declared.open and isinstance(name, str):
            return _UNDECLARED
        guess = did_you_mean(str(name), self._slots)
        raise Fault(_INVALID, f"the state has no field `{name}`", help=guess, fields=[name])


def _surely_fit(values: Iterable[Any], expected: Type, types: Types) -> bool:
    """A fast test, a level at a time, that passes only values of the type, though not all."""
    name = expected.name
    if expected.nullable:
        values = [value for value in values if value is not None]
    if name in SCALARS:
        return set(map(type, values)).issubset(SCALARS[name])
    if expected.opaque and name not in types:
        return True
    values = list(values)
    kinds = set(map(type, values))
    if name in types and types[name].members:
        return kinds <= {str, int} and set(values).issubset(types[name].members)
    if not kinds <= {list if name == "list" else dict}:
        return False
    if name not in types:
        if not any(values):
            return True
        parts = chain.from_iterable(values), chain.from_iterable(map(dict.values, values))
        return all(map(_surely_fit, parts, expected.arguments, repeat(types)))
    keys = types[name].keys
    return not values or (
        keys.keys() >= set(chain.from_iterable(values))
        and all(
            (part.nullable or all(key in value for value in values))
            and _surely_fit([value.get(key) for value in values], part, types)
            for key, part in keys.items()
        )
    )


def _too_deep(name: str) -> Fault:
    message = f"the value for `{name}` contains itself, or is nested too deeply"
    return Fault(_INVALID, message, fields=[name])
