"""The attributes of a model call's span."""

from functools import partial
from typing import Any

from dddk_django.llm import base
from dddk_django.tracing import GenAiSpan

# By a suffix of the server's host name.
_PROVIDER_NAMES = frozendict(
    {
        "azure.com": "azure.ai.openai",
        "anthropic.com": "anthropic",
        "googleapis.com": "gcp.gemini",
        "mistral.ai": "mistral_ai",
        "deepseek.com": "deepseek",
        "groq.com": "groq",
        "amazonaws.com": "aws.bedrock",
        "api.aws": "aws.bedrock",
    }
)


def record_provider(span: GenAiSpan, provider: base.Provider) -> None:
    vendor_name = provider.vendor_name or type(provider).__name__
    record_server(span, provider.model, vendor_name, provider.server_address)


def record_server(
    span: GenAiSpan, model: str, vendor_name: str, server_address: tuple[str, int] | None
) -> None:
    """An unknown server is named after the API that it implements, as the conventions specify."""
    address, port = server_address or ("", None)
    names = (name for suffix, name in _PROVIDER_NAMES.items() if address.endswith(f".{suffix}"))
    span.set_attributes(
        {
            "gen_ai.provider.name": next(names, vendor_name),
            "gen_ai.request.model": model,
            "server.address": address,
            "server.port": port,
        }
    )


def record_request(span: GenAiSpan, request: base.ModelRequest) -> None:
    span.set_attributes({"gen_ai.request.stream": True})
    span.set_content("gen_ai.system_instructions", partial(_build_text_parts, request.system))
    # `transient_text` is omitted: it is a snapshot of the visitor's page, which is never stored.
    span.set_content(
        "gen_ai.input.messages",
        lambda: list(map(_convert_message, request.merge_metadata().messages)),
    )


def record_reply(span: GenAiSpan, reply: base.Reply) -> None:
    reason = "tool_call" if reply.calls else "stop"
    span.set_attributes(
        {
            "gen_ai.response.finish_reasons": [reason],
            "gen_ai.response.id": reply.id,
            "gen_ai.response.model": reply.model,
        }
    )
    message = _convert_message(base.AssistantMessage(reply.text, reply.calls))
    span.set_content("gen_ai.output.messages", lambda: [message | {"finish_reason": reason}])


def record_token_counts(span: GenAiSpan, usage: base.Usage) -> None:
    span.set_attributes(
        {
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
            "gen_ai.usage.cache_write.input_tokens": usage.cache_write_tokens,
            "gen_ai.usage.reasoning.output_tokens": usage.thinking_tokens,
        }
    )


def _build_text_parts(text: str) -> list[dict[str, str]]:
    return [{"type": "text", "content": text}] if text else []


def _convert_message(message: base.Message) -> dict[str, Any]:
    if isinstance(message, base.ToolMessage):
        part = {"type": "tool_call_response", "id": message.call_id, "response": message.text}
        return {"role": "tool", "parts": [part]}
    if isinstance(message, base.UserMessage):
        return {"role": "user", "parts": _build_text_parts(message.text)}
    calls = [
        {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.calls
    ]
    return {"role": "assistant", "parts": _build_text_parts(message.text) + calls}
