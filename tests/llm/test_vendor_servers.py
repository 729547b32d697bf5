"""The fake servers answer the official SDKs, and their caches follow the documented rules."""

import anthropic
import openai
import pytest

from tests.llm.vendors import FakeReply, VendorServer

SYSTEM = "Help the customer. " * 300
MARKER = {"cache_control": {"type": "ephemeral"}}


def test_openai_cache_is_read_only_at_an_earlier_message_ending():
    with VendorServer("openai") as server, openai.OpenAI(base_url=server.url, api_key="k") as sdk:

        def count_cached_tokens(*texts):
            messages = [{"role": "user", "content": text} for text in texts]
            response = sdk.responses.create(model=server.model, instructions=SYSTEM, input=messages)
            assert response.output_text == "Hello."
            return response.usage.input_tokens_details.cached_tokens

        assert count_cached_tokens("One") == 0
        assert count_cached_tokens("Two") == 0
        assert count_cached_tokens("One", "Two") == server.completions[0].input_tokens
        assert count_cached_tokens("Two", *["More"] * 21) == 0


def test_anthropic_cache_needs_a_marker_and_thinking_needs_its_prefix():
    reply = FakeReply("Hi.", [("find", {"id": 1})])
    tools = [{"name": "find", "input_schema": {"type": "object"}}]
    with VendorServer("anthropic", lambda prompt: reply) as server:
        sdk = anthropic.Anthropic(base_url=server.url.removesuffix("/v1"), api_key="k")
        options = {"model": server.model, "max_tokens": 99, "system": SYSTEM, "tools": tools}
        messages = [{"role": "user", "content": "One"}]
        usages = []
        for marker in ({}, MARKER, MARKER):
            with sdk.messages.stream(messages=messages, **options, **marker) as stream:
                usages.append((message := stream.get_final_message()).usage)
        total = usages[0].input_tokens
        assert [usage.cache_creation_input_tokens for usage in usages] == [0, total, 0]
        assert [usage.cache_read_input_tokens for usage in usages] == [0, 0, total]
        assert server.billed_input == pytest.approx(total * (1 + 1.25 + 0.1))
        result = {"type": "tool_result", "tool_use_id": message.content[-1].id, "content": "ok"}
        messages += [{"role": "assistant", "content": message.content}]
        messages += [{"role": "user", "content": [result]}]
        sdk.messages.create(messages=messages, **options)
        with pytest.raises(anthropic.BadRequestError, match="different conversation"):
            sdk.messages.create(messages=messages, **options | {"system": "Changed."})
        sdk.close()
