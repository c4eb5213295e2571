"""What the tests of IR text share."""

from attrs import evolve

from fixir.compiler.driver import compile_bytes
from fixir.ir.bundle import from_bytes
from fixir.ir.instructions import Send, Start, successors
from fixir.ir.listing.printer import listing_text
from fixir.tools.cli.main import main


def reassembled(bundle):
    """Return the bundle that the listing of `bundle` compiles to, which must list the same."""
    text = listing_text(bundle.cases)
    again = from_bytes(compile_bytes("<stdin>", text.encode()).result().to_bytes())
    assert listing_text(again.cases) == text
    assert list(map(_essence, again.cases)) == list(map(_essence, bundle.cases))
    return again


def _essence(case):
    """What must survive, seen without the printer. Places may be numbered anew."""
    if not (program := case.program):
        return repr(case)
    ids = program.flat_ids

    def by_id(op):
        if not isinstance(op, Start | Send):
            return op
        return evolve(op, wires=[evolve(wire, target=ids[wire.target]) for wire in op.wires])

    places = {
        (ids[index], ids[place.parent], place.name, place.kind, place.subgraph)
        for index, place in enumerate(program.places)
    }
    code = [
        (ids[place], type(op), successors(op), getattr(by_id(op), "wires", 0))
        for op, place in zip(program.code, program.place_at, strict=True)
    ]
    return case.name, case.errors, case.warnings, program.dialect, places, code


def dump(capsys, *arguments):
    """Run `fixir dump` in this process, and return what it printed."""
    status = main(["dump", *map(str, arguments)])
    printed = capsys.readouterr()
    assert status == 0, printed.err
    return printed.out
