"""The help articles, from which the agent answers with citations."""

from dddk_django.knowledge import KnowledgeBase, ModelSource
from demo_site.shop.models import Article


def format_keywords(article: Article) -> str:
    return article.keywords and f"Keywords: {article.keywords}"


help_center = KnowledgeBase(
    sources=[
        ModelSource(Article.objects.all(), title="title", text=["summary", "body", format_keywords])
    ]
)
