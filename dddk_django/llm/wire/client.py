"""Posts a request through an official SDK. Those of OpenAI and Anthropic have the same shape."""

from typing import Any, cast

import httpx2

from dddk_django.errors import LLMError, LLMTimeout
from dddk_django.llm.wire.endpoint import BaseEndpoint
from dddk_django.llm.wire.rejections import RequestRejected
from dddk_django.llm.wire.transport import PoolTransport, ResponseBody

CONNECT_TIMEOUT_SECONDS = 5


class StreamClient:
    """A mixin for an SDK's async client. It is safe to share between threads and loops."""

    def _build_arguments(self, sdk: Any, url: str, options: dict[str, Any]) -> dict[str, Any]:
        """Return the constructor arguments that are common to both SDKs, for requests to `url`."""
        full_url = httpx2.URL(url)
        if query := options.get("default_query", {}) | options.get("extra_query", {}):
            full_url = full_url.copy_merge_params(cast(Any, self).qs.stringify(query))
        # httpx2 logs each request's URL, so only the transport gets its password and query.
        self._redacted_url = str(full_url.copy_with(userinfo=b"", query=None))
        self._sdk, self._read_timeout = sdk, options.get("timeout")
        self._request_headers: dict[str, Any] = {}
        transport = PoolTransport(full_url)
        return {
            "base_url": self._redacted_url,
            "max_retries": options.get("max_retries", sdk.DEFAULT_MAX_RETRIES),
            # A redirect could send a key in a custom header to another host.
            "http_client": httpx2.AsyncClient(transport=transport, follow_redirects=False),
        }

    async def open_stream(self, content: bytes, response_timeout: float) -> ResponseBody:
        """POST `content`. Do not retry if `Retry-After` is `response_timeout` seconds or more."""
        connect_timeout = self._read_timeout or CONNECT_TIMEOUT_SECONDS
        timeout = httpx2.Timeout(self._read_timeout, connect=connect_timeout, pool=response_timeout)
        try:
            # Bytes, because the SDK's typed methods spend milliseconds transforming parameters.
            response = await cast(Any, self).post(
                self._redacted_url,
                cast_to=httpx2.Response,
                content=content,
                options={"headers": self._request_headers, "timeout": timeout},
                stream=True,
                stream_cls=self._sdk.AsyncStream[Any],
            )
        except self._sdk.APITimeoutError:
            raise LLMTimeout("The request timed out.") from None
        except self._sdk.APIConnectionError as error:
            raise LLMError(f"The connection failed: {error.__cause__}") from None
        except self._sdk.APIStatusError as error:
            detail = error.response.headers.get("location") or error.response.text
            raise RequestRejected(f"HTTP {error.status_code}: {detail}") from None
        return cast(ResponseBody, response.extensions["body"])


def build_headers(
    endpoint: BaseEndpoint, options: dict[str, Any], **defaults: Any
) -> dict[str, str]:
    headers: dict[str, Any] = {
        "Accept-Encoding": "identity",  # A compressing proxy buffers tokens.
        "Content-Type": "application/json",
        **endpoint.environment_headers,
        **defaults,
    }
    headers |= options.get("default_headers", {}) | options.get("extra_headers", {})
    merged = {name.lower(): value for name, value in headers.items()}
    return {name: str(value) for name, value in merged.items() if value}
