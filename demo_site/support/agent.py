from django.conf import settings
from django.urls import reverse

from dddk_django import AgentContext, TaskAgent, escalate_to_human
from demo_site.support import orders, refunds, shopping, site

PROMPT = """\
You are the support agent of Slow Pour, a shop for coffee gear. Be warm and brief.
Take every fact from your tools and the help pages. If they do not have it, say so.
For gift ideas, call suggest_gifts.
To recommend other products, call search_catalog, then present_surface with a labelled \
OptionGroup of up to three options such as {"sku": "g1"}.
After a pick, name it and offer to add it to the cart.
When asked to buy, check out or use the page for the customer, hand the task to operate_site.
"""


def build_system_prompt(ctx: AgentContext) -> str:
    if ctx.user.is_authenticated:
        return PROMPT
    return f"{PROMPT}To cancel, return or refund, the customer must sign in at {reverse('login')}."


support = TaskAgent(
    system_prompt=build_system_prompt,
    tools=[
        orders.lookup_order,
        orders.list_orders,
        orders.order_timeline,
        orders.cancel_order,
        orders.return_form,
        refunds.refund_order,
        shopping.search_catalog,
        shopping.suggest_gifts,
        shopping.add_to_cart,
        shopping.view_cart,
        site.web_agent.as_tool(),
        site.set_theme,
        escalate_to_human,
    ],
    knowledge="help",
    allow_present=True,
    max_tool_rounds=6,
    llm_timeout=settings.DEMO_MODEL.timeout,
)
