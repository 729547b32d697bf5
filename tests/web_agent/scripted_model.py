"""A scripted model that looks up element numbers in the snapshot of each request."""

import re
from collections import deque

from dddk_django.llm import ToolMessage
from dddk_django.testing import ScriptedModel

FINISH_TASK = {"task_finish": True}


def build_action(tool, element=None, **args):
    """Return a tool action. `element` is an element number, or text from its snapshot line."""
    return {"tool": tool, "args": args if element is None else {"element": element, **args}}


def build_narration(text, about=None):
    return {"narrate": text} if about is None else {"narrate": text, "about": about}


def _resolve_elements(value, snapshot):
    """Return `value` with each `element` or `about` text replaced by its number in `snapshot`."""
    if not isinstance(value, dict):
        return value
    resolved = {key: _resolve_elements(item, snapshot) for key, item in value.items()}
    for key in ("element", "about"):
        if isinstance(text := resolved.get(key), str):
            match = re.search(rf"^\[(\d+)\] .*{re.escape(text)}", snapshot, re.MULTILINE)
            assert match, f"No element matches {text!r} in the snapshot:\n{snapshot}"
            resolved[key] = int(match[1])
    return resolved


class PageAwareModel(ScriptedModel):
    def __init__(self, model="scripted"):
        super().__init__(model)
        self._reply_factories = deque()

    def queue_turn(self, *actions, pause=0):
        """Queue an `agent_turn` call, whose elements are resolved when its request arrives."""

        def add_reply(snapshot):
            resolved = [_resolve_elements(action, snapshot) for action in actions]
            arguments = {"memory": "", "todos_remaining": ["more"], "actions": resolved}
            self.will_reply("", ("agent_turn", arguments), pause=pause)

        self._reply_factories.append(add_reply)
        return self

    def queue_reply(self, method_name, *args, **kwargs):
        """Queue a `ScriptedModel` reply after the turns: `queue_reply("will_say", "Hello")`."""
        self._reply_factories.append(lambda snapshot: getattr(self, method_name)(*args, **kwargs))
        return self

    def stream(self, request):
        if self._reply_factories:
            self._reply_factories.popleft()(request.messages[-1].text)
        return super().stream(request)

    @property
    def last_snapshot(self):
        return self.requests[-1].messages[-1].text.partition("<page-")[2]

    @property
    def last_tool_result(self):
        """The last tool message of the last request, without its snapshot."""
        messages = self.requests[-1].messages
        tool_messages = [message for message in messages if isinstance(message, ToolMessage)]
        return tool_messages[-1].text.partition("\n\nThe page now follows")[0]
