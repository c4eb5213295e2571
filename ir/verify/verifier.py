"""What "well formed" means. It is checked after lowering and on every load.

Tables (here)
  - A place's parent comes before it, siblings have distinct names, former ones included, and
    only place 0 is the root.
  - Types have the right arguments, defaults have their types, and reducers are configured.
  - A typedef is an enum of strings and integers or a record, and has a name of its own.
  - Constants are plain data within bounds, and every span lies within the source.
Operands (here)
  - Schema indices exist, and every field that an instruction names is in the schema it belongs to.
  - Expressions have known operators, the right number of operands and a bounded depth.
  - In IR text, an intrinsic's configuration is of its class, and calls back only imports. In a
    bundle it is left to the linker, which knows whether the host replaces the intrinsic.
Control flow (`structure.py`)
  - Frames and ranges nest, the code agrees with the inlining tree, and jumps stay in their range.
Canvas programs (`wires.py`, in place of `structure.py`)
  - Nodes and loops have their fixed shapes, wires and grants lead somewhere, and every loop ends.

Not checked, because it depends on values: that an update has its field's type, that an expression
can be evaluated, and that a fixture's loop ends. The interpreter reports those when it runs.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from ..case import Case
from ..expressions import ARITY, Expr, walk
from ..instructions import (
    Call,
    Compute,
    Copies,
    Enter,
    FanOut,
    Fork,
    Instruction,
    Leave,
    Start,
    Update,
    Wrap,
    expressions,
    imports,
)
from ..limits import CONSTANT_BITS, DEFAULT_LIMITS, EXPRESSION_DEPTH, VALUE_DEPTH, Limits
from ..program import ROOT, ROOT_PLACE, Place, Program
from ..sourcemap import ProgramMap, SourceMap
from ..types import ANY, CONTAINER_ARITY, Schema, Type, Typedef, mismatch
from .structure import Fault, Use, scan
from .wires import wiring_faults

_ATOMS = (type(None), bool, int, float, str, bytes)


def bundle_faults(
    cases: Sequence[Case], source_map: SourceMap | None, limits: Limits = DEFAULT_LIMITS
) -> Iterator[str]:
    if len({case.name for case in cases}) != len(cases):
        yield "two cases have the same name"
    if source_map and len(source_map.programs) != len(cases):
        yield "the source map is for another number of cases"
        return
    for index, case in enumerate(cases):
        found: list[Iterable[object]] = [_value_faults(case.scenario, 2 * VALUE_DEPTH)]
        if not isinstance(case.scenario.get("initial_state", {}), dict):
            found.append(["`initial_state` is not a mapping"])
        if case.program:
            found.append(faults(case.program, limits))
        if case.program and source_map:
            length = len(source_map.source.whole_text)
            found.append(_map_faults(case.program, source_map.programs[index], length))
        yield from (f"in case `{case.name}`, {fault}" for fault in chain(*found))


def faults(program: Program, limits: Limits = DEFAULT_LIMITS) -> Iterator[Fault]:
    """Yield all that is wrong with `program`, stopping only where going on would be unsound."""
    broken_tables = [Fault(None, message) for message in _table_faults(program, limits)]
    yield from broken_tables
    if broken_tables:
        return
    if program.dialect == "canvas":
        constants = (at for at, op in enumerate(program.code) if type(op) in (Call, Start))
        uses, structural = [Use(at, 0, 0) for at in constants], list(wiring_faults(program))
    else:
        uses, structural = scan(program)
    yield from structural
    declared = _Declared(program.schemas)
    for use in uses:
        for message in _operand_faults(program.code[use.address], use, declared):
            yield Fault(use.address, message)


def configuration_faults(program: Program) -> Iterator[Fault]:
    from ..intrinsics import check_configuration  # Most runs need none of its classes.

    first = {id(op): at for at, op in reversed([*enumerate(program.code)])}
    imported = {name for address in first.values() for name in imports(program.code[address])}
    for address in sorted(first.values()) if program.dialect == "fixture" else ():
        try:
            if isinstance(op := program.code[address], Call | Wrap):
                check_configuration(op, imported)
        except ValueError as error:
            yield Fault(address, str(error))


def _table_faults(program: Program, limits: Limits) -> Iterator[str]:
    places = program.places
    if not 0 < len(program.code) == len(program.place_at) <= limits.instructions:
        yield "the code is empty, too long, or not as long as its column of places"
    elif min(program.place_at) < 0 or max(program.place_at) >= len(places):
        yield "an instruction has a place that does not exist"
    if not places or places[ROOT] != ROOT_PLACE:
        yield "place 0 is not the root"
    for index, place in enumerate(places[1:], 1):
        if not 0 <= place.parent < index or place.kind == "graph":
            yield f"place {index} is not inside an earlier place"
            return
    yield from excesses(places, limits)
    names = [(place.parent, place.name) for place in places[1:]]
    names += ((place.parent, name) for place in places for name in place.renamed_from)
    if len(set(names)) < len(names):
        yield "two places have the same path"
    if not program.schemas:
        yield "there is no schema"
    for index, schema in enumerate(program.schemas):
        yield from (f"in schema {index}, {fault}" for fault in schema_faults(schema))


def excesses(places: Sequence[Place], limits: Limits) -> Iterator[str]:
    """Yield the limits that an inlining tree breaks, without building its flat ids."""
    depths, lengths = [0], [-len("__")]
    for place in places[1:]:
        depths.append(depths[place.parent] + 1)
        lengths.append(lengths[place.parent] + len("__") + len(place.name))
    if max(depths) > limits.inlining_depth:
        yield f"places nest deeper than the limit of {limits.inlining_depth:,}"
    if sum(lengths[1:]) > limits.flat_id_characters:
        yield f"the flat ids add up to over {limits.flat_id_characters:,} characters"


def schema_faults(schema: Schema) -> Iterator[str]:
    if len({field.name for field in schema.fields}) < len(schema.fields):
        yield "two fields have the same name"
    if len(schema.typedefs) < len(schema.types):
        yield "two types have the same name"
    for typedef in schema.types:
        yield from (f"type `{typedef.name}`: {fault}" for fault in _typedef_faults(typedef))
    for field in schema.fields:
        found = [*_type_faults(field.type), *_value_faults(field.default)]
        if not found and field.presence == "default":
            found += filter(None, [mismatch(field.default, field.type, schema.typedefs)])
        found += filter(None, [field.reducer.misconfiguration])
        yield from (f"field `{field.name}`: {fault}" for fault in found)


def _typedef_faults(typedef: Typedef) -> Iterator[str]:
    if not Type(typedef.name).opaque or typedef.name == ANY.name:
        yield "that name is built in"
    if typedef.members and typedef.fields:
        yield "it has both members and fields"
    if not {str, int}.issuperset(map(type, typedef.members)):
        yield "a member is neither a string nor an integer"
    if len(typedef.keys) < len(typedef.fields):
        yield "two fields have the same name"
    yield from _value_faults(list(typedef.members))
    for _, part in typedef.fields:
        yield from _type_faults(part)


def _type_faults(root: Type) -> Iterator[str]:
    level = [root]
    for _ in range(EXPRESSION_DEPTH):
        for part in level:
            if len(part.arguments) not in (0, CONTAINER_ARITY.get(part.name)):
                yield f"`{part.name}` has the wrong number of type arguments"
        level = [argument for part in level for argument in part.arguments]
        if not level:
            return
    yield "a type is nested too deeply"


def _value_faults(value: object, depth: int = VALUE_DEPTH + 8) -> Iterator[str]:
    level = [value]
    for _ in range(depth):
        inner: list[object] = []
        for item in level:
            if type(item) is dict:
                inner += (*item, *item.values())
            elif type(item) is list:
                inner += item
            elif type(item) not in _ATOMS:
                yield f"a constant of type `{type(item).__name__}` is not plain data"
            elif type(item) is int and item.bit_length() > CONSTANT_BITS:
                yield f"an integer has more than the limit of {CONSTANT_BITS:,} bits"
        if not inner:
            return
        level = inner
    yield "a constant is nested too deeply"


class _Declared:
    """Answers whether schemas have fields."""

    def __init__(self, schemas: Sequence[Schema]) -> None:
        self._names = {
            index: None if schema.open else {field.name for field in schema.fields}
            for index, schema in enumerate(schemas)
        }

    def missing(self, schema: int, fields: Iterable[str | None]) -> Iterator[str]:
        if schema not in self._names:
            yield f"schema {schema} does not exist"
        elif (names := self._names[schema]) is not None:
            absent = (name for name in fields if name is not None and name not in names)
            yield from (f"schema {schema} has no field `{name}`" for name in absent)

    def miscopied(self, copies: Copies, destination: int, source: int) -> Iterator[str]:
        yield from self.missing(destination, (name for name, _ in copies))
        yield from self.missing(source, (name for _, name in copies))


def _operand_faults(op: Instruction, use: Use, declared: _Declared) -> Iterator[str]:
    here = use.schema
    for expr in expressions(op):
        yield from _expression_faults(expr, here, declared)
    match op:
        case Call() | Wrap():
            yield from _value_faults(op.config)
        case Start():
            for container in op.containers:
                yield from _value_faults([variable.initial for variable in container.variables])
        case Update():
            yield from _value_faults(op.values)
            yield from declared.missing(here, op.values)
        case Compute():
            yield from declared.missing(here, op.values)
        case Enter():
            yield from declared.miscopied(op.inputs, op.schema, here)
        case Leave():
            yield from declared.miscopied(op.outputs, use.outer_schema, here)
        case FanOut():
            if (op.items is None) == (op.count is None):
                yield "a fan-out needs either items or a count"
            yield from declared.miscopied(op.inputs, op.schema, here)
            yield from declared.miscopied(op.collect + op.fold, here, op.schema)
            yield from declared.missing(op.schema, [op.item_field])
            yield from declared.missing(here, [op.errors_field, op.count_field])
        case Fork():
            yield from declared.missing(here, [op.errors_field])
            for branch in op.branches:
                inner = here if branch.schema is None else branch.schema
                yield from declared.miscopied(branch.inputs, inner, here)
                yield from declared.miscopied(branch.outputs, here, inner)


def _expression_faults(root: Expr, schema: int, declared: _Declared) -> Iterator[str]:
    for expr, depth in walk(root):
        count = len(expr.operands)
        if depth > EXPRESSION_DEPTH:
            yield "an expression is nested too deeply"
            return
        if expr.op not in ARITY:
            yield f"`{expr.op}` is not an operator"
        elif ARITY[expr.op] not in (None, count) or (expr.op == "dict" and count % 2):
            yield f"`{expr.op}` has the wrong number of operands"
        elif expr.op != "field":
            yield from _value_faults(expr.value)
        elif isinstance(expr.value, str):
            yield from declared.missing(schema, [expr.value])
        else:
            yield "a field's name is not a string"


def _map_faults(program: Program, spans: ProgramMap, length: int) -> Iterator[str]:
    sizes = len(spans.instructions), len(spans.names), len(spans.extents)
    if sizes != (len(program.code), len(program.places), len(program.places)):
        yield "the source map does not cover the program"
        return
    for column in (spans.instructions, spans.names, spans.extents):
        if not column.lie_within(length):
            yield "a span lies outside the source"
