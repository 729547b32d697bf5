"""The openai SDK, used for authentication and retries. Importing it takes half a second."""

from typing import Any, override

import openai

from dddk_django.llm.wire.client import StreamClient, build_headers
from dddk_django.llm.wire.endpoint import BaseEndpoint


class EndpointClient(StreamClient, openai.AsyncOpenAI):
    """An SDK client for one `path` of an `endpoint`."""

    def __init__(self, endpoint: BaseEndpoint, path: str, options: dict[str, Any]) -> None:
        super().__init__(
            # Given None, the SDK would send keys from the environment to any host.
            api_key=endpoint.api_key or "unused",
            admin_api_key="",
            **self._build_arguments(openai, endpoint.build_url(path), options),
        )
        headers = {"User-Agent": self.user_agent}
        for name in options.keys() & {"organization", "project"}:
            headers[f"OpenAI-{name.title()}"] = options[name]
        self._endpoint_headers = build_headers(endpoint, options, **headers)
        if not (endpoint.api_key or "authorization" in self._endpoint_headers):
            self._request_headers["Authorization"] = openai.omit

    @property
    @override
    def default_headers(self) -> dict[str, Any]:
        """Replaces the SDK's headers, which include OPENAI_* variables whatever the host."""
        return self._endpoint_headers
