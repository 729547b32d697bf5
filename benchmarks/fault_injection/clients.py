"""Simulated clients that reconnect, resend, answer and retry as the widget does."""

import asyncio
import json
import random
import re
import secrets
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from websockets.exceptions import WebSocketException

from tests.http_socket import WIDGET_INTERVALS
from tests.production.browser import Browser

TAG_PATTERN = re.compile(r"c(\d+)m\d+x")
VERBS = ("tell", "look", "choose", "charge")
type Frame = dict[str, Any]


class Conversation:
    """A visitor whose messages carry a tag with `number`, which the model's reply repeats."""

    def __init__(
        self, number: int, seed: int, browser: Browser, urls: list[str], *, uses_http: bool
    ) -> None:
        self.number, self.browser, self.urls, self.uses_http = number, browser, urls, uses_http
        self.rng = random.Random(f"{seed}/{number}")
        self.tabs = [Tab(self) for _ in range(2 if number % 4 == 0 else 1)]
        self.acknowledged: list[str] = []
        self.answers: set[tuple[int, int]] = set()
        """The session and turn of each question whose answer was acknowledged."""
        self.counts: Counter[str] = Counter()
        self.finished = False

    def connect_tab(self) -> Any:
        """Return a connection to one server or, on HTTP, to two that it uses in turn."""
        if self.uses_http:
            urls = random.sample(self.urls, 2)
            return self.browser.connect_http(*urls, intervals=WIDGET_INTERVALS)
        return self.browser.connect_socket(random.choice(self.urls), ping_interval=None)

    async def send_messages(self, stop_event: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as tasks:
            connections = [tasks.create_task(tab.maintain_connection()) for tab in self.tabs]
            message_count = 0
            while not (message_count and stop_event.is_set()):
                await asyncio.sleep(self.rng.uniform(0, 4))
                for _ in range(
                    2 if self.rng.random() < 0.2 else 1
                ):  # A second message during the reply.
                    message_count += 1
                    text = f"{self.rng.choice(VERBS)} c{self.number}m{message_count}x"
                    await self.rng.choice(self.tabs).send_message(text)
                    self.acknowledged.append(text)
                for tab in self.tabs:
                    await tab.wait_for_reply(text)
            self.finished = True
            for connection in connections:
                connection.cancel()


class Tab:
    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.socket: Any = None
        self._html = ""
        self._state: Frame = {}
        self._outbox: dict[str, Frame] = {}
        self._changed = asyncio.Event()

    async def send_message(self, text: str) -> None:
        frame_id = await self._send_frame({"type": "say", "text": text})
        await self._wait_until(lambda: frame_id not in self._outbox)

    async def wait_for_reply(self, text: str) -> None:
        def is_idle() -> bool:
            return not any(self._state.get(key) for key in ("busy", "open", "retry"))

        await self._wait_until(lambda: f"Done with {text}." in self._html and is_idle())

    async def maintain_connection(self) -> None:
        conversation = self.conversation
        while True:
            with suppress(OSError, WebSocketException):
                async with conversation.connect_tab() as socket:
                    first_frame = json.loads(await socket.recv())
                    self.socket, self._html, self._state = socket, "", {}
                    conversation.counts["sockets"] += 1
                    for frame in list(self._outbox.values()):
                        await socket.send(json.dumps(frame))
                    await self._handle_frame(first_frame)
                    async for text in socket:
                        await self._handle_frame(json.loads(text))
            self.socket = None
            await asyncio.sleep(random.uniform(0.2, 1.2))

    async def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed.clear()
            await self._changed.wait()

    async def _send_frame(self, frame: Frame, *, resend: bool = True) -> str:
        frame["id"] = frame_id = secrets.token_hex(8)
        if resend:
            self._outbox[frame_id] = frame
        if self.socket:
            with suppress(WebSocketException):
                await self.socket.send(json.dumps(frame))
        return frame_id

    async def _handle_frame(self, frame: Frame) -> None:
        conversation, previous_state = self.conversation, self._state
        if set(TAG_PATTERN.findall(json.dumps(frame))) - {str(conversation.number)}:
            conversation.counts["misdelivered"] += 1
        self._html += frame.get("html", "")
        sent_frame = self._outbox.pop(frame.get("ack") or frame.get("id") or "", {})
        if sent_frame.get("type") == "say" and "refused" in frame:
            raise RuntimeError(f"A message was refused: {frame['refused']}")
        if sent_frame.get("type") == "answer" and "ack" in frame:
            conversation.answers.add((sent_frame["session"], sent_frame["turn"]))
        if "busy" in frame:
            self._state = frame
            for turn in set(frame["open"]) - set(previous_state.get("open", ())):
                answer = {"session": frame["session"], "turn": turn, "value": "approve"}
                await self._send_frame({"type": "answer", **answer})
            if frame["retry"]:
                await self._send_frame({"type": "retry"}, resend=False)
        self._changed.set()
