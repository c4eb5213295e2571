"""The tables of a canvas run's state, as the flat fields that a timeline shows."""

from ...ir.text import brief
from ...runtime.values import State


def lasting(state: State) -> State:
    """Return what outlives a firing: containers, the rounds of loops, and results."""
    fields = _named("loop", state["loops"]) | _named("result", state["results"])
    for container, values in state["containers"].items():
        fields |= _named(f"container.{container}", values)
    for container, variables in state["keyed"].items():
        for name, copies in variables.items():
            prefix = f"container.{container}.{name}"
            fields |= {f"{prefix}[{brief(key)}]": value for key, value in copies.items()}
    return fields


def inputs(state: State) -> State:
    return _named("in", state["inputs"])


def outputs(state: State) -> State:
    return _named("out", state["outputs"])


def waiting(state: State) -> State:
    """Return the values that no node has taken, which show why a node never fired."""
    fields: State = {}
    for node, inbox in state["inboxes"].items():
        fields |= _named(f"waiting.{node}", inbox)
    return fields


def _named(prefix: str, values: State) -> State:
    return {f"{prefix}.{name}": value for name, value in values.items()}
