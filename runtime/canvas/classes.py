"""The canvas's own node classes as handlers. They are known by their shape alone."""

import inspect
from collections.abc import Iterable, Mapping
from typing import Any

from ...ir.errors import FixirError
from ...ir.text import brief
from ..machine.code import Handler
from ..values import Update, detached
from .context import ClassContext, NodeContext
from .ports import Declaration


def is_node_class(value: object) -> bool:
    return (
        isinstance(value, type)
        and isinstance(getattr(value, "node_type", None), str)
        and callable(getattr(value, "forward", None))
    )


def by_node_type(values: Iterable[Any]) -> dict[str, Handler]:
    """Return the node classes among `values`. As in the canvas, the last of a type wins."""
    classes = filter(is_node_class, values)
    return {each.node_type: each for each in classes if not inspect.isabstract(each)}


def handler_of(node_class: Any) -> Handler:
    """The canvas makes an instance for each firing, so only `ctx` keeps anything between them."""

    async def fire(inputs: Update, ctx: NodeContext) -> Any:
        node = node_class()
        node.config, node.node_id = ctx.config, ctx.node_id
        result = node.forward(inputs, ClassContext(ctx))
        return await result if inspect.isawaitable(result) else result

    return fire


def ports_of(node_class: Any, config: Any) -> Declaration:
    """A class may derive a node's ports from its `config`. Those that it requires itself stay."""
    own = getattr(node_class, "input_ports", ())
    try:
        inputs, outputs = node_class._resolve_ports(detached(config))
    except Exception:  # It has no such method, or that fails, which the canvas passes over too.
        inputs, outputs = own, getattr(node_class, "output_ports", ())
    own, inputs, outputs = (_ports(node_class, each) for each in (own, inputs, outputs))
    return {
        "required": tuple(port["name"] for port in (*own, *inputs) if not port["optional"]),
        "list": tuple(p["name"] for p in inputs if str(p["wire_type"]).startswith("LIST[")),
        "outputs": tuple(port["name"] for port in outputs),
    }


def _ports(node_class: Any, given: Any) -> list[dict[str, Any]]:
    def fields(port: Any) -> dict[str, Any]:
        keys = ("name", "wire_type", "optional")
        return {
            k: port.get(k) if isinstance(port, Mapping) else getattr(port, k, None) for k in keys
        }

    ports = list(map(fields, given)) if isinstance(given, Iterable) else None
    if ports is None or not all(isinstance(port["name"], str) for port in ports):
        message = f"the class `{node_class.__name__}` has {brief(given)} for a list of ports"
        help = "a port has a `name`, a `wire_type`, and perhaps `optional`"
        raise FixirError("invalid_ports", message, help=help)
    return ports
