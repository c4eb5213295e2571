"""Compares what a fixture expects with what happened, strictly: `true` is not 1."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from attrs import frozen

from ...compiler.fixture.suite.scenario import flavoured
from ...ir.limits import VALUE_DEPTH
from ...ir.text import brief, counted, did_you_mean
from .scenario import Finding, Malformed, Written

Findings = Iterator[Finding]

UUID4 = re.compile("[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")
_FORMATS = {
    "<uuid>": UUID4,
    r"<uuid-hex(-[\w-]+)?>": re.compile("[0-9a-f]{32}"),
    "<any-string>": re.compile(".+", re.DOTALL),
}
_BINDING = re.compile(r"<(trace|corr|span|invocation)_id_\w+>")
_MOST_SHOWN = 400
_DEEPEST = VALUE_DEPTH + 20  # A state, and the keys that lead to it.


class Fields(dict[str, Any]):
    """Something of which a fixture names the fields that it cares about, or only the `gist`."""

    def __init__(self, fields: Mapping[str, Any], gist: str | None = None) -> None:
        super().__init__(fields)
        self.gist = gist


class Incidental(Fields):
    """An item that timing alone put in its list, and that a fixture may therefore leave out."""


class Outline(list[Any]):
    """Spans. A fixture that does not go on to their children may leave some out."""


class Unordered(list[Any]):
    """Scalars that a fixture may list in any order."""


@frozen
class Judged:
    """A value that need not equal what is written. `wanted` words the test: "at most"."""

    value: Any
    wanted: str
    accepts: Callable[[Written], bool]


@frozen
class Forms:
    """Something that fixtures write in several ways."""

    as_scalar: Any
    as_list: list[Any]
    as_mapping: Mapping[str, Any]


@frozen
class Absent:
    """What a fixture asserts on does not exist, so nothing matches it."""

    reason: str


class Matcher:
    """There is one for each playback of a case, since tokens such as `<span_id_a>` bind."""

    def __init__(self) -> None:
        self._bound: dict[str, Any] = {}

    def differences(self, expected: Written, actual: Any) -> Findings:
        """Yield each of the innermost places at which the two differ."""
        value = expected.value
        if len(expected.path) > _DEEPEST:
            raise Malformed(Written(value, expected.path[:2]), "is nested too deep to compare")
        if isinstance(actual, Absent):
            yield _differs(expected, actual.reason, show(value))
        elif isinstance(actual, Forms):
            forms: dict[type, Any] = {list: actual.as_list, dict: actual.as_mapping}
            yield from self.differences(expected, forms.get(type(value), actual.as_scalar))
        elif isinstance(actual, Judged):
            if not actual.accepts(expected):
                yield _differs(expected, show(actual.value), f"{actual.wanted} {show(value)}")
        elif isinstance(actual, Fields) and isinstance(value, dict):
            for key, entry in expected.entries():
                yield from self._field(key, entry, actual)
        elif isinstance(actual, Fields) and actual.gist:
            yield from self.differences(expected, actual[actual.gist])
        elif isinstance(actual, Unordered) and isinstance(value, list):
            if sorted(map(repr, value)) != sorted(map(repr, actual)):
                yield _differs(expected, show(actual), f"{show(value)}, in any order")
        elif isinstance(actual, Mapping) and isinstance(value, dict):
            yield from self._mappings(expected, actual)
        elif isinstance(actual, Outline) and isinstance(value, list) and _is_outline(value):
            names = [span.get("name") for span in value]
            yield from self._lists(expected, [span for span in actual if span["name"] in names])
        elif isinstance(actual, list | tuple) and isinstance(value, list):
            yield from self._lists(expected, list(actual))
        elif not _equal(value, actual) and not self._token_fits(value, actual):
            yield _differs(expected, show(actual), show(value))

    def matches(self, expected: Written, actual: Any) -> bool:
        return next(self.differences(expected, actual), None) is None

    def _field(self, key: str, expected: Written, actual: Fields) -> Findings:
        if key in actual:
            yield from self.differences(expected, actual[key])
        elif split := flavoured(key, actual):
            yield from self.differences(
                expected, self._flavour(expected, actual[split[0]], split[1])
            )
        else:
            yield _differs(expected, "missing", show(expected.value), did_you_mean(key, actual))

    def _flavour(self, expected: Written, field: Any, flavour: str) -> Any:
        field = field.as_scalar if isinstance(field, Forms) else field
        match flavour:
            case "_absent" | "_present" if isinstance(expected.value, list):
                has, present = list(field or ()), flavour == "_present"
                wanted = "all of" if present else "none of"
                return Judged(has, wanted, lambda e: all((n in has) is present for n in e.value))
            case "_absent" | "_present":
                return (field is None or field in ([], ())) is (flavour == "_absent")
            case "_min":
                return Judged(
                    field, "at least", lambda e: type(field) is int and field >= e.number()
                )
            case "_one_of":
                return Judged(
                    field, "one of", lambda e: any(self.matches(i, field) for i in e.items())
                )
            case "_mentions":
                return Judged(
                    field, "text with", lambda e: field is not None and e.of(str) in str(field)
                )
        return Fields(field) if isinstance(field, Mapping) else Absent(show(field))

    def _mappings(self, expected: Written, actual: Mapping[Any, Any]) -> Findings:
        for key, value in expected.value.items():
            if key in actual:
                yield from self.differences(expected[key], actual[key])
            else:
                guess = did_you_mean(str(key), map(str, actual))
                yield _differs(expected[key], "missing", show(value), guess)
        if extra := {key: value for key, value in actual.items() if key not in expected.value}:
            yield _differs(expected, f"also has {show(extra)}", show(expected.value))

    def _lists(self, expected: Written, actual: list[Any]) -> Findings:
        items = expected.items()
        if len(items) < len(actual):
            actual = [item for item in actual if not isinstance(item, Incidental)]
        inner = (
            found for pair in zip(items, actual, strict=False) for found in self.differences(*pair)
        )
        if not any(isinstance(item, Mapping) for item in actual):
            if len(items) != len(actual) or next(inner, None):
                yield _differs(expected, show(actual), show(expected.value))
        elif len(items) == len(actual):
            yield from inner
        else:
            # Past the first difference the lists are out of step, and the rest would be noise.
            first = next(inner, None)
            surplus = actual[len(items) :] if first is None else []
            more = f", of which the first unlisted is {show(surplus[0])}" if surplus else ""
            yield _differs(
                expected, counted(len(actual), "item") + more, counted(len(items), "item")
            )
            yield from filter(None, [first])

    def _token_fits(self, token: Any, actual: Any) -> bool:
        if token == "<timestamp>":
            return type(actual) is float and actual > 0
        if isinstance(token, dict):
            facts = {
                "non_empty_string": isinstance(actual, str) and actual != "",
                "harness_parameterized": "implementation_name" if actual == "fixir" else None,
            }
            return bool(token) and all(
                key in facts and _equal(claim, facts[key]) for key, claim in token.items()
            )
        if not isinstance(token, str) or not isinstance(actual, str):
            return False
        if _BINDING.fullmatch(token):
            return bool(self._bound.setdefault(token, actual) == actual)
        return any(re.fullmatch(t, token) and f.fullmatch(actual) for t, f in _FORMATS.items())


def _is_outline(spans: list[Any]) -> bool:
    return bool(spans) and all(
        isinstance(s, dict) and "name" in s and "children" not in s for s in spans
    )


def among(values: list[Any]) -> Judged:
    """Return what matches any one of `values`."""
    return Judged(values, "a list with", lambda expected: expected.value in values)


def show(value: Any) -> str:
    try:
        text = json.dumps(value, ensure_ascii=False, default=_shown_object)
    except (TypeError, ValueError, RecursionError):
        return brief(value)
    return text if len(text) <= _MOST_SHOWN else f"{text[:_MOST_SHOWN]}..."


def _shown_object(value: Any) -> Any:
    if isinstance(value, Forms):
        return value.as_scalar
    return value.value if isinstance(value, Judged) else brief(value)


def _equal(expected: Any, actual: Any) -> bool:
    if isinstance(expected, bool) or isinstance(actual, bool) or expected is None:
        return expected is actual
    if isinstance(expected, int | float) and isinstance(actual, int | float):
        return expected == actual or (expected != expected and actual != actual)  # NaN
    return isinstance(actual, type(expected)) and bool(expected == actual)


def _differs(at: Written, actual: str, expected: str, help: str | None = None) -> Finding:
    notes = (f"expected: {expected}", f"  actual: {actual}")
    return Finding("assertion_failed", f"`{at}` does not hold", at.path, notes, help)
