"""Writes passages, in short transactions that each leave a consistent index."""

import json
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import regex
from django.db import router, transaction
from semantic_text_splitter import MarkdownSplitter

from dddk_django.knowledge import analysis
from dddk_django.knowledge.documents import Document, compute_key
from dddk_django.models.knowledge import KnowledgeIndex, Passage
from dddk_django.pieces.url_validation import build_link_attributes
from dddk_django.sites.resolution import format_site_name
from dddk_django.text import make_storable

MAX_PASSAGE_LENGTH = 1_200
MAX_TITLE_LENGTH = 255
INCOMPLETE = -1
"""The signature of an index after a source failed, which makes searches try again."""
# The splitter takes quadratic time on a line of an unspaced script, so a long line is cut first.
_LONG_LINE = regex.compile(r"(?m)(?:^|\G).{10000}\S{0,100}")
_splitter = MarkdownSplitter(MAX_PASSAGE_LENGTH)


class DocumentChange(NamedTuple):
    document_key: int
    expected_fingerprint: int | None
    """The change is dropped if another writer has replaced this version in the meantime."""
    passages: Sequence[Passage] = ()


def build_passages(document: Document, **fields: Any) -> list[Passage]:
    """Split `document`. `fields` are the columns that locate it in the index."""
    title = " ".join(make_storable(str(document.title or "")).split())[:MAX_TITLE_LENGTH]
    text = "\n".join(make_storable(str(document.text or "")).splitlines()).strip() or title
    url = make_storable(str(document.url or "")).strip()
    language = analysis.get_base_language(str(document.language or ""))
    analyzer = language or analysis.detect_language(f"{title}\n{text[:1_000]}")
    fields |= {
        "document_id": json.dumps(document.id, default=str),
        "title": title,
        "url": url if build_link_attributes(url) else "",
        "site": format_site_name(document.site),
        "language": language,
        "analyzer": analyzer,
    }
    return [
        Passage(
            id=compute_key(fields, position, chunk),
            text=chunk,
            terms=analysis.encode_terms(title, chunk, analyzer),
            **fields,
        )
        for position, chunk in enumerate(_split_text(text))
    ]


def _split_text(text: str) -> list[str]:
    """Split at the largest Markdown structure that fits, and keep a heading with its section."""
    chunks: list[str] = []
    for chunk in _splitter.chunks(_LONG_LINE.sub("\\g<0>\n\n", text)):
        if (
            chunks
            and chunks[-1].startswith("#")
            and "\n" not in chunks[-1]
            and len(chunks[-1]) < 200
        ):
            chunks[-1] += f"\n\n{chunk}"
        else:
            chunks.append(chunk)
    return chunks


@contextmanager
def lock_index(index_key: int) -> Iterator[None]:
    """Open a transaction that holds the index's lock and gives it a new revision."""
    KnowledgeIndex.objects.bulk_create([KnowledgeIndex(index_key)], ignore_conflicts=True)
    with transaction.atomic(router.db_for_write(Passage)):
        KnowledgeIndex.objects.filter(pk=index_key).update(revision=secrets.randbits(63))
        yield


def write_changes(index_key: int, changes: Sequence[DocumentChange], reuse_vectors: bool) -> bool:
    """Replace the passages of each document. Return False if a change was dropped."""
    with lock_index(index_key):
        stored = Passage.objects.filter(document_key__in=[item.document_key for item in changes])
        current = dict(stored.values_list("document_key", "fingerprint"))
        valid = [
            item for item in changes if current.get(item.document_key) == item.expected_fingerprint
        ]
        passages = [*item.passages for item in valid]
        if current:
            stored = Passage.objects.filter(document_key__in=[item.document_key for item in valid])
            if reuse_vectors and passages:
                rows = stored.values_list("title", "text", "embedding", "embedding_key")
                vectors = {row[:2]: row[2:] for row in rows}
                for passage in passages:
                    vector = vectors.get((passage.title, passage.text), (None, 0))
                    passage.embedding, passage.embedding_key = vector
            stored.delete()
        Passage.objects.bulk_create(passages, batch_size=200)
    return len(valid) == len(changes)


def store_signature(index_key: int, signature: int) -> None:
    options: dict[str, Any] = {"pk": index_key, "defaults": {"signature": signature}}
    index, _ = KnowledgeIndex.objects.get_or_create(**options)
    if index.signature != signature:
        KnowledgeIndex.objects.filter(pk=index_key).update(signature=signature)
