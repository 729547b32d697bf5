"""`present_form`: a Django form that the model may prefill and the visitor completes."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from django import forms
from django.core.exceptions import ImproperlyConfigured
from django.db import router, transaction
from django.utils.text import camel_case_to_spaces, capfirst
from django.utils.translation import gettext as _

from dddk_django.context import AgentContext
from dddk_django.conversations.attachments import build_attachment_data
from dddk_django.conversations.questions import Answer, Question
from dddk_django.conversations.surfaces import generate_id_prefix
from dddk_django.conversations.transcript import mask_secret_field
from dddk_django.errors import InvalidAnswer
from dddk_django.host.requests import redirect_request
from dddk_django.models import Turn
from dddk_django.models.turn_data import QuestionData
from dddk_django.pieces import render_form
from dddk_django.pieces.choice_search import needs_search, render_matching_choices
from dddk_django.pieces.form_rendering import summarize_form
from dddk_django.runs.waits.base import AcceptedAnswer, UserResponse, WaitType
from dddk_django.runs.waits.form_calls import bind_form_call, build_query_dict, load_form_input
from dddk_django.runs.waits.form_files import (
    load_form_files,
    prepare_file_fields,
    replace_files_with_names,
)
from dddk_django.runs.waits.prefill import (
    build_form_schema,
    build_initial_values,
    describe_visitor_choices,
)
from dddk_django.runs.waits.relation_fields import prepare_form_class, restrict_relation_fields
from dddk_django.tools import InvalidArguments, Tool
from dddk_django.tools.bound_call import BoundCall, StaffApprovalOption
from dddk_django.tools.signature import load_arguments


def _save_or_return_data(ctx: AgentContext, form: forms.BaseForm) -> str | dict[str, Any]:
    if not isinstance(form, forms.BaseModelForm):
        return {"submitted": replace_files_with_names(form.cleaned_data)}
    with transaction.atomic(router.db_for_write(type(form.instance), instance=form.instance)):
        form.save()
    return "The visitor submitted the form, and it was saved."


def _reject_sensitive_fields(form_class: type, fields: Mapping[str, forms.Field]) -> None:
    for name, field in fields.items():
        if isinstance(field.widget, forms.PasswordInput):
            raise ImproperlyConfigured(
                f"{form_class.__name__}.{name} takes a password, which a chat must not"
                " request. Exclude the field, or link to a page that has the form."
            )


class FormTool(Tool):
    shows_progress = False
    requires_browser = True

    def __init__(
        self,
        form_class: type[forms.BaseForm],
        handler: Callable[[AgentContext, Any], Any] | None = None,
        *,
        name: str | None = None,
        description: str | None = None,
        title: Any = None,
        form_kwargs: Callable[[AgentContext], Mapping[str, Any]] | None = None,
        login_required: bool = False,
        permission: str | None = None,
        command: Any = False,
        event: str | None = None,
        refresh: bool = False,
        staff_approval: StaffApprovalOption = False,
    ) -> None:
        """Create a tool that shows `form_class` and passes the valid form to `handler(ctx, form)`.

        The handler's return value is the tool result. The default handler saves a `ModelForm` and
        returns any other form's cleaned data. `form_kwargs(ctx)` returns constructor arguments.
        """
        fields = form_class.base_fields  # type: ignore[attr-defined]
        _reject_sensitive_fields(form_class, fields)
        verbose_name = camel_case_to_spaces(form_class.__name__)
        purpose = description or form_class.__doc__ or verbose_name
        super().__init__(
            name=name or verbose_name.replace(" ", "_"),
            description=f"{purpose.strip()} Shows the visitor a form; prefill only what you know.",
            parameters=build_form_schema(fields),
            handler=self._build_question,
            login_required=login_required,
            permission=permission,
            command=title or True if command is True else command,
            event=event,
            refresh=refresh,
        )
        self.set_staff_approval(staff_approval, fields)
        self.form_class, self._form_kwargs = prepare_form_class(form_class), form_kwargs
        self._heading = title or capfirst(verbose_name.removesuffix(" form"))
        self.form_handler = handler or _save_or_return_data

    @property
    def command_parameters(self) -> Mapping[str, Any]:
        return {}  # The form collects the input, so the palette does not.

    def parse_arguments(self, arguments: str) -> dict[str, Any]:
        return {"prefill": load_arguments(arguments)}

    def build_form(self, ctx: AgentContext, id_prefix: str, **kwargs: Any) -> forms.BaseForm:
        host_kwargs = self._form_kwargs(ctx) if self._form_kwargs else {}
        form = self.form_class(**{**host_kwargs, "auto_id": f"{id_prefix}-%s", **kwargs})
        _reject_sensitive_fields(self.form_class, form.fields)  # The constructor can add fields.
        restrict_relation_fields(form)
        prepare_file_fields(form)
        return form

    def invoke_handler(self, ctx: AgentContext, arguments: Mapping[str, Any]) -> Any:
        return self.attach_page_update(self._build_question(ctx, **arguments), arguments)

    def submit_form(self, ctx: AgentContext, form: forms.BaseForm) -> Any:
        """Return the handler's result, or a `BoundCall` that staff must approve."""
        if self.staff_approval:
            return self._bind_form(ctx, form).invoke_or_defer()
        return self._call_form_handler(ctx, form)

    def restore_call(self, ctx: AgentContext, raw_arguments: str) -> BoundCall:
        form = self.build_form(ctx, generate_id_prefix(), **load_form_input(raw_arguments, ctx))
        if not form.is_valid():
            raise InvalidArguments(
                ((name,), str(errors[0])) for name, errors in form.errors.items()
            )
        return self._bind_form(ctx, form)

    def _bind_form(self, ctx: AgentContext, form: forms.BaseForm) -> BoundCall:
        invoke = partial(self._call_form_handler, ctx, form)
        return bind_form_call(self, ctx, form, invoke, str(self._heading))

    def _call_form_handler(self, ctx: AgentContext, form: forms.BaseForm) -> Any:
        return self.attach_page_update(self.form_handler(ctx, form), {})

    def _build_question(self, ctx: AgentContext, prefill: dict[str, Any]) -> Question:
        id_prefix, heading = generate_id_prefix(), str(self._heading)
        form = self.build_form(ctx, id_prefix)
        form.initial = {**form.initial, **build_initial_values(form, prefill)}
        html = str(render_form(form, title=heading, is_searchable=True))
        data = {"tool": self.name, "placement": "inline", "prefix": id_prefix, "html": html}
        note = describe_visitor_choices(form)
        return Question("form", heading, data | ({"note": note} if note else {}))


present_form = FormTool


def search_choices(
    wait: Turn,
    ctx: AgentContext,
    tool: Tool | None,
    field_name: str,
    query: str,
    selected_values: list[str],
) -> dict[str, str]:
    """Render the choices of `field_name`, in the form `wait`, that match `query`."""
    if isinstance(tool, FormTool):
        form = tool.build_form(ctx, wait.get_data(QuestionData).id_prefix)
        if (field := form.fields.get(field_name)) and not field.disabled and needs_search(field):
            return render_matching_choices(form[field_name], query, selected_values)
    raise InvalidAnswer(_("That is no longer available."))


class FormWait(WaitType):
    def validate_response(
        self, response: UserResponse, ctx: AgentContext, tool: Tool | None
    ) -> AcceptedAnswer:
        if not isinstance(tool, FormTool):
            raise InvalidAnswer(_("That is no longer available."))
        form_data: Any = response.data or {}
        if response.fields is not None:
            form_data = build_query_dict(response.fields)
        form = tool.build_form(ctx, self.data.id_prefix, data=form_data)
        uploads = load_form_files(form, response, ctx)
        form.files = uploads.files
        for name, message in uploads.errors.items():
            form.errors.pop(name, None)  # "This field is required" would hide the cause.
            form.add_error(name, message)
        html = str(render_form(form, title=self.turn.text, is_searchable=True))
        if not form.is_valid():
            messages = (
                f"{form[name].label}: {errors[0]}" if name in form.fields else str(errors[0])
                for name, errors in form.errors.items()
            )
            raise InvalidAnswer(" ".join(messages), html=html)
        # The handler has not run yet, so the thread shows the values and not the label.
        summary = summarize_form(form) or self.turn.text
        data = {"html": html} | build_attachment_data(uploads.attachments)
        if (masked_summary := summarize_form(form, mask_secret_field)) not in ("", summary):
            data["masked"] = masked_summary
        answer = Answer(label=_("Submitted"), via=response.via, extra_data=data, summary=summary)

        def call_handler(handler_ctx: AgentContext) -> Any:
            redirect_request(ctx.request, handler_ctx.request)
            return tool.submit_form(handler_ctx, form)

        return AcceptedAnswer(answer, call_handler)
