"""Brings the passages of an index up to date with its sources."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import batched

from django.conf import settings
from django.utils import translation

from dddk_django.knowledge.documents import compute_key
from dddk_django.knowledge.index_spec import FORMAT_VERSION, IndexSpec
from dddk_django.knowledge.sources.base import SourceEntry, UnreadableDocument, get_document_version
from dddk_django.knowledge.storage import DocumentChange, build_passages, write_changes
from dddk_django.models.knowledge import Passage

PASSAGES_PER_TRANSACTION = 200
MAX_ROW_UPDATE_ATTEMPTS = 3


@dataclass
class IndexReport:
    indexed_count: int = 0
    unchanged_count: int = 0
    removed_count: int = 0
    skipped: list[str] = field(default_factory=list)
    """A message for each document that could not be read."""
    failures: list[str] = field(default_factory=list)
    """A message for each source that could not be listed. Its documents stay in the index."""


class Indexer:
    """Commits as it goes, so an interrupted run resumes and searches see the finished part."""

    def __init__(
        self,
        spec: IndexSpec,
        *,
        rebuild: bool = False,
        on_progress: Callable[[], object] = lambda: None,
    ) -> None:
        self._spec, self._rebuild, self._on_progress = spec, rebuild, on_progress
        self._changes: list[DocumentChange] = []
        self._passage_count, self._has_conflict = 0, False
        self.report = IndexReport()

    def update_sources(self) -> IndexReport:
        stored: dict[str, dict[int, int]] = {}
        rows = Passage.objects.filter(index_key=self._spec.key)
        for name, key, fingerprint in rows.values_list("source", "document_key", "fingerprint"):
            stored.setdefault(name, {})[key] = fingerprint
        for name in self._spec.sources:
            try:
                self._update_source(name, stored.pop(name, {}), None)
            except Exception as error:
                self.report.failures.append(f"{name}: {type(error).__name__}: {error}")
        for fingerprints in stored.values():  # These sources are no longer configured.
            self._remove_documents(fingerprints)
        return self.report

    def update_rows(self, name: str, item_ids: Collection[str]) -> IndexReport:
        item_keys = [compute_key(name, item_id) for item_id in item_ids]
        rows = Passage.objects.filter(index_key=self._spec.key, item_key__in=item_keys)
        for _ in range(MAX_ROW_UPDATE_ATTEMPTS):
            self._has_conflict = False
            self._update_source(
                name, dict(rows.values_list("document_key", "fingerprint")), item_ids
            )
            if not self._has_conflict:
                break
        return self.report

    def _update_source(
        self, name: str, stored: dict[int, int], item_ids: Collection[str] | None
    ) -> None:
        """`stored` has the fingerprint of each document, read before the source is."""
        seen_keys, index_key = set(), self._spec.key
        try:
            with translation.override(settings.LANGUAGE_CODE):
                for entry in self._spec.sources[name].list_entries(item_ids):
                    if (key := compute_key(index_key, name, str(entry.id))) in seen_keys:
                        if not entry.item_id:  # A join may repeat a row.
                            self.report.skipped.append(f"{name} {entry.id}: Its id is not unique.")
                        continue
                    seen_keys.add(key)
                    self._update_document(name, entry, key, stored.pop(key, None))
                    self._on_progress()
        finally:
            self._flush_changes()
        self._remove_documents(stored)

    def _update_document(self, name: str, entry: SourceEntry, key: int, stored: int | None) -> None:
        try:
            version = entry.version() if callable(entry.version) else entry.version
            document = entry.load() if version is None else None
            version = get_document_version(document) if document else version
            fingerprint = compute_key(FORMAT_VERSION, entry.item_id, version)
            if fingerprint == stored and not self._rebuild:
                self.report.unchanged_count += 1
                return
            passages = build_passages(
                document or entry.load(),
                index_key=self._spec.key,
                source=name,
                item_id=entry.item_id,
                item_key=compute_key(name, entry.item_id),
                document_key=key,
                fingerprint=fingerprint,
            )
            self.report.indexed_count += 1
        except Exception as error:
            is_unreadable = isinstance(error, UnreadableDocument)
            self.report.skipped.append(
                f"{name} {entry.id}: {error if is_unreadable else repr(error)}"
            )
            if not is_unreadable or stored is None:
                return
            passages = []
        self._changes.append(DocumentChange(key, stored, passages))
        self._passage_count += len(passages) or 1
        if self._passage_count >= PASSAGES_PER_TRANSACTION:
            self._flush_changes()

    def _remove_documents(self, fingerprints: dict[int, int]) -> None:
        for batch in batched(fingerprints.items(), PASSAGES_PER_TRANSACTION, strict=False):
            self._changes += [DocumentChange(*item) for item in batch]
            self._flush_changes()
        self.report.removed_count += len(fingerprints)

    def _flush_changes(self) -> None:
        changes, self._changes, self._passage_count = self._changes, [], 0
        if changes and not write_changes(self._spec.key, changes, reuse_vectors=not self._rebuild):
            self._has_conflict = True
