"""Reads token counts, which servers may omit or send with any type."""

from typing import Any

from dddk_django.llm.base import Usage


def read_count(fields: Any, name: str) -> int:
    count = fields.get(name) if isinstance(fields, dict) else None
    return int(count) if isinstance(count, int | float) and 0 < count < 2**31 else 0


def parse_usage(fields: Any, input_key: str, output_key: str) -> Usage | None:
    """Parse a usage object of OpenAI's form, in which `input_key` includes cached tokens."""
    input_tokens, output_tokens = read_count(fields, input_key), read_count(fields, output_key)
    if not (input_tokens or output_tokens):
        return None
    details = fields.get(f"{input_key}_details")
    cached_tokens = (
        read_count(details, "cached_tokens")
        or read_count(fields, "prompt_cache_hit_tokens")
        or read_count(fields, "cache_read_input_tokens")
    )
    write_tokens = (
        read_count(details, "cache_write_tokens")
        or read_count(details, "cache_creation_tokens")
        or read_count(fields, "cache_creation_input_tokens")
    )
    thinking_tokens = read_count(fields.get(f"{output_key}_details"), "reasoning_tokens")
    # Gemini bills thinking as output, but counts it only in the total.
    uncounted_tokens = read_count(fields, "total_tokens") - input_tokens - output_tokens
    if input_tokens and uncounted_tokens > 0:
        output_tokens += uncounted_tokens
        thinking_tokens = thinking_tokens or uncounted_tokens
    cached_tokens = min(cached_tokens, input_tokens)
    write_tokens = min(write_tokens, input_tokens - cached_tokens)
    thinking_tokens = min(thinking_tokens, output_tokens)
    return Usage(input_tokens, output_tokens, cached_tokens, write_tokens, thinking_tokens)
