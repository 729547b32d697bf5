# The first import only registers its models.
from dddk_django.models import admin_pages, buffers, knowledge, lexicon, quotas, rollups  # noqa: F401
from dddk_django.models.attachments import Attachment
from dddk_django.models.cases import Case, CaseNote
from dddk_django.models.intents import Intent, IntentEvent
from dddk_django.models.owners import Owner, visitor_id
from dddk_django.models.sessions import AgentSession
from dddk_django.models.staff_approvals import StaffApproval
from dddk_django.models.turns import Notice, Turn, Wait

__all__ = [
    "AgentSession",
    "Attachment",
    "Case",
    "CaseNote",
    "Intent",
    "IntentEvent",
    "Notice",
    "Owner",
    "StaffApproval",
    "Turn",
    "Wait",
    "visitor_id",
]
