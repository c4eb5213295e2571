"""How a model call fails, in the categories of the llm-provider spec."""

import re
from typing import Any

from ..reports import Usage

_MOST_SHOWN = 500


class LLMError(Exception):
    """`category` tells retry whether another attempt may help.

    An HTTP error has a `status`, and perhaps the endpoint's `error_type` and `retry_after` in
    seconds. A `structured_output_invalid` has the rest.
    """

    status: int | None = None
    error_type: str | None = None
    retry_after: float | None = None
    response_schema: Any = None
    output_content: str | None = None
    finish_reason: str | None = None
    usage: Usage | None = None

    def __init__(self, category: str, error_message: str, **details: Any) -> None:
        super().__init__(category, error_message)
        self.category, self.error_message = category, error_message
        vars(self).update(details)

    def __str__(self) -> str:
        return f"{self.error_message} ({self.category})"


def invalid_request(message: str) -> LLMError:
    return LLMError("provider_invalid_request", message)


def invalid_response(message: str) -> LLMError:
    return LLMError("provider_invalid_response", message)


def refusal(status: int | None, body: Any, retry_after: str = "") -> LLMError:
    """Return the error that an endpoint's reply means. Within a stream, it has no `status`."""
    fields = body if isinstance(body, dict) else {"message": body}
    given = (status, fields.get("status"), fields.get("code"))
    status = next((code for code in given if type(code) is int and code >= 300), None)
    kinds = [kind for kind in map(fields.get, ("code", "type")) if kind and isinstance(kind, str)]
    said = " ".join(str(fields.get("message") or fields.get("detail") or "").split())[:_MOST_SHOWN]
    lead = f"the endpoint answered {status}" if status else "the endpoint reported an error"
    return LLMError(
        _category(status or 500, " ".join([*kinds, said]).lower().replace("_", " ")),
        f"{lead}: {said}" if said else lead,
        status=status,
        error_type=next(iter(kinds), None),
        retry_after=float(retry_after) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after) else None,
    )


def _category(status: int, words: str) -> str:
    if status in (401, 403):
        return "provider_authentication"
    if status == 429:
        return "provider_rate_limit"
    if status == 503 and "model" in words and re.search(r"\bload(ing|ed)\b", words):
        return "provider_model_not_loaded"
    if status == 408 or status >= 500:
        return "provider_unavailable"
    if "model not found" in words or (status == 404 and "model" in words):
        return "provider_invalid_model"
    if re.search("image|audio|media type|vision", words) and "support" in words:
        return "provider_unsupported_content_block"
    return "provider_invalid_request"
