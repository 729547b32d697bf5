"""The agents and tools that the stored turns name.

An open approval stores its handler's module and name, so this module's path and its tool names
are part of the fixture.
"""

from django import forms

from dddk_django import (
    AgentContext,
    Surface,
    TaskAgent,
    ToolError,
    WebAgent,
    escalate_to_human,
    present_form,
    tool,
)

SETTINGS = {
    "SECRET_KEY": "upgrade-tests-only",
    "DDDK": {
        "LLM": {
            "default": {
                "BACKEND": "dddk_django.testing.ScriptedModel",
                "PRICES": {"INPUT": "100", "OUTPUT": "500"},
            }
        },
        "AGENTS": {
            "support": "tests.upgrade.agents.support_agent",
            "web": "tests.upgrade.agents.web_agent",
        },
        "LIMITS": {"MESSAGES_PER_MINUTE": 1_000},
    },
}

side_effects = []


@tool(label="Looking up the order", command="Look up an order")
def get_order(number: str) -> dict:
    """Return the status of an order."""
    if number != "1001":
        raise ToolError(f"Order {number} does not exist.")
    return {"number": number, "status": "shipped"}


@tool(login_required=True, confirm=True)
def cancel_order(ctx: AgentContext, number: str) -> str:
    """Cancel an order."""
    side_effects.append(("cancel_order", ctx.user.get_username(), number))
    return f"Order {number} is cancelled."


@tool
def show_balance() -> Surface:
    """Show the loyalty balance."""
    return Surface(root={"kind": "Text", "text": "Balance: 250 points"})


@tool(event="theme:set")
def set_theme(mode: str) -> str:
    """Set the page's colour scheme."""
    return f"The theme is {mode}."


class CallbackForm(forms.Form):
    """Request a callback."""

    phone = forms.CharField()


def book_callback(ctx, form):
    side_effects.append(("book_callback", form.cleaned_data["phone"]))
    return f"We will call {form.cleaned_data['phone']}."


web_agent = WebAgent(sitemap={"/": "Home"})
support_agent = TaskAgent(
    system_prompt="Help the shop's customers.",
    tools=[
        get_order,
        cancel_order,
        show_balance,
        set_theme,
        escalate_to_human,
        present_form(CallbackForm, book_callback),
        web_agent.as_tool(),
    ],
    allow_present=True,
    pieces=["Group", "TextField", "ChoiceList"],
    max_tool_rounds=8,
)
