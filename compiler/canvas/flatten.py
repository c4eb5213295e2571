"""Inlines every composite of a checked document. Time is linear in the input and the output."""

from ...ir.limits import Limits
from ...ir.program import ROOT, ROOT_PLACE, Place, flat_ids
from ...ir.verify.verifier import excesses
from ..report import Refusal, Report
from .check_wires import Pairs
from .flat import Flat
from .grants import name_containers, resolve_grants
from .splice import splice
from .syntax import Document, Graph, Node
from .vocabulary import ITER_IN, is_port


def flatten(document: Document, pairs: Pairs, report: Report, limits: Limits) -> Flat:
    places, written = _inlining_tree(document.root)
    for excess in excesses(places, limits):
        raise Refusal("limit_exceeded", excess, document.root.tree.span)
    ids = flat_ids(places)
    graphs = {ROOT: document.root} | {at: n.subgraph for at, n in written.items() if n.subgraph}
    place_of = {node: place for place, node in written.items()}
    container_ids = name_containers(graphs, ids)
    return Flat(
        places,
        ids,
        written,
        {place: node for place, node in written.items() if not node.subgraph},
        graphs,
        {place_of[pivot]: place_of[partner] for pivot, partner in pairs.items()},
        splice(graphs, place_of, limits),
        {id: container for container, id in container_ids.items()},
        resolve_grants(graphs, ids, place_of, container_ids, report),
    )


def _inlining_tree(root: Graph) -> tuple[tuple[Place, ...], dict[int, Node]]:
    places, written = [ROOT_PLACE], {}
    pending = [(ROOT, node) for node in reversed(root.nodes.values())]
    while pending:
        parent, node = pending.pop()
        place, inner = len(places), node.subgraph
        written[place] = node
        if inner is None:
            places.append(Place(parent, node.id.text))
            continue
        places.append(Place(parent, node.id.text, "subgraph", inner.tree.text("name")))
        keeps_boundary = any(child.type == ITER_IN for child in inner.nodes.values())
        pending += (
            (place, child)
            for child in reversed(inner.nodes.values())
            if keeps_boundary or not is_port(child)
        )
    return tuple(places), written
