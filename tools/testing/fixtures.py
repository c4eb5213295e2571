"""A file to test: a source or a bundle, and the cases that it holds."""

from attrs import frozen

from ...compiler.driver import NO_GRAPH, CompileError
from ...ir.bundle import Bundle
from ...ir.diagnostics import Diagnostic
from ...ir.errors import FixirError
from ...ir.limits import Limits
from ...ir.source import Source
from ..files import bundle_at
from .cases import Verdict, run_case
from .locations import case_names
from .settings import Settings


@frozen
class Fixture:
    """With no `bundle`, `problems` say why, and each case that it seems to have fails."""

    path: str
    cases: tuple[str, ...]
    bundle: Bundle | None = None
    problems: tuple[Diagnostic, ...] = ()

    def run(self, index: int, settings: Settings) -> Verdict:
        if self.bundle is None:
            return Verdict(self.path, self.cases[index], "failed", problems=self.problems)
        return run_case(self.path, self.bundle, self.bundle.cases[index], settings)


def open_fixture(path: str, limits: Limits, map_path: str | None = None) -> Fixture:
    """Load or compile a file. If it holds no graph, it has no cases."""
    try:
        bundle = bundle_at(path, map_path, limits)
    except CompileError as error:
        errors = tuple(found for found in error.diagnostics if found.severity == "error")
        names = () if error.code == NO_GRAPH else tuple(case_names(errors[0].source, limits))
        return Fixture(path, names, problems=errors)
    except FixirError as error:
        problem = Diagnostic(error.code, error.message, help=error.help, source=Source(path, ""))
        return Fixture(path, tuple(case_names(None, limits)), problems=(problem,))
    return Fixture(path, tuple(case.name for case in bundle.cases), bundle)
