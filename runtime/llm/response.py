"""Reads what an endpoint answers, whole or in chunks."""

import json
from collections.abc import Iterator
from typing import Any

from attrs import asdict, evolve, frozen

from ..reports import Usage
from .errors import LLMError, invalid_response
from .request import Json, Request
from .schemas import violation

_FINISH_REASONS = ("stop", "length", "tool_calls", "content_filter")
_COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")


@frozen
class ToolCall:
    """`arguments` is None only if the reply's `finish_reason` is `error`."""

    id: str
    name: str
    arguments: dict[str, Any] | None


@frozen
class Message:
    """A model's reply. It may be passed back among the `messages` of a later call."""

    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    role: str = "assistant"

    def as_dict(self) -> dict[str, Any]:
        """Return it as plain data, for a state. Endpoints do not take `reasoning` back."""
        calls = {"tool_calls": list(map(asdict, self.tool_calls))} if self.tool_calls else {}
        return {"role": self.role, "content": self.content, **calls}


@frozen
class Response:
    """`raw` is the endpoint's JSON, and `parsed` the content if it had to fit a schema."""

    message: Message
    finish_reason: str
    usage: Usage
    raw: dict[str, Any]
    parsed: Any = None


def read_response(raw: Any, request: Request) -> Response:
    match raw:
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            reason = choice.get("finish_reason")
        case _:
            raise invalid_response("the reply is no chat completion: it has no `choices`")
    reason = "tool_calls" if reason == "function_call" else reason
    calls = tuple(map(_tool_call, _part(message, "tool_calls", list)))
    if reason != "error":
        _check_tool_calls(calls, request)
    reason = reason if reason in _FINISH_REASONS else "error"
    content = _part(message, "content", str) or _part(message, "refusal", str)
    reply = Message(content, calls, _reasoning(message))
    return Response(reply, reason, _usage(raw.get("usage")), raw)


def whole(response: Response) -> Response:
    """A node cannot look at `finish_reason` as a handler can, so for it a broken reply fails."""
    if response.raw["choices"][0].get("finish_reason") == "error":
        raise LLMError("provider_unavailable", "the endpoint failed within its reply")
    return response


def with_parsed(response: Response, schema: Json | None) -> Response:
    message = response.message
    if schema is None or message.tool_calls:
        return response
    try:
        parsed = json.loads(message.content)
    except (ValueError, RecursionError) as error:
        cut = ", and was cut short by `max_tokens`" if response.finish_reason == "length" else ""
        fault: str | None = f"it is not JSON{cut}: {error}"
    else:
        if not (fault := violation(parsed, schema)):
            return evolve(response, parsed=parsed)
    raise LLMError(
        "structured_output_invalid",
        f"the reply does not fit `response_schema`: {fault}",
        response_schema=schema,
        output_content=message.content,
        finish_reason=response.finish_reason,
        usage=response.usage,
    )


class Chunks:
    """Puts a stream together into what the endpoint would have answered without one."""

    def __init__(self) -> None:
        self._fields: Json = {}
        self._texts: dict[str, list[str]] = {"reasoning": [], "content": []}
        self._calls: dict[int | str, Json] = {}
        self._reason = ""

    def add(self, chunk: Any) -> Iterator[tuple[str, str]]:
        """Yield the kind and the text of each piece that the chunk brings."""
        choices = _part(chunk, "choices", list)
        self._fields |= {key: value for key, value in chunk.items() if value is not None}
        for choice in (choice for choice in choices if _part(choice, "index", int) == 0):
            delta = _part(choice, "delta", dict)
            self._reason = _part(choice, "finish_reason", str) or self._reason
            for piece in _part(delta, "tool_calls", list):
                self._add_to_call(piece)
            pieces = ("reasoning", _reasoning(delta)), ("content", _part(delta, "content", str))
            for kind, text in (piece for piece in pieces if piece[1]):
                self._texts[kind].append(text)
                yield kind, text

    def whole(self) -> Json:
        if not self._reason:
            raise LLMError("provider_unavailable", "the stream ended before the reply did")
        message: Json = {kind: "".join(texts) for kind, texts in self._texts.items()}
        message |= {"role": "assistant", "tool_calls": list(self._calls.values())}
        choice = {"index": 0, "message": message, "finish_reason": self._reason}
        return self._fields | {"object": "chat.completion", "choices": [choice]}

    def _add_to_call(self, piece: Any) -> None:
        blank = {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}
        # Some endpoints number no call, and tell them apart by id alone.
        key = _part(piece, "id", str)
        key = _part(piece, "index", int) if "index" in piece else key
        call: Json = self._calls.setdefault(
            next(reversed(self._calls), 0) if key == "" else key, blank
        )
        call["id"] = _part(piece, "id", str) or call["id"]
        function, more = call["function"], _part(piece, "function", dict)
        function["name"] = _part(more, "name", str) or function["name"]
        function["arguments"] += _part(more, "arguments", str)


def _part(holder: Any, key: str, kind: type) -> Any:
    """Return what an object has under `key`, or an empty value of that kind."""
    if not isinstance(holder, dict):
        raise invalid_response(f"the reply has no object where one with `{key}` belongs")
    if not isinstance(value := kind() if holder.get(key) is None else holder[key], kind):
        raise invalid_response(f"`{key}` in the reply is no {kind.__name__}")
    return value


def _reasoning(message: Json) -> str:
    """Servers differ in what they call it."""
    texts = map(message.get, ("reasoning_content", "reasoning"))
    return next((text for text in texts if text and isinstance(text, str)), "")


def _tool_call(call: Any) -> ToolCall:
    function = _part(call, "function", dict)
    try:
        arguments = json.loads(_part(function, "arguments", str) or "{}")
    except (ValueError, RecursionError):
        arguments = None
    arguments = arguments if isinstance(arguments, dict) else None
    return ToolCall(_part(call, "id", str), _part(function, "name", str), arguments)


def _check_tool_calls(calls: tuple[ToolCall, ...], request: Request) -> None:
    schemas = {function["name"]: function.get("parameters", {}) for function in request.functions}
    for call in calls:
        if not call.id or not call.name:
            raise invalid_response("the model calls a tool without an id or a name")
        if schemas and call.name not in schemas:
            raise invalid_response(f"the model calls `{call.name}`, which is none of its tools")
        if call.arguments is None:
            raise invalid_response(f"the arguments for `{call.name}` are no JSON object")
        if fault := violation(call.arguments, schemas.get(call.name, {})):
            raise invalid_response(f"the arguments for `{call.name}` do not fit: {fault}")


def _usage(usage: Any) -> Usage:
    def count(holder: Any, key: str) -> int | None:
        value = holder.get(key) if isinstance(holder, dict) else None
        return value if type(value) is int and value >= 0 else None

    counts = {key: count(usage, key) for key in _COUNTS}
    details = usage.get("prompt_tokens_details") if isinstance(usage, dict) else None
    return Usage(**counts, cached_tokens=count(details, "cached_tokens"))
