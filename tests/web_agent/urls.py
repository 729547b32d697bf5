"""A site whose page bodies each test sets in `site.pages`."""

import time
from types import SimpleNamespace

from django.contrib import admin
from django.contrib.auth.decorators import login_required
from django.contrib.auth.mixins import LoginRequiredMixin
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import include, path
from django.views import View
from django.views.decorators.csrf import csrf_exempt

site = SimpleNamespace(
    pages={}, htmx_version=None, posted_bodies=[], requested_paths=[], redirect_url=None
)
agent = None


def render_page(request, name="start"):
    site.requested_paths.append(request.get_full_path())
    body, status = (site.pages[name], 200) if name in site.pages else ("Not found", 404)
    context = {"name": name, "body": body, "htmx_version": site.htmx_version}
    return render(request, "web_agent/page.html", context, status=status)


@csrf_exempt
def record_post(request):
    site.posted_bodies.append(request.POST.dict() or request.body.decode())
    if "fragment" in request.GET:
        return HttpResponse("<p>Saved in place</p>")
    return redirect("page", "saved")


@csrf_exempt
def redirect_to_configured_url(request):
    return redirect(site.redirect_url)


def render_delayed_fragment(request):
    # Longer than the 150 ms without mutations after which the page counts as idle.
    time.sleep(0.4)
    return HttpResponse("<p>Swapped in late</p>")


class InvoicesView(LoginRequiredMixin, View):
    pass


urlpatterns = [
    path("", render_page, name="home"),
    path("p/<slug:name>/", render_page, name="page"),
    path("save/", record_post),
    path("redirect/", redirect_to_configured_url),
    path("slow/", render_delayed_fragment),
    path("account/", login_required(render_page), name="account"),
    path("invoices/", InvoicesView.as_view(), name="invoices"),
    path("admin/", admin.site.urls),
    path("dddk/", include("dddk_django.urls")),
]
