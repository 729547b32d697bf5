"""The index of each knowledge base, and the answers that staff write."""

from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _

from dddk_django.db.vectors import VectorField
from dddk_django.models.routing import PrimaryManager


class KnowledgeIndex(models.Model):
    """Every write to an index first updates this row, which serializes the writers."""

    key = models.BigIntegerField(primary_key=True)
    # Random, because a counter would repeat a value after a rollback.
    revision = models.BigIntegerField(default=0)
    # A hash of the configuration that was last indexed, or 0.
    signature = models.BigIntegerField(default=0)

    objects = PrimaryManager["KnowledgeIndex"]()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.key)


class Passage(models.Model):
    """A part of a document. Lookups use hashes, which every collation compares exactly."""

    # A hash of the content, so that an id never has two meanings in a process's cache.
    id = models.BigIntegerField(primary_key=True)
    index_key = models.BigIntegerField()
    item_key = models.BigIntegerField()
    document_key = models.BigIntegerField(db_index=True)
    fingerprint = models.BigIntegerField()
    source = models.TextField()
    item_id = models.TextField()
    document_id = models.TextField()  # JSON, which keeps an integer id an integer.
    title = models.TextField()
    url = models.TextField()
    text = models.TextField()
    site = models.TextField()
    language = models.TextField()  # As declared, or empty.
    analyzer = models.TextField()  # The declared or detected language of `terms`.
    terms = models.BinaryField()
    embedding: Any = VectorField(null=True)
    embedding_key = models.BigIntegerField(default=0)  # A hash of the embedding model, or 0.

    objects = PrimaryManager["Passage"]()

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["index_key", "embedding_key", "id"], name="dddk_passage_state"),
            models.Index(fields=["item_key"], name="dddk_passage_item"),
        ]

    def __str__(self) -> str:
        return self.title


class KnowledgeAnswer(models.Model):
    question = models.CharField(_("question"), max_length=255)
    answer = models.TextField(_("answer"))
    url = models.CharField(
        _("link"), max_length=2_000, blank=True, help_text=_("The page that a citation opens.")
    )
    knowledge_base = models.CharField(_("knowledge base"), max_length=100)
    language = models.CharField(_("language"), max_length=35, blank=True)
    site = models.CharField(_("site"), max_length=255, blank=True)
    is_published = models.BooleanField(_("published"), default=True)
    updated_at = models.DateTimeField(_("last changed"), auto_now=True)

    objects = PrimaryManager["KnowledgeAnswer"]()

    class Meta:
        verbose_name = _("help answer")
        verbose_name_plural = _("help answers")

    def __str__(self) -> str:
        return self.question
