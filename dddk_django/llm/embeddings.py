"""Embeds text with the `/embeddings` API of an alias in `DDDK["LLM"]`."""

import asyncio
import json
from collections.abc import AsyncGenerator, Sequence
from functools import cached_property
from typing import Any

from django.core.exceptions import ImproperlyConfigured
lazy import numpy as np
lazy from numpy.typing import NDArray

from dddk_django.concurrency.sync_bridge import iterate_sync
from dddk_django.conf import cache_until_setting_changed, get_config
from dddk_django.errors import LLMError, LLMTimeout
from dddk_django.llm.openai.endpoint import Endpoint
from dddk_django.llm.wire.options import SECRET_OPTIONS, split_options
from dddk_django.tracing import start_span
lazy from dddk_django.llm import spans
lazy from dddk_django.llm.openai.client import EndpointClient

MAX_ERROR_LENGTH = 400


class Embedder:
    def __init__(self, alias: str, *, can_retry: bool) -> None:
        if (config := get_config().llm.get(alias)) is None or not config.model:
            raise ImproperlyConfigured(
                f'embeddings={alias!r} must be an alias in DDDK["LLM"] that has a "MODEL".'
            )
        self._endpoint = Endpoint(config.base_url, config.api_key)
        client_options, body_options = split_options(config.options)
        self._client_options: dict[str, Any] = (
            client_options if can_retry else client_options | {"max_retries": 0}
        )
        self.parameters = {"model": config.model, **body_options}
        """The request's fields. Vectors are comparable only if these are equal."""

    @cached_property
    def _client(self) -> EndpointClient:
        return EndpointClient(self._endpoint, "embeddings", self._client_options)

    def embed_texts(self, texts: Sequence[str], timeout: float) -> NDArray[np.float32]:
        """Return one unit vector for each text, or raise `LLMError`."""
        with start_span("embeddings", model := self.parameters["model"]) as span:
            if span:
                spans.record_server(span, model, "openai", self._endpoint.address)
            vectors, token_count = self._request_vectors(texts, timeout)
            if span:
                span.set_attributes({"gen_ai.usage.input_tokens": token_count})
            return vectors

    def _request_vectors(
        self, texts: Sequence[str], timeout: float
    ) -> tuple[NDArray[np.float32], int | None]:
        content = json.dumps({**self.parameters, "input": texts}).encode()
        try:
            (body,) = iterate_sync(_post_request(self._client, content, timeout))
            response = json.loads(body)
            token_count = (response.get("usage") or {}).get("prompt_tokens")
            return _parse_vectors(response["data"], len(texts)), token_count
        except TimeoutError, LLMTimeout:
            error_class, cause = LLMTimeout, f"No response within {timeout:g} s."
        except LLMError as error:
            error_class, cause = LLMError, str(error)  # type: ignore[assignment]
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            error_class, cause = LLMError, f"The response is malformed: {error!r}"  # type: ignore[assignment]
        # Raised outside `except` so that it has no `__context__`, which may quote the key.
        secrets = [*self._client_options.get(name, {}).values() for name in SECRET_OPTIONS]
        cause = self._endpoint.redact_secrets(cause, secrets)[:MAX_ERROR_LENGTH]
        raise error_class(f"{self.parameters['model']} at {self._endpoint.host}: {cause}")


async def _post_request(
    client: EndpointClient, content: bytes, timeout: float
) -> AsyncGenerator[bytes]:
    async with asyncio.timeout(timeout):
        body = await client.open_stream(content, timeout)
        try:
            chunks = [chunk async for chunk in body]
        finally:
            await body.aclose()
    yield b"".join(chunks)


def _parse_vectors(data: list[Any], text_count: int) -> NDArray[np.float32]:
    items = sorted(data, key=lambda item: item.get("index") or 0)
    vectors = np.array([item["embedding"] for item in items], np.float32)
    if vectors.ndim != 2 or len(vectors) != text_count or not np.isfinite(vectors).all():
        raise ValueError(f"expected {text_count} vectors of finite numbers")
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(norms, 1e-12), np.float32)


@cache_until_setting_changed
def get_embedder(alias: str, *, can_retry: bool = True) -> Embedder:
    return Embedder(alias, can_retry=can_retry)
