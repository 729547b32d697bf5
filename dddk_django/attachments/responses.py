"""The HTTP responses that the visitor's and the admin's attachment views share."""

import logging
from typing import Any
from urllib.parse import unquote

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.utils.cache import get_conditional_response
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _

from dddk_django.attachments import validation
from dddk_django.attachments.content import JPEG_TYPE, PDF_TYPE
from dddk_django.attachments.uploads import (
    Uploader,
    build_handle,
    delete_unsent_uploads,
    store_upload,
)
from dddk_django.conf import get_config
from dddk_django.errors import Refused
from dddk_django.models import Attachment
from dddk_django.quotas import charge_upload

logger = logging.getLogger("dddk_django")
MIN_CHARGED_SIZE = 500_000  # This limits the number of small files.


def get_browser_options() -> dict[str, Any]:
    """Return the limits and the translated text that attachments/upload-list.js needs."""
    config = get_config().attachments
    return {
        "maxSize": config.max_size,
        "maxFiles": config.max_files,
        "tooLarge": validation.describe_size_limit(),
        "tooLargeForProxy": _("This file is too large."),
        "tooMany": validation.describe_count_limit(),
        "failed": _("The file could not be uploaded."),
        "interrupted": _("The upload was interrupted. Please attach the file again."),
        "blocked": _("Remove the file that was not uploaded, then send again."),
        "waiting": _("This will be sent when the upload has finished."),
        "attached": _("Attached"),
        "remove": _("Remove"),
        "retry": _("Try again"),
    }


def build_refusal(message: object, status: int = 400) -> JsonResponse:
    return JsonResponse({"error": str(message)}, status=status)


def receive_upload(
    request: HttpRequest, uploader: Uploader, quota_owner: str | None
) -> HttpResponse:
    """Store the body of `request`, which is read only if its declared size is within the limits."""
    length = request.headers.get("Content-Length", "")
    size = int(length) if length.isdecimal() and len(length) < 20 else 0
    status = 413 if size else 400
    try:
        validation.check_size(size)
        if quota_owner is not None:
            status = 429
            charge_upload(quota_owner, max(size, MIN_CHARGED_SIZE))
        status, name = 400, unquote(request.headers.get("X-File-Name", "")[:4_000])
        attachment = store_upload(uploader, name, request.read(size))
    except Refused as error:
        return build_refusal(error, status)
    if quota_owner is not None and (growth := attachment.size - max(size, MIN_CHARGED_SIZE)) > 0:
        charge_upload(quota_owner, growth, is_enforced=False)
    delete_unsent_uploads()  # Not every site runs `dddk_maintain`.
    return JsonResponse({"handle": build_handle(attachment)}, status=201)


def build_file_response(request: HttpRequest, attachment: Attachment) -> HttpResponse:
    """Serve `attachment`, or its preview if the query has `preview`. The caller checks access."""
    is_preview = "preview" in request.GET and bool(attachment.preview_path)
    # `no-cache` makes a browser revalidate, so its copy is not shown after a sign-out.
    headers = {"Cache-Control": "private, no-cache", "ETag": f'"{attachment.pk}"'}
    if (response := get_conditional_response(request, etag=headers["ETag"])) is None:
        try:
            content = attachment.read_preview() if is_preview else attachment.read()
        except FileNotFoundError:
            logger.exception("The storage has no file for attachment %s.", attachment.pk)
            raise Http404("The attachment's file is missing.") from None
        response = HttpResponse(content, JPEG_TYPE if is_preview else attachment.content_type)
    # A PDF can contain scripts, and browsers' viewers do not run in a sandbox.
    disposition = content_disposition_header(attachment.content_type == PDF_TYPE, attachment.name)
    headers |= {
        "Content-Disposition": disposition or "",
        "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; sandbox",
        "Cross-Origin-Resource-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }
    for name, value in headers.items():
        response[name] = value
    return response
