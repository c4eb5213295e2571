"""Print a canvas graph with its composites inlined, and `traces` from each flat id to its trace.

fixir flatten agent.json > flat.json
"""

import argparse

from ...compiler.canvas.export import Json, flatten_bytes, postable
from ...ir.bundle import from_bytes
from ...ir.collector import collector_paused
from ...ir.errors import FixirError
from ...ir.text import listed
from ..files import add_limit_argument, is_bundle, limits_of, read_argument
from ..terminal import FAILURE, SUCCESS, print_json, say, show


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a canvas graph or its bundle, or - for standard input"
    )
    parser.add_argument(
        "--no-traces",
        action="store_true",
        help="print only the keys that the canvas takes in a POST",
    )
    add_limit_argument(parser)


@collector_paused()
def main(arguments: argparse.Namespace) -> int:
    limits = limits_of(arguments)
    name, raw = read_argument(arguments.file, limits)
    if is_bundle(name, raw):
        source_map = from_bytes(raw, name, limits).source_map
        if source_map is None:
            raise FixirError("no_source", "this bundle is stripped, so it has no graph to flatten")
        name, raw = source_map.source.path, source_map.source.text.encode(errors="replace")
    flattening = flatten_bytes(name, raw, limits)
    for diagnostic in flattening.diagnostics:
        show(diagnostic)
    if flattening.graph is None:
        return FAILURE
    print_json(_for_canvas(flattening.graph) if arguments.no_traces else flattening.graph)
    return SUCCESS


def _for_canvas(flat: Json) -> Json:
    graph = postable(flat)
    if dropped := [key for key in flat if key not in graph and key != "traces"]:
        say(f"left out, since the canvas would refuse them: {listed(dropped)}")
    if not graph.get("name"):
        say("the canvas will refuse this graph until it has a `name`")
    return graph
