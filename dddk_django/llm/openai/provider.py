"""The provider for OpenAI and for every server that implements one of its APIs."""

from typing import Any, Literal

from django.core.exceptions import ImproperlyConfigured

from dddk_django.llm.openai.chat import ChatCodec
from dddk_django.llm.openai.endpoint import Endpoint
from dddk_django.llm.openai.options import check_responses_options, convert_chat_options
from dddk_django.llm.openai.responses import ResponsesCodec
from dddk_django.llm.wire.codec import ApiCodec
from dddk_django.llm.wire.dialect import STANDARD, Dialect, has_cache_breakpoints
from dddk_django.llm.wire.provider import HttpProvider
lazy from dddk_django.llm.openai.client import EndpointClient

CODECS: frozendict[str, type[ApiCodec]] = frozendict(chat=ChatCodec, responses=ResponsesCodec)


class OpenAIProvider(HttpProvider):
    vendor_name = "openai"

    def __init__(
        self,
        model: str = "",
        base_url: str | None = None,
        api_key: str | None = None,
        api: Literal["chat", "responses"] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(model, Endpoint(base_url, api_key), options)
        self.api = api or ("responses" if self._endpoint.is_official else "chat")
        if self.api not in CODECS:
            raise ImproperlyConfigured(f'API must be "chat" or "responses", not {api!r}.')
        if self.api == "responses":
            self._dialect |= Dialect.RESPONSES_API
        elif api is None:
            self._fixed_flags = STANDARD

    def problems(self) -> list[tuple[str, str]]:
        problems = []
        is_chat_only = self.api == "chat" and Dialect.RESPONSES_API in self._fixed_flags
        has_reasoning = self._body_options.get("reasoning_effort") != "none"
        if is_chat_only and has_reasoning and has_cache_breakpoints(self.model):
            message = f"On Chat Completions, {self.model} cannot both reason and call tools."
            hint = 'Set "API" to "responses", or add "reasoning_effort": "none" to OPTIONS.'
            problems.append((message, hint))
        if self._endpoint.host == "api.anthropic.com":
            message = "Anthropic's OpenAI-compatible endpoint has no prompt cache."
            problems.append((message, 'Set "API" to "messages".'))
        if self._endpoint.is_official and not self._endpoint.api_key:
            hint = 'Set the OPENAI_API_KEY environment variable, or "API_KEY" for the alias.'
            problems.append(("There is no API key for OpenAI.", hint))
        if self._endpoint.is_official and self.api == "responses":
            problems += check_responses_options(self._body_options)
        return problems

    def _select_codec(self, dialect: Dialect) -> type[ApiCodec]:
        return ResponsesCodec if Dialect.RESPONSES_API in dialect else ChatCodec

    def _select_options(self, dialect: Dialect) -> dict[str, Any]:
        has_changed_api = self.api == "chat" and Dialect.RESPONSES_API in dialect
        return convert_chat_options(self._body_options) if has_changed_api else self._body_options

    def _create_client(self, path: str) -> EndpointClient:
        return EndpointClient(self._endpoint, path, self._client_options)
