"""Checks that a request comes from one of the site's own pages."""

from urllib.parse import urlsplit

from django.conf import settings
from django.http.request import split_domain_port, validate_host
from django.utils.http import is_same_domain

LOOPBACK_HOSTS = (".localhost", "127.0.0.1", "[::1]")


def is_own_origin(origin: str, host: str) -> bool:
    """Return True if the `origin` header matches the `host` header or `CSRF_TRUSTED_ORIGINS`.

    Channels' validator would accept another port, and any origin under `ALLOWED_HOSTS = ["*"]`.
    """
    try:
        url = urlsplit(origin.lower())
    except ValueError:
        return False
    if url.scheme not in ("http", "https") or not url.netloc:
        return False
    domain, _port = split_domain_port(host)
    # With DNS rebinding, another site's page has matching Origin and Host headers.
    allowed_hosts = settings.ALLOWED_HOSTS or (LOOPBACK_HOSTS if settings.DEBUG else ())
    # A network attacker can forge an http:// page of an HTTPS site.
    requires_https = settings.SESSION_COOKIE_SECURE or settings.SECURE_SSL_REDIRECT
    is_secure = url.scheme == "https" or not requires_https or validate_host(domain, LOOPBACK_HOSTS)
    if url.netloc == host.lower() and validate_host(domain, allowed_hosts) and is_secure:
        return True
    return any(
        url.scheme == trusted.scheme and is_same_domain(url.netloc, trusted.netloc.lstrip("*"))
        for trusted in map(urlsplit, settings.CSRF_TRUSTED_ORIGINS)
    )
