"""Chooses the reader for a source."""

import re

from ...ir.limits import Limits
from ...ir.source import Source
from ..report import Refusal, Report
from .json_reader import read_json
from .text import check_items
from .tree import Tree
from .yaml_reader import read_yaml

_LIKE_JSON = re.compile(r'\s*+\{\s*+(?:"|/[/*])')


def read_document(source: Source, report: Report, limits: Limits) -> Tree:
    """Broken JSON may be valid YAML with another meaning, which only a YAML suffix allows."""
    text, name = source.text, source.path.lower()
    check_items(text, limits)
    if name.endswith(".json") or (_LIKE_JSON.match(text) and not name.endswith((".yaml", ".yml"))):
        return read_json(text, report, limits)
    if text.lstrip().startswith("{"):
        trial = Report()
        try:
            tree = read_json(text, trial, limits)
        except Refusal:
            return read_yaml(text, report, limits)
        report += trial
        return tree
    return read_yaml(text, report, limits)
