"""The base class of the built-in providers: streaming, retries in another dialect, redaction."""

import asyncio
import threading
from abc import abstractmethod
from collections.abc import AsyncGenerator
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from pydantic_core import PydanticSerializationError, to_json

from dddk_django.errors import LLMError, LLMTimeout
from dddk_django.llm.base import ModelEvent, ModelRequest, Provider, Reply, TextDelta
from dddk_django.llm.frame_clock import get_next_frame_time
from dddk_django.llm.wire.codec import ApiCodec
from dddk_django.llm.wire.dialect import CACHE_MARKERS, REQUEST_SCOPED, Dialect, guess_dialect
from dddk_django.llm.wire.endpoint import BaseEndpoint
from dddk_django.llm.wire.negotiation import Negotiation
from dddk_django.llm.wire.options import SECRET_OPTIONS, split_options
from dddk_django.llm.wire.rejections import RequestRejected, parse_overflow
from dddk_django.text import make_storable
lazy from dddk_django.llm.wire.client import StreamClient
lazy from dddk_django.llm.wire.transport import ResponseBody

USAGE_TIMEOUT_SECONDS = 3
"""How long to wait for the usage event after the reply is complete."""
EOF_TIMEOUT_SECONDS = 0.1
"""How long to wait after that for the end of the body, which lets the connection be reused."""
MAX_ERROR_LENGTH = 600
_client_lock = threading.Lock()


class HttpProvider(Provider):
    def __init__(self, model: str, endpoint: BaseEndpoint, options: dict[str, Any]) -> None:
        if not model or not model.strip():
            raise ImproperlyConfigured(
                'The model name is empty. Set "MODEL" for the alias in DDDK["LLM"], '
                f"or pass model= to {type(self).__name__}."
            )
        super().__init__(model.strip())
        self._endpoint, self.server_address = endpoint, endpoint.address
        self._client_options, self._body_options = split_options(options)
        self._clients: dict[str, StreamClient] = {}
        self._dialect = guess_dialect(self.model, endpoint.host)
        self._fixed_flags = Dialect.RESPONSES_API
        self._has_read_served_model = False

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.model} at {self._endpoint.host}>"

    @abstractmethod
    def _select_codec(self, dialect: Dialect) -> type[ApiCodec]: ...

    @abstractmethod
    def _create_client(self, path: str) -> StreamClient: ...

    def _select_options(self, dialect: Dialect) -> dict[str, Any]:
        return self._body_options

    def prepare_request(self, request: ModelRequest) -> ModelRequest:
        return request

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        usage_timeout = min(USAGE_TIMEOUT_SECONDS, request.timeout / 2)
        dialect = self._dialect
        negotiation = body = redacted_error = final_events = None
        try:
            await self._get_client(self._select_codec(dialect).path)  # Encoding may use the SDK.
            negotiation = Negotiation(
                partial(self._encode_request, request), dialect, self._fixed_flags
            )
            while final_events is None:
                codec = negotiation.codec
                try:
                    client = await self._get_client(codec.path)
                    body = await client.open_stream(negotiation.content, request.timeout)
                    while not codec.is_stream_done:
                        if not codec.is_reply_complete:
                            chunk = await body.read_chunk()
                        elif not (chunk := await _read_trailing_chunk(body, usage_timeout)):
                            break
                        has_text = False
                        for event in codec.decode_chunk(chunk):
                            has_text = has_text or isinstance(event, TextDelta)
                            yield event
                        if not chunk:
                            break
                        if request.read_per_frame and has_text and not codec.is_reply_complete:
                            await _wait_for_next_frame()
                    final_events = codec.finish_reply()
                    if codec.is_stream_done:
                        await _read_trailing_chunk(body, EOF_TIMEOUT_SECONDS)
                except RequestRejected as rejection:
                    if not negotiation.prepare_retry(rejection):
                        raise
                finally:
                    if body:
                        await body.aclose()
        except Exception as error:
            redacted_error = self._redact_error(error)
        usage = negotiation.get_usage() if negotiation else None
        if redacted_error:
            if usage:
                yield usage
            # Raised outside `except` so that it has no `__context__`, which may quote the key.
            raise redacted_error
        self._remember_dialect(dialect, codec)
        for event in final_events or ():
            # The usage includes that of any rejected attempt.
            yield replace(event, usage=usage) if isinstance(event, Reply) else event

    async def _get_client(self, path: str) -> StreamClient:
        return self._clients.get(path) or await asyncio.to_thread(self._load_client, path)

    def _load_client(self, path: str) -> StreamClient:
        """Create the client once. This imports the SDK, so call it outside the event loop."""
        with _client_lock:
            if path not in self._clients:
                self._clients[path] = self._create_client(path)
            return self._clients[path]

    def _encode_request(self, request: ModelRequest, dialect: Dialect) -> tuple[ApiCodec, bytes]:
        codec_class, endpoint = self._select_codec(dialect), self._endpoint
        # Includes the key, because encrypted reasoning is valid only for the account that made it.
        identity = repr((codec_class.api, self.model, endpoint.base_url, endpoint.api_key))
        codec = codec_class(request, sha256(identity.encode()).hexdigest()[:12], dialect)
        options = self._select_options(dialect)
        fields = {"model": self.model, "stream": True, **codec.build_body(options)}
        if not fields["tools"]:  # Servers reject these fields in a request that has no tools.
            fields |= dict.fromkeys(("tools", "tool_choice", "parallel_tool_calls"))
        fields = {key: value for key, value in fields.items() if value is not None}
        try:
            return codec, to_json(fields)
        except PydanticSerializationError:
            return codec, to_json(make_storable(fields))

    def _remember_dialect(self, initial: Dialect, codec: ApiCodec) -> None:
        """Apply to later requests the changes from `initial` that made `codec` succeed."""
        if codec.served_model and not self._has_read_served_model:
            # A deployment or a gateway's alias can have any name, but a reply names the model.
            self._has_read_served_model = True
            if not guess_dialect(self.model) & CACHE_MARKERS:
                self._dialect |= guess_dialect(codec.served_model) & codec.cache_markers
        if codec.dialect is not initial:
            changed = (initial ^ codec.dialect) & ~REQUEST_SCOPED
            self._dialect = self._dialect & ~changed | codec.dialect & changed

    def _redact_error(self, error: Exception) -> LLMError:
        """Return an `LLMError` for `error` that names the model and host and has no secret."""
        cause = str(error)
        if not isinstance(error, LLMError):
            cause = f"The request or its response was malformed ({type(error).__name__}: {cause})."
        mappings = (self._client_options.get(name, {}) for name in SECRET_OPTIONS)
        secrets = [*mapping.values() for mapping in mappings]
        cause = " ".join(self._endpoint.redact_secrets(cause, secrets)[:MAX_ERROR_LENGTH].split())
        message = make_storable(f"{self.model} at {self._endpoint.host}: {cause}")
        if isinstance(error, RequestRejected) and (overflow := parse_overflow(error)):
            overflow.args = (message,)
            return overflow
        return (LLMTimeout if isinstance(error, LLMTimeout) else LLMError)(message)


async def _wait_for_next_frame() -> None:
    """On a slow stream, one wake-up for several tokens is the largest CPU saving."""
    now = asyncio.get_running_loop().time()
    await asyncio.sleep(get_next_frame_time(now) - now)


async def _read_trailing_chunk(body: ResponseBody, timeout: float) -> bytes:
    """Read `body` after its reply is complete. Return `b""` on a timeout or a reset."""
    if body.at_eof:
        return b""
    try:
        async with asyncio.timeout(timeout):
            return await body.read_chunk()
    except TimeoutError, LLMError:
        return b""
