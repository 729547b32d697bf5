"""The three kinds of prompt cache. `look_up` returns the tokens read and the tokens written.

Entries do not expire, so the simulation assumes requests within the provider's time to live.
"""

import re
from hashlib import sha256

from tests.llm.vendors.prompt import CHARACTERS_PER_TOKEN

MIN_CACHED_TOKENS = 1_024
LOOKBACK_COUNT = 20
MAX_BREAKPOINTS = 4


class IntervalCache:
    """Matches any earlier prefix at fixed intervals. Writes are free and are not reported."""

    interval_tokens = 128

    def __init__(self):
        self.digests = set()

    def look_up(self, prompt):
        text = "".join(block.serialize_content() for block in prompt.blocks)
        digest, hit_length = sha256(), 0
        step = self.interval_tokens * CHARACTERS_PER_TOKEN
        for end in range(step, len(text) + 1, step):
            digest.update(text[end - step : end].encode())
            if digest.digest() in self.digests:
                hit_length = end
            self.digests.add(digest.digest())
        read_tokens = prompt.token_count * hit_length // len(text)
        return read_tokens if read_tokens >= MIN_CACHED_TOKENS else 0, 0


class BreakpointCache:
    """Stores a prefix only where a breakpoint ends it."""

    def __init__(self):
        self.keys = set()

    def look_up(self, prompt):
        breakpoints, candidates = self.find_breakpoints(prompt)
        offsets = prompt.token_offsets
        hits = [index for index in candidates if self.build_key(prompt, index) in self.keys]
        read_tokens = offsets[max(hits)] if hits else 0
        written = [index for index in breakpoints if offsets[index] >= MIN_CACHED_TOKENS]
        self.keys.update(self.build_key(prompt, index) for index in written)
        return read_tokens, max(0, offsets[max(written)] - read_tokens) if written else 0


class OpenAICache(BreakpointCache):
    """OpenAI from gpt-5.6."""

    def build_key(self, prompt, index):
        return prompt.body.get("prompt_cache_key"), prompt.digests[index]

    def find_breakpoints(self, prompt):
        version = re.search(r"gpt-(\d+(?:\.\d+)?)", prompt.body["model"])
        if prompt.body.get("instructions") and version and float(version[1]) >= 6.2:
            # From GPT-6.2, instructions follow the input and are never cached.
            index = len(prompt.tools)
            prompt.blocks.append(prompt.blocks.pop(index))
            prompt.blocks[-1].ends_message = False
            vars(prompt).pop("token_offsets", None)
            vars(prompt).pop("digests", None)
        explicit = [index for index, block in enumerate(prompt.blocks) if block.is_marked]
        if (prompt.body.get("prompt_cache_options") or {}).get("mode") == "explicit":
            return explicit[-MAX_BREAKPOINTS:], explicit
        endings = [
            index
            for index, block in enumerate(prompt.blocks)
            if block.ends_message and block.role in ("user", "tool")
        ]
        return explicit[1 - MAX_BREAKPOINTS :] + endings[-1:], explicit + endings[
            -LOOKBACK_COUNT - 1 :
        ]


class AnthropicCache(BreakpointCache):
    def build_key(self, prompt, index):
        """A change of `tool_choice` invalidates messages, but not tools or the system prompt."""
        is_message = prompt.blocks[index].role not in ("tools", "system")
        return is_message and prompt.forbids_calls, prompt.digests[index]

    def find_breakpoints(self, prompt):
        breakpoints = [index for index, block in enumerate(prompt.blocks) if block.is_marked]
        if prompt.body.get("cache_control"):
            breakpoints.append(len(prompt.blocks) - 1)
        windows = (range(max(0, end - LOOKBACK_COUNT), end + 1) for end in breakpoints)
        return breakpoints, [index for window in windows for index in window]
