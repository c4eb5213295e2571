"""The errors of linking and running, as data."""

import copyreg
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from attrs import frozen

from ...ir.diagnostics import Diagnostic, Note
from ...ir.errors import FixirError
from ...ir.program import PlaceKind
from ...ir.reprs import SharedRepr
from ...ir.source import Location, Source, Span
from ...ir.text import printable_lines
from ..values import State, detached
from .causes import Fault as Fault
from .causes import host_traceback


class LinkError(FixirError):
    """`diagnostics` locates each fault, and `missing` names the imports that lack handlers."""

    def __init__(self, missing: Iterable[str], diagnostics: Iterable[Diagnostic]) -> None:
        self.missing, self.diagnostics = tuple(missing), tuple(diagnostics)
        code = self.diagnostics[0].code if self.diagnostics else "missing_handler"
        super().__init__(code, "; ".join(d.message for d in self.diagnostics))
        self.args = (self.missing, self.diagnostics)

    def render(self, colour: bool = False) -> str:
        return "\n\n".join(diagnostic.render(colour) for diagnostic in self.diagnostics)


class Abort(BaseException):
    """Ends the run with `error`, past any middleware or error policy."""

    def __init__(self, error: "RunError") -> None:
        super().__init__(error)
        self.error = error


@frozen(repr=False)
class TraceFrame(SharedRepr):
    """One node on the way to a failure. `instance` is the index within it, if it is a fan-out."""

    name: str
    node_id: str
    kind: PlaceKind
    instance: int | None
    span: Span | None
    location: Location | None

    def __str__(self) -> str:
        return self.name if self.instance is None else f"{self.name}[{self.instance}]"


class RunError(FixirError):
    """A failed run.

    `frames` lead from the outermost node to the one where the failure began, which `node_id`,
    `trace` and `location` name. `raised_from` is the node that the spec blames: the same one, or
    the outermost fan-out or parallel node around it. `recoverable_state` is that node's state.
    `details` holds what the category adds, such as `branch_name` or `fan_out_category`.
    """

    def __init__(
        self,
        category: str,
        message: str,
        *,
        help: str | None = None,
        frames: tuple[TraceFrame, ...] = (),
        raised_from: str | None = None,
        state: State | None = None,
        details: dict[str, Any] | None = None,
        run_id: str | None = None,
        source: Source | None = None,
        span: Span | None = None,
        notes: tuple[Note, ...] = (),
        address: int | None = None,
    ) -> None:
        super().__init__(category, message, help=help)
        self.category = category
        self.frames = frames
        self.raised_from = raised_from
        self.details = details or {}
        self.run_id = run_id
        self.source = source
        self.span = span
        self.notes = notes
        self._state, self._address = state, address
        # Dask gives every exception class a reducer, which fails on a cause that pickle refuses.
        copyreg.pickle(type(self), type(self).__reduce__)

    @cached_property
    def recoverable_state(self) -> State | None:
        state: State | None = detached(self._state)
        return state

    @property
    def node_id(self) -> str | None:
        return self.frames[-1].node_id if self.frames else None

    @property
    def trace(self) -> str:
        return " > ".join(frame.name for frame in self.frames)

    @property
    def location(self) -> Location | None:
        return self.frames[-1].location if self.frames else None

    @property
    def fan_out_index(self) -> int | None:
        """The index of the innermost instance that holds the failure."""
        indices = (frame.instance for frame in reversed(self.frames))
        return next((index for index in indices if index is not None), None)

    @property
    def original(self) -> BaseException | None:
        """The exception that the handler raised, under all the errors that carry it."""
        return self._carriers()[-1].__cause__

    @cached_property
    def python_traceback(self) -> str:
        """The traceback of `original` through the host's code, or "" if it ran through none."""
        if (innermost := self._carriers()[-1]) is not self:
            return innermost.python_traceback  # It may have come from another process.
        return "" if self.original is None else host_traceback(self.original)

    def __reduce__(self) -> tuple[Any, ...]:
        """Keep the cause and the traceback, which pickle would drop."""
        from .portable import Portable

        cause = self.__cause__
        kept = {
            "python_traceback": self.python_traceback,
            "__cause__": None if cause is None else Portable(cause, RunError),
        }
        carried = self._carriers()[:0:-1]
        return _blank, (type(self), self.category, self.message, carried), vars(self) | kept

    def _carriers(self) -> list["RunError"]:
        """Return this error and those of the same run that it carries, from the outside in."""
        chain = [self]
        while isinstance(cause := chain[-1].__cause__, RunError) and cause.run_id == self.run_id:
            chain.append(cause)
        return chain

    def __str__(self) -> str:
        where = " > ".join(map(str, self.frames)) + (f" ({self.location})" if self.location else "")
        return f"{self.category}: {self.message}" + (f" at {where}" if where else "")

    def render(self, colour: bool = False) -> str:
        inlined = (Note(_inlining(frame), frame.span) for frame in reversed(self.frames[:-1]))
        notes = (*self.notes, *inlined)
        if self.frames and not self.source:
            notes = (*self.notes, Note(f"the node is `{self.node_id}`; `--map` gives its source"))
        shown = Diagnostic(
            self.code, self.message, self.span, "error", notes, self.help, self.source
        )
        text = shown.render(colour, at=" > ".join(map(str, self.frames)))
        return "\n\n".join(filter(None, [text, printable_lines(self.python_traceback)]))


def _blank(kind: type[RunError], category: str, message: str, _: list[RunError]) -> RunError:
    """The last argument makes pickle meet a chain from the inside out, and so never recurse."""
    return kind(category, message)


def _inlining(frame: TraceFrame) -> str:
    if frame.instance is not None:
        return f"in instance {frame.instance} of `{frame.name}`, inlined"
    return f"in {'the branch ' * (frame.kind == 'branch')}`{frame.name}`, inlined"
