from datetime import UTC, datetime
from uuid import uuid4

import pytest
from django.contrib.auth.decorators import login_required
from django.contrib.sitemaps import Sitemap
from django.http import HttpResponse
from django.middleware.csrf import get_token
from django.urls import path
from django.utils.translation import get_language
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from dddk_django import AgentContext, AgentSession
from dddk_django.knowledge import FileSource, ModelSource, SitemapSource
from dddk_django.knowledge.sources.html import extract_page
from dddk_django.models.knowledge import Passage
from tests.knowledge.conftest import find_ids, run_index
from tests.site.models import Product

PAGE = """<html lang="en"><title>Shop</title><body><nav>Navigation</nav><header>Banner</header>
<{0}><h1>{1}</h1><p>Viewed by {2} at <a href="https://carrier.example/">the carrier</a>.
<script>secret()</script><p hidden>Draft</p><button aria-controls="a">Pets?</button>
<div id="a" hidden>Welcome</div></{0}><footer>Imprint</footer></body></html>"""
TEXT = "Die Mühle können Sie für 30 € zurückgeben, wenn sie geöffnet ist. Grüße aus Köln."
rendered_paths = []


def render_page(request, sku="", tag="main"):
    rendered_paths.append(request.path)
    title = Product.objects.get(sku=sku).title if sku else f"Delivery {get_language()}"
    return HttpResponse(PAGE.format(tag, title, request.user))


def render_host_page(request):
    form = f'<input value="{get_token(request)}"><script nonce="{uuid4()}"></script>'
    return HttpResponse(
        f"<main>Served by {request.get_host()} {Product.objects.count()}{form}</main>"
    )


urlpatterns = [
    path("host/", render_host_page),
    path("products/<sku>/", render_page),
    path("livraison-été/", render_page, {"tag": "div"}),
    path("private/", login_required(render_page)),
    path("accounts/login/", render_page),
]


class ProductSitemap(Sitemap):
    lastmod = datetime(2026, 1, 1, tzinfo=UTC)

    def items(self):
        return Product.objects.filter(in_stock=True)

    def location(self, product):
        return f"/products/{product.sku}/"


class PageSitemap(Sitemap):
    def items(self):
        return ["/livraison-%C3%A9t%C3%A9", "/private/", "/missing/"]

    def location(self, item):
        return item


class HostSitemap(PageSitemap):
    def items(self):
        return ["/host/"]


def write_pdf(file_path, text, title="untitled"):
    writer = PdfWriter()
    page, content = writer.add_blank_page(300, 300), DecodedStreamObject()
    font = DictionaryObject({NameObject("/Subtype"): NameObject("/Type1")})
    font[NameObject("/BaseFont")] = NameObject("/Helvetica")
    fonts = DictionaryObject({NameObject("/F1"): font})
    page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
    content.set_data(f"BT /F1 12 Tf 10 100 Td ({text}) Tj ET".encode())
    page.replace_contents(content)
    writer.add_metadata({"/Title": title})
    writer.write(file_path)


def test_files_are_indexed_and_unreadable_ones_are_named(create_base, tmp_path):
    (tmp_path / "a b").mkdir()
    (tmp_path / "a b/returns.MD").write_text("# Returning things\n\nGrinders")
    (tmp_path / "front.md").write_text('---\ntitle: "Gifts"\nurl: /gifts/\n---\nWrapping')
    (tmp_path / "opening_hours.txt").write_text("Weekdays")
    (tmp_path / "page.html").write_text(PAGE.format("main", "Delivery", "you"))
    write_pdf(tmp_path / "manual.pdf", "Descale monthly")
    write_pdf(tmp_path / "scan.pdf", "")
    unreadable = {
        "bad.pdf": b"%PDF-1",
        "binary.txt": bytes(range(16)) * 16,
        "x.docx": b"",
        "e.md": b"",
    }
    for name, content in {**unreadable, ".hidden.md": b"Grinders", "logo.png": b""}.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "dangling.md").symlink_to("missing.md")
    base = create_base(FileSource(tmp_path, url="/help/{slug}/"))
    output = run_index()
    assert "5 indexed, 0 unchanged, 0 removed, 6 skipped" in output
    assert all(f" {name}: " in output for name in [*unreadable, "scan.pdf", "dangling.md"])
    assert set(Passage.objects.values_list("title", "url")) == {
        ("Returning things", "/help/a%20b/returns/"),
        ("Gifts", "/gifts/"),
        ("Opening hours", "/help/opening_hours/"),
        ("Delivery", "/help/page/"),
        ("Manual", "/help/manual/"),
    }
    assert find_ids(base, "descaling") == ["manual.pdf"]


def test_encodings_and_line_ends_give_the_same_passage(create_base, tmp_path):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        (tmp_path / f"{encoding}.md").write_bytes(
            f"#\u00a0Rückgabe\r\n\r\n{TEXT}\r\n".encode(encoding)
        )
    create_base(FileSource(tmp_path))
    run_index()
    assert list(Passage.objects.values_list("title", "text")) == [("Rückgabe", TEXT)] * 4


def test_edited_file_is_indexed_without_the_command_in_debug_mode(create_base, tmp_path, settings):
    settings.DEBUG = True
    base = create_base(FileSource(tmp_path))
    assert find_ids(base, "grinder") == []
    (tmp_path / "returns.md").write_text("Grinders")
    assert find_ids(base, "grinder") == ["returns.md"]


def test_html_field_becomes_markdown(create_base, products):
    source = ModelSource(
        Product.objects.all()[:1], title="title", text=lambda row: "<p>A <b>b</b></p>"
    )
    assert [result.text for result in create_base(source).search("pour")] == ["A **b**"]


@pytest.mark.urls(__name__)
def test_sitemap_indexes_main_content_as_an_anonymous_visitor(create_base, settings):
    settings.SECURE_SSL_REDIRECT = True
    settings.MIDDLEWARE = ["django.middleware.security.SecurityMiddleware", *settings.MIDDLEWARE]
    base = create_base(SitemapSource(PageSitemap))
    output = run_index()
    assert "/private/: An anonymous visitor of 127.0.0.1 gets HTTP 302" in output
    assert "/missing/: An anonymous visitor of 127.0.0.1 gets HTTP 404" in output
    (result,) = base.search("delivery")
    assert (result.title, result.url) == ("Delivery en", "/livraison-%C3%A9t%C3%A9")
    expected = "Viewed by AnonymousUser at [the carrier](https://carrier.example/). Pets? Welcome"
    assert " ".join(result.text.split()) == expected


@pytest.mark.urls(__name__)
def test_sitemap_of_rows_follows_them(create_base, products, django_capture_on_commit_callbacks):
    base = create_base(SitemapSource(ProductSitemap()))
    run_index()
    rendered_paths.clear()
    run_index()
    assert rendered_paths == []
    with django_capture_on_commit_callbacks(execute=True):
        products[0].title = "Kettle"
        products[0].save()
    assert find_ids(base, "kettle") == rendered_paths == ["/products/g1/"]
    Product.objects.update(in_stock=False)
    assert find_ids(base, "kettle") == []


@pytest.mark.urls(__name__)
def test_page_without_lastmod_is_extracted_only_after_a_change(create_base, monkeypatch):
    base = create_base(SitemapSource(HostSitemap))
    run_index()
    with monkeypatch.context() as patch:
        patch.setattr("dddk_django.knowledge.sources.sitemaps.extract_page", None)
        assert "0 indexed, 1 unchanged, 0 removed, 0 skipped" in run_index()
    Product.objects.create(sku="k1", title="Kettle", price=1)
    run_index()
    assert base.search("served")[0].text == "Served by 127.0.0.1 1"


@pytest.mark.urls(__name__)
def test_pages_of_a_site_are_requested_from_that_site(create_base, settings):
    settings.ALLOWED_HOSTS = sites = ["a.example", "b.example"]
    base = create_base(*(SitemapSource(HostSitemap, site=site) for site in sites))
    for site in sites:
        results = base.search("served", ctx=AgentContext(agent_session=AgentSession(site=site)))
        assert [result.text for result in results] == [f"Served by {site} 0"]


@pytest.mark.parametrize(
    "html, expected",
    [
        ("<div id=content>Text</div><aside><article>Offer</article></aside>", "Text"),
        ("<h1>Title</h1><p>Text</p><article>Teaser</article>", "Text Teaser"),
        ("<p>Menu</p><article><h1>Title</h1>Text</article>", "Text"),
        ("<b aria-controls=a></b><p id=a aria-hidden=true>Text<p aria-hidden=true>Icon", "Text"),
        ("<details><summary>Pets</summary>Welcome</details>", "Pets Welcome"),
        ('<a href="../b/">B</a> <a href="//[">C</a>', "[B](/help/b/) [C](//[)"),
    ],
)
def test_main_content_is_extracted(html, expected):
    assert " ".join(extract_page(html, "/help/a/").text.split()) == expected
