"""A plain Channels consumer: a JSON frame per token, an INSERT per message, no channel layer."""

import json
import uuid
from typing import Any

lazy from channels.auth import AuthMiddlewareStack
lazy from channels.db import database_sync_to_async
lazy from channels.generic.websocket import AsyncWebsocketConsumer
lazy from django.db import connection, models

from benchmarks.harness.django_setup import configure_django
from benchmarks.harness.peers.sdk_loop import stream_turn

configure_django()


class Message(models.Model):  # noqa: DJ008
    conversation = models.UUIDField(db_index=True)
    body = models.JSONField()
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        app_label = "plain"


with connection.schema_editor() as editor:
    editor.create_model(Message)


@database_sync_to_async
def save_message(conversation: uuid.UUID, body: dict[str, Any]) -> None:
    Message.objects.create(conversation=conversation, body=body)


@database_sync_to_async
def load_messages(conversation: uuid.UUID) -> list[dict[str, Any]]:
    return [row.body for row in Message.objects.filter(conversation=conversation).order_by("id")]


class ChatConsumer(AsyncWebsocketConsumer):
    async def connect(self) -> None:
        self.conversation = uuid.uuid4()
        await self.accept()

    async def receive(self, text_data: str) -> None:
        await save_message(
            self.conversation, {"role": "user", "content": json.loads(text_data)["message"]}
        )
        messages = await load_messages(self.conversation)
        stored_count = len(messages)
        async for token in stream_turn(messages):
            await self.send(json.dumps({"type": "token", "token": token}))
        for body in messages[stored_count:]:
            await save_message(self.conversation, body)
        await self.send(json.dumps({"type": "turn-done"}))


application = AuthMiddlewareStack(ChatConsumer.as_asgi())
