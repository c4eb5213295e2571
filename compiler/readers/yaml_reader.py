"""YAML, from libyaml's events. Nothing here recurses, so no nesting can overflow a stack."""

from typing import Any

import yaml
from attrs import Factory, define

from ...ir.limits import Limits
from ...ir.source import Span
from ..report import Refusal, Report
from .scalars import resolve
from .tree import Map, Scalar, Seq, Tree, put

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

_MOST_EMPTY_DOCUMENTS = 10
_CORE = "tag:yaml.org,2002:"
_SCALAR_TAGS = {"int": (int,), "float": (float, int), "bool": (bool,), "null": (type(None),)}


@define
class _Open:
    """A collection whose end is still to come. A mapping's items alternate key and value."""

    start: Any
    size_before: int
    items: list[Tree] = Factory(list)


def read_yaml(text: str, report: Report, limits: Limits) -> Tree:
    try:
        return _Reader(report, limits).document(_Parser(text))
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(text, error) from error
    except UnicodeEncodeError as error:  # Only the source that a bundle embeds can hold one.
        span = error.start, error.end
        raise Refusal("fixture_schema_invalid", "invalid YAML: a lone surrogate", span) from error
    except yaml.reader.ReaderError as error:
        at = len(text.encode()[: error.position].decode(errors="ignore"))
        message = f"invalid YAML: {error.reason}"
        raise Refusal("fixture_schema_invalid", message, (at, min(at + 1, len(text)))) from error


class _Reader:
    def __init__(self, report: Report, limits: Limits) -> None:
        self.report = report
        self.limits = limits
        self.anchors: dict[str, tuple[Tree, int]] = {}
        self.written = 0
        self.aliased = 0

    def document(self, parser: Any) -> Tree:
        documents: list[Tree] = []
        stack: list[_Open] = []
        items = documents
        for event in iter(parser.get_event, None):
            kind = type(event)
            if kind is yaml.ScalarEvent:
                self.written += 1
                items.append(self.scalar(event))
                if event.anchor:
                    self.anchors[event.anchor] = items[-1], 1 + len(event.value) // 16
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                stack.append(self.open(event, len(stack)))
                items = stack[-1].items
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                collection = self.close(stack.pop(), event)
                items = stack[-1].items if stack else documents
                items.append(collection)
            elif kind is yaml.AliasEvent:
                items.append(self.alias(event))
            elif kind is yaml.DocumentStartEvent and len(documents) > _MOST_EMPTY_DOCUMENTS:
                raise _several_documents(documents[1].span)
        return _only(documents)

    def scalar(self, event: Any) -> Scalar:
        text, span = event.value, (event.start_mark.index, event.end_mark.index)
        if event.tag is None:
            if event.style:
                return Scalar(text, text, span)
            return Scalar(resolve(text, span), text, span, True)
        tag = event.tag.removeprefix(_CORE)
        if tag in ("str", "!"):
            return Scalar(text, text, span)
        if tag not in _SCALAR_TAGS:
            raise _unknown_tag(event)
        value = resolve(text, span)
        if type(value) not in _SCALAR_TAGS[tag]:
            raise Refusal("fixture_schema_invalid", f"`{text}` is not a valid `!!{tag}`", span)
        return Scalar(float(text) if tag == "float" and text.isdigit() else value, text, span)

    def open(self, event: Any, depth: int) -> _Open:
        if depth >= self.limits.document_depth:
            message = f"the document is nested deeper than the limit of {depth:,}"
            raise Refusal("limit_exceeded", message, _span(event))
        if event.tag not in (None, f"{_CORE}map", f"{_CORE}seq"):
            raise _unknown_tag(event)
        if event.anchor:
            self.anchors.pop(event.anchor, None)
        self.written += 1
        return _Open(event, self.written + self.aliased - 1)

    def close(self, collection: _Open, event: Any) -> Tree:
        start, items = collection.start, collection.items
        # A block's end event stands at the next token, past any comments.
        end = event.end_mark.index if start.flow_style else items[-1].span[1]
        span = start.start_mark.index, max(end, start.start_mark.index)
        tree = Seq(items, span) if type(event) is yaml.SequenceEndEvent else self.map(items, span)
        if start.anchor:
            self.anchors[start.anchor] = tree, self.written + self.aliased - collection.size_before
        return tree

    def map(self, items: list[Tree], span: Span) -> Map:
        keys: dict[str, Scalar] = {}
        values: dict[str, Tree] = {}
        pairs = iter(items)
        for key in pairs:
            if not isinstance(key, Scalar):
                help = "quote it if it is meant as text"
                raise Refusal("fixture_schema_invalid", "a key must be a scalar", key.span, help)
            if (name := key.text) in keys:
                put(keys, values, key, next(pairs), self.report)
            else:
                keys[name], values[name] = key, next(pairs)
        tree = Map(keys, values, span)
        return _merged(tree) if "<<" in keys and keys["<<"].plain else tree

    def alias(self, event: Any) -> Tree:
        if event.anchor not in self.anchors:
            message = f"no finished value has the anchor `&{event.anchor}`"
            raise Refusal("fixture_schema_invalid", message, _span(event))
        tree, size = self.anchors[event.anchor]
        self.aliased += size
        self.report.aliased += size
        if self.report.aliased > self.limits.alias_expansion:
            limit = self.limits.alias_expansion
            message = f"aliases expand to more than the limit of {limit:,} values"
            raise Refusal("limit_exceeded", message, _span(event))
        return tree


def _merged(tree: Map) -> Map:
    """Replace the merge key by the entries that it brings and the mapping does not have."""
    merge = tree.values["<<"]
    keys: dict[str, Scalar] = {}
    values: dict[str, Tree] = {}
    for name, key in tree.keys.items():
        if name != "<<":
            keys[name], values[name] = key, tree.values[name]
            continue
        for donor in merge.items if isinstance(merge, Seq) else [merge]:
            if not isinstance(donor, Map):
                message = "`<<` merges a mapping or a list of mappings"
                raise Refusal("fixture_schema_invalid", message, key.span)
            for given in donor.keys:
                keys.setdefault(given, donor.keys[given])
                values.setdefault(given, donor.values[given])
    return Map(keys, values, tree.span)


def _only(documents: list[Tree]) -> Tree:
    written = [tree for tree in documents if not (isinstance(tree, Scalar) and tree.text == "")]
    if not written:
        raise Refusal("fixture_schema_invalid", "the file is empty", (0, 0))
    if len(written) > 1:
        raise _several_documents(written[1].span)
    return written[0]


def _several_documents(second: Span) -> Refusal:
    message = "the file holds several YAML documents, and the second starts here"
    help = "put each in its own file, or list them under `cases`"
    return Refusal("fixture_schema_invalid", message, second, help)


def _span(event: Any) -> Span:
    return event.start_mark.index, event.end_mark.index


def _unknown_tag(event: Any) -> Refusal:
    tag = event.tag.replace(_CORE, "!!")
    return Refusal("fixture_schema_invalid", f"the tag `{tag}` is not supported", _span(event))


def _syntax_error(text: str, error: yaml.MarkedYAMLError) -> Refusal:
    at = min(error.problem_mark.index if error.problem_mark else 0, len(text))
    span = at, min(at + 1, len(text))
    line = text[text.rfind("\n", 0, at) + 1 : at + 1]
    if "\t" in line and not line.strip():
        message = "invalid YAML: this line is indented with a tab"
        return Refusal("fixture_schema_invalid", message, span, "indent with spaces")
    if "nesting depth" in (error.problem or ""):
        return Refusal("limit_exceeded", "the document is nested deeper than libyaml's limit", span)
    context = error.context or ""
    help = None
    if "\u00a0" in text[max(0, at - 200) : at + 200]:
        help = "there is a no-break space near here, which YAML does not count as a space"
    elif text.startswith("```", at):
        help = "remove the Markdown fence"
    if context and error.context_mark:
        context += f" that starts on line {error.context_mark.line + 1}"
    message = f"invalid YAML: {error.problem} {context}".strip()
    return Refusal("fixture_schema_invalid", message, span, help)
