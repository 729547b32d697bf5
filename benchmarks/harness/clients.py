"""One client adapter per wire protocol."""

import html
import itertools
import json
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import parse_qsl

import aiohttp

from benchmarks.harness.workload import MODEL, QUESTION, TOOLS


class Client(ABC):
    """A client for one conversation."""

    def __init__(self, http: aiohttp.ClientSession, port: int) -> None:
        self.http = http
        self.url = f"http://127.0.0.1:{port}"
        self.id = str(uuid.uuid4())

    async def connect(self) -> None:  # noqa: B027
        """Open the connections that an idle client keeps open."""

    @abstractmethod
    def stream_turn(self) -> AsyncIterator[str]:
        """Send `QUESTION` and yield each frame until the server ends the turn."""

    async def stream_lines(self, method: str, path: str, body: Any = None) -> AsyncIterator[str]:
        async with self.http.request(method, self.url + path, json=body) as response:
            async for line in response.content:
                if line.strip():
                    yield line.decode()


class DirectClient(Client):
    """Calls the model directly, twice per turn: the baseline for time to first token."""

    async def stream_turn(self) -> AsyncIterator[str]:
        for role in ("user", "tool"):
            messages = [{"role": role, "content": QUESTION}]
            body = {"model": MODEL, "stream": True, "tools": TOOLS, "messages": messages}
            async for line in self.stream_lines("POST", "/v1/chat/completions", body):
                yield line


class WebSocketClient(Client):
    """Sends {"message": ...}; a frame containing "turn-done" ends the turn."""

    path = "/ws/"

    async def connect(self) -> None:
        # Browsers always offer permessage-deflate.
        self.ws = await self.http.ws_connect(self.url + self.path, compress=15)

    async def stream_turn(self) -> AsyncIterator[str]:
        await self.ws.send_json({"message": QUESTION})
        frame = ""
        while "turn-done" not in frame:
            yield (frame := await self.ws.receive_str())


class ChainlitClient(WebSocketClient):
    path = "/ws/socket.io/?EIO=4&transport=websocket"

    async def connect(self) -> None:
        await super().connect()
        await self.receive_frame()
        auth = {"sessionId": self.id, "clientType": "copilot", "userEnv": "{}"}
        await self.ws.send_str("40" + json.dumps(auth))
        await self.receive_frame()
        await self.ws.send_str('42["connection_successful"]')
        while "clear_call_fn" not in await self.receive_frame():
            pass

    async def receive_frame(self) -> str:
        while (frame := await self.ws.receive_str()) == "2":  # Engine.IO ping
            await self.ws.send_str("3")
        return frame

    async def stream_turn(self) -> AsyncIterator[str]:
        message = {"id": str(uuid.uuid4()), "name": "User", "type": "user_message"}
        message |= {"output": QUESTION, "createdAt": "2025-01-01T00:00:00Z"}
        await self.ws.send_str("42" + json.dumps(["client_message", {"message": message}]))
        frame, streamed = "", False
        while not (streamed and frame.startswith('42["task_end"')):
            yield (frame := await self.receive_frame())
            streamed = streamed or frame.startswith('42["stream_start"')


class WidgetClient(Client):
    """Sends the same requests as the widget's JavaScript. Every second client is logged in."""

    counter = itertools.count()
    query: dict[str, Any] = {}

    async def connect(self) -> None:
        await self.load_page()
        await self.open_socket()

    async def load_page(self) -> None:
        query = self.query | ({"user": self.id} if next(self.counter) % 2 else {})
        page = await self.http.get(self.url, params=query)
        form = html.unescape(re.findall('data-form="(.*?)"', await page.text())[0])
        self.ticket = dict(parse_qsl(form))
        self.headers = {"Origin": self.url}
        self.store_session_cookie(page)
        panel = await self.http.post(
            f"{self.url}/dddk/open/", data=self.ticket, headers=self.headers
        )
        await panel.read()
        self.store_session_cookie(panel)

    def store_session_cookie(self, response: aiohttp.ClientResponse) -> None:
        if cookie := response.cookies.get("sessionid"):
            self.headers["Cookie"] = f"sessionid={cookie.value}"

    async def open_socket(self) -> str:
        self.ws = await self.http.ws_connect(
            f"{self.url}/dddk/dddk-socket/", params=self.ticket, headers=self.headers, compress=15
        )
        return await self.ws.receive_str()

    def stream_turn(self) -> AsyncIterator[str]:
        return self.stream_run({"type": "say", "text": QUESTION})

    async def stream_run(self, frame: dict[str, Any]) -> AsyncIterator[str]:
        """Send a frame that starts a run, and yield frames until the run ends."""
        await self.ws.send_json(frame | {"id": uuid.uuid4().hex, "url": self.url, "tab": "one"})
        while '"busy":false' not in (received := await self.ws.receive_str()):
            if '"refused":' in received:
                raise RuntimeError(received)
            yield received
        self.last_frame = received
        yield received
