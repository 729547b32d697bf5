from channels.generic.websocket import AsyncWebsocketConsumer
from channels.routing import ProtocolTypeRouter
from django.core.asgi import get_asgi_application

from dddk_django.asgi import with_dddk


class EchoConsumer(AsyncWebsocketConsumer):
    """A WebSocket consumer that belongs to the host project."""

    channel_layer_alias = "none"

    async def receive(self, text_data):
        await self.send(text_data)


application = with_dddk(
    ProtocolTypeRouter({"http": get_asgi_application(), "websocket": EchoConsumer.as_asgi()})
)
