"""Answers from the host's own pages: sources, the index, retrieval and citations."""

lazy from dddk_django.knowledge.base import KnowledgeBase
lazy from dddk_django.knowledge.documents import Document, SearchResult
lazy from dddk_django.knowledge.sources.files import FileSource
lazy from dddk_django.knowledge.sources.querysets import ModelSource
lazy from dddk_django.knowledge.sources.sitemaps import SitemapSource

__all__ = [
    "Document",
    "FileSource",
    "KnowledgeBase",
    "ModelSource",
    "SearchResult",
    "SitemapSource",
]
