"""Middleware of the kinds that hosts write, and a record of what it saw."""

import threading
from contextvars import ContextVar
from zoneinfo import ZoneInfo

from django.contrib.auth import get_user_model
from django.contrib.auth.middleware import RemoteUserMiddleware
from django.http import HttpResponse
from django.utils import timezone
from django.utils.decorators import async_only_middleware

thread_state = threading.local()
tenant_variable = ContextVar("tenant", default=None)
state = {}
"""`status` intercepts each request. `paths` lists the requests, and `revoked` invalid tokens."""


def tenant_middleware(get_response):
    def set_tenant(request):
        state.setdefault("paths", []).append(request.path)
        if status := state.get("status"):
            return HttpResponse(status=status)
        tenant = request.headers.get("X-Tenant") or request.COOKIES.get("tenant", "default")
        request.tenant = thread_state.tenant = tenant
        tenant_variable.set(request.tenant)
        timezone.activate(ZoneInfo("Asia/Tokyo"))
        request.new_cookies = {}
        try:
            response = get_response(request)
        finally:
            thread_state.tenant = None
            timezone.deactivate()
            tenant_variable.set(None)
        for name, value in request.new_cookies.items():
            response.set_cookie(name, value, httponly=True)
        return response

    return set_tenant


@async_only_middleware
def async_middleware(get_response):
    async def pass_request(request):
        return await get_response(request)

    return pass_request


def retry_middleware(get_response):
    def call_twice(request):
        get_response(request)
        return get_response(request)

    return call_twice


def token_middleware(get_response):
    """Sign in the user whom the `token` cookie names, without `login()`."""

    def set_user(request):
        if (token := request.COOKIES.get("token")) and token not in state.get("revoked", ()):
            request.user = get_user_model().objects.get(username=token)
        return get_response(request)

    return set_user


class HeaderUserMiddleware(RemoteUserMiddleware):
    header = "HTTP_X_USER"
