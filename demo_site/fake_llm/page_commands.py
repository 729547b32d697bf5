"""Requests that take one page action: "go back", "scroll down" and "select <text>"."""

import re
from typing import Any

from demo_site.fake_llm.script import Call, ScriptContext, Steps

PATTERN = (
    r"^(?:please )?(?:go back|scroll (?:to the )?(?P<direction>up|down|top|bottom)"
    r"|(?:select|highlight) the (?:text|words?) (?P<text>.+?))\W*$"
)


def delegate_command(context: ScriptContext) -> Steps[str]:
    yield Call("operate_site", {"task": f"Page command: {context.text}"})
    return "Tell me if you need anything else."


def build_action(task: str) -> dict[str, Any] | None:
    """Return the action for a `task` that `delegate_command` wrote, or else None."""
    if not (match := re.match(PATTERN, task.partition("Page command: ")[2])):
        return None
    if match["direction"]:
        return {"tool": "scroll", "args": {"direction": match["direction"]}}
    if match["text"]:
        return {"tool": "select_text", "args": {"text": match["text"].strip("\"'“”")}}
    return {"tool": "go_back", "args": {}}
