"""Each provider's APIs, rules, cache and error format."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tests.llm.vendors import rules
from tests.llm.vendors.cache import AnthropicCache, IntervalCache, OpenAICache

MAXIMUM_LENGTH = (
    "This model's maximum context length is {limit} tokens. However, you requested {count} tokens."
)
PROMPT_TOO_LONG = "prompt is too long: {count} tokens > {limit} maximum"


def wrap_error(fields):
    return {"error": {"type": "invalid_request_error", **fields}}


@dataclass(frozen=True)
class Vendor:
    model: str
    rules: tuple = ()
    apis: tuple = ("chat",)
    """The first is the one that a host would configure."""
    cache: type = IntervalCache
    reasoning: str | None = None
    """How a reply carries reasoning: encrypted, signed, thought_signature or reasoning_content."""
    overflow_message: str | None = MAXIMUM_LENGTH
    """None if the server truncates a long prompt without an error."""
    overflow_fields: dict = field(default_factory=dict)
    wrap_error: Callable = wrap_error
    call_id_format: str = "call_{:024}"
    forbidden_calls: str = "prevented"
    """What happens when the model calls a tool that it may not: prevented, rejected or returned."""


OPENAI_RULES = (rules.check_encrypted_reasoning, rules.check_strict_schema)
CLAUDE_RULES = (rules.check_breakpoint_count, rules.check_thinking_prefix)
VENDORS = {
    "openai": Vendor(
        "gpt-6-luna",
        (*OPENAI_RULES, rules.check_reasoning_effort, rules.check_cache_options),
        apis=("responses", "chat"),
        cache=OpenAICache,
        reasoning="encrypted",
        overflow_fields={"code": "context_length_exceeded"},
    ),
    "openai-legacy": Vendor(
        "gpt-5.2",
        (*OPENAI_RULES, rules.reject_breakpoints),
        apis=("responses", "chat"),
        reasoning="encrypted",
        overflow_message="Your input exceeds the context window of this model.",
        overflow_fields={"code": "context_length_exceeded"},
    ),
    "anthropic": Vendor(
        "claude-opus-5-5",
        (*CLAUDE_RULES, rules.check_messages_format),
        apis=("messages",),
        cache=AnthropicCache,
        reasoning="signed",
        overflow_message=PROMPT_TOO_LONG,
        wrap_error=lambda fields: {"type": "error", **wrap_error(fields)},
        call_id_format="toolu_{:024}",
    ),
    "claude-gateway": Vendor(
        "anthropic/claude-opus-5-5",
        CLAUDE_RULES,
        cache=AnthropicCache,
        reasoning="signed",
        overflow_message=PROMPT_TOO_LONG,
    ),
    "gemini": Vendor(
        "gemini-3-pro",
        (rules.check_thought_signatures,),
        reasoning="thought_signature",
        overflow_message=(
            "The input token count ({count}) exceeds the maximum number of tokens allowed"
            " ({limit})."
        ),
        wrap_error=lambda fields: [{"error": fields | {"code": 400, "status": "INVALID_ARGUMENT"}}],
    ),
    "deepseek": Vendor(
        "deepseek-v4-pro",
        (rules.check_reasoning_content, rules.reject_files, rules.reject_json_schema),
        reasoning="reasoning_content",
    ),
    "mistral": Vendor(
        "mistral-large-latest",
        (rules.reject_unknown_fields, rules.check_message_order, rules.check_call_id_format),
        overflow_message=(
            "Prompt contains {count} tokens and 0 draft tokens, too large for model with {limit}"
            " maximum context length"
        ),
        overflow_fields={"code": "3051"},
        wrap_error=lambda fields: {"object": "error", **fields},
        call_id_format="m{:08}",
    ),
    "bedrock": Vendor(
        "amazon.nova-pro",
        (rules.check_tool_config,),
        overflow_message="Input is too long for requested model.",
    ),
    "groq": Vendor(
        "llama-3.3-70b-versatile",
        (rules.reject_unknown_fields, rules.reject_files),
        overflow_message="Please reduce the length of the messages or completion.",
        overflow_fields={"code": "context_length_exceeded"},
        forbidden_calls="rejected",
    ),
    "vllm": Vendor("openai/gpt-oss-120b", overflow_fields={"type": "BadRequestError", "code": 400}),
    "llama.cpp": Vendor(
        "gemma-4-31B-it",
        (rules.reject_pdfs,),
        overflow_message=(
            "request ({count} tokens) exceeds the available context size ({limit} tokens)"
        ),
        overflow_fields={"type": "exceed_context_size_error"},
    ),
    "ollama": Vendor(
        "qwen3", (rules.reject_pdfs,), overflow_message=None, forbidden_calls="returned"
    ),
}
