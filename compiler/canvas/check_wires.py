"""The checks that one graph allows on its own: loop pairs, the ends of edges, and wire types."""

from attrs import evolve

from ...ir.canvas_names import FINAL, STEP, STOP, WHOLE_RESULT
from ...ir.diagnostics import Note
from ...ir.text import listed
from ..report import Report
from .syntax import Document, Edge, End, Graph, Node
from .vocabulary import (
    BOUNDARIES,
    DEFAULT_PORT_NAME,
    GRAPH_IN,
    GRAPH_OUT,
    ITER_IN,
    ITER_OUT,
    OUTPUTS,
    PIVOTS,
    VALUE,
    WIRE_TYPES,
    inputs,
    is_port,
    port_name,
    slots,
)

Pairs = dict[Node, Node]
"""From each iterIn to its iterOut, and from each iterOut to its iterIn."""

Handles = dict[str, str]
"""The handles on one side of a node, each with its wire type."""

_ANY = "ANY"


def check_wires(document: Document, report: Report) -> Pairs:
    pairs: Pairs = {}
    for graph in document.graphs:
        faults = Report()
        _pair(graph, pairs, faults)
        _check_edges(graph, pairs, faults)
        report += (evolve(fault, notes=fault.notes + graph.notes) for fault in faults)
    return pairs


def _pair(graph: Graph, pairs: Pairs, report: Report) -> None:
    """It is enough that one pivot names the other."""
    pivots = [node for node in graph.nodes.values() if node.type in PIVOTS]
    for node in pivots:
        if node.type == ITER_OUT and not node.ports:
            help = "list the values that the loop carries in `config.ports`"
            message = f"the iterOut `{node.id.text}` has no ports"
            report.error("loop_without_ports", message, node.id.span, help=help)
    blamed: set[Node | None] = set()
    for node in pivots:
        if (name := node.paired_with) is None:
            continue
        other, wanted = graph.nodes.get(name.text), _opposite(node)
        if other is None or other.type != wanted:
            fact = f"is a `{other.type}`" if other else "is not in this graph"
            message = f"`pairedWith` must name an {wanted}, and `{name.text}` {fact}"
            guess = report.guess(name.text, (n.id.text for n in pivots if n.type == wanted))
            report.error("unpaired_loop", message, name.span, help=guess)
            blamed.add(node)
        elif pairs.get(node, other) is not other or pairs.get(other, node) is not node:
            taken, second = (other, node) if other in pairs else (node, other)
            first = pairs[taken].id
            message = f"`{taken.id.text}` is paired with both `{first.text}` and `{second.id.text}`"
            report.error("unpaired_loop", message, name.span, notes=[Note("one is", first.span)])
            blamed.update((node, other))
        else:
            pairs[node], pairs[other] = other, node
    for node in pivots:
        if node not in pairs and node not in blamed:
            message = f"the {node.type} `{node.id.text}` has no {_opposite(node)}"
            help = "the two name each other in `config.pairedWith`"
            report.error("unpaired_loop", message, node.id.span, help=help)


def _opposite(pivot: Node) -> str:
    return ITER_OUT if pivot.type == ITER_IN else ITER_IN


def _check_edges(graph: Graph, pairs: Pairs, report: Report) -> None:
    wired: dict[str, Handles] = {name: {} for name in graph.nodes}
    for edge in graph.edges:
        wired.get(edge.target.node.text, {})[edge.target.handle.text] = _ANY
    takes = {node: _takes(node, pairs) for node in graph.nodes.values()}
    gives = {node: _gives(node, pairs, wired[name]) for name, node in graph.nodes.items()}
    # Splicing joins ports and drops wires. A graph that passed must still pass once it is flat.
    is_flattened = any(node.was_inlined for node in graph.nodes.values())
    complain = report.warning if is_flattened else report.error
    for edge in graph.edges:
        given = _wire_type(graph, edge, edge.source, gives, report)
        taken = _wire_type(graph, edge, edge.target, takes, report)
        if not _fits(given, taken):
            message = f"the edge `{edge.id.text}` carries `{given}` into a port of type `{taken}`"
            notes = [Note("it comes from the port", edge.source.handle.span)]
            complain("wire_type_mismatch", message, edge.target.handle.span, notes=notes)
    for name, node in graph.nodes.items():
        for port in inputs(node):
            if port.required and port.name not in wired[name]:
                message = f"the required input `{port.name}` of `{name}` has no wire"
                notes = [Note("it is declared", port.span)] if port.span else []
                complain("unwired_input", message, node.id.span, notes=notes)


def _takes(node: Node, pairs: Pairs) -> tuple[Handles, bool]:
    """Return the known inputs, and whether there can be no others."""
    if node.subgraph:
        return _boundary(node.subgraph, GRAPH_IN), True
    if node.type in BOUNDARIES:
        return {VALUE: _ANY}, True
    if node.type == ITER_IN and node in pairs:
        return {name: port.wire_type for name, port in slots(node, pairs[node]).items()}, False
    declared = {port.name: port.wire_type for port in inputs(node)}
    if node.type == ITER_OUT and declared:
        return {STOP: _ANY} | declared, True
    return declared, False


def _gives(node: Node, pairs: Pairs, wired: Handles) -> tuple[Handles, bool]:
    """Return the known outputs, and whether there can be no others."""
    if node.subgraph:
        return _boundary(node.subgraph, GRAPH_OUT), True
    if node.type in BOUNDARIES:
        return {VALUE: _ANY}, True
    if node.type == ITER_IN and node in pairs:
        return wired | _takes(node, pairs)[0] | {STEP: _ANY}, bool(pairs[node].ports)
    if node.type == ITER_OUT and node.ports:
        finals = {FINAL + port.name: port.wire_type for port in node.ports}
        return finals | {FINAL + STOP: _ANY}, True
    return dict.fromkeys(OUTPUTS.get(node.type, ()), _ANY), node.type in OUTPUTS


def _boundary(graph: Graph, type: str) -> Handles:
    nodes = graph.nodes.values()
    return {port_name(node): _ANY for node in nodes if node.type == type and is_port(node)}


def _wire_type(
    graph: Graph, edge: Edge, end: End, sides: dict[Node, tuple[Handles, bool]], report: Report
) -> str:
    """Return the type at one end of an edge, having reported an end that leads nowhere."""
    node = graph.nodes.get(end.node.text)
    if node is None:
        message = f"the edge `{edge.id.text}` names `{end.node.text}`, which is not in this graph"
        help = report.guess(end.node.text, graph.nodes) or "it carries nothing, so remove it"
        report.warning("dangling_edge", message, end.node.span, help=help)
        return _ANY
    (known, closed), handle, leaving = sides[node], end.handle.text, end is edge.source
    if node.subgraph:
        handle = handle or DEFAULT_PORT_NAME[GRAPH_OUT if leaving else GRAPH_IN]
    lenient = node.type in BOUNDARIES or node.type in OUTPUTS
    if closed and handle not in known and not (lenient and handle in ("", WHOLE_RESULT)):
        # The canvas accepts a stray handle on a built-in, and a handler may replace the built-in.
        complain = report.warning if lenient else report.error
        noun, side = "composite" if node.subgraph else node.type, "output" if leaving else "input"
        message = f"the {noun} `{end.node.text}` has no {side} `{handle}`"
        notes = [Note(f"the edge is `{edge.id.text}`")]
        help = report.guess(handle, known) or f"it has {listed(known) or 'none'}"
        complain("unknown_port", message, end.handle.span, notes=notes, help=help)
    return known.get(handle, _ANY)


def _fits(given: str, taken: str) -> bool:
    (item, many), (wanted, collects) = _item_type(given), _item_type(taken)
    if item not in WIRE_TYPES or wanted not in WIRE_TYPES:
        return True
    return item == wanted and (collects or not many)


def _item_type(wire_type: str) -> tuple[str, bool]:
    item = wire_type.removeprefix("LIST[").removesuffix("]")
    return "DISCRETE_ACTION" if item == "ACTION" else item, wire_type.startswith("LIST[")
