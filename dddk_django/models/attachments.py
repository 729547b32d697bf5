"""A file that a visitor or a member of staff has uploaded."""

import secrets

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import Storage, storages
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
lazy from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from dddk_django.models.file_storage import DatabaseStorage
from dddk_django.models.routing import PrimaryManager, UserForeignKey, cascade_if_shared
from dddk_django.models.sessions import AgentSession
from dddk_django.sites.resolution import MAX_SITE_LENGTH

NONCE_SIZE = 12


class Attachment(models.Model):
    """Until it is sent, it has no `session`, and belongs to `uploader` or else to `visitor`."""

    id = models.CharField(max_length=32, primary_key=True)
    session = models.ForeignKey(AgentSession, models.CASCADE, null=True, related_name="attachments")
    turn_number = models.PositiveIntegerField(null=True)
    uploader = UserForeignKey(
        settings.AUTH_USER_MODEL, cascade_if_shared, null=True, related_name="+"
    )
    visitor = models.CharField(max_length=32, blank=True)
    site = models.CharField(max_length=MAX_SITE_LENGTH, blank=True)
    is_from_staff = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    name = models.CharField(max_length=255)
    content_type = models.CharField(max_length=100)
    size = models.PositiveBigIntegerField()
    width = models.PositiveIntegerField(default=0)
    height = models.PositiveIntegerField(default=0)
    page_count = models.PositiveIntegerField(default=0)

    # An alias in `STORAGES`, or "" for the database.
    storage_alias = models.CharField(max_length=100, blank=True)
    path = models.CharField(max_length=255)
    preview_path = models.CharField(max_length=255, blank=True)
    # The AES key of the stored files in hexadecimal, or "" if they are not encrypted.
    encryption_key = models.CharField(max_length=64, blank=True)

    objects = PrimaryManager["Attachment"]()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()
        verbose_name = _("attachment")
        verbose_name_plural = _("attachments")

    def __str__(self) -> str:
        return self.name

    def read(self) -> bytes:
        """Return the file's content."""
        return self._read_path(self.path)

    def open(self, mode: str = "rb") -> ContentFile[bytes]:
        """Return a named, binary copy in memory, which can be assigned to a `FileField`."""
        if mode != "rb":
            raise ValueError(f'An attachment opens only with mode="rb", not {mode!r}.')
        return ContentFile(self.read(), self.name)

    def read_preview(self) -> bytes:
        """Return the downscaled JPEG of an image."""
        return self._read_path(self.preview_path)

    def write_file(self, path: str, content: bytes) -> str:
        """Store `content`, and return the path that the storage chose."""
        if self.encryption_key:
            nonce = secrets.token_bytes(NONCE_SIZE)
            content = nonce + self._build_cipher().encrypt(nonce, content, None)
        return self._get_storage().save(path, ContentFile(content))

    def delete_files(self) -> None:
        for path in filter(None, (self.path, self.preview_path)):
            self._get_storage().delete(path)

    def _read_path(self, path: str) -> bytes:
        with self._get_storage().open(path) as file:
            content: bytes = file.read()
        if self.encryption_key:
            return self._build_cipher().decrypt(content[:NONCE_SIZE], content[NONCE_SIZE:], None)
        return content

    def _build_cipher(self) -> AESGCM:
        return AESGCM(bytes.fromhex(self.encryption_key))

    def _get_storage(self) -> Storage:
        return storages[self.storage_alias] if self.storage_alias else DatabaseStorage()
