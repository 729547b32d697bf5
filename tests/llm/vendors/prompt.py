"""Parses a request of any of the three APIs into the sequence of blocks that a model reads."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from math import ceil

CHARACTERS_PER_TOKEN = 4
BLOCK_OVERHEAD_TOKENS = 3
FILE_TOKENS = 1_000
MARKERS = ("cache_control", "prompt_cache_breakpoint")
FILE_KINDS = {"image_url": "image", "input_image": "image", "image": "image"}
FILE_KINDS |= {"file": "pdf", "input_file": "pdf", "document": "pdf"}


def count_tokens(text):
    return ceil(len(text) / CHARACTERS_PER_TOKEN)


@dataclass
class Block:
    role: str
    """tools, system, user, assistant or tool."""
    kind: str
    """definition, text, image, pdf, thinking, call or result."""
    text: str
    id: str = ""
    """A call's id, or the signature of thinking."""
    name: str = ""
    is_marked: bool = False
    ends_message: bool = False

    @property
    def token_count(self):
        is_file = self.kind in ("image", "pdf")
        return BLOCK_OVERHEAD_TOKENS + (FILE_TOKENS if is_file else count_tokens(self.text))

    def serialize_content(self):
        return f"<{self.role} {self.kind} {self.id} {self.name}>{self.text}"


@dataclass
class Prompt:
    api: str
    body: dict
    blocks: list = field(default_factory=list)

    @property
    def tools(self):
        return [tool.get("function", tool) for tool in self.body.get("tools") or ()]

    @property
    def tool_names(self):
        return [tool["name"] for tool in self.tools]

    @property
    def forbids_calls(self):
        return self.body.get("tool_choice") in ("none", {"type": "none"})

    @property
    def can_call(self):
        return bool(self.tools) and not self.forbids_calls

    @property
    def conversation(self):
        """The blocks after the tools and the system prompt."""
        return [block for block in self.blocks if block.role not in ("tools", "system")]

    @property
    def system(self):
        return "\n\n".join(block.text for block in self.blocks if block.role == "system")

    @property
    def text(self):
        return "\n".join(block.text for block in self.conversation)

    @cached_property
    def token_offsets(self):
        """The number of tokens up to and including each block."""
        total = 0
        return [total := total + block.token_count for block in self.blocks]

    @property
    def token_count(self):
        return self.token_offsets[-1] if self.blocks else 0

    @cached_property
    def digests(self):
        """The digest of the prefix up to and including each block."""
        digest, digests = sha256(), []
        for block in self.blocks:
            digest.update(block.serialize_content().encode())
            digests.append(digest.hexdigest()[:24])
        return digests

    def add_message(self, blocks):
        if blocks := list(blocks):
            blocks[-1].ends_message = True
            self.blocks += blocks


def parse_prompt(api, body):
    prompt = Prompt(api, body)
    for tool in prompt.tools:
        definition = json.dumps({key: tool[key] for key in tool if key not in MARKERS})
        prompt.blocks.append(Block("tools", "definition", definition, is_marked=is_marked(tool)))
    if api == "chat":
        for message in body["messages"]:
            prompt.add_message(parse_chat_message(message))
    elif api == "responses":
        prompt.add_message(parse_content("system", body.get("instructions")))
        items = body["input"]
        for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
            prompt.add_message(parse_responses_item(item))
    else:
        prompt.add_message(parse_content("system", body.get("system")))
        for message in body["messages"]:
            prompt.add_message(parse_content(message["role"], message["content"]))
    return prompt


def is_marked(part):
    return any(part.get(marker) for marker in MARKERS)


def parse_content(role, content):
    role = "system" if role == "developer" else role
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content or ()
    for part in parts:
        match part["type"]:
            case "tool_use":
                block = Block(role, "call", json.dumps(part["input"]), part["id"], part["name"])
            case "tool_result":
                text = "".join(item.text for item in parse_content(role, part.get("content")))
                block = Block("tool", "result", text, part["tool_use_id"])
            case "thinking":
                block = Block(role, "thinking", part["thinking"], part["signature"])
            case kind if kind in FILE_KINDS:
                source = {key: part[key] for key in part if key not in MARKERS}
                block = Block(role, FILE_KINDS[kind], json.dumps(source))
            case _:
                block = Block(role, "text", part["text"])
        block.is_marked = is_marked(part)
        yield block


def parse_result(call_id, content):
    first, *others = list(parse_content("tool", content)) or [Block("tool", "text", "")]
    first.kind, first.id = "result", call_id
    return [first, *others]


def parse_chat_message(message):
    if message["role"] == "tool":
        return parse_result(message["tool_call_id"], message["content"])
    blocks = list(parse_content(message["role"], message.get("thinking_blocks")))
    blocks += parse_content(message["role"], message.get("content"))
    for call in message.get("tool_calls") or ():
        function = call["function"]
        blocks.append(
            Block("assistant", "call", function["arguments"], call["id"], function["name"])
        )
    return blocks


def parse_responses_item(item):
    match item.get("type"):
        case "function_call":
            return [Block("assistant", "call", item["arguments"], item["call_id"], item["name"])]
        case "function_call_output":
            return parse_result(item["call_id"], item["output"])
        case "reasoning":
            return [Block("assistant", "thinking", "", item.get("encrypted_content") or "")]
    return parse_content(item["role"], item["content"])
