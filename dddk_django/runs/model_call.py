"""One streamed call to the model, with its fallbacks and usage recording."""

import asyncio
import logging
import time
from dataclasses import replace
from typing import Any

from dddk_django import llm
from dddk_django.analytics.recording import track
from dddk_django.concurrency.cancellation import CancellationToken
from dddk_django.concurrency.executors import Executors
from dddk_django.conf import get_config
from dddk_django.context import AgentContext
from dddk_django.conversations.log import SessionChange
from dddk_django.errors import ContextLengthExceeded, LLMError, LLMTimeout
from dddk_django.host.middleware import get_current_request
from dddk_django.llm.fallback import get_candidates, record_timeout
from dddk_django.models import Intent
from dddk_django.quotas import charge_tokens, get_quota_owner
from dddk_django.runs.interfaces import Agent, DeltaHandler
from dddk_django.runs.model_attempt import ModelAttempt

logger = logging.getLogger("dddk_django")


def get_elapsed_ms(start_time: float) -> int:
    return round((time.monotonic() - start_time) * 1000)


async def resolve_system_prompt(ctx: AgentContext, executors: Executors) -> str:
    """Return the text of `ctx.agent.system_prompt`: a string, or a sync or async function."""
    prompt = ctx.agent.system_prompt
    if not callable(prompt):
        return str(prompt)

    def call_prompt() -> Any:
        return prompt(replace(ctx, request=get_current_request()) if executors.scope else ctx)

    executors = executors.label_host_jobs(job_type=f"system_prompt:{id(ctx.agent)}")
    async with asyncio.timeout(get_config().limits.tool_seconds if executors.host else None):
        return str(await executors.run_and_await(call_prompt, str))


class ModelCall:
    def __init__(self, agent: Agent, request: llm.ModelRequest, *, read_per_frame: bool) -> None:
        self._llm, self._candidates = agent.llm, get_candidates(agent.llm)
        self._request = replace(request, timeout=agent.llm_timeout, read_per_frame=read_per_frame)
        self._attempts = [ModelAttempt(self._candidates[0], self._request)]
        self._start_time, self._duration_ms = time.monotonic(), 0

    async def stream_reply(
        self, cancellation_token: CancellationToken, on_delta: DeltaHandler
    ) -> llm.Reply:
        self._start_time = time.monotonic()
        try:
            for next_model in self._candidates[1:]:
                attempt = self._attempts[-1]
                try:
                    self._check_fallback_context(attempt.model)
                    return await attempt.stream_reply(cancellation_token, on_delta, may_queue=False)
                except LLMError as error:
                    if attempt.first_token_time or isinstance(error, ContextLengthExceeded):
                        raise
                    if isinstance(error, LLMTimeout):
                        record_timeout(attempt.model)
                    logger.warning("Using %r, as %r failed: %s", next_model, attempt.model, error)
                self._attempts.append(ModelAttempt(next_model, self._request))
            attempt = self._attempts[-1]
            self._check_fallback_context(attempt.model)
            return await attempt.stream_reply(cancellation_token, on_delta, may_queue=True)
        except ContextLengthExceeded as error:
            error.model_name = self._attempts[-1].provider.model
            raise
        finally:
            self._duration_ms = get_elapsed_ms(self._start_time)

    def _check_fallback_context(self, model: str | llm.Provider) -> None:
        """The request was sized for the agent's own alias, whose window may be larger."""
        limit = llm.get_context_tokens(model) if model != self._llm else None
        if limit and (token_count := self._request.estimate_tokens()) > limit:
            message = f"About {token_count} tokens exceed CONTEXT_TOKENS of {model!r}, {limit}."
            self._attempts[-1].has_failed = True
            raise ContextLengthExceeded(message, limit, token_count)

    def get_usage(self) -> dict[str, Any]:
        """Return the call's tokens, cost and timing, as stored in `AssistantData.usage`."""
        *failed_attempts, last = self._attempts
        usage, is_estimated = last.get_usage()
        costs = [llm.cost(last.model, usage)]
        for attempt in failed_attempts:
            if attempt.has_generated:  # It is billed too, at the prices of its own alias.
                failed_usage, is_failed_usage_estimated = attempt.get_usage()
                usage, is_estimated = (
                    usage + failed_usage,
                    is_estimated or is_failed_usage_estimated,
                )
                costs.append(llm.cost(attempt.model, failed_usage))
        known_costs = [cost for cost in costs if cost is not None]
        first_token_seconds = last.first_token_time and last.first_token_time - self._start_time
        optional_fields = {
            "cache_write_tokens": usage.cache_write_tokens,
            "thinking_tokens": usage.thinking_tokens,
            "fallback": last.model != self._llm and last.model,
            "estimated": is_estimated,
        }
        return {
            "model": last.provider.model,
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "cached_tokens": usage.cached_tokens,
            "cost": f"{sum(known_costs):f}" if known_costs else None,
            "first_token_ms": first_token_seconds and round(first_token_seconds * 1000),
            "ms": self._duration_ms,
            "ok": last.reply is not None,
        } | {name: value for name, value in optional_fields.items() if value}


def record_usage(
    usage: dict[str, Any], change: SessionChange | None = None, *, owner: str = "", **fields: Any
) -> None:
    """Record `usage` as an intent event with `fields`, and charge its tokens.

    With `change`, both are part of it and its session's owner is charged. Otherwise `owner` is.
    """
    owner = get_quota_owner(change.session) if change else owner
    if owner and (token_count := usage["input_tokens"] + usage["output_tokens"]):
        if change:
            change.add_counter_write(lambda: charge_tokens(owner, token_count))
        else:
            charge_tokens(owner, token_count)
    payload = dict(usage)
    fields |= {"latency_ms": payload.pop("first_token_ms"), "payload": payload}
    (change.record_intent if change else track)(Intent.LLM_CALL, **fields)
