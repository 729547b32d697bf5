"""The values that go into an index and come out of a search."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Any


@dataclass(frozen=True, slots=True)
class Document:
    id: Any
    """A string or an integer that is unique within the source."""
    title: str
    text: str
    """Plain text or Markdown."""
    url: str | None = ""
    language: str | None = ""
    site: Any = ""
    """If set, only conversations of this site retrieve the document."""


@dataclass(frozen=True, slots=True)
class SearchResult:
    """One passage of a document."""

    document_id: Any
    title: str
    url: str
    text: str
    score: float
    """Comparable only with the other scores of the same search."""


def compute_key(*values: object) -> int:
    """Return a positive 63-bit hash of `values`, which is the same in every process."""
    digest = blake2b(repr(values).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1 or 1
