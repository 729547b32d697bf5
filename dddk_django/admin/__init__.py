from dddk_django.admin.badge import install_badge
from dddk_django.admin.dashboard.views import DashboardAdmin
from dddk_django.admin.first_replies import FirstReplyAdmin
from dddk_django.admin.inbox import InboxAdmin
from dddk_django.admin.knowledge import KnowledgeAnswerAdmin
from dddk_django.admin.records import IntentEventAdmin, TurnAdmin
from dddk_django.admin.reviews import ReplyReviewAdmin
from dddk_django.admin.sessions import AgentSessionAdmin
from dddk_django.admin.site_access import restrict_to_sites

__all__ = [
    "AgentSessionAdmin",
    "DashboardAdmin",
    "FirstReplyAdmin",
    "InboxAdmin",
    "IntentEventAdmin",
    "KnowledgeAnswerAdmin",
    "ReplyReviewAdmin",
    "TurnAdmin",
    "restrict_to_sites",
]

install_badge()
