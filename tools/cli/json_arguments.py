"""JSON from the command line, read as carefully as a source."""

from typing import Any

from attrs import evolve

from ...compiler.readers.data import data
from ...compiler.readers.json_reader import read_json
from ...compiler.readers.text import check_items, decode
from ...compiler.readers.tree import Map, describe
from ...compiler.report import Refusal, Report
from ...ir.diagnostics import Diagnostic
from ...ir.errors import FixirError
from ...ir.limits import Limits


class ArgumentError(FixirError):
    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic.code, diagnostic.message)
        self.diagnostic = diagnostic

    def render(self, colour: bool = False) -> str:
        return self.diagnostic.render(colour)


def json_object(name: str, raw: bytes, limits: Limits) -> dict[str, Any]:
    source, refusal = decode(name, raw)
    report = Report()
    try:
        if refusal:
            raise refusal
        check_items(source.text, limits)
        tree = read_json(source.text, report, limits)
        if not isinstance(tree, Map):
            raise Refusal(
                "invalid_json", f"expected a JSON object, not {describe(tree)}", tree.span
            )
        if not report:
            value: dict[str, Any] = data(tree)
            return value
    except Refusal as refused:
        report.append(refused.diagnostic)
    code = report[0].code.replace("fixture_schema_invalid", "invalid_json")
    raise ArgumentError(evolve(report[0], code=code, source=source))
