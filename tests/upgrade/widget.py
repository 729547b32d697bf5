"""A widget client for both the recorder and the tests.

The recorder runs it against commit 1501202, so it uses only public names and the frame protocol.
"""

import asyncio
import secrets
from contextlib import asynccontextmanager
from dataclasses import asdict
from queue import SimpleQueue

from asgiref.sync import sync_to_async
from channels.layers import InMemoryChannelLayer
from channels.testing import WebsocketCommunicator
from django.apps import apps
from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.asgi import get_asgi_application
from django.test import Client, override_settings

from dddk_django.asgi import with_dddk
from dddk_django.models import AgentSession

TIMEOUT_SECONDS = 45
GUEST_ID = "0123456789abcdef0123456789abcdef"
GROUP_NAMES = SimpleQueue()


def create_http_client(username=None):
    """Return a client logged in as `username`, or the guest's client if it is None."""
    client = Client()
    if username:
        client.force_login(get_user_model().objects.get(username=username))
    session = client.session
    session["dddk_visitor"] = f"{username}-browser" if username else GUEST_ID
    session.save()
    return client


class WidgetClient:
    def __init__(self, communicator, session_name, first_frame):
        self.communicator = communicator
        self.session_name = session_name
        self.first_frame = first_frame

    async def get_session(self):
        return await AgentSession.objects.aget(name=self.session_name)

    async def send_frame(self, frame_type, **fields):
        """Send a frame and wait for its acknowledgement."""
        frame_id = secrets.token_hex(8)
        frame = {"type": frame_type, "id": frame_id, "tab": "tab1", "url": "/orders/", **fields}
        await self.communicator.send_json_to(frame)
        while True:
            reply = await self.communicator.receive_json_from(TIMEOUT_SECONDS)
            assert "refused" not in reply, reply
            if reply.get("ack") == frame_id:
                return

    async def wait_until_idle(self):
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while (session := await self.get_session()).lease or session.queued:
                await asyncio.sleep(0.01)

    async def run_frame(self, frame_type, **fields):
        """Send a frame and wait for the run that it starts to end."""
        await self.send_frame(frame_type, **fields)
        await self.wait_until_idle()

    async def send_message(self, text):
        await self.run_frame("say", text=text)

    async def send_answer(self, frame_type="answer", turn=None, **fields):
        """Answer turn number `turn`, which defaults to the open wait."""
        session = await self.get_session()
        turn = turn or session.waiting_on
        await self.run_frame(frame_type, session=session.pk, turn=turn, **fields)

    async def send_page_report(self, outcome="done", **report):
        snapshot = {"page": "page1", "title": "Orders", "text": "[1] button Reorder"}
        await self.send_answer("page", report={"outcome": outcome, **report}, **snapshot)


@asynccontextmanager
async def open_widget(session_name, username, ticket):
    client = await sync_to_async(create_http_client)(username)
    cookie = client.cookies[settings.SESSION_COOKIE_NAME]
    headers = [
        (b"host", b"testserver"),
        (b"origin", b"http://testserver"),
        (b"cookie", f"{cookie.key}={cookie.value}".encode()),
    ]
    communicator = WebsocketCommunicator(
        with_dddk(get_asgi_application()), f"/dddk/dddk-socket/?ticket={ticket}", headers
    )
    is_connected, close_code = await communicator.connect(TIMEOUT_SECONDS)
    assert is_connected, close_code
    try:
        first_frame = await communicator.receive_json_from(TIMEOUT_SECONDS)
        yield WidgetClient(communicator, session_name, first_frame)
    finally:
        await communicator.disconnect(timeout=TIMEOUT_SECONDS)


# The fields of the frame that answers each conversation's open wait.
ANSWERS = {
    "open_surface": {"value": "grinder", "fields": {"bind-note": ["Happy birthday"]}},
    "open_choice": {"value": "Express"},
    "open_approval": {"value": "approve"},
    "open_form": {"fields": {"phone": ["555-0199"]}},
    "open_reply": {"fields": {"bind-answer": ["The blue one"]}},
    "open_delegated_approval": {"value": "approve"},
}


async def continue_conversation(widget, model):
    """Answer the open wait, or send a message if there is none. Return the model's history."""
    name = widget.session_name
    model.requests.clear()
    model.otherwise = "Continued."
    if name in ANSWERS:
        await widget.send_answer(**ANSWERS[name])
    elif name != "open_page":
        await widget.send_message("One more question.")
    if name in ("open_page", "open_reply", "open_delegated_approval"):
        await widget.send_page_report(target="Reorder", changed=True)
    new_fields = ("files", "metadata")
    return [
        {"type": type(message).__name__}
        | {name: value for name, value in asdict(message).items() if name not in new_fields}
        for message in model.requests[0].messages
    ]


class RecordingChannelLayer(InMemoryChannelLayer):
    async def group_send(self, group, message):
        GROUP_NAMES.put(group)


def get_channel_group_name():
    """Return the group to which a logout is broadcast."""
    layers = {"default": {"BACKEND": f"{__name__}.RecordingChannelLayer"}}
    app_config = apps.get_app_config("dddk_django")
    try:
        with override_settings(CHANNEL_LAYERS=layers):
            app_config.ready()  # CHANNEL_LAYERS is read only here.
            create_http_client("customer").logout()
            return GROUP_NAMES.get(timeout=TIMEOUT_SECONDS)
    finally:
        app_config.ready()
