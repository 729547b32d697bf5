"""The views with which staff download attachments, and upload them for a reply."""

from contextlib import suppress
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.shortcuts import get_object_or_404
from django.urls import NoReverseMatch, URLPattern, path

from dddk_django.admin.base import TAKEOVER_PERMISSION, ReadOnlyAdmin
from dddk_django.admin.site_access import restrict_to_sites
from dddk_django.attachments.responses import (
    build_file_response,
    get_browser_options,
    receive_upload,
)
from dddk_django.attachments.uploads import Uploader, load_uploads
from dddk_django.attachments.validation import get_accept_attribute
from dddk_django.models import AgentSession, Attachment
from dddk_django.widget.assets import get_bundle


def build_attachment_urls(model_admin: ReadOnlyAdmin) -> list[URLPattern]:
    download = model_admin.require_view_permission(_download_file)
    upload = model_admin.require_view_permission(_upload_file)
    return [
        path("files/<slug:pk>/", download, name="dddk_django_agentsession_attachment"),
        path("<int:pk>/upload/", upload, name="dddk_django_transcript_upload"),
    ]


def _download_file(request: HttpRequest, pk: str) -> HttpResponse:
    """Staff see what was sent in a session, and no unsent upload but their own."""
    attachments = Attachment.objects.filter(pk=pk)
    sent = restrict_to_sites(request, attachments.exclude(session=None), "session__site")
    unsent = attachments.filter(session=None, is_from_staff=True, uploader=request.user.pk)
    if attachment := sent.first() or unsent.first():
        return build_file_response(request, attachment)
    raise Http404("There is no such attachment.")


def _build_uploader(request: HttpRequest, session: AgentSession) -> Uploader:
    return Uploader(request.user.pk, "", session.site, is_staff=True)


def _upload_file(request: HttpRequest, pk: int) -> HttpResponse:
    if request.method != "POST":
        return HttpResponseNotAllowed(["POST"])
    if not request.user.has_perm(TAKEOVER_PERMISSION):
        raise PermissionDenied
    session = get_object_or_404(restrict_to_sites(request, AgentSession.objects.all()), pk=pk)
    return receive_upload(request, _build_uploader(request, session), None)


def load_posted_attachments(request: HttpRequest, session: AgentSession) -> list[Attachment]:
    handles = request.POST.getlist("attachments")
    return load_uploads(handles, _build_uploader(request, session), session)


def build_upload_context() -> dict[str, Any]:
    """Without the widget's URLs, no visitor could download a file, so none can be attached."""
    with suppress(NoReverseMatch):
        if accept := get_accept_attribute():
            script = get_bundle().get_url("attachments/admin.js")
            return {
                "upload": {"accept": accept, "script": script, "options": get_browser_options()}
            }
    return {}
