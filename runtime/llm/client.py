"""`ctx.llm`: model calls that tell the run's watchers of themselves."""

import time
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, TypedDict, Unpack
from uuid import uuid4

from attrs import Factory, evolve, frozen

from ...ir.converter import structure
from ...ir.intrinsics import Backoff
from ..errors.causes import is_transient
from ..intrinsics.retry import backoff_seconds
from ..machine.context import Context
from ..machine.coroutines import without_loop
from ..reports import ModelCall, Token
from ..values import detached
from .endpoint import Endpoint
from .errors import LLMError, invalid_request
from .request import Json, Request
from .response import Chunks, Message, Response, read_response, with_parsed

Messages = Sequence[Mapping[str, Any] | Message]


class CallOptions(TypedDict, total=False):
    """The keyword arguments of `complete`."""

    tools: Sequence[Mapping[str, Any]] | None
    config: Mapping[str, Any] | None
    response_schema: Mapping[str, Any] | None
    tool_choice: str | Mapping[str, Any] | None
    retry: Mapping[str, Any] | None
    stream: bool
    model: str | None


@frozen
class _Retry:
    max_attempts: int = 3
    backoff: Backoff = Factory(Backoff)


@frozen
class Client:
    """One handler's way to the flow's model. A call that fails raises `LLMError`."""

    _endpoint: Endpoint
    system: str
    model: str
    _ctx: Context

    async def complete(self, messages: Messages, **options: Unpack[CallOptions]) -> Response:
        """Ask the model. With `stream`, each piece of its text also goes to `ctx.emit`."""
        return await _Call(self, False, messages, **options).run()

    def complete_sync(self, messages: Messages, **options: Unpack[CallOptions]) -> Response:
        """Like `complete`, for a plain handler. It blocks."""
        return without_loop(_Call(self, True, messages, **options).run())


class _Call:
    def __init__(
        self,
        client: Client,
        blocks: bool,
        messages: Messages,
        *,
        tools: Any = None,
        config: Any = None,
        response_schema: Any = None,
        tool_choice: Any = None,
        retry: Any = None,
        stream: bool = False,
        model: str | None = None,
    ) -> None:
        self._endpoint, self._ctx, self._blocks = client._endpoint, client._ctx, blocks
        if isinstance(messages, Sequence) and not isinstance(messages, str):
            messages = [each.as_dict() if isinstance(each, Message) else each for each in messages]
        tools = list(tools) if isinstance(tools, tuple) else tools
        given = detached([messages, tools, config, response_schema, tool_choice])
        self._request = Request(model or client.model, stream, *given)
        self._retry = {"max_attempts": 1} if retry is None else detached(retry)
        self._names = str(uuid4()), client.system, self._request.model
        self._started = time.time_ns()
        self._chunk_indices = count()

    async def run(self) -> Response:
        retry, index = _Retry(1), 0
        while True:
            report = self._report(index)
            try:
                retry = _retry(self._retry)
                response = await self._exchange()
                report = _answered(report, response)
                return with_parsed(response, self._request.response_schema)
            except LLMError as error:
                again = is_transient(error) and index + 1 < retry.max_attempts
                report = _failed(report, error, again)
                if report.final:
                    raise
                asked = min(error.retry_after or 0, retry.backoff.cap_seconds)
            except BaseException:
                report = evolve(report, cancelled=True)
                raise
            finally:
                Context.report(self._ctx, evolve(report, ended=time.time_ns()))
            await self._sleep(max(asked, backoff_seconds(retry.backoff, index)))
            index += 1

    async def _exchange(self) -> Response:
        body, replies, chunks = self._request.body(), list[Any](), Chunks()

        def take(chunk: Any) -> None:
            for kind, text in chunks.add(chunk):
                Context.report(
                    self._ctx, Token(*self._names, next(self._chunk_indices), kind, text)
                )
                if kind == "content":
                    Context.emit(self._ctx, text)

        receive = take if self._request.stream else replies.append
        if self._blocks:
            self._endpoint.send_sync(body, receive)
        else:
            await self._endpoint.send(body, receive)
        return read_response(replies[0] if replies else chunks.whole(), self._request)

    async def _sleep(self, seconds: float) -> None:
        if self._blocks:
            time.sleep(seconds)
        else:
            await self._ctx.clock.sleep(seconds)

    def _report(self, index: int) -> ModelCall:
        (call_id, provider, model), request = self._names, self._request
        return ModelCall(
            call_id=call_id,
            provider=provider,
            model=model,
            input_messages=request.shown_messages(),
            request_params=request.parameters,
            request_extras=request.extras,
            call_started=self._started,
            started=time.time_ns(),
            request_index=index,
        )


def _retry(given: Any) -> _Retry:
    try:
        retry: _Retry = structure(given, _Retry)
    except ValueError as error:
        raise invalid_request(f"in `retry`, {error}") from None
    return retry


def _answered(report: ModelCall, response: Response) -> ModelCall:
    raw: Json = response.raw
    names = {f"response_{key}": raw[key] for key in ("id", "model") if type(raw.get(key)) is str}
    return evolve(
        report,
        finish_reason=response.finish_reason,
        usage=response.usage,
        output_content=response.message.content or None,
        output_tool_calls=response.message.as_dict().get("tool_calls"),
        **names,
    )


def _failed(report: ModelCall, error: LLMError, retried: bool) -> ModelCall:
    return evolve(
        report,
        final=not retried,
        error_category=error.category,
        error_type=error.error_type,
        error_message=error.error_message,
    )
