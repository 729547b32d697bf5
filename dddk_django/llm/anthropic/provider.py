"""The provider for Anthropic and for every server that implements its Messages API."""

from importlib.util import find_spec
from typing import Any, Literal

from django.core.exceptions import ImproperlyConfigured

from dddk_django.llm.anthropic.messages import MessagesCodec
from dddk_django.llm.wire.dialect import Dialect
from dddk_django.llm.wire.endpoint import BaseEndpoint
from dddk_django.llm.wire.provider import HttpProvider
lazy from dddk_django.llm.anthropic.client import MessagesClient

OPTION_EQUIVALENTS = frozendict(
    max_completion_tokens='"max_tokens"',
    max_output_tokens='"max_tokens"',
    reasoning='"output_config": {"effort": ...}',
    reasoning_effort='"output_config": {"effort": ...}',
)


class AnthropicEndpoint(BaseEndpoint):
    default_url = "https://api.anthropic.com"
    variable_prefix = "ANTHROPIC"
    key_variables = ("API_KEY", "AUTH_TOKEN")

    def build_url(self, path: str = "") -> str:
        """Anthropic's base URLs have no version, but those written for OpenAI's SDK do."""
        has_version = self._url.path.rstrip("/").endswith("/v1")
        return super().build_url(path if has_version else f"v1/{path}")


class AnthropicProvider(HttpProvider):
    vendor_name = "anthropic"

    def __init__(
        self,
        model: str = "",
        base_url: str | None = None,
        api_key: str | None = None,
        api: Literal["messages"] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(model, AnthropicEndpoint(base_url, api_key), options)
        if api not in (None, "messages"):
            raise ImproperlyConfigured(f'API must be "messages" for Anthropic, not {api!r}.')
        if "system" in self._body_options:
            raise ImproperlyConfigured("The agent sets 'system'. Remove it from OPTIONS.")
        if find_spec("anthropic") is None:
            raise ImproperlyConfigured(
                'The Messages API needs the anthropic package: pip install "dddk_django[anthropic]"'
            )
        self.api = "messages"
        self._dialect = self._dialect & ~Dialect.CACHE_BREAKPOINTS | Dialect.CACHE_CONTROL

    def problems(self) -> list[tuple[str, str]]:
        if not self._endpoint.is_official:
            return []
        problems = [
            (f"The Messages API has no option {name!r}.", f"Use {equivalent}.")
            for name, equivalent in OPTION_EQUIVALENTS.items()
            if name in self._body_options
        ]
        if not self._endpoint.api_key:
            hint = 'Set the ANTHROPIC_API_KEY environment variable, or "API_KEY" for the alias.'
            problems.append(("There is no API key for Anthropic.", hint))
        return problems

    def _select_codec(self, dialect: Dialect) -> type[MessagesCodec]:
        return MessagesCodec

    def _create_client(self, path: str) -> MessagesClient:
        return MessagesClient(self._endpoint, path, self._client_options)
