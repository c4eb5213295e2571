"""What the format says about the built-in types of node."""

from ...ir.canvas_names import CARRIED, VIEWERS
from .syntax import Node, Port

GRAPH_IN, GRAPH_OUT, ITER_IN, ITER_OUT = "graphIn", "graphOut", "iterIn", "iterOut"
COMPOSITE = "compositeNode"
BOUNDARIES = (GRAPH_IN, GRAPH_OUT)
PIVOTS = (ITER_IN, ITER_OUT)

GRAPH_STATE = "graph_state"
"""Only the outermost graph's container of this name has its special role."""

VALUE, INIT = "value", "init_"

WIRE_TYPES = (
    "TEXT",
    "BOOL",
    "IMAGE",
    "DEPTH",
    "POSE",
    "METRICS",
    "DISCRETE_ACTION",
    "OBSERVATION",
    "STEP_RESULT",
    "STATE",
)
"""Any other type, such as `ANY`, fits every port."""

PORTS_KEY = {"llmCall": "ports", "imageViewer": "ports", ITER_OUT: "ports", ITER_IN: "initPorts"}
"""The types whose `config` declares ports, and under which key."""

DEFAULT_PORT_NAME = {GRAPH_IN: "input", GRAPH_OUT: "output"}

OUTPUTS = {
    "textParse": (VALUE, "index", "rest"),
    "nullSource": (VALUE,),
    "historyLog": ("history",),
    "note": (),
}

_INPUTS = {
    "textParse": (Port("text", required=True),),
    "historyLog": (Port("entry"),),
    "llmCall": (Port("rgb", "LIST[ANY]"), Port("image_labels", "LIST[ANY]")),
}


def inputs(node: Node) -> tuple[Port, ...]:
    """Return the inputs that are known without the node's handler. An iterIn has slots instead."""
    return () if node.type == ITER_IN else node.ports or _INPUTS.get(node.type, ())


def required(node: Node) -> tuple[str, ...]:
    return tuple(port.name for port in inputs(node) if port.required)


def lists(node: Node) -> tuple[str, ...]:
    return tuple(port.name for port in inputs(node) if port.wire_type.startswith("LIST["))


def declares_inputs(node: Node) -> bool:
    """Say whether the file alone settles which of the node's inputs are required."""
    return any(node.type in types for types in (PORTS_KEY, OUTPUTS, VIEWERS, BOUNDARIES))


def slots(iter_in: Node, iter_out: Node) -> dict[str, Port]:
    """Return the declared slots of a loop, by handle."""
    seeded = {INIT + port.name: port for port in iter_in.ports}
    return seeded | {CARRIED + port.name: port for port in iter_out.ports}


def is_port(node: Node) -> bool:
    """Say whether a node is a boundary of its own graph, and not one that flattening kept."""
    return node.type in BOUNDARIES and not node.was_inlined


def port_name(boundary: Node) -> str:
    name = boundary.tree.map("config").scalar("portName")
    given = "" if name is None or name.value is None else name.text
    return given or DEFAULT_PORT_NAME[boundary.type]
