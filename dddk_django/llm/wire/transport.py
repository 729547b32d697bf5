"""An httpx2 transport that sends the SDK's requests over the aiohttp pool.

The SDK's own aiohttp client is bound to one event loop, returns buffered data 16 kB at a time,
and reports a dropped connection as a timeout.
"""

import asyncio
from collections.abc import AsyncIterator
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2

from dddk_django.errors import LLMError, LLMTimeout
from dddk_django.llm.pool import get_http_session

MAX_ERROR_BYTES = 65_536


class ResponseBody(httpx2.AsyncByteStream):
    """A streamed response body that stops reading its socket between calls to `read_chunk`."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        self._is_reader_slow = False
        self._pause_handle: asyncio.Handle | None = None
        self._paused_transport: asyncio.Transport | None = None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while chunk := await self.read_chunk():
            yield chunk

    @property
    def at_eof(self) -> bool:
        return self._response.content.at_eof()

    async def read_chunk(self) -> bytes:
        """Return all bytes received since the last call, or `b""` at the end of the body."""
        self._resume_reading()
        try:
            chunk = await self._response.content.readany()
        except TimeoutError:
            raise LLMTimeout("Reading the response timed out.") from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise LLMError(f"The connection was lost mid-response: {error}") from None
        # While paused, tokens accumulate in the socket buffer instead of each waking the loop.
        # Pausing also stops aiohttp from discarding a complete reply that a reset follows.
        if self._is_reader_slow:
            self._pause_reading()
        else:
            self._pause_handle = asyncio.get_running_loop().call_soon(self._pause_reading)
        return chunk

    async def aclose(self) -> None:
        """Return the connection to the pool if the body was fully read, or else close it."""
        self._resume_reading()
        self._response.close()

    def _pause_reading(self) -> None:
        self._is_reader_slow = True
        connection = self._response.connection
        if connection and (transport := connection.transport) and not transport.is_closing():
            transport.pause_reading()
            self._paused_transport = transport

    def _resume_reading(self) -> None:
        if self._pause_handle:
            self._pause_handle.cancel()
        if self._paused_transport and not self._paused_transport.is_closing():
            self._paused_transport.resume_reading()
        self._paused_transport = None


class PoolTransport(httpx2.AsyncBaseTransport):
    """Posts every request to `url`. It holds no connection, so every loop and thread can use it."""

    def __init__(self, url: httpx2.URL) -> None:
        self._url = str(url)
        # The SDK's trust store, which unlike aiohttp's is the system's on macOS and Windows.
        self._ssl_context = httpx2.create_ssl_context() if url.scheme == "https" else None
        proxies = {} if proxy_bypass(url.netloc.decode()) else getproxies()
        self._proxy_url = proxies.get(url.scheme) or proxies.get("all")

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        limits = request.extensions["timeout"]
        timeout = aiohttp.ClientTimeout(sock_connect=limits["connect"], sock_read=limits["read"])
        try:
            response = await (await get_http_session()).post(
                self._url,
                data=request.content,
                headers=request.headers.multi_items(),
                allow_redirects=False,
                proxy=self._proxy_url,
                ssl=self._ssl_context or True,
                timeout=timeout,
            )
            if response.status >= 300:
                return await _read_error_response(response, response_timeout=limits["pool"])
        except TimeoutError as error:
            raise httpx2.TimeoutException(str(error)) from None
        except (aiohttp.ClientError, OSError) as error:
            raise httpx2.NetworkError(str(error)) from None
        body = ResponseBody(response)
        return httpx2.Response(response.status, stream=body, extensions={"body": body})


async def _read_error_response(
    response: aiohttp.ClientResponse, response_timeout: float
) -> httpx2.Response:
    content = b""
    async with response:
        while len(content) < MAX_ERROR_BYTES and (chunk := await response.content.readany()):
            content += chunk
    headers = httpx2.Headers(response.raw_headers)
    # aiohttp has decoded the content, and a cookie would be shared by all conversations.
    for name in ("content-encoding", "set-cookie", "set-cookie2"):
        headers.pop(name, None)
    # A retry cannot restore quota, and a delay past the timeout would hide this error.
    delay = headers.get("retry-after", "")
    if b"insufficient_quota" in content or (delay.isdecimal() and float(delay) >= response_timeout):
        headers["x-should-retry"] = "false"
    return httpx2.Response(response.status, headers=headers, content=content)
