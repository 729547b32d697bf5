"""The frame with which a guest leaves, changes or removes their name and email address."""

from typing import Annotated, Literal

from django import forms
from django.core.validators import validate_email
from django.utils.translation import gettext, gettext_lazy
from pydantic import Field

from dddk_django.connections.client_context import require_session_id
from dddk_django.connections.connection import Connection, HandlerTable
from dddk_django.connections.frames import ClientFrame
from dddk_django.conversations.cases import get_latest_case, update_case
from dddk_django.conversations.log import SessionChange, write_session
from dddk_django.errors import Refused
from dddk_django.models import AgentSession
from dddk_django.models.cases import get_user_email
from dddk_django.quotas import charge_message, get_quota_owner
from dddk_django.runs.interfaces import Caller
from dddk_django.support.links import get_access_code
from dddk_django.templating import render_to_string
from dddk_django.text import make_storable


class ContactFrame(ClientFrame):
    """Without `fields`, nothing is stored. The response is `{"contact": html, "request": id}`."""

    type: Literal["contact"]
    session: int
    fields: dict[Literal["name", "email"], Annotated[str, Field(max_length=1_000)]] | None = None


class ContactForm(forms.Form):
    use_required_attribute = False
    name = forms.CharField(
        label=gettext_lazy("Name"),
        max_length=100,
        required=False,
        widget=forms.TextInput({"autocomplete": "name"}),
    )
    email = forms.EmailField(
        label=gettext_lazy("Email address"),
        max_length=254,
        required=False,
        widget=forms.EmailInput({"autocomplete": "email"}),
    )

    def clean_name(self) -> str:
        return " ".join(self.cleaned_data["name"].split())

    def clean_email(self) -> str:
        """A quoted local part may hold any text, and Django cannot send to a non-ASCII one."""
        address: str = self.cleaned_data["email"]
        local_part = address.rpartition("@")[0]
        if '"' in address or address.endswith("]") or not local_part.isascii():
            raise forms.ValidationError(validate_email.message)
        return address


def store_guest_contact(session: AgentSession, **values: str) -> None:
    """Set `guest_name` or `guest_email` in `values` on each case of `session`."""

    def update_contact(change: SessionChange) -> None:
        if case := get_latest_case(change.session):
            update_case(change, case, **values)
            change.extra_writes.append(lambda: session.cases.update(**values))

    write_session(session, update_contact)


def _render_contact(frame: ContactFrame, session: AgentSession, caller: Caller) -> str:
    require_session_id(session, frame.session)
    if (case := get_latest_case(session)) is None:
        raise Refused(gettext("This conversation has ended."))
    if session.user_id is not None:
        context = {"address": get_user_email(caller.user)}
        return render_to_string("dddk_django/widget/contact.html", context)
    address, fields = case.guest_email, frame.fields
    data = None if fields is None else {str(key): make_storable(fields[key]) for key in fields}
    form = ContactForm(
        data, auto_id="contact-%s", initial={"name": case.guest_name, "email": address}
    )
    if form.is_valid():
        charge_message(get_quota_owner(session), is_anonymous=True, uses_model=False)
        address = form.cleaned_data["email"]
        store_guest_contact(session, guest_name=form.cleaned_data["name"], guest_email=address)
    code = address and get_access_code(session, address)
    values = {"form": form, "address": address, "code": code}
    return render_to_string("dddk_django/widget/contact.html", values)


async def handle_contact(frame: ContactFrame, connection: Connection) -> None:
    html = await connection.query_session(frame, lambda *args: _render_contact(frame, *args))
    await connection.send_frame({"contact": html, "request": frame.id})


HANDLERS: HandlerTable = frozendict({ContactFrame: handle_contact})
