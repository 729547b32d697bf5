"""The view of the link in an email to a visitor."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_protect
lazy from django.contrib.auth.views import redirect_to_login

from dddk_django.transports.decorators import make_public
from dddk_django.transports.login_url import get_login_url
lazy from dddk_django.support.reply_page import serve_reply_page


@make_public
@never_cache
@csrf_protect
def open_reply_link(request: HttpRequest, token: str) -> HttpResponse:
    login_url = get_login_url(request)
    login_url = login_url and redirect_to_login(request.path, login_url).url
    return serve_reply_page(request, token, login_url)
