"""Relays the hub's events to other processes over the host's default channel layer.

A process broadcasts "join" when it subscribes to a session, and other subscribers reply "follow".
It then sends events only to those peers, so a session in a single process causes no traffic.
Until it knows its peers, it broadcasts each change. Different releases share this wire format.
"""

import os
import time
from collections import ChainMap
from dataclasses import dataclass, field
from math import inf

from django.conf import settings

from dddk_django.concurrency.event_loop_thread import EventLoopThread
from dddk_django.pubsub import channel_layer_client
from dddk_django.pubsub.channel_layer_client import BROADCAST, HEARTBEAT_SECONDS, Notification
from dddk_django.pubsub.draft_deltas import apply_delta, compute_delta
from dddk_django.pubsub.events import Draft, HubEvent, SessionChanged, SignedOut
from dddk_django.pubsub.hub import hub, is_session_address

DISCOVERY_SECONDS = 1.0  # The time that other processes have to reply to "join".


@dataclass(slots=True)
class Peer:
    seen_at: float = field(default_factory=time.monotonic)
    sent_draft: Draft | None = None


@dataclass(slots=True)
class Subscription:
    peers: dict[str, Peer] = field(default_factory=dict)
    peers_known_at: float = inf
    stamp: tuple[int, int] | None = None  # Of the last change that this process made.
    received_draft: Draft | None = None


class LayerRelay:
    """Any thread may call the public methods. The private ones run on the relay's event loop."""

    def __init__(self) -> None:
        self._subscriptions: dict[str, Subscription] = {}
        # Stamps outlive their subscription by up to two heartbeats, for a "join" in transit.
        self._final_stamps: ChainMap[str, tuple[int, int]] = ChainMap()
        self._client = channel_layer_client.ChannelLayerClient(self._on_receive, self._on_heartbeat)
        self._send = self._client.send_notification
        self._thread = EventLoopThread(self._client.wait_until_idle)

    def subscribe_topic(self, topic: str) -> None:
        if is_session_address(topic):
            self._subscriptions[topic] = Subscription()
            self._thread.call_soon(self._join_topics, [topic])

    def unsubscribe_topic(self, topic: str) -> None:
        subscription = self._subscriptions.get(topic)
        if subscription and subscription.stamp and self._client.channel_name:
            self._final_stamps[topic] = subscription.stamp
        self._subscriptions.pop(topic, None)

    def get_draft(self, topic: str) -> Draft | None:
        subscription = self._subscriptions.get(topic)
        return subscription.received_draft if subscription else None

    def send_event(self, topic: str, event: HubEvent) -> None:
        subscription = self._subscriptions.get(topic)
        if isinstance(event, SignedOut):
            return self._thread.call_soon(self._send, BROADCAST, "out", topic)
        if isinstance(event, SessionChanged):
            if subscription:
                subscription.stamp = event.stamp
            knows_peers = subscription and time.monotonic() > subscription.peers_known_at
            if not (knows_peers and self._client.channel_name):
                return self._thread.call_soon(self._send, BROADCAST, "changed", topic, *event.stamp)
        if subscription and subscription.peers:
            self._thread.call_soon(self._send_to_peers, subscription.peers, topic, event)

    def flush_events(self) -> None:
        """Block until every event has been sent, for at most a few seconds."""
        self._thread.run_exit_callback()

    def _join_topics(self, topics: list[str]) -> None:
        if not self._client.channel_name:
            return self._client.start_listening()  # The first heartbeat joins every topic.
        self._send(BROADCAST, "join", topics)
        for subscription in filter(None, map(self._subscriptions.get, topics)):
            subscription.peers_known_at = time.monotonic() + DISCOVERY_SECONDS

    def _on_heartbeat(self, is_first: bool) -> None:
        """Remove dead peers, and broadcast every topic again in case a notification was lost."""
        self._final_stamps = ChainMap({}, self._final_stamps.maps[0])
        subscriptions, cutoff = self._subscriptions.copy(), time.monotonic() - 3 * HEARTBEAT_SECONDS
        for peers in (subscription.peers for subscription in subscriptions.values()):
            for channel_name in [name for name, peer in peers.items() if peer.seen_at < cutoff]:
                del peers[channel_name]
        if is_first:
            self._join_topics(list(subscriptions))
        elif subscriptions:
            self._send(BROADCAST, "follow", list(subscriptions))

    def _send_to_peers(self, peers: dict[str, Peer], topic: str, event: HubEvent) -> None:
        for channel_name, peer in peers.items():
            if isinstance(event, SessionChanged):
                self._send(channel_name, "changed", topic, *event.stamp)
            elif isinstance(event, Draft):
                self._send(channel_name, "draft", topic, compute_delta(event, peer.sent_draft))
                peer.sent_draft = event

    def _on_receive(self, sender: str, notification: Notification) -> None:
        match notification:
            case ["join" | "follow" as kind, topics]:
                for topic in topics:
                    self._register_peer(sender, topic, is_joining=kind == "join")
            case ["leave", topic] if subscription := self._subscriptions.get(topic):
                subscription.peers.pop(sender, None)
            case ["out", topic]:
                hub.deliver_locally(topic, SignedOut())
            case ["changed", topic, session_id, version]:
                hub.deliver_locally(topic, SessionChanged(stamp=(session_id, version)))
            case ["draft", topic, delta]:
                if (subscription := self._subscriptions.get(topic)) is None:
                    self._send(sender, "leave", topic)
                elif (draft := apply_delta(delta, subscription.received_draft)) is None:
                    self._send(sender, "join", [topic])
                else:
                    subscription.received_draft = draft
                    hub.deliver_locally(topic, draft)

    def _register_peer(self, sender: str, topic: str, *, is_joining: bool) -> None:
        subscription = self._subscriptions.get(topic)
        if subscription and sender in subscription.peers and not is_joining:
            subscription.peers[sender].seen_at = time.monotonic()
            return
        # Add the peer before reading any state, so that a concurrent `send_event` reaches it.
        if subscription:
            subscription.peers[sender] = Peer()
            self._send(sender, "follow", [topic])
        elif not is_joining:
            return
        if stamp := (subscription and subscription.stamp) or self._final_stamps.get(topic):
            self._send(sender, "changed", topic, *stamp)
        if subscription and (draft := hub.drafts.get(topic)):
            self._send_to_peers({sender: subscription.peers[sender]}, topic, draft)


def install_relay() -> None:
    """Set `hub.relay` if the host's channel layer reaches other processes."""
    backend = getattr(settings, "CHANNEL_LAYERS", {}).get("default", {}).get("BACKEND", "")
    hub.relay = LayerRelay() if backend and not backend.endswith("InMemoryChannelLayer") else None


if hasattr(os, "register_at_fork"):  # A forked worker inherits the relay but not its thread.
    os.register_at_fork(after_in_child=lambda: install_relay() if hub.relay else None)
