"""Puts the drawings, the panes and a timeline together in one file that can fetch nothing."""

import json
from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any

from attrs import asdict, frozen

from ...compiler.fixture.syntax import Document
from ...ir.bundle import Bundle, Selection
from ...ir.errors import FixirError
from ...ir.limits import DEFAULT_LIMITS
from ...ir.source import Span
from ...ir.text import counted, printable
from ..bindings import parsed, uses
from ..export.outline import Outline, outline
from .drawing import MOST_BOXES, draw
from .layout import TooLarge
from .panes import listing_pane, source_pane, text
from .svg import svg
from .timeline import Timeline

_SCRIPTS = ("dom.js", "camera.js", "selection.js", "search.js", "timeline.js", "main.js")

Json = dict[str, Any]


@frozen
class Page:
    """All that does not depend on a run: HTML for the template, and a table for each case."""

    parts: dict[str, str]
    cases: list[Json]
    opening: int

    @classmethod
    def of(cls, bundle: Bundle, case: str | None, file_name: str) -> "Page":
        """The page opens at `case`, or else at the first that has a program."""
        names = [each.name for each in bundle.cases]
        if case is None:
            case = next((each.name for each in bundle.cases if each.program), names[0])
        has_uses = any(p.subgraph for c in bundle.cases if c.program for p in c.program.places)
        source = bundle.source_map.source if bundle.source_map and has_uses else None
        document = parsed(source, DEFAULT_LIMITS) if source else None
        drawn = {case: _drawn(bundle.select(case), document, MOST_BOXES)}
        room = MOST_BOXES - len(drawn[case][0]["boxes"])
        for name in (name for name in names if name != case):
            try:
                drawn[name] = _drawn(bundle.select(name), document, room)
                room -= len(drawn[name][0]["boxes"])
            except FixirError as error:
                drawn[name] = {"absence": printable(error.message)}, ""
        cases = [{"name": printable(name), **drawn[name][0]} for name in names]
        parts = {
            "title": text(file_name),
            "source": source_pane(bundle.source_map, _spans(cases)),
            "cases": "\n".join(f"<template>{drawn[name][1]}</template>" for name in names),
        }
        return cls(parts, cases, names.index(case))

    def html(self, timeline: Timeline | None = None) -> str:
        style = _asset("page.css")
        script = "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
        policy = (
            f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
            "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
        )
        tables = {"cases": self.cases, "opening": self.opening, "run": timeline and _run(timeline)}
        # With no `<` in it, no name or value can end the element that holds the data.
        data = json.dumps(tables, separators=(",", ":")).replace("<", "\\u003c")
        template = Template(_asset("page.html"))
        return template.substitute(self.parts, policy=policy, style=style, script=script, data=data)


def _drawn(selection: Selection, document: Document | None, room: int) -> tuple[Json, str]:
    """Return the tables of one case, and its drawing and listing."""
    program, spans = selection.program, selection.map
    picture = outline(program)
    if len(picture.boxes) > room and room < MOST_BOXES:
        raise TooLarge("the page is full, and `--case` gives it a page of its own")
    drawing = draw(picture)
    sizes = counted(len(program.places) - 1, "node"), counted(len(program.code), "instruction")
    tables = {
        "summary": ", ".join(sizes),
        "sideways": drawing.sideways,
        "boxes": _boxes(selection, document, picture),
        "arrows": [
            asdict(arrow)
            | {"label": printable(arrow.label), "ports": [*map(printable, arrow.ports or ())]}
            for arrow in picture.arrows
        ],
        "instructions": [
            {"place": place, "span": spans and spans.instructions[address]}
            for address, place in enumerate(program.place_at)
        ],
    }
    return tables, f"{svg(drawing, picture)}<div>{listing_pane(selection)}</div>"


def _boxes(selection: Selection, document: Document | None, picture: Outline) -> list[Json]:
    """Those boxes that are places have a flat id, and unless it was stripped their source."""
    boxes: list[Json] = [
        {"parent": box.parent, "name": printable(box.name), "caption": printable(box.caption)}
        for box in picture.boxes
    ]
    for place, flat_id in enumerate(selection.program.flat_ids):
        boxes[place]["id"] = printable(flat_id)
        if spans := selection.map:
            location = printable(str(selection.location(place)))
            boxes[place] |= {"location": location, "nameSpan": spans.names[place]}
            boxes[place] |= {"extent": spans.extents[place]}
    if document and selection.source:
        cases = (case for case in document.cases if case.name.text == selection.case.name)
        bound = {
            use.name.text: use for case in cases for use in uses(document, case) if use.visible
        }
        for box, held in zip(boxes, selection.program.places, strict=False):
            if use := bound.get(held.subgraph):
                box["binding"] = list(map(printable, use.explanation(selection.source)))
                box["declaration"] = use.visible[0].name.span
    return boxes


def _spans(cases: list[Json]) -> Iterator[Span]:
    for case in cases:
        for row in (*case.get("boxes", ()), *case.get("instructions", ())):
            yield from filter(None, map(row.get, ("span", "nameSpan", "extent", "declaration")))


def _run(timeline: Timeline) -> Json:
    """Most of a state stays from step to step, so a step lists its fields by number."""
    fields: dict[tuple[str, str], int] = {}
    steps = [
        asdict(step, filter=lambda attribute, _: attribute.name != "state")
        | {"state": [fields.setdefault(field, len(fields)) for field in step.state]}
        for step in timeline.steps
    ]
    return {"steps": steps, "fields": list(fields)}


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _digest(content: str) -> str:
    return f"'sha256-{b64encode(sha256(content.encode()).digest()).decode()}'"
