"""Host pages that query parameters configure, with the widget's URLs under a nested prefix."""

from django.contrib import admin
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import include, path

from dddk_django.widget.assets import HTMX_PATH

CSP_POLICIES = {
    "self": "default-src 'self'",
    "nonce": "default-src 'none'; connect-src 'self'; script-src 'nonce-n0'; style-src 'nonce-n0'",
}
click_requests = []


def render_host_page(request, name):
    policy = request.GET.get("csp")
    if policy == "nonce":
        request.csp_nonce = "n0"
    response = render(request, "browser/host.html", {"name": name, **request.GET.dict()})
    if policy:
        response["Content-Security-Policy"] = CSP_POLICIES[policy]
    return response


def serve_htmx(request, version):
    script = HTMX_PATH.with_name(f"htmx-{version}.min.js").read_bytes()
    return HttpResponse(script, content_type="text/javascript")


def count_click(request):
    click_requests.append(request.path)
    return HttpResponse(f"Clicks: {len(click_requests)}")


urlpatterns = [
    path("host/<name>/", render_host_page),
    path("htmx/<int:version>.js", serve_htmx),
    path("count/", count_click),
    path("extra.css", lambda _: HttpResponse("#title { opacity: .9 }", content_type="text/css")),
    path("admin/", admin.site.urls),
    path("shop/help/chat/", include("dddk_django.urls")),
]
