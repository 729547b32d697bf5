"""One stream from one provider, with its timeout, length limit and token counts."""

import time
from contextlib import aclosing
from dataclasses import replace
from math import ceil

from dddk_django import llm
from dddk_django.concurrency.cancellation import CancellationToken, RunCancelled
from dddk_django.conf import get_config
from dddk_django.errors import LLMError, LLMTimeout
from dddk_django.llm.base import CHARACTERS_PER_TOKEN
from dddk_django.runs.interfaces import DeltaHandler
from dddk_django.tracing import start_span
lazy from dddk_django.llm import spans

# Reasoning is often several times as long as the reply, so its limit is this multiple.
THINKING_LENGTH_FACTOR = 4
# A server may queue a request for this multiple of the timeout, if it sends keep-alives.
QUEUE_TIMEOUT_FACTOR = 20


class ModelAttempt:
    def __init__(self, model: str | llm.Provider, request: llm.ModelRequest) -> None:
        self.model, self.provider = model, llm.provider_for(model)
        self._request = self.provider.prepare_request(request)
        self.reply: llm.Reply | None = None
        self.first_token_time: float | None = None
        self._reported_usage: llm.Usage | None = None
        self.has_failed = False
        self._reply_length = self._thinking_length = 0

    @property
    def has_generated(self) -> bool:
        return bool(self._reported_usage or self._reply_length or self._thinking_length)

    async def stream_reply(
        self, cancellation_token: CancellationToken, on_delta: DeltaHandler, *, may_queue: bool
    ) -> llm.Reply:
        with start_span("chat", self.provider.model, (RunCancelled,)) as span:
            if span is None:
                return await self._read_events(cancellation_token, on_delta, may_queue)
            spans.record_provider(span, self.provider)
            spans.record_request(span, self._request)
            start_time = time.monotonic()
            try:
                reply = await self._read_events(cancellation_token, on_delta, may_queue)
            finally:
                delay = self.first_token_time and self.first_token_time - start_time
                span.set_attributes({"gen_ai.response.time_to_first_chunk": delay})
                if self._reported_usage:
                    spans.record_token_counts(span, self._reported_usage)
            spans.record_reply(span, reply)
            return reply

    async def _read_events(
        self, cancellation_token: CancellationToken, on_delta: DeltaHandler, may_queue: bool
    ) -> llm.Reply:
        timeout = self._request.timeout
        queue_deadline = time.monotonic() + timeout * (QUEUE_TIMEOUT_FACTOR - 1) * may_queue
        try:
            async with (
                cancellation_token.limit_time(timeout) as restart_timeout,
                aclosing(self.provider.stream(self._request)) as events,
            ):
                async for event in events:
                    if isinstance(event, llm.KeepAlive):
                        if self.first_token_time is None and time.monotonic() < queue_deadline:
                            restart_timeout()
                        continue
                    restart_timeout()
                    if isinstance(event, llm.TextDelta | llm.CallDelta):
                        self._count_characters(event)
                        self.first_token_time = self.first_token_time or time.monotonic()
                        on_delta(event)
                    elif isinstance(event, llm.Thinking):
                        self._count_characters(event)
                    elif isinstance(event, llm.Usage):
                        self._reported_usage = event
                    else:
                        self.reply = event
                        self._reported_usage = event.usage or self._reported_usage
        except TimeoutError:
            raise LLMTimeout(f"The model sent no data for {timeout:g} s (llm_timeout).") from None
        except LLMError:
            self.has_failed = True
            raise
        if self.reply is None:
            raise LLMError("The model's stream ended before the reply was complete.")
        return self.reply

    def _count_characters(self, event: llm.TextDelta | llm.CallDelta | llm.Thinking) -> None:
        if isinstance(event, llm.Thinking):
            self._thinking_length += event.length
        else:
            text = event.text if isinstance(event, llm.TextDelta) else event.arguments
            self._reply_length += len(text)
        limit = get_config().limits.reply_length
        if self._reply_length > limit or self._thinking_length > limit * THINKING_LENGTH_FACTOR:
            raise LLMError(f'The reply exceeded DDDK["LIMITS"]["REPLY_LENGTH"], which is {limit}.')

    def get_usage(self) -> tuple[llm.Usage, bool]:
        """Return the usage, and whether any of it is an estimate.

        The provider also bills a call that was interrupted or that reported no usage.
        """
        usage = self._reported_usage
        if usage and (usage.output_tokens or (self.reply and self.reply.usage)):
            return usage, False
        if self.has_failed and not self.has_generated:
            return llm.Usage(0, 0), True
        output_tokens = ceil((self._reply_length + self._thinking_length) / CHARACTERS_PER_TOKEN)
        usage = usage or llm.Usage(self._request.estimate_tokens(), 0)
        return replace(usage, output_tokens=output_tokens), True
