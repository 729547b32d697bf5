"""The description of one index, which indexing and retrieval share."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from django.conf import settings

from dddk_django.knowledge.documents import compute_key
from dddk_django.knowledge.sources.base import Source
lazy from dddk_django.llm.embeddings import get_embedder

# Increase this when extraction, splitting or analysis changes. Every document is indexed again.
FORMAT_VERSION = 2


@dataclass(frozen=True)
class IndexSpec:
    alias: str
    schema_name: str
    """The schema of the django-tenants tenant, each of which has its own index."""
    sources: Mapping[str, Source]
    embeddings: str | None

    @cached_property
    def key(self) -> int:
        """Deployments that differ in `SITE_ID` share a database, but may list other sources."""
        site_id = getattr(settings, "SITE_ID", None)
        return compute_key(self.alias, self.schema_name, isinstance(site_id, int) and site_id)

    @cached_property
    def embedding_key(self) -> int:
        return compute_key(get_embedder(self.embeddings).parameters) if self.embeddings else 0

    def compute_signature(self) -> int:
        sources = [(name, source.get_signature()) for name, source in self.sources.items()]
        return compute_key(FORMAT_VERSION, self.embedding_key, sources)
