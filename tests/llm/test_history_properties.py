"""Any history from other models satisfies a provider's rules, and encodes to a growing prefix."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dddk_django.llm import AssistantMessage, ModelRequest, ToolCall, ToolMessage, UserMessage
from dddk_django.llm.anthropic.messages import MessagesCodec
from dddk_django.llm.openai.provider import CODECS
from dddk_django.llm.wire.dialect import guess_dialect
from tests.llm.conftest import QUESTION, TOOLS
from tests.llm.vendors import VENDORS
from tests.llm.vendors.prompt import parse_prompt
from tests.llm.vendors.rules import check_call_results

FOREIGN_ECHO = {"origin": "other", "fields": {"reasoning_content": "x", "extra_content": {}}}
echoes = st.sampled_from([{}, FOREIGN_ECHO])
calls = st.builds(
    ToolCall,
    st.sampled_from(["", "0", "abcDEF123", "functions.find:0", "call_" + "x" * 60]),
    st.sampled_from(["lookup_order", "removed.tool"]),
    st.sampled_from(["{}", '{"id": "1"}', "[", ""]),
    echoes,
)
replies = st.builds(
    AssistantMessage, st.sampled_from(["", " ", "Hi"]), st.lists(calls, max_size=3), echoes
)
steps = st.lists(st.just(UserMessage("More")) | replies, max_size=5)


def expand_steps(steps):
    for message in steps:
        yield message
        yield from (ToolMessage(call.id, "ok") for call in getattr(message, "calls", ()))


@pytest.mark.parametrize("name", ["openai", "anthropic", "gemini", "deepseek", "mistral", "vllm"])
@settings(max_examples=30, derandomize=True, deadline=None)
@given(steps, steps)
def test_encoded_history_is_valid_and_append_only(name, earlier_steps, later_steps):
    vendor = VENDORS[name]
    api, dialect = vendor.apis[0], guess_dialect(vendor.model)

    def encode_blocks(*steps):
        messages = list(expand_steps(steps))
        if not isinstance(messages[-1], ToolMessage):
            messages.append(QUESTION)
        codec = CODECS.get(api, MessagesCodec)(
            ModelRequest("Help.", messages, TOOLS), "own", dialect
        )
        fields = {key: value for key, value in codec.build_body({}).items() if value is not None}
        prompt = parse_prompt(api, json.loads(json.dumps(fields)))
        for check in (check_call_results, *vendor.rules):
            check(prompt, SimpleNamespace(account="account"))
        return prompt.digests

    earlier = encode_blocks(*earlier_steps, QUESTION)[:-1]
    assert encode_blocks(*earlier_steps, QUESTION, *later_steps)[: len(earlier)] == earlier
