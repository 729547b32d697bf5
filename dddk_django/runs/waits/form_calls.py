"""Stores a submitted form as JSON, so that its handler can run after staff approval."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.db.models import Model, QuerySet
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict
from pydantic_core import from_json, to_json

from dddk_django.context import AgentContext
from dddk_django.pieces.form_rendering import summarize_form
from dddk_django.runs.waits.form_files import AttachedFile, get_file_fields
from dddk_django.tools import InvalidArguments, Tool
from dddk_django.tools.bound_call import BoundCall, resolve_staff_permission


def build_query_dict(fields: dict[str, list[str]]) -> QueryDict:
    query_dict = QueryDict(mutable=True)
    for name, values in fields.items():
        query_dict.setlist(name, values)
    return query_dict


def _convert_object(value: Any) -> Any:
    if isinstance(value, QuerySet):
        return list(value)
    return value.pk if isinstance(value, Model) else str(value)


def _dump_json(value: Any) -> str:
    return to_json(value, fallback=_convert_object).decode()


def load_form_input(raw_arguments: str, ctx: AgentContext) -> dict[str, Any]:
    """Return the `data` and `files` of the form that `bind_form_call` stored."""
    stored, files = from_json(raw_arguments), MultiValueDict[str, AttachedFile]()
    if "files" not in stored:
        raise InvalidArguments([((), "not a stored form")])
    attachments = {item.pk: item for item in ctx.attachments} if stored["files"] else {}
    for name, ids in stored["files"].items():
        files.setlist(name, [AttachedFile(attachments[pk]) for pk in ids if pk in attachments])
    data = build_query_dict(stored["fields"]) if "fields" in stored else stored["data"]
    return {"data": data, "files": files}


def bind_form_call(
    tool: Tool, ctx: AgentContext, form: forms.BaseForm, invoke: Callable[[], Any], title: str
) -> BoundCall:
    """Return the call of the valid `form`. Its arguments are the values as they were entered."""
    permission = resolve_staff_permission(tool.staff_approval, tool.name, ctx, form.cleaned_data)
    entries = {field.name: field.value() for field in form}
    entries |= {field.name: field.data for field in get_file_fields(form) if field.data}
    values = from_json(_dump_json(entries))
    uploads: Any = form.files
    stored: dict[str, Any] = {
        "files": {name: [file.attachment_id for file in files] for name, files in uploads.lists()}
    }
    if isinstance(form.data, QueryDict):
        stored["fields"] = dict(form.data.lists())
    else:
        stored["data"] = form.data
    return BoundCall(
        tool, title, values, permission, invoke, _dump_json(stored), summarize_form(form)
    )
