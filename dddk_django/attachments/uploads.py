"""Stores uploads, finds them again for their uploader, and deletes them."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.core.files.storage import FileSystemStorage, storages
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from dddk_django.attachments.validation import clean_content, clean_file_name, describe_count_limit
from dddk_django.conf import get_config
from dddk_django.errors import Refused
from dddk_django.models import AgentSession, Attachment

UNSENT_LIFETIME = timedelta(days=1)
DELETION_BATCH_SIZE = 100
DIRECTORY, DEFAULT_STORAGE_ALIAS = "dddk_attachments", "default"


class UploadUnavailable(Refused):
    def __init__(self) -> None:
        super().__init__(_("A file is no longer available. Please remove it and attach it again."))


@dataclass(frozen=True, slots=True)
class Uploader:
    """`visitor` survives a sign-in, so a user can send what they uploaded as a guest."""

    user_id: Any
    visitor: str
    site: str
    is_staff: bool = False

    def get_unsent_uploads(self) -> QuerySet[Attachment]:
        condition = Q(pk__in=[])
        if self.visitor:
            condition |= Q(uploader=None, visitor=self.visitor)
        if self.user_id is not None:
            condition |= Q(uploader=self.user_id)
        uploads = Attachment.objects.filter(session=None, is_from_staff=self.is_staff)
        return uploads.filter(condition, site=self.site)


def _select_storage_alias() -> str:
    """Without `MEDIA_ROOT`, the default storage would write to the working directory."""
    alias = get_config().attachments.storage or DEFAULT_STORAGE_ALIAS
    storage = storages[alias]
    return "" if isinstance(storage, FileSystemStorage) and not storage.base_location else alias


def store_upload(uploader: Uploader, name: str, data: bytes) -> Attachment:
    """Check `data` and store it as an unsent attachment, or raise `Refused`."""
    content, alias = clean_content(data), _select_storage_alias()
    attachment = Attachment(
        id=secrets.token_hex(16),
        uploader_id=uploader.user_id,
        visitor=uploader.visitor,
        site=uploader.site,
        is_from_staff=uploader.is_staff,
        name=clean_file_name(name, content.content_type),
        content_type=content.content_type,
        size=len(content.data),
        width=content.width,
        height=content.height,
        page_count=content.page_count,
        storage_alias=alias,
        # A web server often publishes the default storage under `MEDIA_URL`.
        encryption_key=secrets.token_hex(32) if alias == DEFAULT_STORAGE_ALIAS else "",
    )
    secret = secrets.token_hex(16)  # The id appears in URLs, so it must not reveal the path.
    path = f"{DIRECTORY}/{secret[:2]}/{secret}"
    try:
        attachment.path = attachment.write_file(path, content.data)
        if content.preview:
            attachment.preview_path = attachment.write_file(f"{path}-preview", content.preview)
        attachment.save(force_insert=True)
    except BaseException:
        attachment.delete_files()
        raise
    return attachment


def build_handle(attachment: Attachment) -> str:
    """Return the string by which a browser names an upload. Only its id is read back."""
    return f"{attachment.pk}/{attachment.name}"


def load_uploads(
    handles: Sequence[str], uploader: Uploader, session: AgentSession
) -> list[Attachment]:
    """Return the attachments of `handles`, in order, or raise `Refused`.

    Those that are already in `session` count too, because a browser may resend a message or form.
    """
    ids = list(dict.fromkeys(handle.partition("/")[0] for handle in handles))
    if len(ids) > get_config().attachments.max_files:
        raise Refused(describe_count_limit())
    if not all(value.isascii() and value.isalnum() for value in ids):
        raise UploadUnavailable
    candidates = uploader.get_unsent_uploads()
    if session.pk is not None:
        candidates |= Attachment.objects.filter(session=session.pk, is_from_staff=uploader.is_staff)
    attachments = candidates.in_bulk(ids)
    if attachments.keys() != set(ids):
        raise UploadUnavailable
    return [attachments[value] for value in ids]


def delete_unsent_uploads() -> int:
    """Delete one batch of uploads that are older than `UNSENT_LIFETIME`, and return its size."""
    cutoff = timezone.now() - UNSENT_LIFETIME
    expired = Attachment.objects.filter(session=None, created_at__lt=cutoff)
    if ids := list(expired.values_list("pk", flat=True)[:DELETION_BATCH_SIZE]):
        expired.filter(pk__in=ids).delete()
    return len(ids)


def schedule_file_deletion(instance: Attachment, using: str, **kwargs: Any) -> None:
    """Receive `post_delete`. A rollback keeps the files, and a storage error is only logged."""
    transaction.on_commit(instance.delete_files, using, robust=True)
