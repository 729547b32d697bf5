import time

from django.conf import settings
from django.urls import reverse

from dddk_django import AgentContext, TaskAgent, tool
from tests.production.host.models import Member


@tool(confirm=True)
def charge(ctx: AgentContext, seconds: float = 0.2) -> str:
    """Charge the visitor's card."""
    # A file, so that calls are recorded during a database outage.
    with open(settings.CHARGE_LOG_PATH, "a") as charge_log:
        charge_log.write(f"{ctx.agent_session.pk}/{ctx.call_id}\n")
    time.sleep(seconds)
    return "Charged."


@tool
def look(ctx: AgentContext) -> str:
    """Query the database, and reverse a URL."""
    return f"{Member.objects.exists()} at {reverse('home')}"


support = TaskAgent(
    system_prompt="Help.",
    tools=[charge, look],
    allow_present=True,
    llm_timeout=settings.LLM_TIMEOUT,
)
