from django.contrib.auth import get_user_model
from django.contrib.auth.models import AnonymousUser

from dddk_django import AgentContext, TaskAgent, escalate_to_human, tool
from tests.site.models import Order


def single_sign_on_middleware(get_response):
    """Identify the user by a cookie that the identity provider has signed for this tenant."""

    def middleware(request):
        username = request.get_signed_cookie("sso", None, salt=request.tenant.schema_name)
        if username:
            users = get_user_model().objects.filter(username=username, is_active=True)
            request.user = users.first() or AnonymousUser()
        return get_response(request)

    return middleware


@tool(login_required=True)
def list_orders(ctx: AgentContext) -> list[str]:
    """The numbers of the customer's orders."""
    return list(Order.objects.filter(customer=ctx.user).values_list("number", flat=True))


def build_prompt(ctx: AgentContext) -> str:
    return f"You help the customers of {ctx.request.tenant.schema_name}."


support = TaskAgent(system_prompt=build_prompt, tools=[list_orders, escalate_to_human])
