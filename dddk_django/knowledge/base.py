"""`KnowledgeBase`, and the bases that `DDDK["KNOWLEDGE"]` lists."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from asgiref.sync import sync_to_async
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from dddk_django.conf import cache_until_setting_changed, get_config
from dddk_django.context import AgentContext
from dddk_django.db.statements import get_statements
from dddk_django.dry_run import active_dry_run
from dddk_django.knowledge.documents import Document, SearchResult
from dddk_django.knowledge.index_spec import IndexSpec
from dddk_django.knowledge.sources.base import FunctionSource, Source
from dddk_django.knowledge.sources.querysets import ModelSource
from dddk_django.models.knowledge import KnowledgeAnswer, KnowledgeIndex
from dddk_django.sites.tenants import get_schema_name
lazy from dddk_django.knowledge.jobs import build_outdated_index
lazy from dddk_django.knowledge.memory_index import get_memory_index
lazy from dddk_django.knowledge.retrieval import Search

MAX_LIMIT = 500
_matched_signatures: dict[int, int] = {}


class KnowledgeBase:
    """Holds only configuration. Its index is in the database, under its alias."""

    def __init__(
        self,
        sources: Iterable[Source | Callable[[], Iterable[Document]]] = (),
        *,
        embeddings: str | None = None,
    ) -> None:
        if not isinstance(sources, Iterable) or isinstance(sources, str):
            raise ImproperlyConfigured(f"sources= is a list of sources, not {sources!r}.")
        self.embeddings = embeddings
        self.sources: dict[str, Source] = {}
        for item in sources:
            if not (isinstance(item, Source) or callable(item)) or isinstance(item, type):
                raise ImproperlyConfigured(
                    "A source is a ModelSource, a SitemapSource, a FileSource or a function that"
                    f" yields Documents, not a {type(item).__name__}."
                )
            source = item if isinstance(item, Source) else FunctionSource(item)
            name, number = source.name, 1
            while name in self.sources:
                name = f"{source.name}#{(number := number + 1)}"
            self.sources[name] = source

    def get_spec(self) -> IndexSpec:
        for alias, knowledge_base in get_knowledge_bases().items():
            if knowledge_base is self:
                return get_index_spec(alias)
        raise ImproperlyConfigured(
            'Add this KnowledgeBase to DDDK["KNOWLEDGE"], whose alias names its index.'
        )

    def search(
        self, query: str, *, limit: int = 5, ctx: AgentContext | None = None
    ) -> list[SearchResult]:
        """Return the best passages for `query` that the visitor of `ctx` may see, best first."""
        if not 0 <= limit <= MAX_LIMIT:
            raise ValueError(f"limit must be between 0 and {MAX_LIMIT}, not {limit!r}.")
        return prepare_search(self.get_spec(), query, ctx or AgentContext()).find_results(limit)

    async def asearch(
        self, query: str, *, limit: int = 5, ctx: AgentContext | None = None
    ) -> list[SearchResult]:
        return await sync_to_async(self.search)(query, limit=limit, ctx=ctx)


def _read_index_state(spec: IndexSpec) -> list[Any]:
    names = ("revision", "signature")
    rows = get_statements(KnowledgeIndex).select_rows(names, "{key} = %s", spec.key)
    return rows[0] if rows else [0, 0]


def prepare_search(spec: IndexSpec, query: str, ctx: AgentContext) -> Search:
    revision, stored_signature = _read_index_state(spec)
    signature = spec.compute_signature()
    # If another configuration has replaced this one, a deployment is replacing this process.
    is_superseded = stored_signature > 0 and _matched_signatures.get(spec.key) == signature
    if active_dry_run.get():  # The index may be that of a production site.
        if not (revision or stored_signature):
            raise ImproperlyConfigured(f"{spec.alias!r} has no index. Run `manage.py dddk_index`.")
    elif stored_signature != signature and not is_superseded:
        build_outdated_index(spec, signature, stored_signature)
        revision, stored_signature = _read_index_state(spec)
    if stored_signature == signature:
        _matched_signatures[spec.key] = signature
    return Search(spec, get_memory_index(spec.key, revision), query, ctx)


def load_knowledge_base(path: str) -> KnowledgeBase:
    if not isinstance(knowledge_base := import_string(path), KnowledgeBase):
        raise ImproperlyConfigured(f"{path} is {knowledge_base!r} and not a KnowledgeBase.")
    return knowledge_base


@cache_until_setting_changed
def get_knowledge_bases() -> dict[str, KnowledgeBase]:
    return {alias: load_knowledge_base(path) for alias, path in get_config().knowledge.items()}


@cache_until_setting_changed
def _build_index_spec(alias: str) -> IndexSpec:
    if (knowledge_base := get_knowledge_bases().get(alias)) is None:
        aliases = ", ".join(get_knowledge_bases()) or "none"
        raise ImproperlyConfigured(f'DDDK["KNOWLEDGE"] has no alias {alias!r}. It has: {aliases}.')
    answers = KnowledgeAnswer.objects.filter(knowledge_base=alias, is_published=True)
    fields: dict[str, Any] = {name: name for name in ("url", "language", "site")}
    staff_source = ModelSource(answers, title="question", text="answer", **fields)
    sources = knowledge_base.sources | {staff_source.name: staff_source}
    return IndexSpec(alias, "", sources, knowledge_base.embeddings)


def get_index_spec(alias: str) -> IndexSpec:
    spec = _build_index_spec(alias)
    return replace(spec, schema_name=name) if (name := get_schema_name()) else spec
