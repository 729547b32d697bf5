from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from dddk_django import AgentContext, AgentSession, Piece, Surface
from dddk_django import pieces as p
from demo_site.gallery.examples import build_sections

STYLESHEETS = ["launcher", "panel", "thread", "pieces", "pieces-fields", "pieces-prose"]
PLACEMENT_LABELS = frozendict(
    {
        "banner": _("Show a banner"),
        "toast": _("Show a toast"),
        "fab": _("Show a floating button"),
        "indicator": _("Show an indicator"),
    }
)


def show_gallery(request: HttpRequest) -> HttpResponse:
    catalog, ctx = p.get_catalog(), AgentContext(user=request.user)

    def render_example(example: Piece | Surface, id_prefix: str) -> tuple[str, str]:
        surface = catalog.resolve(example, ctx)
        return surface.json["root"]["kind"], surface.render(id_prefix)

    rendered_sections = {
        title: [
            render_example(example, f"example-{row}-{column}")
            for column, example in enumerate(examples)
        ]
        for row, (title, examples) in enumerate(build_sections().items())
    }
    context = {
        "sections": rendered_sections,
        "placements": PLACEMENT_LABELS,
        "stylesheets": STYLESHEETS,
    }
    return render(request, "gallery.html", context)


@require_POST
def push_surface(request: HttpRequest, placement: str) -> HttpResponse:
    if placement not in PLACEMENT_LABELS:
        raise Http404
    session = AgentSession.objects.for_request(request)
    session.present(_build_announcement(placement), placement=placement)
    return HttpResponse(status=204)


def _build_announcement(placement: str) -> Piece:
    shipping_url = reverse("shop:article", args=["shipping"])
    announcements: dict[str, Piece] = {
        "banner": p.Stack(
            children=[
                p.Text(text=gettext("Shipping is free on larger orders.")),
                p.Link(text=gettext("See how it works"), href=shipping_url),
            ]
        ),
        "toast": p.Text(text=gettext("A fresh batch has just left the roaster.")),
        "fab": p.Link(text=gettext("Try our sampler"), href=reverse("shop:product", args=["g3"])),
        "indicator": p.ProgressBar(label=gettext("Roasting"), value=70),
    }
    return announcements[placement]
