"""The pages that the `navigate` action and the palette may open."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit, urlunsplit

from django import urls
from django.conf import settings
from django.contrib.auth.mixins import AccessMixin
from django.core.exceptions import ImproperlyConfigured
from django.utils.regex_helper import normalize
from django.utils.translation import get_language
from django.views import View

from dddk_django.errors import ToolError

# A browser resolves a path with any of these to another path or another host.
_UNSAFE_PATH = re.compile(r"^//|\\|[\x00-\x1f\x7f]|(^|/)\.\.?(/|$)")
_LOGIN_MIDDLEWARE = "django.contrib.auth.middleware.LoginRequiredMiddleware"


@dataclass(frozen=True, slots=True)
class SitemapEntry:
    """`key` is a URL name or a path. `path_template` has a `<name>` for each argument."""

    key: str
    path_template: str
    description: str

    def matches_path(self, path: str) -> bool:
        if self.key.startswith("/"):
            return urls.path(urlsplit(self.key).path, View.as_view()).resolve(path) is not None
        return (match := _resolve_view(path)) is not None and match.view_name == self.key


def _resolve_view(path: str) -> urls.ResolverMatch | None:
    prefix = urls.get_script_prefix()
    try:
        return urls.resolve("/" + path.removeprefix(prefix)) if path.startswith(prefix) else None
    except urls.Resolver404:
        return None


class _Route(NamedTuple):
    pattern: str
    view: Any
    is_admin: bool


def _walk_routes(
    resolver: urls.URLResolver, prefix: str = "", namespace: str = "", is_admin: bool = False
) -> Iterator[tuple[str, _Route]]:
    is_admin = is_admin or resolver.app_name == "admin"
    for child in resolver.url_patterns:
        regex = prefix + child.pattern.regex.pattern.removeprefix("^")
        if isinstance(child, urls.URLResolver):
            child_namespace = f"{namespace}{child.namespace}:" if child.namespace else namespace
            yield from _walk_routes(child, regex, child_namespace, is_admin)
        elif child.name:
            yield namespace + child.name, _Route(regex, child.callback, is_admin)


@lru_cache(maxsize=32)
def _get_routes_by_name(resolver: urls.URLResolver, language: str) -> dict[str, list[_Route]]:
    """`language` is part of the cache key, because patterns can be translated."""
    routes: dict[str, list[_Route]] = {}
    for name, route in _walk_routes(resolver):
        routes.setdefault(name, []).append(route)
    return routes


def _build_path_template(regex: str) -> str:
    # `normalize` is undocumented, but `reverse` needs a valid value for each argument.
    template, names = normalize(regex)[-1]
    return urls.get_script_prefix() + template % {name: f"<{name}>" for name in names}


def _is_accessible(route: _Route, user: Any) -> bool:
    """Apply those of Django's access checks that can be detected without a request."""
    if route.is_admin:
        return bool(getattr(user, "is_staff", False))
    if user.is_authenticated:
        return True
    if _LOGIN_MIDDLEWARE in settings.MIDDLEWARE and getattr(route.view, "login_required", True):
        return False
    view_class = getattr(route.view, "view_class", object)
    functions = (route.view, getattr(view_class, "dispatch", None))
    is_decorated = any(hasattr(function, "login_url") for function in functions)
    return not (is_decorated or issubclass(view_class, AccessMixin))


def _find_routes(key: str) -> list[_Route]:
    """Return the routes of the sitemap `key`, each with a path template as its `pattern`."""
    if key.startswith("/"):
        match = _resolve_view(re.sub(r"<[^>]*>", "1", urlsplit(key).path))
        return [_Route(key, match and match.func, bool(match and "admin" in match.app_names))]
    if not (routes := _get_routes_by_name(urls.get_resolver(), get_language()).get(key)):
        raise ImproperlyConfigured(
            f"The sitemap lists {key!r}, which is not a URL name. Use the name with its namespace,"
            ' such as "shop:cart", or a path that begins with "/".'
        )
    return [route._replace(pattern=_build_path_template(route.pattern)) for route in routes]


class Sitemap:
    def __init__(self, pages: Mapping[str, str], user: Any) -> None:
        self.entries = [
            SitemapEntry(key, route.pattern, str(description))
            for key, description in pages.items()
            for route in _find_routes(str(key))
            if _is_accessible(route, user)
        ]

    def __str__(self) -> str:
        return "\n".join(f"{entry.path_template} - {entry.description}" for entry in self.entries)

    def resolve_path(self, target: str, page_url: str) -> str:
        """Return the path and query for `target`, or raise a `ToolError` that lists the pages."""
        entries, target = self.entries, target.strip()
        target = next((entry.path_template for entry in entries if entry.key == target), target)
        error = ToolError(f"{target[:200]!r} is not a page that navigate opens. These are:\n{self}")
        try:
            url, current_url = urlsplit(target), urlsplit(page_url)
        except ValueError:
            raise error from None
        is_same_origin = url[:2] in (("", ""), current_url[:2])
        if is_same_origin and url.path[:1] == "/" and not _UNSAFE_PATH.search(unquote(url.path)):
            for path in (url.path, f"{url.path}/", url.path.removesuffix("/")):
                if "<" not in path and any(entry.matches_path(unquote(path)) for entry in entries):
                    return urlunsplit(("", "", path, url.query, url.fragment))
        raise error
