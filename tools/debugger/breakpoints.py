"""The reasons for which a user wants a run to stop."""

from collections.abc import Callable

from attrs import frozen

from ...ir.bundle import Selection
from ...ir.errors import FixirError
from ...ir.text import did_you_mean
from ..values import differs
from .expressions import Expression, in_a_line
from .moments import Moment
from .stack import backtrace, called, transition
from .targets import Target


@frozen
class Change:
    """A field of this name gets a new value, in any graph."""

    field: str


@frozen
class Failure:
    """A node fails, even if a retry or an error policy will save the run."""


Trigger = Target | Change | Failure


@frozen(eq=False)
class Breakpoint:
    number: int
    trigger: Trigger
    condition: Expression | None = None
    once: bool = False
    enabled: bool = True


def change_of(selection: Selection, field: str) -> Change:
    """Raises `FixirError` if no state can have the field."""
    schemas = selection.program.schemas
    known = dict.fromkeys(declared.name for schema in schemas for declared in schema.fields)
    if field not in known and not any(schema.open for schema in schemas):
        message = f"no state has a field `{field}`"
        raise FixirError("invalid_breakpoint", message, help=did_you_mean(field, known))
    return Change(field)


class Breakpoints:
    """`all` is replaced and never changed, so another thread may set it during the run."""

    def __init__(self, selection: Selection, warn: Callable[[str], None]) -> None:
        self.all: tuple[Breakpoint, ...] = ()
        self._selection = selection
        self._warn = warn
        self._warned: set[Breakpoint] = set()

    def hit_by(self, moment: Moment) -> tuple[Breakpoint, ...]:
        fired = (each for each in self.all if each.enabled and self._fires(each, moment))
        return tuple(each for each in fired if self._holds(each, moment))

    def _fires(self, breakpoint: Breakpoint, moment: Moment) -> bool:
        match breakpoint.trigger:
            case Target(places, wanted) if moment.kind == "before" and moment.place in places:
                actual = moment.frame.instances() if wanted else {}
                return all(wanted.get(place, index) == index for place, index in actual.items())
            case Change(name) if moment.kind == "after":
                old, new = transition(self._selection.program, moment)
                fields = called(self._selection.program, name, new)
                return any(differs(old.get(each, ...), new.get(each, ...)) for each in fields)
            case Failure():
                return moment.kind == "failed"
        return False

    def _holds(self, breakpoint: Breakpoint, moment: Moment) -> bool:
        """A condition that cannot be evaluated is false: it may be meant for another copy."""
        if breakpoint.condition is None:
            return True
        frame = backtrace(self._selection, moment)[0]
        try:
            return breakpoint.condition.holds_in(frame)
        except FixirError as error:
            if breakpoint not in self._warned:
                self._warned.add(breakpoint)
                self._warn(
                    f"the condition `{breakpoint.condition.text}` counts as false wherever it "
                    f"cannot be evaluated, as at {frame.trace}: {in_a_line(error)}"
                )
            return False
