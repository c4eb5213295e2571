"""Warns where the canvas's own flattening would break a composite that works in fixir."""

from ...ir.program import ROOT
from ..report import Report
from .flat import Flat
from .loops import Loops
from .vocabulary import GRAPH_STATE

ONLY_IN_FIXIR = "only_in_fixir"


def check_portability(flat: Flat, loops: Loops, id: str, report: Report) -> None:
    """Check the top-level composite `id`, which an edit has just made."""
    root = flat.graphs[ROOT]
    composite = root.nodes[id]
    place = next(at for at, node in flat.written.items() if node is composite)
    inside = {place}
    for at in range(place, len(flat.places)):
        if flat.places[at].parent in inside:
            inside.add(at)

    for graph in (graph for at, graph in flat.graphs.items() if at in inside):
        for grant in graph.grants:
            name = grant.container.text
            if name in graph.containers:
                lost = name == GRAPH_STATE
            else:
                lost = any(name in site.containers for site in graph.sites())
            if lost:
                message = (
                    f"in the canvas, `{grant.node.text}` will not get `{name}` from within `{id}`"
                )
                help = "to suit both, keep that node out of the composite"
                report.warning(ONLY_IN_FIXIR, message, grant.container.span, help=help)

    for edge in root.edges:
        ends = edge.source.node.text, edge.target.node.text
        if id in ends and all(end in root.nodes and root.nodes[end].subgraph for end in ends):
            message = f"the canvas loses the wire from the composite `{ends[0]}` to `{ends[1]}`"
            help = "to suit both, put a node between them, or both in one composite"
            report.warning(ONLY_IN_FIXIR, message, edge.id.span, help=help)

    has_outputs = any(edge.source.node.text == id for edge in root.edges)
    if has_outputs and any(loop.iter_in in inside for loop in loops.all if loop.outer is None):
        message = f"in the canvas, `{id}` gives no outputs, since the run ends with its loop"
        help = "to suit both, keep the outermost loop out of the composite"
        report.warning(ONLY_IN_FIXIR, message, composite.id.span, help=help)
