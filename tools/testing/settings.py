"""How cases are to be tested."""

from collections.abc import Mapping

from attrs import Factory, frozen

from ...ir.bundle import Bundle
from ...ir.case import Case
from ...ir.limits import DEFAULT_LIMITS, Limits
from ...runtime.flow import Flow, link
from ...runtime.linker import Ports, is_intrinsic
from ...runtime.llm.settings import LLM
from ...runtime.machine.code import FALLBACK, Handler
from ...runtime.machine.watcher import Watcher


@frozen
class Settings:
    """With `strict`, a case fails if it names an invariant that is unchecked."""

    handlers: Mapping[str, Handler] = Factory(dict)
    strict: bool = False
    limits: Limits = DEFAULT_LIMITS
    max_steps: int | None = None
    ports: Ports | None = None
    llm: LLM | None = None
    watchers: tuple[Watcher, ...] = ()

    def link(
        self, bundle: Bundle, case: Case, defaults: Mapping[str, Handler], llm: LLM | None = None
    ) -> Flow:
        """The host's `"*"` comes before the runner's own handlers, as before any but fixir's."""
        if FALLBACK in self.handlers:
            defaults = {name: each for name, each in defaults.items() if is_intrinsic(name)}
        handlers = {**defaults, **self.handlers}
        return link(
            bundle, handlers, case.name, ports=self.ports, limits=self.limits, llm=llm or self.llm
        )
