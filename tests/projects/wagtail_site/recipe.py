from wagtail.models import Page, Site

from dddk_django import AgentContext, ModelPiece, TaskAgent


def get_public_pages(ctx: AgentContext):
    """Return the published pages of the visitor's site that have no view restriction."""
    return Page.objects.in_site(Site.find_for_request(ctx.request)).live().public()


class PageCard(ModelPiece):
    """A link to a page of this site."""

    template_name = "pages/page_card.html"
    id: int

    @classmethod
    def get_queryset(cls, ctx):
        return get_public_pages(ctx)


def search_pages(ctx: AgentContext, query: str) -> list[dict]:
    """Search this site's pages."""
    return [
        {"id": page.id, "title": page.title, "summary": page.search_description}
        for page in get_public_pages(ctx).search(query)[:5]
    ]


def get_system_prompt(ctx: AgentContext) -> str:
    return f"Help visitors find pages on {Site.find_for_request(ctx.request).site_name}."


support = TaskAgent(system_prompt=get_system_prompt, tools=[search_pages], allow_present=True)
