import pytest

from dddk_django.llm import ModelRequest, UserMessage
from demo_site.fake_llm import general, orders, refunds, shopping
from demo_site.fake_llm.rules import select_script
from demo_site.fake_llm.script import ScriptContext

MESSAGES_BY_SCRIPT = {
    orders.report_status: [
        "Where is order #12345?",
        "12345",
        "where's my parcel",
        "track my order",
    ],
    orders.list_orders: ["Show my orders", "order history"],
    orders.show_timeline: ["timeline for 12345", "tracking please"],
    orders.cancel_order: ["Cancel my order", "please cancel 12346"],
    orders.start_return: [
        "return an item",
        "return it for a refund",
        "can I send it back?",
        "my mug arrived broken",
    ],
    refunds.request_refund: ["I want a refund", "refund $10 of order 12340", "my money back"],
    shopping.recommend_gift: ["a gift for a person who loves coffee", "I want to order a present"],
    shopping.find_product: [
        "What grinders do you have?",
        "how much is the moka pot",
        "I'd like to order beans",
        "don't buy it for me",
        "a dark roast",
    ],
    shopping.answer_question: [
        "what's your return policy?",
        "do you ship abroad",
        "how do I descale",
    ],
    shopping.browse_catalog: ["what do you sell?", "something under $20", "recommend something"],
    shopping.add_to_cart: ["add a mug", "put the kettle in my basket"],
    shopping.buy_product: [
        "buy it for me",
        "Can you order a mug for me?",
        "do it for me",
        "check out for me",
        "place my order",
    ],
    general.switch_theme: ["switch to dark mode", "light theme please", "go dark"],
    shopping.accept_offer: ["yes", "Sure!", "add it to my cart"],
    general.escalate_conversation: ["Let me talk to a person", "human", "I need a person"],
    general.acknowledge_dismissal: ["no thanks", "Never mind.", "cancel"],
    general.greet_visitor: ["Hi!", "good morning", "what can you do?"],
    general.describe_provider: ["are you a real person?", "Who are you"],
}


@pytest.mark.parametrize(
    ("text", "script"),
    [(text, script) for script, texts in MESSAGES_BY_SCRIPT.items() for text in texts],
)
def test_routing_ignores_case_whitespace_and_notes(text, script):
    with_note = f'[Note: the site showed the visitor {{"text": "Cancel orders"}}]\n\n{text}'
    for variant in (text, text.upper(), f"  {text.replace(' ', '  ')}\n", with_note):
        assert (
            select_script(ScriptContext.from_request(ModelRequest("", [UserMessage(variant)])))
            is script
        )
