"""Tries whether a stored run fits a build, without writing anything."""

from collections.abc import Iterable

from ..machine.code import Linked
from ..machine.host import LocalHost
from ..machine.run import Run
from .canvas import fit_canvas
from .resume.checks import check_case
from .resume.fit import check_counts, fit
from .resume.migrations import Migration, chain_for
from .runs import progress_of
from .stores.protocol import RunSummary, Store


def check_resumable(
    store: Store, summary: RunSummary, linked: Linked, migrations: Iterable[Migration] | None
) -> None:
    """Raise what a resume would, before it ran any node. Migrations are called."""
    progress, run = progress_of(store, summary), Run(linked, LocalHost(), resumed=True)
    check_case(summary, linked)
    chain = chain_for(summary.schema_version, linked, migrations)
    if run.program.dialect == "canvas":
        fit_canvas(progress.root, run.program)
    else:
        check_counts(fit(progress, run, chain), run)
