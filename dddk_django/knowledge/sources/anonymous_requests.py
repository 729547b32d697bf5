"""Sends a request without cookies through the host's middleware, in this process."""

from collections.abc import Callable
from io import BytesIO
from urllib.parse import unquote_to_bytes, urlsplit

from django.apps import apps
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler, WSGIRequest
from django.http import HttpResponseBase
from django.http.request import split_domain_port, validate_host
from django.urls import get_urlconf, set_urlconf
from django.utils import timezone, translation
from django.utils.module_loading import import_string

from dddk_django.conf import cache_until_setting_changed
from dddk_django.context import AgentContext
from dddk_django.host.middleware import get_current_request
from dddk_django.host.owner import call_as_owner
from dddk_django.models import AgentSession
from dddk_django.sites import tenants
from dddk_django.sites.resolution import resolve_site


def get_default_host(site: str = "") -> str:
    """Return the first allowed host of `site`, the tenant, the current site and `ALLOWED_HOSTS`."""
    domains = tenants.get_tenant_domains(name) if (name := tenants.get_schema_name()) else []
    hosts = [site] * ("." in site) + [domain.domain for domain in domains]
    if apps.is_installed("django.contrib.sites") and (site_id := getattr(settings, "SITE_ID", 0)):
        sites = import_string("django.contrib.sites.models.Site").objects.filter(pk=site_id)
        hosts += sites.values_list("domain", flat=True)
    allowed = settings.ALLOWED_HOSTS
    hosts = [host for host in hosts if validate_host(split_domain_port(host)[0], allowed)]
    return str((hosts or [host.lstrip(".") for host in allowed if host != "*"] or ["localhost"])[0])


def build_request(url: str, host: str, language: str) -> WSGIRequest:
    parts, prefix = urlsplit(url), (settings.FORCE_SCRIPT_NAME or "").rstrip("/")
    environ = {
        "REQUEST_METHOD": "GET",
        "PATH_INFO": unquote_to_bytes(parts.path.removeprefix(prefix)).decode("latin-1"),
        "QUERY_STRING": parts.query.encode().decode("latin-1"),
        "SERVER_NAME": split_domain_port(host)[0],
        "SERVER_PORT": "443",
        # Not loopback, which many sites trust. This block is reserved for documentation.
        "REMOTE_ADDR": "192.0.2.1",
        "HTTP_HOST": host,
        "HTTP_ACCEPT": "text/html",
        "HTTP_ACCEPT_LANGUAGE": language,
        "HTTP_USER_AGENT": "dddk_django indexer",
        "wsgi.url_scheme": "https",
        "wsgi.input": BytesIO(),
    }
    return WSGIRequest(environ)


@cache_until_setting_changed
def _get_handler() -> WSGIHandler:
    return WSGIHandler()


def get_response(request: WSGIRequest) -> HttpResponseBase:
    """Do not close the response: that sends `request_finished`, which closes the connections."""
    urlconf, language = get_urlconf(), request.META["HTTP_ACCEPT_LANGUAGE"]
    try:
        with translation.override(language), timezone.override(timezone.get_current_timezone()):
            return _get_handler().get_response(request)
    finally:
        set_urlconf(urlconf)


def call_as_anonymous[T](function: Callable[[AgentContext], T]) -> T:
    """Call `function` inside the middleware, with the context of a visitor who has no cookies."""
    session = AgentSession(host=get_default_host())

    def call_function() -> T:
        request = get_current_request()
        session.site = resolve_site(request).name if request else ""
        return function(AgentContext(agent_session=session, request=request))

    return call_as_owner(call_function, session)
