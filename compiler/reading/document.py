"""Chooses the reader for a source."""

from ...ir.limits import Limits
from ...ir.source import Source
from ..report import Refusal, Report
from .json_reader import read_json
from .tree import Tree
from .yaml_reader import read_yaml

_ITEM_MARKS = (",", ":", "[", "- ", "-\n", "? ")


def read_document(source: Source, report: Report, limits: Limits) -> Tree:
    """A `.json` file must be JSON. Any other is JSON if it reads as JSON, and else YAML."""
    # Counting the marks that part items, even within strings, is far faster than reading them.
    if sum(map(source.text.count, _ITEM_MARKS)) > limits.source_items:
        message = f"the file has more items than the limit of {limits.source_items:,}"
        raise Refusal("limit_exceeded", message, (0, 0))
    if source.path.lower().endswith(".json"):
        return read_json(source.text, report, limits)
    if source.text.lstrip().startswith("{"):
        trial = Report()
        try:
            tree = read_json(source.text, trial, limits)
        except Refusal:
            return read_yaml(source.text, report, limits)
        report += trial
        return tree
    return read_yaml(source.text, report, limits)
