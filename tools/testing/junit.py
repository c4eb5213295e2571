"""Verdicts as JUnit XML, with a suite for each file."""

import re
from collections.abc import Sequence
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ...ir.text import listed, printable_lines
from .cases import Verdict


def junit(verdicts: Sequence[Verdict]) -> bytes:
    root = Element("testsuites", name="fixir", attrib=_totals(verdicts))
    for file, group in groupby(verdicts, key=lambda verdict: verdict.file):
        cases = list(group)
        suite = SubElement(root, "testsuite", name=_text(file), attrib=_totals(cases))
        suite.extend(map(_case, cases))
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _case(verdict: Verdict) -> Element:
    name, file, time = _text(verdict.case), _text(verdict.file), f"{verdict.seconds:.3f}"
    case = Element("testcase", name=name, classname=file, file=file, time=time)
    if verdict.status == "failed":
        first = verdict.problems[0]
        failure = SubElement(case, "failure", type=first.code, message=_text(first.message))
        failure.text = _text(verdict.render())
        if first.line:
            case.set("line", str(first.line))
    elif verdict.status == "unsupported":
        SubElement(case, "skipped", message=_text(f"it needs {', '.join(verdict.missing)}"))
    if verdict.unchecked:
        names = listed(verdict.unchecked, most=len(verdict.unchecked))
        SubElement(case, "system-out").text = _text(f"unchecked: {names}")
    return case


def _totals(verdicts: Sequence[Verdict]) -> dict[str, str]:
    statuses = [verdict.status for verdict in verdicts]
    return {
        "tests": str(len(verdicts)),
        "failures": str(statuses.count("failed")),
        "errors": "0",
        "skipped": str(statuses.count("unsupported")),
        "time": f"{sum(verdict.seconds for verdict in verdicts):.3f}",
    }


def _text(text: str) -> str:
    """XML has no way to write a control character, nor U+FFFE and U+FFFF."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable_lines(text))
