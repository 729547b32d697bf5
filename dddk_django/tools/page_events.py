"""`@tool(event=..., refresh=True)`: a call that has an effect on the visitor's page."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from dddk_django.conf import get_config
from dddk_django.tools.bounded_json import BoundedConverter
from dddk_django.tools.results import ToolResult


@dataclass(frozen=True, slots=True)
class PageUpdate:
    event_name: str | None
    refreshes_page: bool
    arguments: Mapping[str, Any]
    return_value: Any

    def build_effect(self, result: ToolResult) -> dict[str, Any]:
        """Return the effect of the call whose `return_value` was serialized as `result`."""
        event = self._build_event(result) if self.event_name else None
        if self.refreshes_page:
            return {"module": "refresh", "detail": {"event": event}}
        return {"module": "event", "detail": event}

    def _build_event(self, result: ToolResult) -> dict[str, Any]:
        """The event's detail is `arguments`, plus the return value if that is a dict."""
        converter = BoundedConverter(get_config().limits.tool_result_length)
        detail = converter.convert_value(self.arguments)
        is_dict = isinstance(self.return_value, dict)
        if is_dict:
            detail |= result.json_value
        if converter.is_truncated or (is_dict and result.truncated_source):
            detail["truncated"] = True
        return {"name": self.event_name, "detail": to_jsonable_python(detail, inf_nan_mode="null")}
