"""What differs between two builds, in terms of their source. It needs no source map."""

import re
from collections.abc import Iterator
from typing import Any

from attrs import evolve, frozen

from ...ir import instructions as ops
from ...ir.bundle import Bundle
from ...ir.case import Case
from ...ir.listing.formulas import formula
from ...ir.listing.statements import statements
from ...ir.program import ROOT, Program
from ...ir.text import listed
from .interface import missing_handlers

Parts = dict[tuple[str, str], str]
"""What each part says, by what it is and by the subgraph that it is in, if any."""

_MIDDLEWARE = "middleware of "
_NUMBERED = re.compile(r"( -> | \w+=)\0")


@frozen
class Change:
    """`before` is None for what is added, and `after` for what is removed."""

    subject: str
    before: str | None
    after: str | None

    def lines(self) -> Iterator[str]:
        verb = "added" if self.before is None else "removed" if self.after is None else "changed"
        yield f"{verb} {self.subject}"
        before, after = ((text or "").splitlines() for text in (self.before, self.after))
        is_reordered = sorted(before) == sorted(after)
        yield from (f"  - {line}" for line in before if is_reordered or line not in after)
        yield from (f"  + {line}" for line in after if is_reordered or line not in before)


def changes(old: Bundle, new: Bundle) -> list[Change]:
    """A change that all cases share is told once, and any other with the cases that have it."""
    before, after = (
        {case.name: case for case in each.cases if case.program} for each in (old, new)
    )
    pairs = [(before[name], after[name]) for name in before if name in after]
    if len(before) == len(after) == 1:
        pairs = [(*before.values(), *after.values())]  # type: ignore[list-item]
    found: dict[Change, list[str]] = {}
    for one, other in pairs:
        for change in _differences(_parts(old, one), _parts(new, other)):
            found.setdefault(change, []).append(other.name)
    named = ({(f"case `{name}`", ""): "" for name in cases} for cases in (before, after))
    told = list(_differences(*named)) + [
        change
        if len(cases) == len(pairs)
        else evolve(change, subject=f"{change.subject}, in case {listed(cases)}")
        for change, cases in found.items()
    ]
    if not told and old.digest != new.digest:
        return [Change("the order of fields, nodes or wires", "", "")]
    return told


def _differences(old: Parts, new: Parts) -> Iterator[Change]:
    """What is within a subgraph that has come or gone is not listed."""
    shared = {graph for _, graph in old} & {graph for _, graph in new} | {""}
    alike: dict[object, list[tuple[str, str]]] = {}
    for key in old | new:
        if old.get(key) != new.get(key) and key[1] in shared:
            # A graph's own middleware stands around each of its nodes.
            edit = tuple(Change("", old.get(key, ""), new.get(key, "")).lines())
            alike.setdefault((key[1], edit) if key[0].startswith(_MIDDLEWARE) else key, []).append(
                key
            )
    for key, *others in alike.values():
        subject = ", ".join([key[0], *(what.removeprefix(_MIDDLEWARE) for what, _ in others)])
        subject += f" in the subgraph `{key[1]}`" if key[1] else ""
        yield Change(subject, old.get(key), new.get(key))


def _parts(bundle: Bundle, case: Case) -> Parts:
    program = bundle.select(case.name).program
    parts = _canvas_parts(program) if program.dialect == "canvas" else _fixture_parts(program)
    return parts | {(f"handler `{name}`", ""): "" for name in missing_handlers(bundle, case, {})}


def _fixture_parts(program: Program) -> Parts:
    places, parts = program.places, _schema_parts(program, 0, "")
    addresses: dict[int, list[int]] = {}
    for address, at in enumerate(program.place_at):
        addresses.setdefault(at, []).append(address)
    for at, place in enumerate(places[1:], 1):
        is_branch = place.kind in ("branch", "call")
        holder = places[place.parent].parent if is_branch else place.parent
        graph, own = places[holder].subgraph, addresses.get(at, [])
        name = (
            f"branch `{place.name}` of `{places[place.parent].name}`"
            if is_branch
            else f"node `{place.name}`"
        )
        if (name, graph) in parts:  # Another copy.
            continue
        if place.subgraph:
            parts[f"subgraph `{place.subgraph}`", ""] = ""
        work, layers = [f"subgraph {place.subgraph}"] * bool(place.subgraph), []
        work += (f"renamed_from {former}" for former in place.renamed_from)
        for address in own:
            match op := program.code[address]:
                case ops.Wrap():
                    layers += _stated(op)
                case ops.Commit():
                    parts[f"edge from `{place.name}`", graph] = _edge(program, address, op)
                case ops.Compute() if (
                    place.subgraph and type(program.code[address + 1]) is ops.Return
                ):
                    pass  # It only reads what its fork says is to come out.
                case ops.Return() | ops.Trap():
                    pass
                case _:
                    work += _stated(op)
            for schema, opener in _opened(program, address):
                parts |= _schema_parts(program, schema, places[opener].subgraph)
        parts[name, graph] = "\n".join(work)
        if layers:
            parts[_MIDDLEWARE + name, graph] = "\n".join(layers)
    for at, place in enumerate(places):
        nodes = program.children[at].values() if place.subgraph or at == ROOT else ()
        if starts := [(program.starts[node], places[node].name) for node in nodes]:
            parts["entry", place.subgraph] = min(starts)[1]
    return parts


def _opened(program: Program, address: int) -> Iterator[tuple[int, int]]:
    """Yield each schema that an instruction opens, with the place of its subgraph."""
    op, place = program.code[address], program.place_at[address]
    if isinstance(op, ops.Enter | ops.FanOut):
        yield op.schema, place
    elif isinstance(op, ops.Fork):
        ends = [*(branch.start for branch in op.branches[1:]), op.end]
        for branch, end in zip(op.branches, ends, strict=False):
            if branch.schema is not None:
                yield branch.schema, program.place_at[address + end - 1]


def _schema_parts(program: Program, index: int, graph: str) -> Parts:
    schema = program.schemas[index]
    parts = {(f"field `{field.name}`", graph): _rest(field) for field in schema.fields}
    parts |= {(f"type `{typedef.name}`", ""): _rest(typedef) for typedef in schema.types}
    return parts | ({("schema version", graph): schema.version} if schema.version else {})


def _edge(program: Program, address: int, commit: ops.Commit) -> str:
    def target(offset: int) -> str:
        place = program.places[program.place_at[address + offset]]
        if isinstance(trap := program.code[address + offset], ops.Trap):
            return f"a failure: {trap.message}"
        is_end = (
            program.place_at[address + offset] == program.places[program.place_at[address]].parent
        )
        return "END" if is_end else place.name

    arms = [f"if {formula(arm.test) or arm.test} to {target(arm.target)}" for arm in commit.arms]
    return "\n".join([*arms, f"{'else ' * bool(arms)}to {target(commit.otherwise)}"])


def _canvas_parts(program: Program) -> Parts:
    """The composites of a canvas are copies that each have a text of their own."""
    lines: dict[str, dict[str, None]] = {}
    start = program.code[0]
    assert isinstance(start, ops.Start)
    for op, place in zip(program.code, program.place_at, strict=True):
        name = program.trace(place)
        if isinstance(op, ops.Start | ops.Send):
            for wire in op.wires:
                source, target = name or "input", program.trace(wire.target) or "result"
                lines[f"edge from `{source}`.{wire.output} to `{target}`.{wire.input}"] = {}
        elif place != ROOT:
            grants = [f"grant {start.containers[at].id}" for at in getattr(op, "grants", ())]
            shown = _stated(evolve(op, grants=()) if isinstance(op, ops.Take) else op)
            lines.setdefault(f"node `{name}`", {}).update(dict.fromkeys([*shown, *grants]))
    parts = {(subject, ""): "\n".join(text) for subject, text in lines.items()}
    variables = ((each.id, variable) for each in start.containers for variable in each.variables)
    return parts | {(f"state `{v.name}` of `{id}`", ""): _rest(v) for id, v in variables}


def _stated(op: ops.Instruction) -> list[str]:
    """Addresses and the numbers of schemas shift with any edit, so they are left out."""
    return [_NUMBERED.sub("", line) for line in statements(op, lambda *_: "\0")]


def _rest(record: Any) -> str:
    return "\n".join(statements(record))
