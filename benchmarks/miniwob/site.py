"""A Django project that serves the MiniWoB++ pages with the widget. Each worker has one agent."""

from django.http import HttpRequest, HttpResponse
from django.views.static import serve
lazy from django.core.asgi import get_asgi_application
lazy from django.template import engines
lazy from django.urls import include, path

from benchmarks.harness.django_setup import configure_site
from benchmarks.miniwob.sample import get_html_directory
from benchmarks.miniwob.solver import RuleModel
lazy from dddk_django import WebAgent
lazy from dddk_django.asgi import with_dddk

WORKER_COUNT = 6
# The task's text goes to the chat, and the score panel is not part of the task.
PAGE_SUFFIX = """{% load dddk %}
<style>#query, #reward-display, #click-canvas { display: none }</style>
{% dddk_widget agent=agent session=session %}</body>"""

# The lazy imports need configured settings, so they resolve after `configure_site`.
configure_site(
    __name__,
    DDDK={
        "AGENTS": {f"worker{index}": f"{__name__}.worker{index}" for index in range(WORKER_COUNT)},
        "LIMITS": {"MESSAGES_PER_MINUTE": 1_000},
    },
)
MODELS = [RuleModel() for _ in range(WORKER_COUNT)]
globals().update(
    {f"worker{index}": WebAgent(llm=model, reading_pace=None) for index, model in enumerate(MODELS)}
)


def show_task(request: HttpRequest, name: str) -> HttpResponse:
    html = (get_html_directory() / "miniwob" / f"{name}.html").read_text()
    suffix = engines["django"].from_string(PAGE_SUFFIX).render(request.GET.dict())
    return HttpResponse(html.replace("</body>", suffix))


urlpatterns = [
    path("dddk/", include("dddk_django.urls")),
    path("miniwob/<slug:name>.html", show_task),
    path("<path:path>", serve, {"document_root": get_html_directory()}),
]
application = with_dddk(get_asgi_application())
