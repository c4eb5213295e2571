"""Tries a node again after a transient failure."""

from collections.abc import Mapping
from typing import Any

from ..errors import Abort, RunError
from ..errors.causes import category_of, is_carrier, is_transient
from ..machine.calls import Next
from ..machine.context import Context
from ..machine.locations import error_at
from ..values import StateMap, Update


async def retry(state: StateMap, call_next: Next, ctx: Context) -> Update:
    config, attempt = ctx.config, ctx.run.first_attempts.pop(ctx.pc, 0)
    while True:
        try:
            return await call_next(state, attempt)
        except Exception as error:
            last = attempt + 1 >= config.get("max_attempts", 3)
            if last or not await _worth_retrying(error, state, ctx):
                raise
            if attempt + 1 >= ctx.run.step_limit:
                message = f"the retries have not ended in {attempt + 1:,} attempts"
                stop = error_at(ctx.run, ctx.frame, ctx.pc, dict(state), "step_limit", message)
                raise Abort(stop) from error
            if on_retry := config.get("on_retry"):
                await ctx.call_back(on_retry["handler"], error, attempt)
        await ctx.clock.sleep(_backoff(config.get("backoff", {}), attempt))
        attempt += 1


async def _worth_retrying(error: Exception, state: StateMap, ctx: Context) -> bool:
    classifier = ctx.config.get("classifier", {})
    suspects = _surface_and_cause(error, ctx)
    if not classifier:
        return any(map(is_transient, suspects))
    categories = classifier.get("transient_categories", ())
    classes = {kind.__name__ for suspect in suspects for kind in type(suspect).__mro__}
    return bool(
        any(category_of(suspect) in categories for suspect in suspects)
        or classes.intersection(classifier.get("exceptions", ()))
        or ("type" in classifier and state["max_retries_remaining"] > 0)
        or ("handler" in classifier and await ctx.call_back(classifier["handler"], error, state))
    )


def _surface_and_cause(error: BaseException, ctx: Context) -> list[BaseException]:
    """Look through one carrier, so that a failure deep inside is left to a retry down there.

    A fork's own wrapper does not count against a retry on that very node.
    """
    cause = error.__cause__
    kind = ctx.run.program.places[ctx.place].kind
    own_fork = kind in ("fan_out", "branches") and ctx.frame.place != ctx.place
    if own_fork and isinstance(cause, RunError) and is_carrier(error):
        error, cause = cause, cause.__cause__
    return [error, cause] if cause and is_carrier(error) else [error]


def _backoff(config: Mapping[str, Any], attempt: int) -> float:
    """Exponential with full jitter, unless it is a fixed number of `seconds`."""
    import random

    if "seconds" in config:
        return float(config["seconds"])
    ceiling = config.get("base_seconds", 1) * 2 ** min(attempt, 64)
    return random.uniform(0, min(config.get("cap_seconds", 30), ceiling))
