"""Route a message to the first script whose pattern matches whole words in it."""

import re

from demo_site.fake_llm import general, orders, page_commands, refunds, shopping
from demo_site.fake_llm.script import DEFERRED_FORM_TEXT, FILE_ONLY_TEXT, Script, ScriptContext

RULES: list[tuple[str, Script]] = [
    (
        r"^(yes|yeah|yep|sure|ok|okay|go ahead)(\W+please)?\W*$|^add (it|that|this)",
        shopping.accept_offer,
    ),
    (
        r"^(no|nope|not now|never ?mind|forget it|cancel|stop)(\W+thanks?( you)?)?\W*$",
        general.acknowledge_dismissal,
    ),
    (r"^(hi|hello|hey|good \w+ing|help)( there| me)?\W*$|what can you do", general.greet_visitor),
    (r"^(thanks|thank you|cheers|bye|goodbye)( \w+){0,2}\W*$", general.acknowledge_thanks),
    (
        r"(who|what) are you|are you (an? )?(ai|bot|robot|real|human|person)",
        general.describe_provider,
    ),
    (
        r"polic(y|ies)|how do (returns|refunds) work|how long (does|do|is)(?!.*\d)"
        r"|^(can|may) i (still )?(return|exchange) (an? )?(opened|used|unopened|gifts?|beans)",
        shopping.answer_question,
    ),
    (page_commands.PATTERN, page_commands.delegate_command),
    (r"cancel\w*", orders.cancel_order),
    (
        r"(dark|light|system) (mode|theme|colou?rs)|^(go |switch to )?(dark|light)\W*$",
        general.switch_theme,
    ),
    (
        r"^(?!.*\b(don.?t|not|never)\b.*\b(buy|order|check))(?!how|why|what|where)"
        r"(.*\b(buy|purchase|order|do it|check ?out)\b.* for me"
        r"|.*\b(buy|purchase) (it|that|this)|(please )?order (it|that|this)|.*\bcheck me out"
        r"|.*\bplace (my|the) order)",
        shopping.buy_product,
    ),
    (r"^(?!.*\breturn).*\b(refund\w*|money back)", refunds.request_refund),
    (r"return\w*|send (\w+ ){0,3}back|damaged|cracked|(arrived|came) broken", orders.start_return),
    (r"timeline|tracking|progress", orders.show_timeline),
    (
        r"(talk|speak|chat) (to|with)|human|real person|operator|representative",
        general.escalate_conversation,
    ),
    (r"orders|order history", orders.list_orders),
    (
        r"(my|the|an|that|last|latest|track) (order|parcel|package|delivery)|order status"
        r"|order\W*(no\W*|number\W*)?(\d{3,}|\d+\W*$)|(?<![$\d])\d{5,}|^order\W*$",
        orders.report_status,
    ),
    (r"add|put .* (cart|basket)", shopping.add_to_cart),
    (r"cart|basket|check ?out", shopping.show_cart),
    (r"gifts?|presents?|birthday|christmas", shopping.recommend_gift),
    (r"person|staff|agent|customer service", general.escalate_conversation),
    (r"ship\w*|deliver\w*|pay\w*|warranty|broken|faulty|tastes?", shopping.answer_question),
    (
        r"^what do you (sell|have)\W*$|^(show me )?(your |the )?(products|catalog)",
        shopping.browse_catalog,
    ),
    (r"(some|any)thing( (cheap|under|below|good)|\W*$)", shopping.browse_catalog),
    (r"do you (have|sell|stock)|how much (is|are|does|for)|what is an?", shopping.find_product),
    (r"^(how|why|when|what|can i|do you|is there)", shopping.answer_question),
]


def select_script(context: ScriptContext) -> Script:
    if context.text == DEFERRED_FORM_TEXT:
        return orders.confirm_deferred_return
    if context.text == FILE_ONLY_TEXT:
        return general.acknowledge_file
    matches = (script for pattern, script in RULES if _matches_whole_words(context.text, pattern))
    return next(matches, shopping.find_product)


def _matches_whole_words(text: str, pattern: str) -> bool:
    return bool(re.search(rf"(?<!\w)({pattern})(?!\w)", text))
