"""A case, its private notes, and the emails that a session still has to send."""

from typing import Any, ClassVar, Self

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext_lazy as _

from dddk_django.db.schema import PartialIndex
from dddk_django.models.routing import PrimaryManager, UserForeignKey, set_null_if_shared
from dddk_django.models.sessions import AgentSession


def get_user_email(user: Any) -> str:
    """Return the address of an active user, or ""."""
    if user is None or not (user.is_authenticated and user.is_active):
        return ""
    return str(getattr(user, user.get_email_field_name(), "") or "")


class Case(models.Model):
    """One request for staff. Only a session's latest case can be unresolved.

    Its assignee is `session.staff`. Change it through `conversations.cases.update_case`.
    """

    class Status(models.TextChoices):
        WAITING_FOR_STAFF = "waiting_for_staff", _("Waiting for staff")
        WAITING_FOR_CUSTOMER = "waiting_for_customer", _("Waiting for the customer")
        RESOLVED = "resolved", _("Resolved")

    session = models.ForeignKey(AgentSession, models.CASCADE, related_name="cases")
    status = models.CharField(max_length=24, choices=Status, default=Status.WAITING_FOR_STAFF)
    # Empty if staff took over a session that was not escalated.
    reason = models.TextField(blank=True)
    summary = models.TextField(blank=True)
    page_url = models.TextField(blank=True)
    language = models.CharField(max_length=35, blank=True)
    # As an anonymous visitor typed them. A user's name and address are read from the account.
    guest_name = models.CharField(max_length=100, blank=True)
    guest_email = models.CharField(max_length=254, blank=True)

    opened_at = models.DateTimeField(default=timezone.now, db_index=True)
    status_changed_at = models.DateTimeField(default=timezone.now)
    first_reply_at = models.DateTimeField(null=True, blank=True)

    objects: ClassVar[PrimaryManager[Self]] = PrimaryManager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()
        indexes = [models.Index(fields=["status", "status_changed_at"], name="dddk_case_status")]

    def __str__(self) -> str:
        return f"#{self.pk}"

    @property
    def is_open(self) -> bool:
        return self.status != self.Status.RESOLVED

    @property
    def customer_name(self) -> str:
        if (user := self.session.user) is None:
            return self.guest_name
        return str(getattr(user, "get_full_name", str)())

    @property
    def customer_email(self) -> str:
        return get_user_email(user) if (user := self.session.user) else self.guest_email

    @property
    def is_page_on_site(self) -> bool:
        """True if `page_url`, which the visitor's browser has reported, is safe to link to."""
        return url_has_allowed_host_and_scheme(self.page_url, {self.session.host})


class CaseNote(models.Model):
    """Text for staff only. It is not a turn, so no rendering of the log can include it."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="notes")
    author = UserForeignKey(
        settings.AUTH_USER_MODEL, set_null_if_shared, null=True, blank=True, related_name="+"
    )
    text = models.TextField()
    # Written by someone who has an emailed link, but has not proved to be the visitor.
    is_from_email_link = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    objects: ClassVar[PrimaryManager[Self]] = PrimaryManager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()

    def __str__(self) -> str:
        return f"#{self.pk}"


class OutgoingEmail(models.Model):
    """An email about one turn. It is stored with that turn, and composed when it is due."""

    session = models.ForeignKey(AgentSession, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=32)
    turn_number = models.PositiveIntegerField()
    # The time of the next attempt. NULL once the email is sent, unnecessary or abandoned.
    due_at = models.DateTimeField(null=True)
    attempt_count = models.PositiveSmallIntegerField(default=0)
    # Identifies the attempt that may send it.
    claim = models.CharField(max_length=32, blank=True)
    sent_at = models.DateTimeField(null=True)

    objects: ClassVar[PrimaryManager[Self]] = PrimaryManager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()
        indexes = [
            PartialIndex(
                fields=["due_at"], name="dddk_email_due", condition=models.Q(due_at__isnull=False)
            )
        ]

    def __str__(self) -> str:
        return f"#{self.pk}"

    @property
    def has_failed(self) -> bool:
        return self.attempt_count > 0 and self.sent_at is None
