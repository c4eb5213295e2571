"""Which model a flow calls. Naming one is what imports the SDK."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from attrs import astuple, field, frozen

from ...ir.errors import FixirError
from ..machine.code import Handler
from ..machine.context import Context

if TYPE_CHECKING:
    from .client import Client
    from .endpoint import Endpoint


@frozen(slots=False)
class LLM:
    """An endpoint that speaks Chat Completions, and the model to ask there.

    With no `api_key`, that of `OPENAI_API_KEY` is sent, if there is one. `system` names the
    server's kind in spans and events. `timeout` is the longest silence to bear, in seconds.
    """

    base_url: str = field(repr=False)  # It may hold a password.
    model: str
    api_key: str | None = field(default=None, repr=False)
    system: str = "openai"
    timeout: float = 600

    def __attrs_post_init__(self) -> None:
        if not _is_url(self.base_url):
            help = "for example: http://127.0.0.1:8080/v1"
            raise FixirError("invalid_llm", "the endpoint must be an HTTP or HTTPS URL", help=help)
        if not isinstance(self.model, str) or not self.model:
            raise FixirError("invalid_llm", "the model needs a name")
        if not self.key.isascii() or not self.key.isprintable():
            raise FixirError("invalid_llm", "the API key has a character that no header can carry")
        try:
            self.handlers  # noqa: B018 (a second of imports is better spent now than within a run)
        except ImportError as error:
            message = f"model calls need the extra `llm`: {error}"
            help = "in a clone of fixir, run `pip install '.[llm]'`"
            raise FixirError("missing_extra", message, help=help) from error

    @property
    def key(self) -> str:
        given = os.environ.get("OPENAI_API_KEY", "") if self.api_key is None else self.api_key
        return given.strip()

    @property
    def handlers(self) -> Mapping[str, Handler]:
        from .calls_llm import calls_llm
        from .llm_call import llm_call

        return {"calls_llm": calls_llm, "llmCall": llm_call}

    @cached_property
    def endpoint(self) -> "Endpoint":
        from .endpoint import Endpoint

        return Endpoint(self.base_url, self.key, self.timeout)

    def client(self, ctx: Context) -> "Client":
        from .client import Client

        return Client(self.endpoint, self.system, self.model, ctx)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets the settings, and makes its own connections."""
        return type(self), astuple(self, recurse=False)


def _is_url(text: Any) -> bool:
    try:
        parts = urlsplit(text)
        parts.port  # noqa: B018 (it raises if the port is no number)
    except (ValueError, AttributeError):
        return False
    sound = isinstance(text, str) and text.isprintable() and " " not in text
    return sound and parts.scheme in ("http", "https") and bool(parts.hostname)
