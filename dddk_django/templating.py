"""Loads templates from the host's engines, which may be Django's, Jinja2 or only Jinja2."""

from functools import cache
from typing import Any

from django.template import TemplateDoesNotExist, engines, loader
from django.template.backends.django import DjangoTemplates
from django.utils.safestring import SafeString

from dddk_django.conf import cache_until_setting_changed


@cache_until_setting_changed
def _get_fallback_engine() -> DjangoTemplates | None:
    """Return an engine for the package's templates, if the host uses another template language."""
    if all(isinstance(engine, DjangoTemplates) for engine in engines.all()):
        return None
    options = {"context_processors": ["django.template.context_processors.request"]}
    return DjangoTemplates({"NAME": "dddk", "DIRS": [], "APP_DIRS": True, "OPTIONS": options})


@cache
def _get_escaping_environment(environment: Any) -> Any:
    """The bytecode cache is disabled because its key does not include `autoescape`."""
    return environment.overlay(autoescape=True, bytecode_cache=None)


def get_template(name: str) -> Any:
    """Return the host's template `name`, or else the package's. It always escapes its values."""
    try:
        template: Any = loader.get_template(name)
    except TemplateDoesNotExist:
        if (engine := _get_fallback_engine()) is None:
            raise
        return engine.get_template(name)
    environment = getattr(getattr(template, "backend", None), "env", None)  # Only Jinja2 has one.
    if environment is not None and environment.autoescape is not True:
        template.template = _get_escaping_environment(environment).get_template(name)
    return template


def render_template(template: Any, context: dict[str, Any], request: Any = None) -> SafeString:
    """Jinja2 returns a plain string, which an enclosing template would escape again."""
    return SafeString(template.render(context, request))


def render_to_string(name: str, context: dict[str, Any], request: Any = None) -> SafeString:
    return render_template(get_template(name), context, request)
