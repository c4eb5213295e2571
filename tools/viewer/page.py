"""Puts the drawing, the panes and a timeline together in one file that can fetch nothing."""

import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any

from attrs import asdict, frozen

from ...ir.bundle import Selection
from ...ir.text import counted, printable
from ..export.outline import Outline, outline
from .boxes import draw
from .panes import listing_pane, source_pane, text
from .svg import svg, wording
from .timeline import Timeline

_SCRIPTS = ("camera.js", "selection.js", "timeline.js", "main.js")


@frozen
class Page:
    """All that does not depend on a run: HTML for the template, and tables for the script."""

    parts: dict[str, str]
    tables: dict[str, Any]

    @classmethod
    def of(cls, selection: Selection, file_name: str) -> "Page":
        program, source = selection.program, selection.source
        picture = outline(program)
        sizes = counted(len(program.places) - 1, "node"), counted(len(program.code), "instruction")
        parts = {
            "title": text(file_name),
            "summary": text(f"case {selection.case.name}: {', '.join(sizes)}"),
            "path": text(source.path) if source else "",
            "graph": svg(draw(picture), picture),
            "source": source_pane(selection),
            "listing": listing_pane(selection),
        }
        return cls(parts, _tables(selection, picture))

    def html(self, timeline: Timeline | None = None) -> str:
        style = _asset("page.css")
        script = "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
        policy = (
            f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
            "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
        )
        steps = timeline and [asdict(step) for step in timeline.steps]
        # With no `<` in it, no name or value can end the element that holds the data.
        data = json.dumps(self.tables | {"steps": steps}, separators=(",", ":"))
        return Template(_asset("page.html")).substitute(
            self.parts,
            policy=policy,
            style=style,
            script=script,
            data=data.replace("<", "\\u003c"),
            run=_run_column(timeline) if timeline else "",
        )


def _tables(selection: Selection, picture: Outline) -> dict[str, Any]:
    program, spans = selection.program, selection.map
    wires: list[list[str]] = [[] for _ in picture.boxes]
    for arrow in picture.arrows:
        if arrow.kind != "edge":
            for end in {arrow.source, arrow.target}:
                wires[end].append(printable(wording(arrow, picture.boxes)))
    places = [
        {
            "parent": place.parent,
            "name": printable(place.name),
            "id": printable(program.flat_ids[index]),
            "location": printable(str(selection.location(index) or "")),
            "nameSpan": spans and spans.names[index],
            "extent": spans and spans.extents[index],
            "wires": wires[index],
        }
        for index, place in enumerate(program.places)
    ]
    instructions = [
        {"place": place, "span": spans and spans.instructions[address]}
        for address, place in enumerate(program.place_at)
    ]
    return {"places": places, "instructions": instructions}


def _run_column(timeline: Timeline) -> str:
    kept, taken = len(timeline.steps), timeline.steps[-1].number
    return Template(_asset("run.html")).substitute(
        outcome=timeline.outcome,
        bound=f"{kept:,} of {taken:,} steps kept" if kept < taken else counted(taken, "step"),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _digest(content: str) -> str:
    return f"'sha256-{b64encode(sha256(content.encode()).digest()).decode()}'"
