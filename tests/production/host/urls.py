from django.contrib import admin, auth
from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse
from django.template import RequestContext, Template
from django.urls import include, path

from dddk_django import AgentSession
from dddk_django.support import takeover
from tests.production.host.agents import support
from tests.production.host.models import Member


@login_not_required
def render_home(request):
    return HttpResponse(
        Template("{% load dddk %}{% dddk_widget %}").render(RequestContext(request))
    )


@login_not_required
def sign_in(request, name):
    auth.login(request, Member.objects.get_or_create(name=name)[0])
    return HttpResponse()


def sign_out(request):
    auth.logout(request)
    return HttpResponse()


def send_staff_reply(request, text):
    member = Member.objects.get_or_create(name="staff")[0]
    takeover.send_staff_reply(AgentSession.objects.for_request(request), member, text)
    return HttpResponse()


def ask_agent(request, text):
    return HttpResponse(support.ask(text, session=AgentSession.objects.for_request(request)))


urlpatterns = [
    path("", render_home, name="home"),
    path("sign-in/<name>", sign_in),
    path("sign-out", sign_out),
    path("reply/<text>", send_staff_reply),
    path("ask/<text>", ask_agent),
    path("admin/", admin.site.urls),
    path("dddk/", include("dddk_django.urls")),
]
