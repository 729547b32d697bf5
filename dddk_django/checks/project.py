"""Checks of the host's URLs, middleware and templates."""

from collections.abc import Iterator
from contextlib import suppress

from django.conf import settings
from django.contrib.auth.middleware import AuthenticationMiddleware
from django.contrib.sessions.middleware import SessionMiddleware
from django.core.checks import CheckMessage, Error
from django.template import TemplateDoesNotExist
from django.urls import NoReverseMatch, Resolver404, get_script_prefix, resolve, reverse
from django.utils.module_loading import import_string

from dddk_django.pieces import BUILT_IN_KINDS, get_catalog
from dddk_django.templating import get_template


def _has_template(template: str) -> bool:
    try:
        get_template(template)
    except TemplateDoesNotExist:
        return False
    return True


def check_templates(*, is_catalog_valid: bool) -> Iterator[CheckMessage]:
    if not _has_template(BUILT_IN_KINDS["Divider"].template_name):
        yield Error(
            "The templates of dddk_django cannot be found.",
            'Give TEMPLATES a DjangoTemplates backend with "APP_DIRS": True.',
            id="dddk_django.E005",
        )
        return
    for piece in get_catalog() if is_catalog_valid else ():
        if piece not in BUILT_IN_KINDS.values() and not _has_template(piece.template_name):
            yield Error(
                f"The template {piece.template_name!r} of {piece.__name__} does not exist.",
                "Create it in an installed app's templates directory, or correct template_name.",
                id="dddk_django.E005",
            )


def _has_middleware(middleware_class: type) -> bool:
    for path in settings.MIDDLEWARE:
        with suppress(ImportError, TypeError):  # A bad path is Django's to report.
            if issubclass(import_string(path), middleware_class):
                return True
    return False


def check_widget_setup() -> Iterator[CheckMessage]:
    """Check the URLs and middleware, which only the widget needs."""
    try:
        url = reverse("dddk_django:open").removeprefix(get_script_prefix())
        is_reachable = resolve(f"/{url}").url_name == "open"
    except NoReverseMatch, Resolver404, AttributeError:
        is_reachable = False
    if not is_reachable:
        yield Error(
            "The widget's URLs are not included, or an earlier pattern hides them.",
            'Add path("dddk/", include("dddk_django.urls")) to the root urlpatterns, above any'
            " catch-all pattern.",
            id="dddk_django.E006",
        )
    for middleware in (SessionMiddleware, AuthenticationMiddleware):
        if not _has_middleware(middleware):
            yield Error(
                f"The widget identifies visitors with {middleware.__name__}, which is missing.",
                f'Add "{middleware.__module__}.{middleware.__name__}" to MIDDLEWARE.',
                id="dddk_django.E007",
            )
