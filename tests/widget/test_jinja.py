"""The tags and card templates in a project whose only or first engine is Jinja2."""

import re
from pathlib import Path

import jinja2
import pytest
from django.core import checks
from django.template import engines
from django.test import RequestFactory

import dddk_django
from dddk_django import AgentSession, InlineAgent, jinja
from dddk_django.pieces import Container
from tests.settings import TEMPLATES
from tests.site.models import Product

editor = InlineAgent()
SOURCES = {
    "site/product_card.html": "<b>{{ object.title }}</b><i>{{ '%.2f'|format(object.price) }}</i>",
    "frame.jinja": "<aside>{{ children|join }}</aside>",
    "dddk_django/pieces/heading.html": "<h3>{{ piece.text|upper }}</h3>",
}


class Frame(Container):
    """A border around pieces."""

    template_name = "frame.jinja"


def create_environment(**options):
    environment = jinja2.Environment(**options | {"loader": jinja2.DictLoader(SOURCES)})
    environment.globals.update({name: getattr(jinja, name) for name in jinja.__all__})
    return environment


@pytest.fixture(params=["only", "first", "unescaped"])
def jinja_project(request, settings, override_config):
    options = {"environment": f"{__name__}.create_environment"}
    options["autoescape"] = request.param != "unescaped"
    engine = {"BACKEND": "django.template.backends.jinja2.Jinja2", "OPTIONS": options}
    settings.TEMPLATES = [engine, *TEMPLATES] if request.param == "first" else [engine]
    override_config(
        AGENTS=settings.DDDK["AGENTS"] | {"editor": f"{__name__}.editor"},
        PIECES=settings.DDDK["PIECES"] | {"Frame": f"{__name__}.Frame"},
    )


def render_jinja(source, request=None):
    return engines["jinja2"].from_string(source).render({}, request)


def test_globals_render_html_with_the_nonce(jinja_project):
    request = RequestFactory().get("/")
    request.csp_nonce = "n0nce"
    source = '{{ dddk_widget(title="<Help>", starters=["A", "B"], agent=missing) }}'
    html = render_jinja(source + "{{ dddk_palette() }}{{ dddk_inline() }}", request)
    assert html.startswith('<dddk-widget data-key="support/support"')
    assert "title=%3CHelp%3E&amp;starters=A&amp;starters=B" in html
    assert len(re.findall('<script [^>]*nonce="n0nce"', html)) == 3
    assert render_jinja("{{ dddk_inline(user=missing) }}") == ""
    assert checks.run_checks(tags=["dddk_django"]) == []


def test_surface_keeps_markup_and_escapes_values(jinja_project, db):
    Product.objects.create(sku="g1", title="<script>", price=45)
    choice = {"kind": "OptionGroup", "options": [{"sku": "g1"}]}
    children = [{"kind": "Heading", "text": "a<b"}, {"kind": "MediaCard", "sku": "g1"}, choice]
    root = {"kind": "Stack", "children": [{"kind": "Frame", "children": children}]}
    html = AgentSession.objects.named("a").present({"root": root}).data["html"]
    assert "<aside><h3>A&lt;B</h3>" in html
    assert html.count("<b>&lt;script&gt;</b><i>45.00</i>") == 2


@pytest.mark.parametrize("jinja_project", ["only"], indirect=True)
async def test_conversation_needs_no_django_engine(jinja_project, visitor, model):
    model.will_say("We open at **nine**.")
    async with visitor.open_tab() as tab:
        await tab.send_message("When do you open?")
        await tab.wait_for_reply("<strong>nine</strong>")


def test_only_the_admin_uses_djangos_template_loader():
    package = Path(dddk_django.__file__).parent
    pattern = re.compile(r"django\.template\.loader import|django\.shortcuts import .*\brender\b")
    paths = [path for path in package.rglob("*.py") if pattern.search(path.read_text())]
    assert [path for path in paths if not path.is_relative_to(package / "admin")] == []
