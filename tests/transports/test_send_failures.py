"""A message that the ASGI server does not accept."""

import pytest

from dddk_django.connections.transport import CloseCode
from dddk_django.transports.websocket import WebSocketTransport


@pytest.mark.parametrize(("error", "is_logged"), [(ValueError(), True), (OSError(), False)])
async def test_send_failure_is_logged_unless_the_client_disconnected(error, is_logged, caplog):
    close_codes = []

    async def send_message(message):
        if "text" in message:
            raise error
        close_codes.append(message["code"])

    transport = WebSocketTransport(send_message)
    await transport.send_frame("{}")
    assert transport.is_closed
    assert ("websocket.send failed" in caplog.text) == is_logged
    assert close_codes == ([CloseCode.RECONNECT] if is_logged else [])
