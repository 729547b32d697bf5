"""A loopback server that acts as one provider, with a function in place of the model."""

import json
import threading

from tests.llm.endpoint import HANG, FakeEndpoint, FakeResponse, encode_part
from tests.llm.vendors.catalog import VENDORS
from tests.llm.vendors.prompt import count_tokens, parse_prompt
from tests.llm.vendors.replies import ENCODERS, THINKING, Completion, FakeReply
from tests.llm.vendors.rules import Rejection, check_call_results, require_condition

APIS = {"completions": "chat", "responses": "responses", "messages": "messages"}
CACHE_READ_PRICE = 0.1
CACHE_WRITE_PRICE = 1.25
JSON_HEADERS = {"content-type": "application/json"}


class VendorServer(FakeEndpoint):
    """`respond` takes a `Prompt` and returns a `FakeReply`, or raises `Rejection`."""

    def __init__(self, vendor, respond=None, *, model=None, context_tokens=1_000_000):
        super().__init__()
        self.vendor = VENDORS[vendor]
        self.model, self.apis = model or self.vendor.model, self.vendor.apis
        self.respond = respond or (lambda prompt: FakeReply("Hello."))
        self.context_tokens = context_tokens
        self.account = "account"
        """Reasoning is valid only for the account that produced it."""
        self.cache = self.vendor.cache()
        self.completions, self.rejections = [], []
        self._lock = threading.Lock()

    @property
    def alias(self):
        """The entry of `DDDK["LLM"]` for this server."""
        return {"MODEL": self.model, "BASE_URL": self.url, "API_KEY": "key", "API": self.apis[0]}

    @property
    def billed_input(self):
        """The price of all input so far, in uncached tokens."""
        return sum(
            completion.input_tokens
            + completion.cached_tokens * (CACHE_READ_PRICE - 1)
            + completion.cache_write_tokens * (CACHE_WRITE_PRICE - 1)
            for completion in self.completions
        )

    def sign_prefix(self, prefix_digest):
        return f"{self.account}:{prefix_digest}"

    def select_response(self, request):
        api = APIS.get(request.path.partition("?")[0].rpartition("/")[2])
        try:
            require_condition(api in self.apis, "Not Found", 404)
            with self._lock:
                completion = self._build_completion(parse_prompt(api, request.body))
        except Rejection as rejection:
            self.rejections.append(str(rejection))
            body = json.dumps(self.vendor.wrap_error(rejection.fields))
            return FakeResponse([body], rejection.status, JSON_HEADERS)
        document, events = ENCODERS[api](completion)
        if completion.hangs:
            return FakeResponse([*events[:-3], HANG])
        if request.body.get("stream"):
            return FakeResponse([b"".join(map(encode_part, events))])
        return FakeResponse([json.dumps(document)], headers=JSON_HEADERS)

    def _build_completion(self, prompt):
        vendor = self.vendor
        for check in (check_call_results, *vendor.rules):
            check(prompt, self)
        self._check_length(prompt)
        reply = self.respond(prompt)
        if reply.calls and not prompt.can_call:
            message = "Tool choice is none, but model called a tool"
            require_condition(vendor.forbidden_calls != "rejected", message, code="tool_use_failed")
            if vendor.forbidden_calls == "prevented" or not prompt.tools:
                reply = FakeReply(reply.text or "I cannot use a tool now.")
        number = len(self.completions) + 1
        calls = [
            (vendor.call_id_format.format(number * 1_000 + index), name, json.dumps(arguments))
            for index, (name, arguments) in enumerate(reply.calls)
        ]
        cached_tokens, cache_write_tokens = self.cache.look_up(prompt)
        has_thinking = vendor.reasoning and (vendor.reasoning, prompt.api) != ("encrypted", "chat")
        thinking_tokens = count_tokens(THINKING) if has_thinking else 0
        output = reply.text + "".join(name + arguments for _, name, arguments in calls)
        completion = Completion(
            prompt=prompt,
            model=self.model,
            id=f"r{number}",
            text=reply.text,
            calls=calls,
            reasoning=vendor.reasoning,
            signature=self.sign_prefix(prompt.digests[-1]),
            input_tokens=prompt.token_count,
            cached_tokens=cached_tokens,
            cache_write_tokens=cache_write_tokens,
            output_tokens=count_tokens(output) + thinking_tokens,
            thinking_tokens=thinking_tokens,
            hangs=reply.hangs,
        )
        self.completions.append(completion)
        return completion

    def _check_length(self, prompt):
        if template := self.vendor.overflow_message:
            message = template.format(count=prompt.token_count, limit=self.context_tokens)
            require_condition(
                prompt.token_count <= self.context_tokens, message, **self.vendor.overflow_fields
            )
            return
        # Ollama drops the oldest messages without an error.
        while prompt.token_count > self.context_tokens and len(prompt.conversation) > 1:
            prompt.blocks.remove(prompt.conversation[0])
            del prompt.token_offsets
