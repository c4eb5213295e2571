"""The interpreter. It trusts the verifier, and so checks only what depends on values."""

from types import CoroutineType
from typing import Any

from ...ir.instructions import Copies, Halt, Leave, Return
from ...ir.text import brief
from ..errors import Abort, Fault, RunError
from ..values import State, StateView, Update, settled
from .calls import as_update, call, wrap
from .code import Call, Commit, Compute, Enter, Fire, Guard, Send, Trap, Wrap
from .context import Context
from .coroutines import awaited, pause
from .forks import group_of
from .frames import STEPS_BETWEEN_PAUSES, Frame, Scope
from .hooks import tell
from .locations import located, step_limit_error
from .run import Run
from .suspension import Suspend


async def execute(run: Run, frame: Frame, pc: int, state: State, scope: Scope) -> dict[str, Any]:
    """Run from `pc` to the end of its range, and return the update; or to the halt, and the state.

    Subgraphs open frames within this one call. Only middleware and forks call it again.
    """
    code, hooks, strand = run.linked.code, run.hooks, frame.strand
    place_at = run.linked.selection.program.place_at
    update: Update | None = None
    try:
        while True:
            if hooks is not None and hooks.marks[pc]:
                pc, state = hooks.arrive(frame, pc, state, scope)
            op: Any = code[pc]  # Its class is asked for once, which no type checker can follow.
            kind = type(op)

            if kind is Commit:
                if update:
                    state = frame.schema.merge(state, update)
                update, jump = None, op.otherwise
                if op.arms:
                    for test, target in op.arms:
                        if test(state):
                            jump = target
                            break
                if hooks is not None and type(code[pc + jump]) is not Trap:
                    for hook in hooks.commit:
                        hook(frame, state)
                strand.steps += 1
                if strand.steps >= strand.next_check:
                    await _check_in(run, frame, pc, state, looping=jump <= 0)
                pc += jump
                continue

            if kind is Call:
                function = op.function
                if function is None or (strand.concurrent and op.callee.blocking):
                    context = Context(run, frame, pc, state, scope, update)
                    result = await call(op.callee, context, state)
                else:
                    view = StateView()
                    view._state = state
                    result = function(view)
                if type(result) is not dict:
                    if type(result) is CoroutineType and run.has_loop:
                        result = await result
                    if type(result) is not dict:
                        result = as_update(await awaited(result, run.has_loop))
                pc += 1
            elif kind is Compute:
                result = op.update(state)
                pc += 1
            elif kind is Enter:
                inner = op.schema.project(op.inputs, state, frame.schema)
                frame = Frame(frame, place_at[pc], op.schema, state, strand, None, None, update)
                update, state = None, inner
                if hooks is not None:
                    tell(hooks.enter, frame, state)
                pc += 1
                continue
            elif kind is Leave:
                result = _outputs(op.outputs, state)
                assert frame.parent is not None
                frame, state, update = frame.parent, frame.outer, frame.pending
                pc += 1
            elif kind is Return:
                return update or {}
            elif kind is Guard:
                jump, state, update = op.decide(run, state)
                pc += jump
                continue
            elif kind is Fire:
                state, update = await op.call(run, frame, pc, state, scope)
                pc += 1
                continue
            elif kind is Send:
                state = op.deliver(run, state, update)
                if hooks is not None:
                    tell(hooks.commit, frame, state)
                strand.steps += 1
                if strand.steps >= strand.next_check:
                    await _check_in(run, frame, pc, state, looping=op.then < 0)
                pc += op.then
                continue
            elif kind is Wrap:
                context = Context(run, frame, pc, state, scope, update)
                result = await wrap(op.middleware, context, state, scope, execute)
                pc += op.end
            elif kind is Halt:
                return state
            elif kind is Trap:
                shown = f": {brief(op.value(state))}" if op.value else ""
                raise Fault(op.op.category, op.op.message + shown)
            else:
                result = await group_of(run, frame, pc, state, scope, op).run_all(execute)
                pc += op.op.end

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


async def _check_in(run: Run, frame: Frame, pc: int, state: State, looping: bool) -> None:
    """Enforce the step limit, which only a loop can trip, and let the event loop take a turn."""
    strand, limit = frame.strand, run.step_limit
    if looping and strand.steps >= limit:
        raise Abort(step_limit_error(run, frame, pc, state, limit))
    strand.next_check = min(strand.steps + STEPS_BETWEEN_PAUSES, limit)
    await pause()
