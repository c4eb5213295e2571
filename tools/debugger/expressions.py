"""Expressions that are typed at the debugger: conditions, and things to print."""

from typing import Any

from ...ir.errors import FixirError
from ...ir.limits import Limits
from ...ir.text import did_you_mean, listed
from ...runtime.errors.causes import message_of
from ...runtime.state.expressions import link_expression
from ...runtime.values import State, settled
from .stack import SourceFrame

INDEX, WHOLE = "fan_out_index", "state"
"""The names of the innermost instance's index and of the whole state, unless a field has them."""


def names_in(frame: SourceFrame, whole: bool = False) -> State:
    """Return what an expression can name. The `whole` costs a copy, so it comes only on request."""
    extra: State = {} if frame.fan_out_index is None else {INDEX: frame.fan_out_index}
    if whole:
        extra[WHOLE] = {name: settled(value) for name, value in frame.state.items()}
    return extra | frame.shorthands | frame.state


class Expression:
    """An expression. Whatever is wrong with it, or goes wrong in it, is a `FixirError`."""

    def __init__(self, text: str, limits: Limits) -> None:
        from ...compiler.expressions import parse_expression  # Lark is slow to import.
        from ...compiler.report import Refusal

        self.text = text.strip()
        try:
            parsed = parse_expression(self.text)
        except Refusal as refusal:
            fault = refusal.diagnostic
            raise FixirError(fault.code, fault.message, help=fault.help) from None
        self._reads = [name for name, _ in parsed.reads]
        self._evaluate = link_expression(parsed.expr, limits)

    def value_in(self, frame: SourceFrame) -> Any:
        names = names_in(frame, WHOLE in self._reads)
        try:
            return self._evaluate(names)
        except Exception as error:
            message, help = message_of(error), None
            if missing := [name for name in self._reads if f"`{name}` has no value" == message]:
                help = did_you_mean(missing[0], names) or f"here are {listed(names) or 'none'}"
            raise FixirError("evaluation_failed", message, help=help) from error

    def holds_in(self, frame: SourceFrame) -> bool:
        value = self.value_in(frame)
        try:
            return bool(value)
        except Exception as error:
            raise FixirError("evaluation_failed", message_of(error)) from error


def in_a_line(error: FixirError) -> str:
    return error.message + (f" ({error.help})" if error.help else "")
