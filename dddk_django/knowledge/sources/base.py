"""The interface of a source, and the source that wraps a function."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

from django.db.models import Model
from django.utils.functional import Promise

from dddk_django.context import AgentContext
from dddk_django.errors import DddkError
from dddk_django.knowledge.documents import Document
from dddk_django.sites.resolution import format_site_name, get_active_site


class UnreadableDocument(DddkError):
    """The document has no usable text, so any earlier version leaves the index."""


class SourceEntry(NamedTuple):
    """A document before it is loaded, which may be slow."""

    id: Any
    version: object
    """`load` is called only if this value, or this function's result, has changed or is None."""
    load: Callable[[], Document]
    item_id: str = ""
    """The row or page that decides whether a visitor may see the document."""


class Source(ABC):
    name: str
    """Identifies the source in the index, so it is the same on every machine."""

    @abstractmethod
    def list_entries(self, item_ids: Collection[str] | None = None) -> Iterable[SourceEntry]:
        """Yield all entries, or those of the rows of `get_model()` that are in `item_ids`."""

    def get_model(self, *, can_call_host: bool) -> type[Model] | None:
        """Return the model whose saved and deleted rows change this source."""
        return None

    def find_visible_ids(
        self, ctx: AgentContext, item_ids: Collection[str] | None
    ) -> Collection[str] | None:
        """Return the visible ones of `item_ids`, or of all items. None means that all are."""
        return None

    def find_problems(self) -> Iterable[str]:
        """Yield a message for each configuration error that needs no query to find."""
        return ()

    def get_signature(self) -> object:
        """Return a value whose change makes the next search update the index."""
        return None


def get_context_site(ctx: AgentContext) -> str:
    return (ctx.agent_session.site if ctx.agent_session else "") or get_active_site().name


def get_document_version(document: Document) -> tuple[str, ...]:
    values = (document.title, document.text, document.url, document.language)
    return (*(str(value or "") for value in values), format_site_name(document.site))


class FunctionSource(Source):
    def __init__(self, function: Callable[[], Iterable[Document]]) -> None:
        self._function = function
        self.name = getattr(function, "__name__", type(function).__name__)

    def list_entries(self, item_ids: Collection[str] | None = None) -> Iterator[SourceEntry]:
        for document in self._function():
            if not isinstance(document, Document):
                raise TypeError(f"A source yields Documents, not {type(document).__name__}.")
            if not isinstance(document.text, str | Promise | None):
                raise TypeError(f"The text of the document {document.id!r} is not a string.")
            yield SourceEntry(document.id, None, lambda document=document: document)  # type: ignore[misc]
