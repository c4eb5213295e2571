"""The listing: cases as text that a person can read and edit, and that compiles back.

It holds no position and no index of a place, so it is the same for every build of one program.
"""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from functools import partial

from attrs import frozen

from ..case import Case
from ..instructions import Offset
from ..program import ROOT, Program
from ..versions import text_format
from .literals import folded, word
from .notation import HEADER, RESULT, notation
from .statements import keywords, statements

_DEEPEST_INDENT = 12


@frozen
class Line:
    """`case` indexes the cases that were listed.

    The lines of an instruction have its `address` and its `place`. A label has only its `place`.
    """

    text: str
    case: int | None = None
    address: int | None = None
    place: int | None = None


def listing(cases: Sequence[Case]) -> Iterator[Line]:
    yield Line(f"{HEADER} {text_format(cases)}")
    for index, case in enumerate(cases):
        yield Line("")
        yield from (Line(text, index) for text in _preamble(case))
        if case.program:
            yield Line("", index)
            yield from _Code(case.program, index).lines()


def listing_text(cases: Sequence[Case]) -> str:
    return "".join(f"{line.text}\n" for line in listing(cases))


def implied_parent(label: str, declared: Container[str]) -> tuple[str | None, str]:
    """Return the parent and the name of a node whose label states neither."""
    parent, separator, name = label.rpartition("__")
    return (parent, name) if separator and parent in declared else (None, label)


def _preamble(case: Case) -> Iterator[str]:
    program = case.program
    details = keywords(program, ("code", "place_at", "places", "schemas")) if program else []
    details += keywords(case, ("name", "program", "scenario"))
    yield " ".join(["case", word(case.name), *details])
    for key, value in case.scenario.items():
        yield from folded(f"scenario {word(key)}=", value, indent=2)
    for number, schema in enumerate(program.schemas if program else ()):
        own, *rows = statements(schema)
        yield ""
        yield own.replace("schema", f"schema {number}", 1)
        yield from (f"  {row}" for row in rows)


class _Code:
    """A label stands wherever the place changes or a jump lands.

    A place's first label is its flat id, and declares it. Later ones add the operation that they
    stand before, as in `outer.leave`.
    """

    def __init__(self, program: Program, case: int) -> None:
        self.program, self.case = program, case
        self.depths = [0]
        for place in program.places[1:]:
            self.depths.append(self.depths[place.parent] + 1)
        self.declared_at = self.first_labels()
        self.resumed_at = self.later_labels()
        self.declared: set[str] = set()

    def first_labels(self) -> dict[int, list[int]]:
        """Return the places that each address opens. Those with no code come after the end."""
        places, seen = self.program.places, {ROOT}
        declared_at: dict[int, list[int]] = {}
        idle = sorted(range(1, len(places)), key=self.program.flat_ids.__getitem__)
        end = len(self.program.code)
        for address, place in [*enumerate(self.program.place_at), *((end, p) for p in idle)]:
            opened = []
            while place not in seen:
                seen.add(place)
                opened.append(place)
                place = places[place].parent
            if opened:
                declared_at.setdefault(address, []).extend(reversed(opened))
        return declared_at

    def later_labels(self) -> dict[int, str]:
        code, place_at = self.program.code, self.program.place_at
        distinct = {id(op): op for op in code}
        jumps: dict[int, list[int]] = {key: [] for key in distinct}
        for key, op in distinct.items():
            statements(op, partial(_noting, jumps[key]))
        targets = {at + offset for at, op in enumerate(code) for offset in jumps[id(op)]}
        labels, uses = {}, Counter[tuple[int, str]]()
        for address, (place, previous) in enumerate(zip(place_at, (None, *place_at), strict=False)):
            if address not in self.declared_at and (place != previous or address in targets):
                mnemonic = notation(type(code[address])).mnemonic
                uses[place, mnemonic] += 1
                number = uses[place, mnemonic]
                labels[address] = f"{self.name(place)}.{mnemonic}{number if number > 1 else ''}"
        return labels

    def lines(self) -> Iterator[Line]:
        program = self.program
        for address, (op, place) in enumerate(zip(program.code, program.place_at, strict=True)):
            yield from map(self.declaration, self.declared_at.get(address, ()))
            margin = self.margin(place)
            if address in self.resumed_at:
                yield Line(f"{margin}{self.resumed_at[address]}:", self.case, None, place)
            own, *rows = statements(op, partial(self.reference, address))
            yield Line(f"{margin}  {own}", self.case, address, place)
            yield from (Line(f"{margin}    {row}", self.case, address, place) for row in rows)
        yield from map(self.declaration, self.declared_at.get(len(program.code), ()))

    def declaration(self, index: int) -> Line:
        place, ids = self.program.places[index], self.program.flat_ids
        parent = None if place.parent == ROOT else ids[place.parent]
        details = keywords(place, ("parent", "name"))
        if implied_parent(ids[index], self.declared) != (parent, place.name):
            inside = [] if parent is None else [f"parent={word(parent)}"]
            details = [*inside, f"name={word(place.name)}", *details]
        self.declared.add(ids[index])
        text = " ".join([f"{self.margin(index)}{self.name(index)}:", *details])
        return Line(text, self.case, None, index)

    def reference(self, address: int, kind: object, number: int) -> str:
        return self.label_of(address, number) if kind is Offset else self.name(number) or RESULT

    def label_of(self, address: int, offset: int) -> str:
        """Of several labels at the target, a holder names its own child, and others the last."""
        if (target := address + offset) in self.resumed_at:
            return self.resumed_at[target]
        opened = self.declared_at[target]
        is_child = self.program.places[opened[0]].parent == self.program.place_at[address]
        return self.name(opened[0] if is_child else opened[-1])

    def name(self, place: int) -> str:
        return "" if place == ROOT else word(self.program.flat_ids[place])

    def margin(self, place: int) -> str:
        return "    " * min(self.depths[place] - 1, _DEEPEST_INDENT)


def _noting(offsets: list[int], kind: object, number: int) -> str:
    if kind is Offset:
        offsets.append(number)
    return ""
