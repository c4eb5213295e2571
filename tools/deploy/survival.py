"""Which of a store's unfinished runs a build could not resume."""

from collections.abc import Iterator, Mapping
from functools import cache

from ...ir.bundle import Bundle
from ...ir.errors import FixirError
from ...ir.limits import Limits
from ...runtime.durable.resume.migrations import Migration
from ...runtime.durable.runs import list_runs
from ...runtime.durable.stores.addresses import opened
from ...runtime.durable.stores.protocol import RunSummary
from ...runtime.durable.trial import check_resumable
from ...runtime.flow import link
from ...runtime.machine.code import Handler, Linked
from .interface import missing_handlers


def stranded(
    bundle: Bundle,
    address: str,
    handlers: Mapping[str, Handler],
    migrations: list[Migration] | None,
    limits: Limits,
) -> Iterator[tuple[RunSummary, FixirError]]:
    names = [case.name for case in bundle.cases]

    @cache
    def linked(name: str) -> Linked:
        case = bundle.select(names[0] if len(names) == 1 else name).case
        unused: dict[str, Handler] = dict.fromkeys(
            missing_handlers(bundle, case, handlers), print
        )  # No node runs.
        return link(bundle, {**handlers, **unused}, case.name, limits=limits).linked

    with opened(address) as store:
        for summary in list_runs(store):
            try:
                if summary.status != "completed":
                    check_resumable(store, summary, linked(summary.case), migrations)
            except FixirError as error:
                yield summary, error
