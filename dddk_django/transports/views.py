"""The HTTP views that serve the widget's panel and assets."""

from typing import Any

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.core.signing import BadSignature
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import translation
from django.views.decorators.http import require_safe

from dddk_django.attachments.validation import get_accept_attribute
from dddk_django.conf import get_config
from dddk_django.connections.cookie_delivery import deliver_cookies, set_key_cookie
from dddk_django.connections.identity import Identity
from dddk_django.runs.agent_registry import get_configured_agents
from dddk_django.templating import render_to_string
from dddk_django.transports.decorators import (
    build_text_response,
    keep_session_cookie,
    make_public,
    require_own_origin,
)
from dddk_django.transports.login_url import get_login_url
from dddk_django.widget.assets import PANEL_STYLESHEET, get_bundle
from dddk_django.widget.ticket import Ticket
from dddk_django.widget.transport_choice import get_first_transport


@require_own_origin
def open_panel(request: HttpRequest) -> HttpResponse:
    """Return the panel, and set the session cookie, which a WebSocket handshake cannot do."""
    try:
        ticket = Ticket.from_signed_string(request.POST.get("ticket", ""))
    except BadSignature:
        reason = "The ticket was not signed with this SECRET_KEY. Reload the page."
        return build_text_response(reason, status=400)
    deliver_cookies(request, redirect := HttpResponseRedirect(request.path, preserve_request=True))
    if settings.SESSION_COOKIE_NAME in redirect.cookies:  # Host code has replaced the session.
        keep_session_cookie(request)
        return redirect
    identity, config = Identity.create_for_request(request), get_config()
    styles = get_bundle().get_stylesheet_urls(PANEL_STYLESHEET)
    context: dict[str, Any] = {"styles": styles, "limits": config.limits}
    context |= identity.get_storage_tags() | {"transport": get_first_transport(request)}
    context["accepted_files"] = get_accept_attribute()
    # The tag's arguments need no signature: they return only to their sender, escaped.
    for key in ("title", "greeting", "note"):
        context[key] = request.POST.get(key, getattr(config.widget, key))
    starters = request.POST.getlist("starters") or config.widget.starters
    agent = get_configured_agents().get(ticket.agent)
    context["allows_guests"] = agent is not None and agent.is_accessible_to(AnonymousUser())
    with translation.override(ticket.locale):
        context["login_url"] = get_login_url(request)
        context["starters"] = [starter for starter in starters if starter]
        response = HttpResponse(render_to_string("dddk_django/widget/panel.html", context))
    response.cookies = redirect.cookies
    set_key_cookie(request, response)
    return response


@make_public
def reject_plain_http(request: HttpRequest) -> HttpResponse:
    """Respond to a request for the WebSocket URL that `with_dddk` did not intercept."""
    return build_text_response(
        "This address takes WebSockets. Serve it with an ASGI server such as daphne, and wrap the"
        " application in asgi.py: application = with_dddk(get_asgi_application()). A proxy in"
        " front must pass on the Upgrade header.",
        status=426,
    )


@make_public
@require_safe
def serve_asset(request: HttpRequest, version: str, name: str) -> HttpResponse:
    bundle = get_bundle()
    if (asset := bundle.assets.get(name)) is None:
        raise Http404(f"The widget has no file named {name!r}.")
    # A page that was cached before a deploy requests an old `version`, and gets the current file.
    caching = "public, max-age=31536000, immutable" if version == bundle.version else "no-cache"
    headers = {"Cache-Control": caching, "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        headers["Content-Encoding"] = "gzip"
        return HttpResponse(asset.gzipped_content, asset.content_type, headers=headers)
    return HttpResponse(asset.content, asset.content_type, headers=headers)
