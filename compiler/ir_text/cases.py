"""Assembles the statements of one case, and holds the result to the verifier's rules."""

from functools import partial
from itertools import chain, islice
from typing import Any

from attrs import Factory, define, evolve

from ...ir.case import Case
from ...ir.instructions import OPERATIONS
from ...ir.limits import Limits
from ...ir.listing.notation import notation
from ...ir.program import ROOT, Program
from ...ir.source import Span
from ...ir.sourcemap import ProgramMap
from ...ir.text import did_you_mean
from ...ir.types import Schema
from ...ir.verify.verifier import bundle_faults, configuration_faults, faults, schema_faults
from ..report import Refusal, Report
from ..type_strings import TypeScope
from .labels import Labels
from .operands import Operands, Resolve, invalid, name_of, no_label
from .syntax import MOST_ERRORS, SYNTAX_ERROR, Statement, reporting, span_of

MALFORMED = "ir_malformed"

RECORDS = {notation(record).mnemonic: record for record in (*OPERATIONS, Schema)}
_HOLDERS = {
    notation(row).mnemonic: mnemonic
    for mnemonic, record in RECORDS.items()
    for row in notation(record).rows.values()
}
_TABLES = ("code", "place_at", "places", "schemas")


@define
class _Record:
    """The statement of an instruction or a schema, and those of its rows."""

    statement: Statement
    place: int
    rows: list[Statement] = Factory(list)

    @property
    def span(self) -> Span:
        return self.statement.start, (self.rows or [self.statement])[-1].span[1]


def assemble(
    opening: Statement, body: list[Statement], report: Report, limits: Limits
) -> tuple[Case, ProgramMap] | None:
    """Return the case that `opening` starts, or None after reporting what is wrong with it."""
    return _Assembly(opening, report, limits).run(body)


class _Assembly:
    def __init__(self, opening: Statement, report: Report, limits: Limits) -> None:
        self.opening, self.report, self.limits = opening, report, limits
        self.errors_before = len(report)
        self.labels = Labels(limits, [opening.span])
        self.scenario: dict[str, Any] = {}
        self.schemas: list[_Record] = []
        self.code: list[_Record] = []
        self.place = ROOT
        self.latest: _Record | None = None

    @property
    def failed(self) -> bool:
        return len(self.report) > self.errors_before

    def run(self, body: list[Statement]) -> tuple[Case, ProgramMap] | None:
        with reporting(self.opening.start, self.report):
            case, settings = self.heading()
        for statement in body:
            with reporting(statement.start, self.report):
                self.sort(statement)
        if self.failed:
            return None
        if not (self.code or self.schemas or self.labels.addresses):
            return case, ProgramMap()
        schemas = tuple(self.schema(number, record) for number, record in enumerate(self.schemas))
        numbers, places = self.labels.numbered(self.report)
        code = tuple(
            self.build(record, partial(self.labels.resolve, numbers, address))
            for address, record in enumerate(self.code)
        )
        place_at = tuple(numbers[record.place] for record in self.code)
        program = Program(code, place_at, places, schemas, **settings)
        spans = self.spans(numbers)
        if not self.failed:
            self.verify(program, spans)
        return None if self.failed else (evolve(case, program=program), spans)

    def heading(self) -> tuple[Case, dict[str, Any]]:
        """A `case` statement has the fields of the case, and the settings of its program."""
        opening, settings = self.opening, notation(Program).hints
        of_program = tuple(pair for pair in opening.keywords if name_of(pair[0]) in settings)
        of_case = tuple(pair for pair in opening.keywords if name_of(pair[0]) not in settings)
        operands = Operands(evolve(opening, keywords=of_case), self.limits)
        case = operands.record(Case, program=None, scenario=self.scenario)
        operands = Operands(evolve(opening, positional=(), keywords=of_program), self.limits)
        return case, operands.fields(Program, _TABLES)

    def sort(self, statement: Statement) -> None:
        mnemonic, latest = str(statement.head), self.latest
        if statement.is_label:
            self.latest = None
            self.place = self.labels.define(statement, len(self.code))
        elif mnemonic == "scenario":
            self.add_scenario(statement)
        elif mnemonic in RECORDS:
            self.latest = _Record(statement, self.place)
            (self.schemas if mnemonic == "schema" else self.code).append(self.latest)
        elif latest and mnemonic in _rows_of(RECORDS[latest.statement.head]):
            latest.rows.append(statement)
        elif mnemonic in _HOLDERS:
            if not self.failed:  # Else its holder may be the statement that was misspelt.
                message = f"`{mnemonic}` belongs directly under `{_HOLDERS[mnemonic]}`"
                raise Refusal(SYNTAX_ERROR, message, span_of(statement.head))
        else:
            help = did_you_mean(mnemonic[:60], [*RECORDS, *_HOLDERS, "case", "scenario"])
            message = f"there is no statement `{mnemonic[:60]}`"
            raise Refusal(SYNTAX_ERROR, message, span_of(statement.head), help)

    def add_scenario(self, statement: Statement) -> None:
        for stray in (*statement.positional, *filter(None, [statement.arrow])):
            raise invalid("a scenario is written `scenario key=value`", stray)
        for key, term in statement.keywords:
            if (name := name_of(key)) in self.scenario:
                raise Refusal("duplicate_key", f"`{name}` is given twice", span_of(key))
            self.scenario[name] = value = Operands(statement, self.limits).plain(term)
            for fault in bundle_faults([Case("", None, {name: value})], None):
                raise Refusal(MALFORMED, fault.partition(", ")[2], span_of(term))

    def schema(self, number: int, record: _Record) -> Any:
        statement = record.statement
        with reporting(statement.start, self.report):
            if statement.positional[:1] != (str(number),):
                written = (*statement.positional, statement.head)[0]
                raise invalid(
                    f"schemas are numbered in order, so this is `schema {number}`", written
                )
        unnumbered = evolve(statement, positional=statement.positional[1:])
        schema = self.build(evolve(record, statement=unnumbered))
        names, rows = set(), (row for row in record.rows if row.head == "field")
        for field, row in zip(schema.fields if schema else (), rows, strict=False):
            with reporting(row.start, self.report):
                alone = Schema((field,) * (1 + (field.name in names)), types=schema.types)
                for fault in (f for f in schema_faults(alone) if not f.startswith("type ")):
                    raise Refusal(MALFORMED, fault, (0, len(row.text)))
            names.add(field.name)
        return schema

    def build(self, record: _Record, resolve: Resolve = no_label) -> Any:
        """Return the instruction or the schema, or None after reporting why there is none."""
        cls, errors = RECORDS[record.statement.head], len(self.report)
        rows: dict[str, list[Any]] = {name: [] for name in notation(cls).rows}
        declared = (row.positional[:1] for row in record.rows if row.head == "typedef")
        types = TypeScope({str(name): str(name) for first in declared for name in first})
        for row in record.rows:
            name, row_class = _rows_of(cls)[row.head]
            with reporting(row.start, self.report):
                rows[name].append(Operands(row, self.limits, resolve, types).record(row_class))
        with reporting(record.statement.start, self.report):
            operands = Operands(record.statement, self.limits, resolve)
            built = operands.record(cls, **{name: tuple(found) for name, found in rows.items()})
        return built if len(self.report) == errors else None

    def spans(self, numbers: dict[int, int]) -> ProgramMap:
        """A node extends from its label to the last instruction that is inside it."""
        names, places = self.labels.spans, self.labels.places
        ends = [end for _, end in names]
        for record in self.code:
            ends[record.place] = record.span[1]
        for index in reversed(range(1, len(places))):
            ends[places[index].parent] = max(ends[places[index].parent], ends[index])
        return ProgramMap(
            tuple(record.span for record in self.code),
            tuple(names[index] for index in numbers),
            tuple((names[index][0], ends[index]) for index in numbers),
        )

    def verify(self, program: Program, spans: ProgramMap) -> None:
        found = chain(faults(program, self.limits), configuration_faults(program))
        for fault in islice(found, MOST_ERRORS):
            span = self.opening.span if fault.address is None else spans.instructions[fault.address]
            self.report.error(MALFORMED, fault.message, span)


def _rows_of(record: type) -> dict[str, tuple[str, type]]:
    """Return, by mnemonic, the field that each kind of row joins and its class."""
    return {notation(row).mnemonic: (name, row) for name, row in notation(record).rows.items()}
