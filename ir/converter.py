"""The IR's records to plain data and back, by cattrs. No value is taken for one of another type."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, Literal, TypeVar, get_args, get_origin

from attrs import fields, has, resolve_types
from cattrs import BaseValidationError, Converter, ForbiddenExtraKeysError, transform_error
from cattrs.gen import make_dict_structure_fn, override

from .text import brief, did_you_mean, listed

T = TypeVar("T")
Hook = Callable[[Any, Any], Any]


def exactly(kind: type[T], value: Any) -> T:
    """An int passes for a float, as it does in a state."""
    if type(value) is not kind and (kind, type(value)) != (float, int):
        found = "null" if value is None else type(value).__name__
        raise TypeError(f"expected {kind.__name__}, found {found}")
    return value  # type: ignore[no-any-return]


def structure(data: Any, hint: Any, *, closed: bool = True) -> Any:
    """Raises ValueError with the first fault. Unless `closed`, unknown keys are passed over."""
    with suppress(ForbiddenExtraKeysError, KeyError, TypeError, ValueError):
        return _converter(closed, detailed=False).structure(data, hint)
    try:  # The hooks that keep a fault's path take longer to generate, and to run.
        return _converter(closed, detailed=True).structure(data, hint)
    except (BaseValidationError, ForbiddenExtraKeysError, TypeError) as error:
        fault, _, path = transform_error(error, "", _described)[0].rpartition(" @ ")
        raise ValueError(f"`{path[1:].removesuffix('_')}`: {fault}" if path else fault) from None


def unstructure(record: Any) -> Any:
    return _converter(closed=True, detailed=False).unstructure(record)


def _described(error: BaseException, _: object) -> str:
    if isinstance(error, ForbiddenExtraKeysError):
        key = min(map(str, error.extra_fields))
        known = [field.name.removesuffix("_") for field in fields(error.cl)]
        return f"unknown key `{key}`; {did_you_mean(key, known) or f'it takes {listed(known)}'}"
    return "it is missing" if isinstance(error, KeyError) else str(error)


@cache
def _converter(closed: bool, detailed: bool) -> Converter:
    converter = Converter(
        omit_if_default=True, forbid_extra_keys=closed, detailed_validation=detailed
    )

    def record(cls: type) -> Hook:
        names = (field.name for field in fields(resolve_types(cls)))
        keywords: Any = {name: override(rename=name[:-1]) for name in names if name[-1] == "_"}
        hook: Hook = make_dict_structure_fn(cls, converter, **keywords)
        return lambda value, _: hook(exactly(dict, value), cls)

    def row(value: Any, hint: Any) -> tuple[Any, ...]:
        count, parts = len(exactly(list, value)), get_args(hint)
        if ... not in parts and count != len(parts):
            raise TypeError(f"expected {len(parts)} items, found {count}")
        return tuple(map(converter.structure, value, parts[:1] * count if ... in parts else parts))

    def mapping(value: Any, hint: Any) -> dict[str, Any]:
        item, entries = get_args(hint)[1], exactly(dict, value).items()
        return {exactly(str, key): converter.structure(entry, item) for key, entry in entries}

    for scalar in (str, int, float, bool):
        converter.register_structure_hook(scalar, lambda value, kind: exactly(kind, value))
    converter.register_structure_hook_factory(has, record)
    for origin, hook in ((tuple, row), (dict, mapping), (Literal, _chosen)):
        converter.register_structure_hook_func(partial(_is_of, origin), hook)
    converter.register_unstructure_hook_func(lambda hint: hint is Any, lambda value: value)
    return converter


def _is_of(origin: object, hint: object) -> bool:
    return get_origin(hint) is origin


def _chosen(value: Any, hint: Any) -> Any:
    if value not in get_args(hint):
        raise TypeError(f"{brief(value)} is none of {', '.join(get_args(hint))}")
    return value
