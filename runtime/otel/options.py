"""What a host can choose about its telemetry."""

from collections.abc import Callable, Mapping
from typing import Any

from attrs import field, frozen, validators

Summary = Callable[[Mapping[str, Any]], Any]


def _names(given: Any) -> frozenset[str]:
    return frozenset([given] if isinstance(given, str) else given)


@frozen(kw_only=True)
class Langfuse:
    """Has spans carry the attributes that Langfuse reads.

    A trace's input and output are what the two functions make of the state. If they return None,
    the state stands there itself, unless it is disabled.
    """

    disable_state_payload: bool = True
    trace_input_from_state: Summary | None = None
    trace_output_from_state: Summary | None = None


@frozen(kw_only=True)
class Options:
    """The keyword arguments of `Telemetry`, named as in the observability spec."""

    detached_subgraphs: frozenset[str] = field(default=frozenset(), converter=_names)
    detached_fan_outs: frozenset[str] = field(default=frozenset(), converter=_names)
    disable_llm_spans: bool = False
    disable_provider_payload: bool = True
    disable_genai_semconv: bool = False
    payload_max_bytes: int = field(default=65_536, validator=validators.ge(256))
    langfuse: Langfuse | None = None

    def payload(self, text: str) -> str:
        """Cut a text to the cap, between characters, and say so at its end."""
        raw = text.encode(errors="replace")
        if len(raw) <= self.payload_max_bytes:
            return raw.decode()
        marker = f"…[truncated, {len(raw)} bytes total]"
        kept = raw[: self.payload_max_bytes - len(marker.encode())]
        return kept.decode(errors="ignore") + marker
