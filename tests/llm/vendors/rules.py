"""Request rules. Each takes the prompt and the server, and raises `Rejection` if it is violated."""

import json
import re
from itertools import pairwise

from tests.llm.vendors.cache import MAX_BREAKPOINTS

SKIP_SIGNATURE = "skip_thought_signature_validator"
CHAT_FIELDS = {"model", "messages", "stream", "stream_options", "tools", "tool_choice"}
CHAT_FIELDS |= {"max_tokens", "parallel_tool_calls", "response_format", "temperature"}
CHAT_FIELDS |= {"role", "content", "tool_calls", "tool_call_id", "name"}
CHAT_FIELDS |= {"id", "type", "function", "text", "image_url"}


class Rejection(Exception):
    def __init__(self, message, status=400, **fields):
        super().__init__(message)
        self.status, self.fields = status, {"message": message, **fields}


def require_condition(condition, message, status=400, **fields):
    if not condition:
        raise Rejection(message, status, **fields)


def get_assistant_messages(prompt):
    return [message for message in prompt.body["messages"] if message["role"] == "assistant"]


def check_call_results(prompt, server):
    """Each call has one result, and all calls of a message precede all their results."""
    pending_ids, used_ids, previous = [], set(), None
    message = "Not the same number of function calls and responses"
    for block in prompt.conversation:
        if block.kind == "result":
            require_condition(block.id in pending_ids, message)
            pending_ids.remove(block.id)
        elif pending_ids:
            require_condition(block.role == previous.role == "assistant", message)
        if block.kind == "call":
            require_condition(block.id not in used_ids, f"Duplicate tool call id {block.id}")
            require_condition(
                isinstance(json.loads(block.text), dict), "Arguments must be an object"
            )
            pending_ids.append(block.id)
            used_ids.add(block.id)
        previous = block
    require_condition(not pending_ids, message)
    require_condition(previous and previous.role != "assistant", "Expected last role User or Tool")
    require_condition(
        prompt.tools or "tool_choice" not in prompt.body, "tool_choice requires tools"
    )


def check_reasoning_effort(prompt, server):
    if prompt.api == "chat" and prompt.tools:
        effort = prompt.body.get("reasoning_effort")
        message = (
            f"Function tools with reasoning_effort are not supported for {server.model} in"
            " /v1/chat/completions. To use function tools, use /v1/responses or set"
            " reasoning_effort to 'none'."
        )
        is_valid = effort == "none" and "astra" not in server.model
        require_condition(is_valid, message, param="reasoning_effort", code=None)


def check_encrypted_reasoning(prompt, server):
    for block in prompt.blocks:
        is_valid = block.kind != "thinking" or block.id.startswith(f"{server.account}:")
        message = "The encrypted content could not be verified."
        require_condition(is_valid, message, code="invalid_encrypted_content")


def check_cache_options(prompt, server):
    ttl = (prompt.body.get("prompt_cache_options") or {}).get("ttl", "30m")
    is_valid = ttl == "30m" or (ttl, prompt.api) == ("12h", "responses")
    require_condition(is_valid, f"Invalid value: {ttl!r}.", param="prompt_cache_options.ttl")


def reject_breakpoints(prompt, server):
    is_used = "prompt_cache_options" in prompt.body or any(b.is_marked for b in prompt.blocks)
    require_condition(not is_used, "prompt_cache_breakpoint is not supported on this model")


def check_strict_schema(prompt, server):
    chat_format = (prompt.body.get("response_format") or {}).get("json_schema")
    output_format = chat_format or (prompt.body.get("text") or {}).get("format") or {}

    def check_node(node):
        if "properties" in node or node.get("type") == "object":
            is_closed = node.get("additionalProperties") is False
            is_required = set(node.get("required", ())) == set(node.get("properties", ()))
            require_condition(is_closed and is_required, "Invalid schema for response_format")
        return node

    if output_format.get("strict"):
        json.loads(json.dumps(output_format["schema"]), object_hook=check_node)


def check_messages_format(prompt, server):
    require_condition("max_tokens" in prompt.body, "max_tokens: Field required")
    require_condition(
        prompt.conversation[0].role == "user", "The first message must use the user role"
    )
    for block in prompt.blocks:
        require_condition(
            block.kind != "text" or block.text.strip(), "text content blocks must be non-empty"
        )
        is_valid = block.kind != "call" or re.fullmatch(r"[\w-]+", block.id, re.ASCII)
        require_condition(is_valid, "tool_use.id: String should match pattern")


def check_breakpoint_count(prompt, server):
    count = sum(block.is_marked for block in prompt.blocks) + ("cache_control" in prompt.body)
    require_condition(
        count <= MAX_BREAKPOINTS, "A maximum of 4 blocks with cache_control may be provided."
    )


def check_thinking_prefix(prompt, server):
    for index, block in enumerate(prompt.blocks):
        is_valid = block.kind != "thinking" or block.id == server.sign_prefix(
            prompt.digests[index - 1]
        )
        message = "Invalid `signature` in `thinking` block."
        require_condition(is_valid, f"{message} The block is bound to a different conversation.")


def check_thought_signatures(prompt, server):
    for message in reversed(prompt.body["messages"]):
        if message["role"] == "user":
            return
        for call in (message.get("tool_calls") or ())[:1]:
            signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
            require_condition(
                signature, "Function call is missing a thought_signature in functionCall parts."
            )
            is_valid = signature == SKIP_SIGNATURE or signature.startswith(f"{server.account}:")
            require_condition(is_valid, "Corrupted thought signature.")


def check_reasoning_content(prompt, server):
    for message in get_assistant_messages(prompt) if prompt.tools else ():
        text = "The `reasoning_content` in the thinking mode must be passed back to the API."
        require_condition(message.get("reasoning_content"), text)


def check_message_order(prompt, server):
    roles = [message["role"] for message in prompt.body["messages"]]
    fields = {"type": "invalid_request_message_order", "code": "3230"}
    is_valid = ("tool", "user") not in pairwise(roles)
    require_condition(is_valid, "Unexpected role 'user' after role 'tool'", **fields)


def check_call_id_format(prompt, server):
    for block in prompt.blocks:
        is_valid = block.kind != "call" or re.fullmatch("[A-Za-z0-9]{9}", block.id)
        message = f"Tool call id was {block.id} but must be a-z, A-Z, 0-9, with a length of 9."
        require_condition(is_valid, message, code="3280")


def reject_unknown_fields(prompt, server):
    objects = [prompt.body, *prompt.body["messages"]]
    for message in prompt.body["messages"]:
        objects += message.get("tool_calls") or ()
        objects += message["content"] if isinstance(message.get("content"), list) else ()
    for name in {name for item in objects for name in item} - CHAT_FIELDS:
        raise Rejection("Extra inputs are not permitted", 422, type="extra_forbidden", loc=[name])


def check_tool_config(prompt, server):
    """Converse has no `none` tool choice, so a gateway omits the tools to express it."""
    has_calls = any(block.kind == "call" for block in prompt.blocks)
    message = (
        "The toolConfig field must be defined when using toolUse and toolResult content blocks."
    )
    require_condition(prompt.can_call or not has_calls, message, type="ValidationException")


def reject_files(prompt, server):
    require_condition(
        all(block.kind not in ("image", "pdf") for block in prompt.blocks), "unknown variant"
    )


def reject_pdfs(prompt, server):
    require_condition(
        all(block.kind != "pdf" for block in prompt.blocks), "unsupported content[].type"
    )


def reject_json_schema(prompt, server):
    is_valid = (prompt.body.get("response_format") or {}).get("type") != "json_schema"
    require_condition(is_valid, "This response_format type is unavailable now")
