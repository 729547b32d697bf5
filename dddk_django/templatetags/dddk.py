"""`{% dddk_widget %}`. By default its HTML is the same for every visitor, and so cacheable."""

from collections.abc import Iterable

from django import template
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest
from django.utils import translation
from django.utils.http import urlencode

from dddk_django.conf import get_config
from dddk_django.connections.identity import get_request_user
from dddk_django.conversations.unread import has_unread_reply
from dddk_django.models.owners import Owner
from dddk_django.sites.resolution import resolve_site
from dddk_django.templating import render_to_string
from dddk_django.widget.assets import get_bundle
from dddk_django.widget.ticket import Ticket

register = template.Library()


def get_csp_nonce(context: template.Context) -> str:
    """Return Django's or django-csp's nonce. Both are lazy, and falsy until they are read."""
    nonce = context.get("csp_nonce", getattr(context.get("request"), "csp_nonce", None))
    return "" if nonce is None else str(nonce)


def _has_unread_reply(request: HttpRequest | None, session_name: str) -> bool:
    """A guest needs no query, because their browser records that it has a conversation."""
    if request is None or not hasattr(request, "user"):
        return False
    user = get_request_user(request)
    return bool(user.is_authenticated) and has_unread_reply(
        Owner(user, site=resolve_site(request)), session_name
    )


@register.simple_tag(takes_context=True)
def dddk_widget(
    context: template.Context,
    *,
    agent: str | None = None,
    session: str | None = None,
    title: str | None = None,
    greeting: str | None = None,
    starters: str | Iterable[str] | None = None,
    note: str | None = None,
    stylesheet: str = "",
    check_unread: bool = False,
) -> str:
    """`starters` is a list, or one string with a `|` between questions.

    With `check_unread`, the HTML depends on the signed-in user, and costs one query.
    """
    aliases, bundle = get_config().agents, get_bundle()
    if (alias := agent or next(iter(aliases), "")) not in aliases:
        expected = f"the agent {agent!r}" if agent else "an agent"
        raise ImproperlyConfigured(
            f'{{% dddk_widget %}} needs {expected} in DDDK["AGENTS"], which has:'
            f" {', '.join(aliases) or 'none'}."
        )
    ticket = Ticket.from_active_locale(alias, str(session or alias))
    Owner().build_address(ticket.session)  # Raise for an invalid name where the developer sees it.
    fields = {"title": title, "greeting": greeting, "note": note}
    form = {key: [str(value)] for key, value in fields.items() if value is not None}
    if starters is not None:
        questions = starters.split("|") if isinstance(starters, str) else starters
        form["starters"] = [str(question).strip() for question in questions] or [""]
    request = context.get("request", getattr(context, "request", None))
    tag_context = {
        "ticket": ticket,
        "form": urlencode({"ticket": ticket.to_signed_string(), **form}, doseq=True),
        "direction": "rtl" if translation.get_language_bidi() else "ltr",
        "script": bundle.get_url("loader.js"),
        "style": bundle.get_url("launcher.css"),
        "stylesheet": stylesheet,
        "has_unread": check_unread and _has_unread_reply(context.get("request"), ticket.session),
        "nonce": get_csp_nonce(context),
        "is_post": getattr(request, "method", "") == "POST",
    }
    return render_to_string("dddk_django/widget/tag.html", tag_context)
