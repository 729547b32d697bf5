"""A Django storage in the database, for a project that has no `MEDIA_ROOT`."""

from typing import Any

from django.core.files.base import ContentFile, File
from django.core.files.storage import Storage
from django.db import models, router, transaction

from dddk_django.models.routing import PrimaryManager

CHUNK_SIZE = 2**20  # Far below MySQL's `max_allowed_packet`.


class FileChunk(models.Model):
    name = models.CharField(max_length=255, db_index=True)
    content = models.BinaryField()

    objects = PrimaryManager["FileChunk"]()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name


class DatabaseStorage(Storage):
    def _save(self, name: str, content: File[Any]) -> str:
        with transaction.atomic(router.db_for_write(FileChunk)):
            for chunk in content.chunks(CHUNK_SIZE):
                FileChunk.objects.create(name=name, content=chunk)
        return name

    def _open(self, name: str, mode: str = "rb") -> File[bytes]:
        rows = FileChunk.objects.filter(name=name).order_by("pk")
        if not (chunks := list(rows.values_list("content", flat=True))):
            raise FileNotFoundError(f"The database has no file named {name!r}.")
        return ContentFile(b"".join(chunks), name)

    def exists(self, name: str) -> bool:
        return FileChunk.objects.filter(name=name).exists()

    def delete(self, name: str) -> None:
        FileChunk.objects.filter(name=name).delete()
