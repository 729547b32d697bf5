"""The numbered, append-only log of a session."""

from datetime import datetime
from typing import Any, ClassVar, Self

from asgiref.sync import sync_to_async
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from dddk_django.models import turn_data
from dddk_django.models.routing import PrimaryManager
from dddk_django.models.turn_data import ApprovalWaitData, NoticeData, TurnData, WaitData
lazy from dddk_django.support.staff_approvals import approve_wait, decline_wait


class Notice(models.TextChoices):
    """An event in a conversation. The label is shown to the visitor."""

    STOPPED = "stopped", _("You stopped this reply.")
    FAILED = "failed", _("Sorry, something went wrong and I could not finish that reply.")
    INTERRUPTED = "interrupted", _("This reply was interrupted.")
    ESCALATED = (
        "escalated",
        _("Our team has been notified. Nobody has joined yet; their reply will appear here."),
    )
    JOINED = "joined", _("%(name)s has joined the conversation.")
    LEFT = "left", _("%(name)s has handed you back to the assistant.")
    RESOLVED = "resolved", _("%(name)s has marked this as resolved. Write again to reopen it.")
    NOTIFICATION = "notification", "%(text)s"
    ALREADY_REQUESTED = "already_requested", _("This request is already with our team.")
    APPROVAL_SUCCEEDED = "approval_succeeded", _("Approved by our team, and done: %(request)s")
    APPROVAL_DECLINED = "approval_declined", _("Declined by our team: %(request)s")
    APPROVAL_FAILED = (
        "approval_failed",
        _("Approved by our team, but it could not be carried out: %(request)s"),
    )
    APPROVAL_UNKNOWN = (
        "approval_unknown",
        _("Approved by our team, but we could not confirm that it went through: %(request)s"),
    )
    APPROVAL_DEFERRED = (
        "approval_deferred",
        _("Approved by our team. It will be carried out when you next open this chat: %(request)s"),
    )
    # The prompt for the agent's reply to a staff decision. It is not shown.
    FOLLOW_UP = "follow_up", ""
    USER_BUDGET = (
        "user_budget",
        _("You have reached today's limit for the assistant. Please try again tomorrow."),
    )
    GUEST_BUDGET = (
        "guest_budget",
        _("The assistant has reached today's limit for guests. Please sign in."),
    )


RETRYABLE_NOTICES = frozenset({Notice.STOPPED, Notice.FAILED, Notice.INTERRUPTED})


class Turn(models.Model):
    class Kind(models.TextChoices):
        """`turn_data` defines the `text` and `data` of each kind."""

        USER = "user", _("visitor")
        QUEUED = "queued", _("queued message")
        ASSISTANT = "assistant", _("agent")
        TOOL = "tool", _("tool result")
        STARTED = "started", _("tool started")
        WAIT = "wait", _("question")
        SURFACE = "surface", _("surface")
        ANSWER = "answer", _("answer")
        NOTICE = "notice", _("notice")
        STAFF = "staff", _("staff")
        FEEDBACK = "feedback", _("feedback")
        COMPACTION = "compaction", _("compaction")

    session = models.ForeignKey(
        "AgentSession", models.CASCADE, related_name="turns", db_index=False
    )
    number = models.PositiveIntegerField(_("number"))
    kind = models.CharField(_("kind"), max_length=16, choices=Kind)
    agent = models.CharField(_("agent"), max_length=100, blank=True)
    text = models.TextField(_("text"), blank=True)
    data = models.JSONField(_("data"), default=dict, blank=True)
    # The idempotency key of a browser's message, an answer or a tool's start.
    once = models.CharField(max_length=80, null=True, editable=False)  # noqa: DJ001
    created_at = models.DateTimeField(_("time"), default=timezone.now)

    objects: ClassVar[PrimaryManager[Self]] = PrimaryManager()

    class Meta:
        base_manager_name = "objects"
        verbose_name = _("turn")
        verbose_name_plural = _("turns")
        constraints = [
            models.UniqueConstraint(fields=["session", "number"], name="dddk_turn_number"),
            models.UniqueConstraint(fields=["session", "once"], name="dddk_turn_once"),
        ]

    def __str__(self) -> str:
        return f"{self.number}. {self.get_kind_display()}"

    @property
    def typed_data(self) -> TurnData:
        """`data` as the class for this turn's kind. It is parsed on each access."""
        return turn_data.parse_turn_data(self.kind, self.data)

    def get_data[T: TurnData](self, data_class: type[T]) -> T:
        """Return `typed_data`, where the caller knows that it is a `data_class`."""
        data = self.typed_data
        assert isinstance(data, data_class)
        return data

    @property
    def notice(self) -> str:
        """The message of a NOTICE turn, in the active language."""
        data = self.get_data(NoticeData)
        if data.decision:
            text = str(Notice(data.code).label) % {"request": data.decision.description}
            return f"{text} — {self.text}" if self.text else text
        values = {"name": data.staff_name or _("Our team"), "text": self.text}
        return str(Notice(data.code).label) % values


class WaitManager(PrimaryManager["Wait"]):
    def get_queryset(self) -> models.QuerySet[Wait]:
        return super().get_queryset().filter(kind=Turn.Kind.WAIT)


class Wait(Turn):
    """A question that suspended a run. Any process can store the answer and resume the run."""

    objects: ClassVar[WaitManager] = WaitManager()

    class Meta:
        proxy = True
        default_permissions = ()

    @property
    def typed_data(self) -> WaitData:
        return turn_data.parse_wait_data(self.data)

    @property
    def type(self) -> str:
        """One of "surface", "choice", "approval", "staff_approval", "form" and "page"."""
        return self.typed_data.type

    @property
    def question(self) -> str:
        return self.text

    @property
    def placement(self) -> str:
        return self.typed_data.placement

    @property
    def options(self) -> list[dict[str, str]]:
        """The `value` and `label` of each option."""
        return self.typed_data.options

    @property
    def surface(self) -> dict[str, Any] | None:
        return self.typed_data.surface

    @property
    def tool(self) -> str:
        return self.typed_data.tool_name

    @property
    def arguments(self) -> dict[str, Any]:
        """For an approval, the arguments that the tool will be called with."""
        return data.arguments if isinstance(data := self.typed_data, ApprovalWaitData) else {}

    @property
    def expires_at(self) -> datetime | None:
        return self.session.deadline if self.session.waiting_on == self.number else None

    def approve(self, staff_user: Any) -> str:
        """Run the call that waits for staff, as its visitor, and return what they are told."""
        return approve_wait(self, staff_user)

    def decline(self, staff_user: Any, reason: str = "") -> str:
        """Refuse the call that waits for staff, and return what its visitor is told."""
        return decline_wait(self, staff_user, reason)

    approve.alters_data = decline.alters_data = True  # type: ignore[attr-defined]

    async def aapprove(self, staff_user: Any) -> str:
        return await sync_to_async(self.approve)(staff_user)

    async def adecline(self, staff_user: Any, reason: str = "") -> str:
        return await sync_to_async(self.decline)(staff_user, reason)
