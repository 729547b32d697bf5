"""The state of a tool call that staff must approve. Its WAIT turn holds the arguments."""

from typing import ClassVar, Self

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from dddk_django.models.routing import PrimaryManager
from dddk_django.models.sessions import AgentSession
from dddk_django.models.turns import Wait


class StaffApproval(models.Model):
    """`status` changes only by a conditional UPDATE, so one decision and one execution win."""

    class Status(models.TextChoices):
        WAITING = "waiting", _("Waiting for approval")
        DEFERRED = "deferred", _("Approved, not run yet")
        RUNNING = "running", _("Approved, running")
        SUCCEEDED = "succeeded", _("Approved and done")
        FAILED = "failed", _("Approved, but failed")
        UNKNOWN = "unknown", _("Approved, outcome unknown")
        DECLINED = "declined", _("Declined by staff")

    DECIDABLE_STATUSES = (Status.WAITING, Status.DEFERRED)
    OPEN_STATUSES = (*DECIDABLE_STATUSES, Status.RUNNING)

    session = models.ForeignKey(
        AgentSession, models.CASCADE, related_name="staff_approvals", db_index=False
    )
    turn_number = models.PositiveIntegerField()
    permission = models.CharField(max_length=255)
    # A hash of the tool and its arguments, which detects a repeated request.
    call_digest = models.CharField(max_length=64)
    status = models.CharField(max_length=16, choices=Status, default=Status.WAITING)
    requested_at = models.DateTimeField(default=timezone.now)
    status_changed_at = models.DateTimeField(default=timezone.now)
    # Not a foreign key, so that the record outlives the account.
    approver_id = models.CharField(max_length=255, blank=True)
    approver_name = models.CharField(max_length=255, blank=True)
    decided_at = models.DateTimeField(null=True, blank=True)
    # The tool's result, or the reason for declining.
    outcome = models.TextField(blank=True)

    objects: ClassVar[PrimaryManager[Self]] = PrimaryManager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()
        verbose_name = _("staff approval")
        verbose_name_plural = _("staff approvals")
        constraints = [
            models.UniqueConstraint(fields=["session", "turn_number"], name="dddk_approval_turn")
        ]
        indexes = [
            models.Index(fields=["status", "status_changed_at"], name="dddk_approval_status")
        ]

    def __str__(self) -> str:
        return f"#{self.pk}"

    def load_wait(self) -> Wait:
        return Wait.objects.get(session=self.session_id, number=self.turn_number)
