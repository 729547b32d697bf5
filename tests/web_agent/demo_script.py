"""Agents and a scripted model that buy a gift in the demo shop."""

from dddk_django import TaskAgent, WebAgent
from tests.web_agent.scripted_model import (
    FINISH_TASK,
    PageAwareModel,
    build_action,
    build_narration,
)

web_agent = WebAgent(
    sitemap={"shop:cart_add": "Add ?sku= to the cart", "shop:checkout": "Checkout"},
    allow_present=True,
    reading_pace=200,
)
support_agent = TaskAgent(system_prompt="Help.", tools=[web_agent.as_tool()])

CHECKOUT_VALUES = {
    "Full name": "Test customer",
    "Email": "test@example.com",
    "Street address": "2 Example Street",
    "City": "Example City",
    "Postal code": "11111",
}


class PurchaseModel(PageAwareModel):
    def stream(self, request):
        last_message = request.messages[-1].text
        if not self._reply_factories:
            self._queue_purchase_replies(last_message)
        return super().stream(request)

    def _queue_purchase_replies(self, last_message):
        if last_message.startswith("Your order"):
            return self.queue_reply("will_say", f"Delegate result: {last_message}")
        if "check out" not in last_message:
            gifts = {
                "kind": "OptionGroup",
                "options": [{"sku": f"g{index}"} for index in (1, 2, 3)],
            }
            self.queue_reply("will_call", "operate_site", task="Find a gift")
            self.queue_turn(
                build_action("present_surface", surface={"root": gifts}, placement="modal")
            )
            self.queue_turn(
                build_narration("Adding the burr grinder to your cart now."),
                build_action("navigate", path="/cart/add?sku=g2"),
                FINISH_TASK,
            )
            return self.queue_reply("will_say", "Shall I check out?")
        self.queue_reply("will_call", "operate_site", task="Buy it")
        self.queue_turn(build_action("click", 'button "Add to cart"'))
        self.queue_turn(
            build_narration("On to the checkout.", "Go to checkout"),
            build_action("click", "Go to checkout"),
        )
        self.queue_turn(
            build_narration("I will fill in your details."),
            *(
                build_action("fill_input", f'"{label}', value=value)
                for label, value in CHECKOUT_VALUES.items()
            ),
            build_action("click", "checkbox"),
            build_action("click", "Place order"),
        )
        return self.queue_turn(build_narration("Your order is placed."), FINISH_TASK)
