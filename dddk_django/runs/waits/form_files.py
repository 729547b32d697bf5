"""The file fields of `present_form`. A browser uploads each file first, and submits its handle."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from django import forms
from django.core.exceptions import ImproperlyConfigured
from django.core.files import File
from django.core.files.uploadedfile import SimpleUploadedFile, UploadedFile
from django.utils.datastructures import MultiValueDict

from dddk_django.attachments import validation
from dddk_django.attachments.uploads import Uploader, load_uploads, store_upload
from dddk_django.context import AgentContext
from dddk_django.errors import Refused
from dddk_django.models import Attachment
from dddk_django.models.owners import VISITOR_KEY
from dddk_django.runs.waits.base import UserResponse


class AttachedFile(SimpleUploadedFile):
    def __init__(self, attachment: Attachment) -> None:
        super().__init__(attachment.name, attachment.read(), attachment.content_type)
        self.attachment_id = attachment.pk


@dataclass(slots=True)
class FormFiles:
    """`files` is the form's argument. `errors` has the reason for each field that was refused."""

    files: MultiValueDict[str, UploadedFile[Any]] = field(default_factory=MultiValueDict)
    attachments: list[Attachment] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)


def get_file_fields(form: forms.BaseForm) -> list[forms.BoundField]:
    return [form[name] for name, item in form.fields.items() if item.widget.needs_multipart_form]


def prepare_file_fields(form: forms.BaseForm) -> None:
    for bound_field in get_file_fields(form):
        widget = bound_field.field.widget
        if not (isinstance(widget, forms.FileInput) and validation.get_allowed_types()):
            raise ImproperlyConfigured(
                f"{type(form).__name__}.{bound_field.name} takes a file. That needs a FileInput"
                ' widget, and at least one type in DDDK["ATTACHMENTS"]["TYPES"].'
            )
        widget.attrs.setdefault("accept", validation.get_accept_attribute())


def load_form_files(form: forms.BaseForm, response: UserResponse, ctx: AgentContext) -> FormFiles:
    """Load the handles in `response.fields`, or store the `File` objects in `response.data`."""
    result, session = FormFiles(), ctx.agent_session
    for bound_field in get_file_fields(form):
        assert session is not None
        if bound_field.field.disabled:
            continue
        visitor = getattr(ctx.request, "session", {}).get(VISITOR_KEY, session.visitor)
        uploader, name = Uploader(session.user_id, visitor, session.site), bound_field.html_name
        try:
            if response.fields is None:
                attachments = _store_files(uploader, (response.data or {}).get(name))
            else:
                handles = list(filter(None, response.fields.get(name, ())))
                attachments = load_uploads(handles, uploader, session)
        except Refused as error:
            result.errors[bound_field.name] = str(error)
            continue
        if not getattr(bound_field.field.widget, "allow_multiple_selected", False):
            attachments = attachments[-1:]
        for attachment in attachments:
            result.files.appendlist(name, AttachedFile(attachment))
        result.attachments += [item for item in attachments if item not in result.attachments]
    return result


def _store_files(uploader: Uploader, value: Any) -> list[Attachment]:
    files = value if isinstance(value, list) else [] if value is None else [value]
    if not all(isinstance(file, File) for file in files):
        raise TypeError(f"A file field takes a django.core.files.File, not {value!r}.")
    return [store_upload(uploader, file.name or "", b"".join(file.chunks())) for file in files]


def replace_files_with_names(data: Mapping[str, Any]) -> dict[str, Any]:
    def convert_value(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(convert_value, value))
        return value.name if isinstance(value, File) else value

    return {name: convert_value(value) for name, value in data.items()}
