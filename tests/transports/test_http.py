"""The rules that only the HTTP transport has. tests/connections runs on both transports."""

import json
import os
import threading
from datetime import timedelta

import pytest
from django.core.signing import BadSignature
from django.db import OperationalError, connection
from django.test import Client
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from dddk_django import AgentSession
from dddk_django.connections import backpressure, chat_handlers
from dddk_django.connections.encryption import decrypt_value, encrypt_value
from dddk_django.connections.transport import CloseCode
from dddk_django.models.buffers import TransportBuffer
from dddk_django.models.quotas import OpenSocket
from dddk_django.pubsub.events import Draft, ToolActivity
from dddk_django.transports.http import cursor as cursor_module
from dddk_django.transports.http import exchange
from dddk_django.transports.http.cursor import Cursor
from dddk_django.widget import transport_choice
from dddk_django.widget.session_update import SessionUpdate
from dddk_django.widget.ticket import Ticket
from dddk_django.widget.update_renderer import UpdateRenderer
from tests.client import TIMEOUT_SECONDS

TICKET = Ticket("support", "support", "en", "UTC").to_signed_string()
ORIGIN = {"Origin": "http://testserver"}
DRAFT_ADAPTER = TypeAdapter(Draft)
PING = json.dumps({"type": "ping"})


def post_body(client, **fields):
    body = {"ticket": TICKET, **fields}
    return client.post("/dddk/frames/", body, content_type="application/json", headers=ORIGIN)


def open_connection(client):
    client.post("/dddk/open/", {"ticket": TICKET}, headers=ORIGIN)
    return post_body(client).json()["cursor"]


@pytest.fixture
def cursor(client, transactional_db, monkeypatch):
    monkeypatch.setattr(exchange, "HANDLER_SECONDS", TIMEOUT_SECONDS)
    return open_connection(client)


@pytest.mark.parametrize("path", ["/dddk/frames/", "/dddk/cookies/"])
@pytest.mark.parametrize("origin", ["", "null", "http://testserver:81", "http://other.example"])
def test_request_from_another_origin_is_rejected(client, path, origin):
    body, headers = {"ticket": TICKET}, {"Origin": origin}
    response = client.post(path, body, content_type="application/json", headers=headers)
    assert response.status_code == 403
    assert client.get(path, headers=ORIGIN).status_code == 405


@pytest.mark.parametrize(
    "fields",
    [{"ticket": 1}, {"frames": [{}]}, {"frames": [PING] * 201}, {"job": {"secret": "a"}}, {"a": 1}],
)
def test_malformed_body_is_rejected_with_its_field(client, fields):
    response = post_body(client, **fields)
    assert response.status_code == 400
    assert next(iter(fields)) in response.text


def test_invalid_cursor_or_job_requests_a_reconnect(client, cursor):
    unknown_job = {"cursor": cursor, "job": {"secret": "a", "offset": 0}}
    for fields in ({"cursor": cursor[:-9]}, {"cursor": "é"}, unknown_job):
        assert post_body(client, **fields).json() == {"messages": [], "close": CloseCode.RECONNECT}


def test_database_outage_requests_a_reconnect(client, cursor):
    def raise_error(*arguments):
        raise OperationalError("Connection refused")

    with connection.execute_wrapper(raise_error):
        assert post_body(client, cursor=cursor).json()["close"] == CloseCode.RECONNECT


def test_cursor_is_useless_to_another_visitor(cursor):
    open_connection(other_client := Client())
    reply = post_body(other_client, cursor=cursor).json()
    assert reply == {"messages": [], "close": CloseCode.SIGNED_OUT}


def test_idle_poll_makes_two_reads_and_sets_no_cookie(
    client, cursor, settings, monkeypatch, django_assert_num_queries
):
    settings.SESSION_SAVE_EVERY_REQUEST = True
    monkeypatch.setattr(exchange, "_delete_expired_rows", lambda period_index: None)
    with django_assert_num_queries(2):
        response = post_body(client, cursor=cursor)
    assert (response.json()["messages"], response.json()["active"]) == ([], False)
    assert not response.cookies


def test_poll_that_races_with_a_login_keeps_the_new_session_cookie(client, cursor, settings):
    client.cookies[settings.SESSION_COOKIE_NAME] = "x" * 32
    response = post_body(client, cursor=cursor)
    assert (response.json()["close"], dict(response.cookies)) == (CloseCode.SIGNED_OUT, {})


def test_resending_a_cursor_does_not_reset_the_frame_rate(client, cursor, monkeypatch):
    monkeypatch.setattr(backpressure, "BURST_SECONDS", 3_600)
    replies = [post_body(client, cursor=cursor, frames=[PING] * 101).json() for _ in range(2)]
    assert [reply.get("close") for reply in replies] == [None, CloseCode.RECONNECT]


def test_poll_renews_or_replaces_its_connection_slot(client, cursor, monkeypatch):
    monkeypatch.setattr(cursor_module, "SLOT_RENEWAL_SECONDS", -1)
    slots = OpenSocket.objects.all()
    for remove_slot in (lambda: slots.update(expires_at=timezone.now()), slots.delete):
        remove_slot()
        cursor = post_body(client, cursor=cursor).json()["cursor"]
        assert slots.get().expires_at > timezone.now() + timedelta(seconds=30)
    post_body(client, cursor=cursor, close=True)
    assert not slots.exists()


def test_slow_handler_becomes_an_encrypted_job(client, cursor, monkeypatch):
    can_finish = threading.Event()
    monkeypatch.setattr(exchange, "HANDLER_SECONDS", 0)
    monkeypatch.setattr(chat_handlers, "request_stop", lambda session: can_finish.wait(60))
    # SQLite has one database thread, which the job's buffer needs.
    monkeypatch.setattr("dddk_django.connections.client_context.has_custom_middleware", lambda: 1)
    frames = [PING, json.dumps({"type": "stop", "id": "secret"})]
    reply = post_body(client, cursor=cursor, frames=frames).json()
    messages = reply["messages"]
    can_finish.set()
    while "job" in reply:
        assert "secret" not in str(TransportBuffer.objects.values_list())
        reply = post_body(client, cursor=cursor, job=reply["job"]).json()
        messages += reply["messages"]
    assert list(map(json.loads, messages)) == [{"pong": True}, {"ack": "secret"}]
    assert not TransportBuffer.objects.exists()


@given(st.lists(st.sampled_from(["word ", "é" * 300, "\n", "\n\n", "- a\n", "```\n", "**", "|a|"])))
def test_renderer_gives_the_same_frames_after_passing_through_a_cursor(deltas):
    session, text = AgentSession(lease="lease"), ""
    renderer, cursor = UpdateRenderer(), Cursor("", "", None)
    for delta in deltas:
        draft = Draft("lease", 0, text := text + delta, (ToolActivity(delta),))
        copy = DRAFT_ADAPTER.validate_python(decrypt_value(encrypt_value(draft, "a"), "a"))
        expected = renderer.render_update(SessionUpdate(session, draft=draft))
        assert cursor.renderer.render_update(SessionUpdate(session, draft=copy)) == expected
        cursor = Cursor.from_ciphertext(cursor.to_ciphertext())


@pytest.mark.parametrize("value", [os.getpid, timedelta()])
def test_encryption_rejects_a_value_that_is_not_json(value):
    with pytest.raises(TypeError):
        encrypt_value(value, "a")


def test_cursor_keeps_a_lone_surrogate():
    cursor = Cursor("\ud83d", "", None)
    assert Cursor.from_ciphertext(cursor.to_ciphertext()).fingerprint == "\ud83d"


@pytest.mark.parametrize(("value", "secret"), [(Cursor("", "", None), "b"), ({"a": 1}, "cursor")])
def test_cursor_with_another_secret_or_other_fields_is_rejected(value, secret):
    with pytest.raises(BadSignature):
        Cursor.from_ciphertext(encrypt_value(value, secret))


@pytest.mark.parametrize(
    ("asgi_application", "server", "expected"),
    [
        (None, "gunicorn/27", "http"),
        ("tests.site.urls.application", "", "http"),
        ("tests.site.asgi.application", "gunicorn/27", "socket"),
        ("tests.site.asgi.application", "WSGIServer/0.2", "http"),
    ],
)
def test_panel_offers_the_socket_only_if_it_can_exist(
    client, db, settings, monkeypatch, asgi_application, server, expected
):
    monkeypatch.setattr(transport_choice, "socket_installed", threading.Event())
    settings.ASGI_APPLICATION = asgi_application
    panel = client.post("/dddk/open/", {"ticket": TICKET}, headers=ORIGIN, SERVER_SOFTWARE=server)
    assert f'data-transport="{expected}"' in panel.text
