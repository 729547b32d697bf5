"""Delivers events to the subscribers in this process, and passes them to the relay."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from dddk_django.concurrency.tasks import get_running_loop_or_none
from dddk_django.pubsub.events import Draft, HubEvent

type Subscriber = Callable[[HubEvent], None]


def is_session_address(topic: str) -> bool:
    """Return True if `topic` is an open session's address, and not a browser's or a run's topic."""
    return "/" in topic


class Relay(Protocol):
    """Exchanges events with other processes. Its methods are thread-safe and never raise."""

    def send_event(self, topic: str, event: HubEvent) -> None: ...
    def subscribe_topic(self, topic: str) -> None: ...
    def unsubscribe_topic(self, topic: str) -> None: ...
    def get_draft(self, topic: str) -> Draft | None: ...
    def flush_events(self) -> None: ...


class Hub:
    def __init__(self) -> None:
        self.relay: Relay | None = None
        self.drafts: dict[str, Draft] = {}  # Each local run's latest, for new subscribers.
        self._subscribers: dict[str, dict[Subscriber, asyncio.AbstractEventLoop]] = {}
        self._lock = threading.Lock()

    def get_topics(self) -> list[str]:
        with self._lock:
            return list(self._subscribers)

    def get_draft(self, topic: str) -> Draft | None:
        return self.drafts.get(topic) or (self.relay.get_draft(topic) if self.relay else None)

    def add_subscriber(self, topic: str, subscriber: Subscriber) -> None:
        """Call `subscriber` with each event of `topic`, on the running event loop."""
        with self._lock:
            is_new_topic = topic not in self._subscribers
            self._subscribers.setdefault(topic, {})[subscriber] = asyncio.get_running_loop()
            if is_new_topic and self.relay:
                self.relay.subscribe_topic(topic)

    def remove_subscriber(self, topic: str, subscriber: Subscriber) -> None:
        with self._lock:
            subscribers = self._subscribers.get(topic, {})
            if subscribers.pop(subscriber, None) is not None and not subscribers:
                del self._subscribers[topic]
                if self.relay:
                    self.relay.unsubscribe_topic(topic)

    def publish_event(self, topic: str, event: HubEvent) -> None:
        """Deliver `event` in every process. Any thread may call this."""
        self.deliver_locally(topic, event)
        if self.relay:
            self.relay.send_event(topic, event)

    def deliver_locally(self, topic: str, event: HubEvent) -> None:
        with self._lock:
            subscribers = list(self._subscribers.get(topic, {}).items())
        running_loop = get_running_loop_or_none()
        for subscriber, loop in subscribers:
            # `call_soon` avoids the system call that wakes another thread.
            schedule_call = loop.call_soon if loop is running_loop else loop.call_soon_threadsafe
            with suppress(RuntimeError):  # The loop is closed.
                schedule_call(subscriber, event)


hub = Hub()
