"""Copies templates into their holes, to make one flat program and its source map.

A template knows its inlined size, so a program that is too large is refused before it is built.
"""

from collections.abc import Iterable

from attrs import frozen

from ..ir.instructions import Halt, Instruction
from ..ir.limits import Limits
from ..ir.program import ROOT, ROOT_PLACE, Place, PlaceKind, Program
from ..ir.reprs import SharedRepr
from ..ir.source import Span
from ..ir.sourcemap import ProgramMap
from ..ir.types import Schema
from .report import Report

OWNER = -1
"""Within a template, the place of whichever node includes it."""

_COUNTLESS = 10**30


@frozen(repr=False)
class Cell(SharedRepr):
    op: Instruction
    place: int
    span: Span


@frozen(repr=False)
class Hole(SharedRepr):
    """Where `template` goes, inside the place `owner`, with places from `first_place` on.

    `copies` is the constant count of a fan-out around it.
    """

    template: "Template"
    owner: int
    first_place: int
    copies: int = 1


@frozen(repr=False)
class Site(SharedRepr):
    """A place of a template. `number` counts the places of earlier holes too."""

    number: int
    parent: int
    name: str
    kind: PlaceKind
    subgraph: str
    span: Span
    extent: Span
    renamed_from: tuple[str, ...]


@frozen(eq=False, repr=False)
class Template:
    """One graph's code, with the measures that it will have once it is inlined."""

    code: tuple[Cell | Hole, ...]
    sites: tuple[Site, ...]
    place_count: int
    size: int
    depth: int
    id_characters: int
    instances: int


def measured(code: Iterable[Cell | Hole], sites: Iterable[Site], place_count: int) -> Template:
    code, sites = tuple(code), tuple(sites)
    depths, lengths = {OWNER: 0}, {OWNER: 0}
    for site in sites:
        depths[site.number] = depths[site.parent] + 1
        lengths[site.number] = lengths[site.parent] + len(site.name) + len("__")
    depth, characters, instances = max(depths.values()), sum(lengths.values()), 1
    for hole in (item for item in code if isinstance(item, Hole)):
        inner = hole.template
        depth = max(depth, depths[hole.owner] + inner.depth)
        characters += lengths[hole.owner] * inner.place_count + inner.id_characters
        instances = max(instances, min(hole.copies * inner.instances, _COUNTLESS))
    return Template(code, sites, place_count, size(code), depth, characters, instances)


def size(code: Iterable[Cell | Hole]) -> int:
    return sum(item.template.size if isinstance(item, Hole) else 1 for item in code)


def check_size(root: Template, span: Span, limits: Limits, room: int, report: Report) -> None:
    """`room` is how many instructions the file's earlier cases have left."""
    if root.size >= room:
        count = (
            f"{root.size + 1:,}" if root.size < 10**18 else f"over 2^{root.size.bit_length() - 1}"
        )
        report.error(
            "limit_exceeded",
            f"inlining makes {count} instructions, and the limit for a file is "
            f"{limits.instructions:,}",
            span,
            help="a subgraph is copied at every use, so repeat it with a loop or a fan-out",
        )
    elif root.depth > limits.inlining_depth:
        message = f"subgraphs nest {root.depth:,} deep, and the limit is {limits.inlining_depth:,}"
        report.error("limit_exceeded", message, span)
    elif root.id_characters > limits.flat_id_characters:
        message = f"the flat ids add up to over {limits.flat_id_characters:,} characters"
        report.error("limit_exceeded", message, span)
    elif root.instances > limits.nested_instances:
        message = f"the fan-outs make more than the limit of {limits.nested_instances:,} instances"
        report.error("limit_exceeded", message, span)


def inline(root: Template, schemas: tuple[Schema, ...], span: Span) -> tuple[Program, ProgramMap]:
    code: list[Instruction] = [Halt()] * (root.size + 1)
    place_at, spans = [ROOT] * len(code), [span] * len(code)
    places = [ROOT_PLACE] * (root.place_count + 1)
    names, extents = [span] * len(places), [span] * len(places)
    pending = [(root, 0, ROOT, ROOT + 1)]
    while pending:
        template, address, owner, base = pending.pop()
        for site in template.sites:
            parent = owner if site.parent == OWNER else base + site.parent
            places[base + site.number] = Place(
                parent, site.name, site.kind, site.subgraph, site.renamed_from
            )
            names[base + site.number], extents[base + site.number] = site.span, site.extent
        for item in template.code:
            if isinstance(item, Hole):
                pending.append((item.template, address, base + item.owner, base + item.first_place))
                address += item.template.size
            else:
                code[address], spans[address] = item.op, item.span
                place_at[address] = base + item.place
                address += 1
    program = Program(tuple(code), tuple(place_at), tuple(places), schemas)
    return program, ProgramMap(tuple(spans), tuple(names), tuple(extents))
