"""The directive `calls_llm`."""

from typing import Any

from ...ir.converter import structure
from ...ir.intrinsics import CallsLlm
from ...ir.text import did_you_mean
from ..machine.context import Context
from ..values import StateMap, Update
from .client import Client
from .errors import invalid_request
from .response import whole


async def calls_llm(state: StateMap, ctx: Context) -> Update:
    call = _checked(ctx)
    client: Client = ctx.llm
    earlier = state[call.messages_from] if call.messages_from else []
    earlier = [{"role": "user", "content": earlier}] if isinstance(earlier, str) else earlier
    if not isinstance(earlier, list):
        raise invalid_request(f"`{call.messages_from}` must hold a list of messages, or text")
    response = await client.complete(
        [*call.messages, *earlier],
        tools=call.tools,
        config=call.config,
        response_schema=call.response_schema,
        tool_choice=call.tool_choice,
        retry=call.retry,
        stream=call.stream,
        model=call.model,
    )
    fields = {field.name: field for field in ctx.frame.schema.declared.fields}
    reply, update = whole(response).message.as_dict(), dict[str, Any]()
    if name := call.stores_response_in:
        wants_text = name in fields and fields[name].type.name == "string"
        if call.response_schema is None or wants_text:
            update[name] = reply["content"]
        elif response.parsed is not None:
            update[name] = response.parsed
    if name := call.stores_tool_calls_in:
        update[name] = reply.get("tool_calls", [])
    # No endpoint takes an empty message back, so one would spoil the history for good.
    if (name := call.appends_reply_to) and (reply["content"] or "tool_calls" in reply):
        replaces = name not in fields or fields[name].reducer.name == "last_write_wins"
        update[name] = [*(state.get(name) or ()), reply] if replaces else [reply]
    return update


def _checked(ctx: Context) -> CallsLlm:
    """A host's own `calls_llm` may take any keys, so the compiler cannot insist on these."""
    try:
        call: CallsLlm = structure(ctx.config, CallsLlm, closed=True)
    except ValueError as error:
        raise invalid_request(f"in `calls_llm`, {error}") from None
    schema = ctx.frame.schema.declared
    declared = [field.name for field in schema.fields]
    written = call.stores_response_in, call.stores_tool_calls_in, call.appends_reply_to
    for name in filter(None, () if schema.open else (call.messages_from, *written)):
        if name not in declared:  # Better now than after the call has been paid for.
            guess = did_you_mean(name, declared)
            raise invalid_request(f"`{name}` is not a field" + (f"; {guess}" if guess else ""))
    return call
