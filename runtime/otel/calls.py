"""The attributes and metrics of model calls and tools."""

import opentelemetry.metrics as metrics

from ..reports import ModelCall, ToolRun, Usage
from .attributes import Attributes, as_json, prefixed, present
from .options import Options

MODEL_SPAN, TOOL_SPAN = "openarmature.llm.complete", "openarmature.tool.call"

_TOKEN_BUCKETS = [4**power for power in range(14)]
_SECOND_BUCKETS = [0.01 * 2**power for power in range(14)]


def of_model_call(call: ModelCall, options: Options) -> Attributes:
    usage, tools = call.usage or Usage(), call.output_tool_calls or []
    own: Attributes = {
        "model": call.model,
        "finish_reason": call.finish_reason,
        "attempt_index": call.request_index,
        "usage.prompt_tokens": usage.prompt_tokens,
        "usage.completion_tokens": usage.completion_tokens,
        "usage.total_tokens": usage.total_tokens,
        "cache_read.input_tokens": usage.cached_tokens,
        "cache_creation.input_tokens": usage.cache_creation_tokens,
        "output.tool_calls.count": len(tools) or None,
        "output.tool_calls.names": [tool["name"] for tool in tools] or None,
        "output.tool_calls.ids": [tool["id"] for tool in tools] or None,
    }
    if not options.disable_provider_payload:
        payloads = {
            "input.messages": as_json(call.input_messages),
            "output.content": call.output_content,
            "output.tool_calls": tools and as_json(tools),
            "request.extras": call.request_extras and as_json(call.request_extras),
        }
        own |= {key: options.payload(text) for key, text in payloads.items() if text}
    conventional = {
        "system": call.provider,
        "request.model": call.model,
        **prefixed("request", call.request_params),
        "response.model": call.response_model,
        "response.id": call.response_id,
        "response.finish_reasons": call.finish_reason and [call.finish_reason],
        "usage.input_tokens": usage.prompt_tokens,
        "usage.output_tokens": usage.completion_tokens,
    }
    shared = {} if options.disable_genai_semconv else prefixed("gen_ai", conventional)
    return present(prefixed("openarmature.llm", own) | shared)


def of_tool_run(run: ToolRun, options: Options) -> Attributes:
    own: Attributes = {"name": run.tool_name, "call.id": run.tool_call_id}
    if not options.disable_provider_payload:
        payloads = present({"call.arguments": run.arguments, "call.result": run.result})
        own |= {key: options.payload(as_json(value)) for key, value in payloads.items()}
    return present(prefixed("openarmature.tool", own) | {"error.type": run.error_type})


class Meters:
    def __init__(self, provider: metrics.MeterProvider | None) -> None:
        histogram = metrics.get_meter("fixir", meter_provider=provider).create_histogram
        self._tokens = histogram(
            "openarmature.gen_ai.client.token.usage",
            "{token}",
            explicit_bucket_boundaries_advisory=_TOKEN_BUCKETS,
        )
        self._seconds = histogram(
            "openarmature.gen_ai.client.operation.duration",
            "s",
            explicit_bucket_boundaries_advisory=_SECOND_BUCKETS,
        )

    def measure(self, call: ModelCall) -> None:
        about = {"gen_ai.request.model": call.model, "gen_ai.system": call.provider}
        about["openarmature.gen_ai.operation"] = "chat"
        usage = call.usage or Usage()
        counts = {"input": usage.prompt_tokens, "output": usage.completion_tokens}
        for kind, count in present(counts).items():
            self._tokens.record(count, about | {"openarmature.gen_ai.token.type": kind})
        failure = present({"error.type": call.error_category})
        self._seconds.record((call.ended - call.started) / 1e9, about | failure)
