"""Plays a fixture's `mock_llm` and `mock_llm_stream` as HTTP replies, through the real client."""

import json
import re
from collections import deque
from typing import Any

import httpx2

from ....ir.instructions import Call
from ....runtime.llm.calls_llm import calls_llm
from ....runtime.llm.endpoint import Endpoint
from ....runtime.llm.settings import LLM
from ....runtime.machine.code import Handler
from ....runtime.machine.context import Context
from ....runtime.values import StateMap, Update
from ..scenario import Written

_URL = "http://127.0.0.1/v1"  # The transport answers, so nothing connects to it.


class MockModel:
    def __init__(self, scenario: Written) -> None:
        self._replies = deque(map(_reply, scenario["mock_llm"].items()))
        self._streams = deque(
            _stream(chunks)
            for call in scenario["mock_llm_stream"].items()
            for chunks in (call["wire_attempts"].items() if "wire_attempts" in call else [call])
        )
        system = scenario["provider"]["genai_system"].of(str, "openai")
        self.llm = LLM(_URL, _requested_model(scenario), api_key="", system=system)
        vars(self.llm)["endpoint"] = Endpoint(_URL, "", 600, httpx2.MockTransport(self._answer))
        self.handlers: dict[str, Handler] = {
            "calls_llm": self._call,
            "calls_llm_from_wrapper": self._call,
        }

    async def warm_up(self) -> None:
        """The SDK's first request waits for a thread, and would lose its place in the order."""
        self._replies.appendleft(httpx2.Response(200, json={}))
        await self.llm.endpoint.send({}, lambda _: None)

    def _answer(self, request: httpx2.Request) -> httpx2.Response:
        streamed = json.loads(request.content).get("stream")
        if queue := self._streams if streamed and self._streams else self._replies:
            return queue.popleft()
        return httpx2.Response(400, json={"error": {"message": "`mock_llm` has no more replies"}})

    async def _call(self, state: StateMap, ctx: Context) -> Update:
        """In the suite, a node's `augment_metadata` comes before its call, wherever it stands."""
        program, config = ctx.run.program, _expanded(ctx.config)
        for address, op in enumerate(program.code[ctx.pc :], ctx.pc):
            if program.place_at[address] != ctx.place or not isinstance(op, Call):
                break
            if op.name == "augment_metadata":
                ctx.add_metadata(op.config)
        config.pop("phase", None)
        if "response" in config:
            message = {"role": "assistant", "content": config.pop("response")}
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            self._replies.appendleft(httpx2.Response(200, json={"choices": [choice]}))
            config.setdefault("messages", [{"role": "user", "content": ctx.node_name}])
        declared = ctx.frame.schema.declared
        if not declared.open and config.get("stores_response_in") not in {
            f.name for f in declared.fields
        }:
            config.pop("stores_response_in", None)  # The compiler has warned of it.
        return await calls_llm(state, ctx.with_config(config))


def _requested_model(scenario: Written) -> str:
    """Fixtures seldom say. They ask for the model that answers, less its date."""
    named = (
        reply["body"]["model"] for reply in scenario["mock_llm"].items() if "model" in reply["body"]
    )
    usual = "gpt-test" if scenario["mock_llm_stream"] else "test-model"
    return re.sub(r"-\d{4}-\d\d-\d\d$", "", next((name.of(str) for name in named), usual))


def _reply(reply: Written) -> httpx2.Response:
    body, headers = (
        reply["body"].value,
        {key: str(v.value) for key, v in reply["headers"].entries()},
    )
    text = body if isinstance(body, str) else json.dumps(body, default=str)
    return httpx2.Response(reply["status"].of(int, 200), headers=headers, text=text)


def _stream(chunks: Written) -> httpx2.Response:
    data = [*(json.dumps(chunk.value, default=str) for chunk in chunks.items()), "[DONE]"]
    text = "".join(f"data: {line}\n\n" for line in data)
    return httpx2.Response(200, headers={"content-type": "text/event-stream"}, text=text)


def _expanded(value: Any) -> Any:
    """Two keys stand for content that is too long to write out."""
    if isinstance(value, list):
        return list(map(_expanded, value))
    if not isinstance(value, dict):
        return value
    value = {key: _expanded(item) for key, item in value.items()}
    if repeat := value.pop("content_repeat", None):
        value["content"] = repeat["char"] * (repeat["bytes"] // len(repeat["char"].encode()))
    if synthetic := value.pop("base64_data_synthetic", None):
        value["base64_data"] = "A" * synthetic["bytes"]
    return value
