"""The login page that the widget links to after a sign-in has expired."""

from django.conf import global_settings, settings
from django.http import HttpRequest
from django.shortcuts import resolve_url
from django.urls import NoReverseMatch, is_valid_path


def get_login_url(request: HttpRequest) -> str:
    """Return the resolved `LOGIN_URL`, or "" if the site has no login page."""
    url = settings.LOGIN_URL
    # Only the default is checked: another application or a redirect may serve any other value.
    if url == global_settings.LOGIN_URL and not is_valid_path(
        url, getattr(request, "urlconf", None)
    ):
        return ""
    try:
        return resolve_url(url) if url else ""
    except NoReverseMatch:
        return ""
