"""The interpreter. It trusts the verifier, and so checks only what depends on values."""

from types import CoroutineType
from typing import Any

from ..ir.instructions import Copies
from ..ir.text import brief
from .context import Context
from .errors import Abort, Fault, RunError
from .frames import STEPS_BETWEEN_PAUSES, Frame, Scope
from .handlers import Callee, as_update, awaited
from .linker import (
    CALL,
    COMMIT,
    ENTER,
    EVALUATE,
    FAN_OUT,
    FIRE,
    FORK,
    GUARD,
    HALT,
    LEAVE,
    RETURN,
    SEND,
    TRAP,
    WRAP,
)
from .locating import located, step_limit_error
from .run import Run
from .suspension import Suspend
from .values import State, StateView, Update, settled, view_of
from .waiting import pause
from .watch import tell
from .wrapping import wrap


async def execute(run: Run, frame: Frame, pc: int, state: State, scope: Scope) -> dict[str, Any]:
    """Run from `pc` to the end of its range, and return the update; or to the halt, and the state.

    Subgraphs open frames within this one call. Only middleware and forks call it again.
    """
    code, hooks, strand = run.linked.code, run.hooks, frame.strand
    place_at = run.linked.place_at
    update: Update | None = None
    try:
        while True:
            if hooks is not None and hooks.marks[pc]:
                pc, state = hooks.arrive(frame, pc, state, scope)
            kind, a, b = code[pc]

            if kind == COMMIT:
                if update:
                    state = frame.schema.merge(state, update)
                update = None
                if b:
                    for test, target in b:
                        if test(state):
                            a = target
                            break
                if hooks is not None and code[pc + a][0] != TRAP:
                    for hook in hooks.commit:
                        hook(frame, state)
                strand.steps += 1
                if strand.steps >= strand.alarm:
                    await _look_up(run, frame, pc, state, looping=a <= 0)
                pc += a
                continue

            if kind == CALL:
                if a is None or (strand.concurrent and b.blocking):
                    result = await _call(b, Context(run, frame, pc, state, scope, update), state)
                else:
                    view = StateView()
                    view._state = state
                    result = a(view)
                if type(result) is not dict:
                    if type(result) is CoroutineType and run.has_loop:
                        result = await result
                    if type(result) is not dict:
                        result = as_update(await awaited(result, run.has_loop))
                pc += 1
            elif kind == EVALUATE:
                result = a(state)
                pc += 1
            elif kind == ENTER:
                inner = a.project(b, state, frame.schema)
                frame = Frame(frame, place_at[pc], a, state, strand, None, None, update)
                update, state = None, inner
                if hooks is not None:
                    tell(hooks.enter, frame, state)
                pc += 1
                continue
            elif kind == LEAVE:
                result = _outputs(a, state)
                assert frame.parent is not None
                frame, state, update = frame.parent, frame.outer, frame.pending
                pc += 1
            elif kind == RETURN:
                return update or {}
            elif kind == GUARD:
                a, state, update = a(run, state)
                pc += a
                continue
            elif kind == FIRE:
                state, update = await a(run, frame, pc, state, scope)
                pc += 1
                continue
            elif kind == SEND:
                state = a(run, state, update)
                if hooks is not None:
                    tell(hooks.commit, frame, state)
                strand.steps += 1
                if strand.steps >= strand.alarm:
                    await _look_up(run, frame, pc, state, looping=b < 0)
                pc += b
                continue
            elif kind == WRAP:
                result = await wrap(
                    a, Context(run, frame, pc, state, scope, update), state, scope, execute
                )
                pc += b
            elif kind in (FAN_OUT, FORK):
                result = await a.group(run, frame, pc, state, scope).run_all(execute)
                pc += b
            elif kind == HALT:
                return state
            else:
                raise Fault(a.category, f"{a.message}: {brief(b(state))}" if b else a.message)

            update = result if update is None else frame.schema.combine(update, result)

    except Suspend as suspension:
        suspension.states[frame] = state
        place = place_at[pc]
        if suspension.frame is frame and suspension.place == place:
            suspension.state = state  # Middleware may have shown the node another state.
            if hooks is not None and place != scope.owner:
                tell(hooks.suspend, frame, suspension)
        raise
    except Exception as raised:
        # A node's own middleware sees what the handler raised. Everything further out sees it
        # located, as the cause of a `RunError`.
        within_node = place_at[pc] == scope.owner
        error = located(raised, run, frame, pc, state)
        if hooks is not None:
            tell(hooks.fail, frame, error, not within_node)
        if error is raised or (within_node and not isinstance(raised, Fault | RunError)):
            raise
        raise error from error.__cause__


def _outputs(copies: Copies, state: State) -> Update:
    update = {}
    for name, field in copies:
        if field in state:
            update[name] = settled(state[field])
    return update


async def _call(callee: Callee, context: Context, state: State) -> Any:
    arguments = (view_of(state), context) if callee.wants_context else (view_of(state),)
    if callee.blocking and context.frame.strand.concurrent:
        return await context.run.in_thread(callee.function, *arguments)
    return callee.function(*arguments)


async def _look_up(run: Run, frame: Frame, pc: int, state: State, looping: bool) -> None:
    """Enforce the step limit, which only a loop can trip, and let the event loop take a turn."""
    strand, limit = frame.strand, run.step_limit
    if looping and strand.steps >= limit:
        raise Abort(step_limit_error(run, frame, pc, state, limit))
    strand.alarm = min(strand.steps + STEPS_BETWEEN_PAUSES, limit)
    await pause()
