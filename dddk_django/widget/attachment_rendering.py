"""Renders the attachments of a turn as links, with a preview of each image."""

from typing import Any

from dddk_django.models.turn_data import AttachmentData, MessageData, TurnData
from dddk_django.templating import render_to_string
from dddk_django.widget.assets import get_bundle

THUMBNAIL_WIDTH, THUMBNAIL_HEIGHT, MIN_THUMBNAIL_EDGE = 220, 180, 48


def _get_thumbnail_size(item: AttachmentData) -> list[str]:
    if not item.width:
        return []
    scale = min(1, THUMBNAIL_WIDTH / item.width, THUMBNAIL_HEIGHT / item.height)
    return [str(max(MIN_THUMBNAIL_EDGE, round(edge * scale))) for edge in (item.width, item.height)]


def build_attachment_rows(data: TurnData | None) -> list[dict[str, Any]]:
    """Return the `rows` of attachments.html."""
    attachments = data.attachments if isinstance(data, MessageData) else ()
    return [{"file": item, "size": _get_thumbnail_size(item)} for item in attachments]


def render_attachments(data: TurnData) -> str:
    """The HTML links its own stylesheet, so that only a thread with attachments downloads it."""
    if not (rows := build_attachment_rows(data)):
        return ""
    context = {"rows": rows, "url_name": "dddk_django:attachment"}
    stylesheet = get_bundle().get_url("attachments.css")
    return render_to_string("dddk_django/widget/attachments.html", context | {"css": stylesheet})
