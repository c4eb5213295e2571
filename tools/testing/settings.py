"""How cases are to be tested."""

from collections.abc import Mapping

from attrs import Factory, frozen

from ...ir.bundle import Bundle
from ...ir.case import Case
from ...ir.limits import DEFAULT_LIMITS, Limits
from ...runtime.flow import Flow, link
from ...runtime.linker import Ports
from ...runtime.machine.code import Handler


@frozen
class Settings:
    """With `strict`, a case fails if it names an invariant that is unchecked."""

    handlers: Mapping[str, Handler] = Factory(dict)
    strict: bool = False
    limits: Limits = DEFAULT_LIMITS
    max_steps: int | None = None
    ports: Ports | None = None

    def link(self, bundle: Bundle, case: Case, defaults: Mapping[str, Handler]) -> Flow:
        handlers = {**defaults, **self.handlers}
        return link(bundle, handlers, case.name, ports=self.ports, limits=self.limits)
