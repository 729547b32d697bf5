"""The anthropic SDK, used for authentication, the API version and retries."""

import os
from typing import Any

import anthropic

from dddk_django.llm.wire.client import StreamClient, build_headers
from dddk_django.llm.wire.endpoint import BaseEndpoint, parse_headers


class MessagesClient(StreamClient, anthropic.AsyncAnthropic):
    def __init__(self, endpoint: BaseEndpoint, path: str, options: dict[str, Any]) -> None:
        super().__init__(
            # Given None, the SDK would send credentials from the environment to any host.
            api_key=endpoint.api_key or "unused",
            open_telemetry=False,
            **self._build_arguments(anthropic, endpoint.build_url(path), options),
        )
        # The SDK adds these headers whatever the host, so `endpoint` decides instead.
        omitted_names = list(parse_headers(os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "")))
        if not endpoint.api_key:
            omitted_names.append("authorization")
        self._request_headers |= {name.lower(): anthropic.omit for name in omitted_names}
        self._request_headers |= build_headers(endpoint, options)
