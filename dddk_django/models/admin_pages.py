"""A proxy model for each custom admin page, because the admin's index lists only models."""

from django.utils.translation import gettext_lazy as _

from dddk_django.models.cases import Case
from dddk_django.models.intents import IntentEvent
from dddk_django.models.sessions import AgentSession


class Dashboard(IntentEvent):
    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name = verbose_name_plural = _("dashboard")


class Inbox(AgentSession):
    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name = verbose_name_plural = _("inbox")


class ReplyReview(IntentEvent):
    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name = verbose_name_plural = _("review queue")


class FirstReply(Case):
    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name = verbose_name_plural = _("first staff replies")
