"""The agent and session name of a widget, signed so that a browser cannot choose others."""

from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from typing import Self
from zoneinfo import ZoneInfoNotFoundError

from django.conf import settings
from django.core import signing
from django.utils import timezone, translation
from django.utils.timezone import get_current_timezone_name
from django.utils.translation import get_language

SALT = "dddk_django.widget"
MAX_ID_DIGITS = 18


@dataclass(frozen=True, slots=True)
class Ticket:
    """It identifies no user and never expires, so a page that contains it is cacheable."""

    agent: str
    session: str
    locale: str
    timezone: str
    conversation: int | None = None
    """The unsigned suffix `~ID`: the session that a tab keeps to, or 0 for the first that it gets.

    Without it, a connection follows the owner's current session.
    """

    @classmethod
    def from_active_locale(cls, agent: str, session: str) -> Self:
        locale = get_language() or settings.LANGUAGE_CODE
        return cls(agent, session, locale, get_current_timezone_name())

    @classmethod
    def from_signed_string(cls, signed_ticket: str) -> Self:
        """Raise `signing.BadSignature` if `signed_ticket` is not from `to_signed_string`."""
        signed_value, _separator, suffix = signed_ticket.partition("~")
        ticket = cls(*signing.Signer(salt=SALT).unsign_object(signed_value))
        is_valid_id = suffix.isascii() and suffix.isdigit() and len(suffix) <= MAX_ID_DIGITS
        return replace(ticket, conversation=int(suffix)) if is_valid_id else ticket

    def activate_locale(self) -> None:
        translation.activate(self.locale)
        with suppress(ZoneInfoNotFoundError):  # A fixed offset has no name to look up.
            timezone.activate(self.timezone)

    def to_signed_string(self) -> str:
        return signing.Signer(salt=SALT).sign_object(astuple(self)[:4])
