"""What the interpreter does between steps: it lets the event loop run, and ends endless loops."""

from time import monotonic

from ..errors import Abort
from ..values import State
from .code import Callee
from .coroutines import pause
from .frames import STEPS_BETWEEN_PAUSES, Frame, Scope
from .locations import step_limit_error
from .run import Run

# A handler that blocks is followed by turns of the loop, if it has had none for this many seconds.
# Turns change the order in which concurrent strands go on, so those are more patient.
PATIENCE, CONCURRENT_PATIENCE = 0.002, 0.1
_LEAST_TURNS, _MOST_TURNS = 4, 24


async def after_handler(run: Run, frame: Frame, scope: Scope, callee: Callee) -> None:
    """Let a cancellation in: after the commit, unless middleware may be keeping the time."""
    if callee.is_intrinsic and not run.is_cancelled:
        return
    if scope.depth:
        await _take_turns(run, frame)
    else:
        frame.strand.next_check = 0


async def check_in(run: Run, frame: Frame, pc: int, state: State, looping: bool) -> None:
    """Enforce the step limit, which only a loop can trip, and let the event loop take a turn."""
    strand, limit = frame.strand, run.step_limit
    if looping and strand.steps >= limit:
        raise Abort(step_limit_error(run, frame, pc, state, limit))
    was_asked = strand.next_check == 0
    strand.next_check = min(strand.steps + STEPS_BETWEEN_PAUSES, limit)
    await (_take_turns(run, frame) if was_asked or run.is_cancelled else pause())
    run.last_turn = monotonic()


async def _take_turns(run: Run, frame: Frame) -> None:
    """A timer needs a few turns to become a cancellation, and two more for each fork."""
    import asyncio

    for _ in range(min(_LEAST_TURNS + 2 * len(frame.lineage()), _MOST_TURNS)):
        await pause()
    run.last_turn = monotonic()
    if run.is_cancelled:  # A handler has swallowed it.
        raise asyncio.CancelledError
