"""The template tags as Jinja2 globals. They take the same keyword arguments."""

from collections.abc import Callable
from typing import Any

from jinja2 import Undefined, pass_context

from dddk_django.templatetags.dddk import dddk_widget as widget_tag
from dddk_django.templatetags.dddk_inline import dddk_inline as inline_tag
from dddk_django.templatetags.dddk_palette import dddk_palette as palette_tag

__all__ = ["dddk_inline", "dddk_palette", "dddk_widget"]


def _convert_tag(tag: Callable[..., str]) -> Callable[..., str]:
    @pass_context
    def render_tag(context: Any = frozendict(), /, **arguments: Any) -> str:
        # As in a Django template, an undefined variable is an empty string.
        values = {key: "" if isinstance(v, Undefined) else v for key, v in arguments.items()}
        return tag(context, **values)

    return render_tag


dddk_widget = _convert_tag(widget_tag)
dddk_palette = _convert_tag(palette_tag)
dddk_inline = _convert_tag(inline_tag)
