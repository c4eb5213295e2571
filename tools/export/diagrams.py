"""Outlines in Mermaid and in Graphviz's DOT. Names from the input are never syntax in either."""

import re
from collections.abc import Iterator, Mapping

from ...ir.text import printable
from .outline import Arrow, Box, Outline

_DEEPEST_INDENT = 12
_LONGEST_LABEL = 200

_MERMAID_SHAPES = {"start": "([{}])", "end": "([{}])", "trap": "{{{{{}}}}}"}
_MERMAID_ARROWS = {"edge": "-->", "wire": "-->", "loop": "-.->"}
_MERMAID_MARKS = re.compile(
    r"""
    (?P<kept>(?<=[^\W_])_++(?=\w))        # Within a word, underscores are no emphasis.
    | ^[-+\ ] | (?<=\d)[.)](?=\ |$)       # These would start a list.
    | (?<=direction)\                     # Mermaid obeys `direction LR` even within quotes.
    | (?![A-Za-z0-9\ ,.=()/+?-])[\x00-\x7f]
    """,
    re.VERBOSE,
)
_DOT_SHAPES = {"start": ", shape=oval", "end": ", shape=oval", "trap": ", shape=hexagon"}


def mermaid(outlines: Mapping[str, Outline]) -> Iterator[str]:
    """Yield the lines of one flowchart. If there are several cases, each is a box of its own."""
    yield "flowchart TD"
    for number, (case, outline) in enumerate(outlines.items()):
        prefix = f"c{number}n"
        if len(outlines) > 1:
            yield f"subgraph c{number}[{_mermaid_text(f'case {case}')}]"
        for step, index, depth in outline.nested():
            box = outline.boxes[index]
            label = _mermaid_text(_title(box))
            forms = {
                "open": f"subgraph {prefix}{index}[{label}]",
                "leaf": f"{prefix}{index}{_MERMAID_SHAPES.get(box.kind, '[{}]').format(label)}",
                "close": "end",
            }
            yield _margin(depth) + forms[step]
        if len(outlines) > 1:
            yield "end"
        for arrow in outline.arrows:
            label = f"|{_mermaid_text(arrow.label)}|" if arrow.label else ""
            line = f"{_MERMAID_ARROWS[arrow.kind]}{label}"
            yield f"  {prefix}{arrow.source} {line} {prefix}{arrow.target}"


def dot(outlines: Mapping[str, Outline]) -> Iterator[str]:
    """Yield the lines of one digraph. If there are several cases, each is a cluster of its own."""
    yield from ("digraph fixir {", "  compound=true;", "  node [shape=box];")
    for number, (case, outline) in enumerate(outlines.items()):
        prefix, holders = f"c{number}n", {box.parent for box in outline.boxes[1:]}
        ends = {end for arrow in outline.arrows for end in (arrow.source, arrow.target)}
        if len(outlines) > 1:
            yield f"subgraph cluster_c{number} {{ label={_dot_text(f'case {case}')};"
        for step, index, depth in outline.nested():
            box = outline.boxes[index]
            label = _dot_text(_title(box))
            # An arrow cannot end at a cluster, only be cut off there on its way to a point inside.
            point = f" {prefix}{index} [shape=point, style=invis];" if index in ends else ""
            forms = {
                "open": f"subgraph cluster_{prefix}{index} {{ label={label};{point}",
                "leaf": f"{prefix}{index} [label={label}{_DOT_SHAPES.get(box.kind, '')}];",
                "close": "}",
            }
            yield _margin(depth) + forms[step]
        if len(outlines) > 1:
            yield "}"
        yield from (_dot_arrow(arrow, prefix, holders) for arrow in outline.arrows)
    yield "}"


def _dot_arrow(arrow: Arrow, prefix: str, holders: set[int]) -> str:
    attributes = [f"label={_dot_text(arrow.label)}"] if arrow.label else []
    if arrow.kind == "loop":
        attributes.append("style=dashed")
    for attribute, end in (("ltail", arrow.source), ("lhead", arrow.target)):
        if end in holders and arrow.source != arrow.target:
            attributes.append(f"{attribute}=cluster_{prefix}{end}")
    listed = f" [{', '.join(attributes)}]" if attributes else ""
    return f"  {prefix}{arrow.source} -> {prefix}{arrow.target}{listed};"


def _title(box: Box) -> str:
    details: list[str] = [box.kind] if box.kind in ("fan_out", "branches") else []
    details += [box.caption] if box.caption not in ("", box.name) else []
    return f"{box.name} ({' '.join(details)})" if details else box.name


def _margin(depth: int) -> str:
    return "  " * min(depth, _DEEPEST_INDENT)


def _shown(text: str) -> str:
    return printable(text if len(text) <= _LONGEST_LABEL else f"{text[:_LONGEST_LABEL]}...")


def _mermaid_text(text: str) -> str:
    """Mermaid reads HTML, Markdown, icons and formulas in a label, so most marks become codes."""
    escaped = _MERMAID_MARKS.sub(
        lambda marks: marks["kept"] or f"#{ord(marks[0])};", _shown(text) or " "
    )
    return f'"{escaped}"'


def _dot_text(text: str) -> str:
    escaped = _shown(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return f'"{escaped}"'
