"""Checks a call before it is sent, and words it for Chat Completions."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from attrs import frozen

from ...ir.text import brief, did_you_mean, listed
from .errors import invalid_request
from .schemas import check_schema, is_strict

Json = dict[str, Any]

_PARAMETERS = {
    **dict.fromkeys(("temperature", "top_p", "frequency_penalty", "presence_penalty"), float),
    **dict.fromkeys(("max_tokens", "seed"), int),
    "stop_sequences": list,
}
_KEYS = {
    "system": ("role", "content"),
    "user": ("role", "content"),
    "assistant": ("role", "content", "tool_calls"),
    "tool": ("role", "content", "tool_call_id"),
}
_ALWAYS_MANAGED = {"tools": None, "tool_choice": None, "stream": False}


@frozen
class Request:
    """A call in the spec's terms. Nothing in it is checked until `body` is asked for."""

    model: str
    stream: bool
    messages: Any
    tools: Any
    config: Any
    response_schema: Any
    tool_choice: Any

    @property
    def parameters(self) -> Json:
        config = self.config if isinstance(self.config, dict) else {}
        return {key: config[key] for key in _PARAMETERS if config.get(key) is not None}

    @property
    def extras(self) -> Json:
        """All else in `config` goes to the endpoint as it is, as does what is in its `extras`."""
        config = self.config if isinstance(self.config, dict) else {}
        others = {key: value for key, value in config.items() if key not in _PARAMETERS}
        nested = others.pop("extras") if isinstance(others.get("extras"), dict) else {}
        return others | nested

    @property
    def functions(self) -> list[Json]:
        """The tools, which may also be written as Chat Completions has them."""
        tools = _mappings(self.tools or [], "`tools`")
        return _mappings([tool.get("function", tool) for tool in tools], "`tools`")

    def body(self) -> Json:
        """Keys are sorted, so that equal calls give equal bytes and hit a prefix cache."""
        if not isinstance(self.config or {}, dict):
            raise invalid_request(f"`config` must be a mapping, not {brief(self.config)}")
        body: Json = {"model": self.model, "messages": _messages(self.messages)}
        body |= _parameters(self.parameters) | _tools(self.functions, self.tool_choice)
        if (schema := self.response_schema) is not None:
            check_schema(schema, "`response_schema`")
            named = {"name": "response", "schema": schema, "strict": is_strict(schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": named}
        if self.stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        ordered: Json = json.loads(_json(_with_extras(body, self.extras)))
        return ordered

    def shown_messages(self) -> list[Any]:
        """Return the messages with the size of each inline image in place of its bytes."""

        def shown(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(shown, value))
            if not isinstance(value, dict):
                return value
            if value.get("type") == "inline":
                size = len(str(value.get("base64_data", "")))
                return {"type": "inline_redacted", "byte_count": size}
            if value.get("type") == "url" and str(value.get("url")).startswith("data:"):
                return {"type": "inline_redacted", "byte_count": len(value["url"])}
            return {key: shown(item) for key, item in value.items()}

        return shown(self.messages) if isinstance(self.messages, list) else []


def _json(value: Any) -> str:
    try:
        text = json.dumps(value, sort_keys=True, ensure_ascii=False, allow_nan=False)
        return text.encode().decode()  # A lone surrogate would fail within the SDK.
    except (TypeError, ValueError) as error:
        raise invalid_request(f"the request cannot be written as JSON: {error}") from None


def _mappings(items: Any, noun: str) -> list[Json]:
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise invalid_request(f"{noun} must be a list of mappings")
    return items


def _text(holder: Mapping[str, Any], key: str, noun: str) -> str:
    if not isinstance(text := holder.get(key), str) or not text:
        raise invalid_request(f"{noun} needs a `{key}` that is text and not empty")
    return text


def _messages(given: Any) -> list[Json]:
    asked: set[str] = set()
    messages = [
        _message(message, f"message {number}", asked)
        for number, message in enumerate(_mappings(given, "`messages`"), 1)
    ]
    if not messages:
        raise invalid_request("there are no messages")
    if messages[0]["role"] not in ("system", "user"):
        raise invalid_request("the first message must be from `system` or `user`")
    if messages[-1]["role"] not in ("user", "tool"):
        raise invalid_request("the last message must be from `user` or `tool`")
    return messages


def _message(message: Json, noun: str, asked: set[str]) -> Json:
    """`asked` has the ids of the tool calls in earlier messages."""
    role, content = _text(message, "role", noun), message.get("content")
    if role not in _KEYS:
        raise invalid_request(f"the `role` of {noun} must be one of {listed(_KEYS)}, not `{role}`")
    for key in (key for key, value in message.items() if value and key not in _KEYS[role]):
        guess = did_you_mean(str(key), _KEYS[role]) or f"it takes {listed(_KEYS[role])}"
        raise invalid_request(f"{noun} is from `{role}`, and cannot have `{key}`; {guess}")
    if role == "tool":
        if (answered := _text(message, "tool_call_id", noun)) not in asked:
            raise invalid_request(f"{noun} answers `{answered}`, which no earlier message asks for")
        if not isinstance(content, str):
            raise invalid_request(f"{noun} is a tool's result, so its `content` must be text")
        return {"role": role, "content": content, "tool_call_id": answered}
    calls = _mappings(message.get("tool_calls") or [], f"the `tool_calls` of {noun}")
    if content and isinstance(content, list) and role != "system":
        content = _blocks(_mappings(content, f"the `content` of {noun}"), role, noun)
    elif content or not calls:
        content = _text(message, "content", noun)
    wire = [_tool_call(call, f"a tool call in {noun}") for call in calls]
    asked.update(call["id"] for call in wire)
    return {"role": role, "content": content or None} | ({"tool_calls": wire} if wire else {})


def _tool_call(call: Json, noun: str) -> Json:
    function = {"name": _text(call, "name", noun), "arguments": _json(call.get("arguments") or {})}
    return {"id": _text(call, "id", noun), "type": "function", "function": function}


def _blocks(blocks: list[Json], role: str, noun: str) -> list[Json]:
    wire: list[Json] = []
    for block in blocks:
        if (kind := block.get("type")) == "text":
            wire.append({"type": "text", "text": _text(block, "text", f"a text block of {noun}")})
        elif (kind, role) == ("image", "user"):
            wire.append({"type": "image_url", "image_url": _image(block, f"an image of {noun}")})
        elif role != "assistant" or kind not in ("thinking", "redacted_thinking"):
            raise invalid_request(f"{noun} is from `{role}`, and cannot have a `{kind}` block")
    return wire


def _image(block: Json, noun: str) -> Json:
    source: Any = block.get("source")
    match source.get("type") if isinstance(source, dict) else None:
        case "url":
            url = _text(source, "url", noun)
        case "inline":
            kind, data = _text(block, "media_type", noun), _text(source, "base64_data", noun)
            url = f"data:{kind};base64,{data}"
        case _:
            raise invalid_request(f"{noun} needs a `source` of the type `url` or `inline`")
    return {"url": url} | ({"detail": block["detail"]} if block.get("detail") else {})


def _parameters(parameters: Json) -> Json:
    for key, value in parameters.items():
        if type(value) is not (kind := _PARAMETERS[key]) and (type(value), kind) != (int, float):
            wanted = {int: "a whole number", float: "a number", list: "a list"}[kind]
            raise invalid_request(f"`{key}` must be {wanted}, not {brief(value)}")
    return {"stop" if key == "stop_sequences" else key: value for key, value in parameters.items()}


def _tools(functions: Sequence[Json], choice: Any) -> Json:
    names = [_text(function, "name", "a tool") for function in functions]
    for index, (name, function) in enumerate(zip(names, functions, strict=True)):
        if name in names[:index]:
            raise invalid_request(f"two tools are named `{name}`")
        if "parameters" in function:
            check_schema(function["parameters"], f"the `parameters` of `{name}`")
    body: Json = (
        {"tools": [{"type": "function", "function": f} for f in functions]} if names else {}
    )
    match choice:
        case None:
            return body
        case "auto" | "none" | "required" if names or choice != "required":
            return body | {"tool_choice": choice}
        case {"type": "tool", "name": name} if name in names:
            return body | {"tool_choice": {"type": "function", "function": {"name": name}}}
    raise invalid_request(
        f"`tool_choice` cannot be {brief(choice)} where the tools are {listed(names) or 'none'}"
    )


def _with_extras(body: Json, extras: Json) -> Json:
    if "stop" in body and "stop" in extras:
        more = [extras["stop"]] if isinstance(extras["stop"], str) else extras["stop"]
        sound = isinstance(more, list) and all(isinstance(item, str) for item in more)
        merged = list(dict.fromkeys([*body["stop"], *(more if sound else ())]))
        body, extras = body | {"stop": merged}, extras | {"stop": merged}
    for key, value in (_ALWAYS_MANAGED | body).items():
        if extras.get(key, value) != value:
            raise invalid_request(f"`{key}` in `config` contradicts the rest of the call")
    return extras | body
