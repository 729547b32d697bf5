"""The WebAgent and the theme tool, which both act in the visitor's browser tab."""

from typing import Literal

from django.conf import settings
from django.utils.translation import gettext_lazy as _

from dddk_django import WebAgent, tool

web_agent = WebAgent(
    sitemap={
        "shop:catalog": "All products. Search with ?q=",
        "shop:product": "One product, with the button that adds it to the cart",
        "shop:cart": "The cart",
        "shop:checkout": "The delivery form, which places the order",
        "shop:orders": "The customer's orders",
        "shop:help": "Help articles. Search with ?q=",
    },
    brand="The site is Slow Pour, a shop for coffee gear.",
    append_system_prompt="Ask for delivery details that you were not given. Never make them up.",
    reading_pace=settings.DEMO_READING_PACE,
    llm_timeout=settings.DEMO_MODEL.timeout,
)


@tool(command=_("Switch theme"), event="theme:set", label=_("Switching the theme"))
def set_theme(mode: Literal["light", "dark", "system"]) -> None:
    """Show the shop in light or dark colours, or follow the device."""
