"""The views with which a visitor uploads and downloads attachments."""

from contextlib import suppress

from django.core.signing import BadSignature
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import NoReverseMatch
from django.utils import translation
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from dddk_django.attachments.uploads import Uploader
from dddk_django.connections.client_context import AccessDenied, ClientContext
from dddk_django.connections.identity import Identity, IdentityLost, get_request_user
from dddk_django.models import Attachment
from dddk_django.sites.resolution import resolve_site
from dddk_django.transports.decorators import keep_session_cookie, make_public, require_own_origin
from dddk_django.widget.ticket import Ticket
lazy from dddk_django.attachments import responses


def _read_ticket(request: HttpRequest) -> Ticket:
    try:
        return Ticket.from_signed_string(request.GET.get("ticket", ""))
    except BadSignature:
        raise Http404("The ticket was not signed with this SECRET_KEY.") from None


@make_public
@require_safe
def get_upload_options(request: HttpRequest) -> HttpResponse:
    with translation.override(_read_ticket(request).locale):
        return JsonResponse(responses.get_browser_options())


@require_own_origin
def upload_attachment(request: HttpRequest) -> HttpResponse:
    with translation.override((ticket := _read_ticket(request)).locale):
        try:
            client, user = ClientContext.from_request(ticket, request)
        except IdentityLost:
            return responses.build_refusal(_("The file could not be uploaded."), 401)
        except AccessDenied as error:
            return responses.build_refusal(error, 403)
        finally:
            keep_session_cookie(request)
        identity = client.identity
        uploader = Uploader(user.pk, identity.visitor, identity.site.name)
        return responses.receive_upload(request, uploader, identity.owner)


@make_public
@require_safe
def download_attachment(request: HttpRequest, attachment_id: str) -> HttpResponse:
    """Another owner's attachment is indistinguishable from one that does not exist."""
    attachments = Attachment.objects.filter(pk=attachment_id)
    user, site = get_request_user(request), resolve_site(request).name
    try:
        visitor = Identity.from_request(request, is_new=False)[0].visitor
    except IdentityLost:
        visitor = ""
    keep_session_cookie(request)
    sent = attachments.filter(session__site=site)
    candidates = [
        sent.filter(session__user=user.pk) if user.is_authenticated else sent.none(),
        sent.filter(session__user=None, session__visitor=visitor) if visitor else sent.none(),
        Uploader(user.pk, visitor, site).get_unsent_uploads().filter(pk=attachment_id),
    ]
    for queryset in candidates:
        if attachment := queryset.first():
            return responses.build_file_response(request, attachment)
    if getattr(user, "is_staff", False):  # The admin site decides, as it may require more.
        with suppress(NoReverseMatch):
            return redirect("admin:dddk_django_agentsession_attachment", attachment_id)
    raise Http404("There is no such attachment.")
