"""Finds the subgraphs whose inputs and outputs have the same types on both sides.

Their values then cross as they are, at a cost that does not depend on their size.
"""

from collections.abc import Sequence
from functools import cache

from ...ir.program import ROOT, Program
from ..state.schema import LinkedSchema
from .code import Commit, Enter, FanOut, Leave, Operation


def specialize_boundaries(
    program: Program, code: list[Operation], schemas: Sequence[LinkedSchema]
) -> None:
    """Change `code` in place. A subgraph that stands directly in a branch is left as it is."""
    enter, leave = cache(_enter), cache(_leave)  # So inlined copies still share operations.
    schema_in = {ROOT: schemas[0]}
    for pc, (op, place) in enumerate(zip(code, program.place_at, strict=True)):
        if type(op) is Enter or type(op) is FanOut:
            schema_in[place] = op.schema
        outer = schema_in.get(program.places[place].parent)
        if outer and type(op) is Enter:
            code[pc] = enter(op, outer)
        elif outer and type(op) is Leave:
            code[pc] = leave(op, code[pc + 1], schema_in[place], outer)


def _enter(op: Enter, outer: LinkedSchema) -> Enter:
    return Enter(op.schema, op.inputs, fit=op.schema.fits(op.inputs, outer))


def _leave(op: Leave, after: Operation, inner: LinkedSchema, outer: LinkedSchema) -> Leave:
    if type(after) is not Commit or after.arms or after.otherwise <= 0:
        return op  # The `Commit` has a condition to test, or a loop to watch.
    is_copy = outer.fits(op.outputs, inner) and outer.reduced.isdisjoint(dict(op.outputs))
    return Leave(op.outputs, onward=1 + after.otherwise) if is_copy else op
