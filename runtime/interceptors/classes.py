"""`types=`: the host's code gets instances of its own classes, while states hold plain data."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import attrs
from cattrs import BaseValidationError, Converter, transform_error

from ...ir.program import Program
from ...ir.text import did_you_mean, listed
from ...ir.types import ANY, SCALARS, Type, Typedef, reached
from ..errors import Fault
from ..errors.causes import describe
from ..machine.code import Callee, Proceed
from ..machine.context import Context
from ..state.schema import LinkedSchema
from ..values import ATOMS, State, StateView, Update, viewed

_ANNOTATIONS = {name: kinds[0] for name, kinds in SCALARS.items()} | {"list": list, "dict": dict}


def _is_model(kind: object) -> bool:
    return isinstance(kind, type) and hasattr(kind, "model_validate")


class Classes:
    def __init__(self, program: Program, classes: Mapping[str, type]) -> None:
        self._types = {each.name: each for schema in program.schemas for each in schema.types}
        self._classes = dict(classes)
        self._converter = converter = Converter()
        converter.register_structure_hook_func(
            _is_model, lambda data, kind: kind.model_validate(data, by_name=True)
        )
        converter.register_unstructure_hook_func(
            _is_model, lambda model: converter.unstructure(model.model_dump())
        )
        self._is_bound: Callable[[Type], bool] = cache(
            lambda kind: any(each.name in classes for each in reached([kind], self._types))
        )

    def misfits(self) -> Iterator[tuple[str, str | None]]:
        """Yield a message and perhaps some help, for each class that its declaration refuses."""
        for name, kind in self._classes.items():
            if name not in self._types:
                known = f"it has {listed(self._types) or 'none'}"
                yield (
                    f"the program declares no type `{name}`",
                    did_you_mean(name, self._types) or known,
                )
            elif reason := self._misfit(kind, self._types[name], set()):
                yield (
                    f"`{getattr(kind, '__name__', kind)}` does not fit the type `{name}`: {reason}",
                    None,
                )

    def plain(self, value: Any) -> Any:
        """Return `value` with plain data in place of every instance."""
        if type(value) in ATOMS:
            return value
        if isinstance(value, tuple(self._classes.values())):
            return self._converter.unstructure(value)
        if isinstance(value, list | tuple):
            return list(map(self.plain, value))
        if isinstance(value, Mapping):
            return {self.plain(key): self.plain(item) for key, item in value.items()}
        return value

    def typed(self, fields: Mapping[str, Any], schema: LinkedSchema) -> State:
        return {name: self.typed_field(name, value, schema) for name, value in fields.items()}

    def typed_field(self, name: str, value: Any, schema: LinkedSchema) -> Any:
        try:
            return self._typed(value, schema.type_of(name))
        except Exception as error:
            is_detailed = isinstance(error, BaseValidationError)
            reason = transform_error(error, name)[0] if is_detailed else describe(error)
            message = f"`{name}` cannot be given to its class: {reason}"
            raise Fault("state_validation_error", message, fields=[name]) from error

    async def intercept(
        self, context: Context, callee: Callee, given: tuple[Any, ...], proceed: Proceed
    ) -> Any:
        if callee.is_intrinsic or not any(type(each) is StateView for each in given):
            return await proceed(*given)
        schema = context.frame.schema
        arguments = [
            _TypedView(each, self, schema) if type(each) is StateView else each for each in given
        ]

        async def call_next(state: Mapping[str, Any], attempt: int | None = None) -> Update:
            is_untouched = isinstance(state, _TypedView) and viewed(state) is not None
            inner = given[0] if is_untouched else self.plain(state)
            return self.typed(await given[1](inner, attempt), schema)

        if callable(given[-1]):
            arguments[1] = call_next
        return self.plain(await proceed(*arguments))

    def _typed(self, value: Any, kind: Type, within_class: bool = False) -> Any:
        """A key that a record lacks becomes None, since its class need have no default."""
        if value is None or not (within_class or self._is_bound(kind)):
            return value
        is_instance = kind.name in self._classes and not within_class
        within_class = within_class or is_instance
        if kind.name == "list" and isinstance(value, list):
            return [self._typed(item, kind.argument(0), within_class) for item in value]
        if kind.name == "dict" and isinstance(value, dict):
            key, item = kind.argument(0), kind.argument(1)
            return {
                self._typed(k, key, within_class): self._typed(v, item, within_class)
                for k, v in value.items()
            }
        if kind.name in self._types and isinstance(value, dict):
            keys = self._types[kind.name].keys
            wanted = keys if within_class else value
            value = {k: self._typed(value.get(k), keys.get(k, ANY), within_class) for k in wanted}
        return self._converter.structure(value, self._classes[kind.name]) if is_instance else value

    def _misfit(self, kind: Any, declared: Typedef, assumed: set[Any]) -> str | None:
        if declared.members:
            if not (isinstance(kind, type) and issubclass(kind, Enum)):
                return "it is no enum"
            return _unequal("value", [member.value for member in kind], list(declared.members))
        try:
            hints = _annotations(kind)
        except NameError as error:
            return f"its annotations cannot be read: {error}"
        if hints is None:
            return "it is no attrs class, dataclass or pydantic model"
        assumed.add((kind, declared.name))
        reasons = (
            f"`{key}` is declared as {part}, and {reason}"
            for key, part in declared.fields
            if (reason := self._misannotated(hints[key], part, assumed))
        )
        return _unequal("field", list(hints), list(declared.keys)) or next(reasons, None)

    def _misannotated(self, hint: Any, declared: Type, assumed: set[Any]) -> str | None:
        options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
        known = [option for option in options if option is not NoneType]
        if (
            Any in known
            or object in known
            or (declared.opaque and declared.name not in self._types)
        ):
            return None
        if declared.nullable and len(known) == len(options):
            return "its annotation admits no None"
        origin, named = get_origin(known[0]) or known[0], self._types.get(declared.name)
        if len(known) > 1 or origin is Literal or not isinstance(origin, type):
            return None
        is_plain = issubclass(origin, str | int if named and named.members else Mapping)
        if named is not None and (issubclass(origin, Enum) or not is_plain):
            is_assumed = (origin, named.name) in assumed
            return None if is_assumed else self._misfit(origin, named, assumed)
        fits = named or issubclass(_ANNOTATIONS[declared.name], origin)
        if not fits and (declared.name, origin) not in (("list", tuple), ("int", float)):
            return f"it is annotated as `{origin.__name__}`"
        pairs = zip(get_args(known[0]), declared.arguments, strict=False)
        return next(filter(None, (self._misannotated(*pair, assumed) for pair in pairs)), None)


class _TypedView(StateView):
    __slots__ = ("_classes", "_instances", "_schema")

    def __init__(self, view: StateView, classes: Classes, schema: LinkedSchema) -> None:
        self._state, self._lend, self._copies = view._state, view._lend, None
        self._classes, self._schema = classes, schema
        self._instances: State = {}

    def __getitem__(self, field: str) -> Any:
        if field not in self._instances:
            value = super().__getitem__(field)
            self._instances[field] = self._classes.typed_field(field, value, self._schema)
        return self._instances[field]

    def __setitem__(self, field: str, value: Any) -> None:
        super().__setitem__(field, value)
        self._instances[field] = value


def _annotations(kind: Any) -> dict[str, Any] | None:
    if _is_model(kind):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    if not isinstance(kind, type):
        return None
    fields: Any = attrs.fields(kind) if attrs.has(kind) else None
    if fields is None and dataclasses.is_dataclass(kind):
        fields = dataclasses.fields(kind)
    if fields is None:
        return None
    hints = get_type_hints(kind)
    return {field.name: hints.get(field.name, Any) for field in fields}


def _unequal(noun: str, own: list[Any], declared: list[Any]) -> str | None:
    if lacking := [str(each) for each in declared if each not in own]:
        return f"it lacks the {noun} {listed(lacking)}"
    extra = [str(each) for each in own if each not in declared]
    return f"its {noun} {listed(extra)} is not declared" if extra else None
