"""The view from which a visitor downloads one of their conversations."""

from django.http import HttpRequest, HttpResponse
from django.utils import timezone, translation
from django.utils.http import content_disposition_header
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from dddk_django.connections.client_context import AccessDenied, ClientContext
from dddk_django.connections.connection import parse_ticket
from dddk_django.connections.history_handlers import get_owned_session
from dddk_django.connections.identity import IdentityLost
from dddk_django.errors import Refused
from dddk_django.transports.decorators import build_text_response, make_public
lazy from dddk_django.widget.conversation_list import render_transcript_file


@make_public
@never_cache
@require_safe
def download_conversation(request: HttpRequest, session_id: int) -> HttpResponse:
    try:
        ticket = parse_ticket(request.GET.get("ticket", ""))
        client, user = ClientContext.from_request(ticket, request)
        session = get_owned_session(client, user, session_id)
    except (AccessDenied, IdentityLost, Refused) as error:
        return build_text_response(str(error), status=404)
    with translation.override(None), timezone.override(timezone.get_current_timezone()):
        ticket.activate_locale()
        text = render_transcript_file(session, f"{request.scheme}://{request.get_host()}")
    name = f"conversation-{session.created_at:%Y-%m-%d}-{session.pk}.txt"
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    # The byte order mark identifies the encoding once the file is saved.
    return build_text_response(f"\ufeff{text}", headers=headers)
