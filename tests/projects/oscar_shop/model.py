"""A scripted model for a server in another process: the visitor's message holds the script."""

import json

from dddk_django.llm import ToolMessage, UserMessage
from tests.web_agent.scripted_model import PageAwareModel

SCRIPT_PREFIX = "script:"


def format_script(*replies):
    """Return a message that makes the model send `replies` in order.

    A reply is a list of WebAgent actions, or a tool call as `{"tool": name, "args": {...}}`.
    After the last one, the model replies with "Result: " and the last tool result.
    """
    return SCRIPT_PREFIX + json.dumps(replies)


class MessageScriptModel(PageAwareModel):
    def stream(self, request):
        message = request.messages[-1]
        if isinstance(message, UserMessage) and SCRIPT_PREFIX in message.text:
            self._reply_factories.clear()
            replies, _ = json.JSONDecoder().raw_decode(message.text.partition(SCRIPT_PREFIX)[2])
            for reply in replies:
                if isinstance(reply, list):
                    self.queue_turn(*reply)
                else:
                    self.queue_reply("will_call", reply["tool"], **reply.get("args", {}))
        if not self._reply_factories:
            result = message.text if isinstance(message, ToolMessage) else ""
            self.will_say(f"Result: {result.partition('\n\nThe page now follows')[0]}")
        return super().stream(request)
