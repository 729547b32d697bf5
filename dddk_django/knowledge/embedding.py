"""Embeds the passages that have no vector from the configured model."""

from collections.abc import Callable, Sequence
from itertools import batched

from django.db import connections

from dddk_django.db.statements import get_statements
from dddk_django.db.vectors import PgvectorQueries, has_pgvector
from dddk_django.knowledge.index_spec import IndexSpec
from dddk_django.knowledge.storage import lock_index
from dddk_django.llm.embeddings import get_embedder
from dddk_django.models.knowledge import Passage

# With their titles, these passages are below the smallest common limit of 96 inputs a request.
PASSAGES_PER_REQUEST = 48
TIMEOUT_SECONDS = 120
# In a transaction the job runs on the caller's thread, and holds the caller's locks.
IN_TRANSACTION_TIMEOUT_SECONDS = 3


def find_unembedded_ids(spec: IndexSpec) -> list[int]:
    passages = Passage.objects.filter(index_key=spec.key).exclude(embedding_key=spec.embedding_key)
    return list(passages.order_by("document_key").values_list("pk", flat=True))


def embed_passages(
    spec: IndexSpec,
    ids: Sequence[int],
    on_progress: Callable[[int], object] = lambda count: None,
    timeout: float = TIMEOUT_SECONDS,
) -> None:
    """Store the vectors of each request at once. Raise `LLMError` if a request fails."""
    assert spec.embeddings
    embedder, update_columns = get_embedder(spec.embeddings), get_statements(Passage).update_columns
    for batch in batched(ids, PASSAGES_PER_REQUEST, strict=False):
        passages = Passage.objects.filter(pk__in=batch).exclude(embedding_key=spec.embedding_key)
        # Questions resemble titles, which a long passage would dilute. The inner product with the
        # mean of two vectors is the mean of the two similarities.
        inputs = {
            passage_id: [f"{title}\n\n{text}", title] if title else [text]
            for passage_id, title, text in passages.values_list("pk", "title", "text")
        }
        if texts := list(dict.fromkeys([*item for item in inputs.values()])):
            vectors = embedder.embed_texts(texts, timeout)
            with lock_index(spec.key):
                for passage_id, passage_texts in inputs.items():
                    vector = vectors[[texts.index(text) for text in passage_texts]].mean(axis=0)
                    changes = {"embedding": vector.tobytes(), "embedding_key": spec.embedding_key}
                    update_columns(changes, "{id} = %s", passage_id)
        on_progress(len(batch))


def create_vector_index(spec: IndexSpec) -> None:
    """Create the approximate index, if the database has pgvector."""
    passages = Passage.objects.filter(index_key=spec.key, embedding_key=spec.embedding_key)
    connection, table = connections[passages.db], Passage._meta.db_table
    if has_pgvector(connection) and (
        vector := passages.values_list("embedding", flat=True).first()
    ):
        dimensions = len(vector) // 4
        PgvectorQueries(connection, table, spec.key, spec.embedding_key, dimensions).create_index()
