"""One HTTP exchange through the `openai` SDK, whose own retries are off."""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from ssl import SSLContext
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai

from ..errors.causes import describe
from .errors import LLMError, invalid_response, refusal
from .request import Json

_PATH = "/chat/completions"
_CONNECT_SECONDS = 10
_SHORTEST_SECRET = 6  # A shorter one is a placeholder, and would be found within any word.
_HIDDEN = "[key]"

Receive = Callable[[Any], None]


class Endpoint:
    """`receive` gets the reply's JSON, or each chunk of it if the request asks for a stream."""

    def __init__(self, url: str, key: str, timeout: float, transport: Any = None) -> None:
        parts = urlsplit(url)
        self._host = parts.netloc.rpartition("@")[2]
        self._secrets = [
            secret for secret in (key, parts.password or "") if len(secret) >= _SHORTEST_SECRET
        ]
        self._transport = transport
        self._settings: Json = {
            "base_url": parts._replace(query="").geturl(),
            "default_query": dict(parse_qsl(parts.query)),
            "api_key": key or "none",  # The SDK insists on one, even where it sends none.
            "max_retries": 0,
            "timeout": httpx2.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
        }
        self._options: Any = {} if key else {"headers": {"Authorization": openai.omit}}
        self._leases: dict[object, AsyncGenerator[openai.AsyncOpenAI, None]] = {}

    async def send(self, body: Json, receive: Receive) -> None:
        loop = asyncio.get_running_loop()
        if loop not in self._leases:
            self._leases[loop] = self._lease(loop)
        with self._translated():
            client = await anext(self._leases[loop])
            reply = await client.post(_PATH, **self._arguments(body, openai.AsyncStream[object]))
            if not body.get("stream"):
                return receive(self._parsed(reply))
            async with reply:
                async for chunk in reply:
                    receive(chunk)
        return None

    def send_sync(self, body: Json, receive: Receive) -> None:
        with self._translated():
            reply = self._sync_client.post(_PATH, **self._arguments(body, openai.Stream[object]))
            if not body.get("stream"):
                return receive(self._parsed(reply))
            with reply:
                for chunk in reply:
                    receive(chunk)
        return None

    def _parsed(self, reply: bytes) -> Any:
        """Some gateways answer 200 with an error."""
        body = json.loads(reply)
        if isinstance(body, dict) and body.get("error") and not body.get("choices"):
            raise refusal(None, self._scrubbed(body["error"]))
        return body

    def _arguments(self, body: Json, stream: type) -> Json:
        """The SDK's own models would turn a malformed count into a number."""
        streamed = {"cast_to": object, "stream": True, "stream_cls": stream}
        return {"body": body, "options": self._options} | (
            streamed if body.get("stream") else {"cast_to": bytes}
        )

    async def _lease(self, loop: object) -> AsyncGenerator[openai.AsyncOpenAI, None]:
        """Connections belong to a loop, and a loop closes its generators when it shuts down."""
        http = openai.DefaultAsyncHttpxClient(verify=self._tls, transport=self._transport)
        client = openai.AsyncOpenAI(http_client=http, **self._settings)
        try:
            while True:
                yield client
        finally:
            del self._leases[loop]
            await client.close()

    @cached_property
    def _sync_client(self) -> openai.OpenAI:
        http = openai.DefaultHttpxClient(verify=self._tls, transport=self._transport)
        return openai.OpenAI(http_client=http, **self._settings)

    @cached_property
    def _tls(self) -> SSLContext | bool:
        """Loading certificates takes longer than all the rest of making a client."""
        return self._transport is None and httpx2.create_ssl_context()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        """The SDK's error is not kept as the cause, since an endpoint may quote the key in it."""
        try:
            yield
        except openai.APIStatusError as error:
            wait = error.response.headers.get("retry-after", "")
            raise refusal(error.status_code, self._scrubbed(error.body), wait) from None
        except (openai.APIConnectionError, httpx2.TransportError) as error:
            reason = self._scrubbed(describe(error.__cause__ or error))
            message = f"there is no reply from {self._host}: {reason}"
            raise LLMError("provider_unavailable", message) from None
        except openai.APIError as error:
            raise refusal(None, self._scrubbed(error.body)) from None
        except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
            raise invalid_response("the reply is not JSON") from None

    def _scrubbed(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._scrubbed(item) for key, item in value.items()}
        if value is None or isinstance(value, int):
            return value
        text = str(value)
        for secret in self._secrets:
            text = text.replace(secret, _HIDDEN)
        return text
