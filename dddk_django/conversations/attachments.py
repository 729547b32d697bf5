"""Adds uploads to the turns of a session."""

from collections.abc import Sequence
from typing import Any

from dddk_django.attachments.uploads import UploadUnavailable
from dddk_django.conversations.log import SessionChange
from dddk_django.models import Attachment, Turn

# The cost of a file in a model request, in characters of history.
IMAGE_LENGTH, PDF_PAGE_LENGTH, PDF_BYTES_PER_CHARACTER = 4_000, 2_000, 300
MAX_MESSAGE_FILE_LENGTH = 40_000


def _measure_attachment(attachment: Attachment) -> int:
    if attachment.preview_path:
        return IMAGE_LENGTH
    return max(attachment.page_count * PDF_PAGE_LENGTH, attachment.size // PDF_BYTES_PER_CHARACTER)


def build_attachment_data(
    attachments: Sequence[Attachment], *, is_for_model: bool = False
) -> dict[str, Any]:
    """Return the keys that `attachments` add to `Turn.data`."""
    items, remaining_length = [], MAX_MESSAGE_FILE_LENGTH if is_for_model else 0
    for attachment in attachments:
        length = _measure_attachment(attachment)
        length = length if length <= remaining_length else 0
        remaining_length -= length
        names = ("id", "name", "content_type", "size", "width", "height")
        items.append({name: getattr(attachment, name) for name in names} | {"model_length": length})
    return {"attachments": items} if items else {}


def claim_attachments(change: SessionChange, turn: Turn) -> None:
    """Move the uploads that `turn` lists to the session, in the transaction that stores it."""
    ids = [item["id"] for item in turn.data.get("attachments", ())]

    def assign_session() -> None:
        rows, session_id = Attachment.objects.filter(pk__in=ids), change.session.pk
        values = {"turn_number": turn.number, "uploader": None, "visitor": ""}
        rows.filter(session=None).update(session=session_id, **values)
        if rows.filter(session=session_id).count() != len(ids):
            raise UploadUnavailable

    change.extra_writes += [assign_session] if ids else []
