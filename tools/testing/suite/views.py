"""Errors and events, under the names that fixtures use for their fields."""

from attrs import asdict

from ....compiler.fixture.suite.assertions import LINEAGE
from ....runtime.errors import RunError
from ....runtime.errors.causes import category_of, is_transient, message_of
from ....runtime.errors.chains import CauseChain, cause_chain
from ....runtime.events.event import Event, IsolationEvent, NodeEvent
from ....runtime.machine.suspension import Descriptor
from ..evidence import Invocation
from ..matchers import Fields


def error_view(error: BaseException, run: Invocation | None = None) -> Fields:
    """`message` is that of the handler's own exception, if there is one."""
    failure = error if isinstance(error, RunError) else None
    original = failure.original if failure else error.__cause__
    details = getattr(error, "details", {})
    return Fields(
        {
            "category": category_of(error) or getattr(error, "code", None),
            "message": message_of(original or error),
            "cause": original and _cause_view(original),
            "cause_message": original and message_of(original),
            "carries": Fields(details),
            "transient": is_transient(original or error),
            "raised_from": failure and failure.raised_from,
            "recoverable_state": failure and failure.recoverable_state,
            "fan_out_index": failure and failure.fan_out_index,
            "branch_name": details.get("branch_name"),
            "fan_out_category": details.get("fan_out_category"),
            **({"raised_at": run.raised_at, "flaky_call_count": run.flaky_calls} if run else {}),
        },
        gist="category",
    )


def event_view(event: NodeEvent) -> Fields:
    """`error` is what the engine reports, and `error_category` what the handler raised."""
    error = event.error
    fan_out, branches = event.fan_out_config, event.parallel_branches_config
    return Fields(
        {
            "step": event.step,
            "phase": event.phase,
            **_lineage(event),
            "error": error and error_view(error),
            "error_category": error and (cause_chain(error).category or error.category),
            "descriptor": event.descriptor and descriptor_view(event.descriptor),
            "pre_state": event.pre_state,
            "post_state": event.post_state,
            "parent_states": event.parent_states,
            "fan_out_config": fan_out and Fields(fan_out),
            "parallel_branches_config": branches and Fields(branches),
        }
    )


def isolation_view(event: IsolationEvent) -> Fields:
    return Fields(
        {
            "event_name": event.event_name,
            "caught_exception": caught_view(event.caught_exception),
            "pre_state": event.pre_state,
            "post_state": event.post_state,
            "wrapped_node_lineage": _lineage(event),
            **_lineage(event),
        }
    )


def caught_view(caught: CauseChain) -> Fields:
    chain = [Fields(asdict(link)) for link in caught.chain]
    return Fields({"category": caught.category, "message": caught.message, "chain": chain})


def descriptor_view(descriptor: Descriptor) -> Fields:
    return Fields(asdict(descriptor, recurse=False))


def _cause_view(cause: BaseException) -> Fields:
    kind, category, message = type(cause).__name__, category_of(cause), message_of(cause)
    fields = {"exception_type": kind, "category": category, "message": message}
    return Fields(fields, gist="exception_type")


def _lineage(event: Event) -> Fields:
    return Fields({name: getattr(event, name) for name in LINEAGE})
