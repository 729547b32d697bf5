"""A validated tool call that has not run, and the permission that staff need to approve it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from dddk_django.context import AgentContext
from dddk_django.tools.awaitables import resolve_awaitable
from dddk_django.tools.signature import call_with_context

type StaffApprovalOption = str | bool | Callable[..., Any] | None
MAX_PERMISSION_LENGTH = 255


@dataclass(frozen=True, slots=True)
class BoundCall:
    """A tool returns this in place of its result if the call needs staff approval."""

    tool: Any
    title: str
    arguments: Mapping[str, Any]
    permission: str | None
    """None if the call needs no staff approval."""
    invoke: Callable[[], Any]
    raw_arguments: str | None = None
    """The JSON text for `Tool.restore_call`, if it is not that of the model's call."""
    summary: str = ""
    """A form's values, as the visitor saw them."""

    def invoke_or_defer(self) -> Any:
        return self if self.permission else self.invoke()


def check_staff_permission(value: object, tool_name: str) -> str | None:
    """Return the permission `value`, or None if it is False. Any other value is an error."""
    if value is False:
        return None
    if isinstance(value, str) and 0 < len(value.strip()) == len(value) <= MAX_PERMISSION_LENGTH:
        return value
    raise ImproperlyConfigured(
        f"staff_approval of the tool {tool_name} must be or return a permission such as"
        f' "shop.approve_refund", or False for no approval, not {value!r}.'
    )


def resolve_staff_permission(
    option: StaffApprovalOption, tool_name: str, ctx: AgentContext, arguments: Mapping[str, Any]
) -> str | None:
    """Return the permission for one call. A function that returns None does not waive approval."""
    if not callable(option):
        return check_staff_permission(option or False, tool_name)
    value = call_with_context(option, ctx, arguments)
    return check_staff_permission(resolve_awaitable(value), tool_name)
