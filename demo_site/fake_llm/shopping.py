"""Scripts for products, the cart and help articles."""

import re
from typing import Any

from demo_site.fake_llm import general
from demo_site.fake_llm.help_answers import quote_passage
from demo_site.fake_llm.script import (
    Call,
    ScriptContext,
    ScriptFinished,
    Steps,
    ToolFailed,
    request_choice,
    request_input,
)

type Product = dict[str, Any]
BUDGET_PATTERN = r"(?:under|below|less than|up to|at most|budget(?: is| of)?) (?:us)?\$? ?(\d{1,5})"
CHEAP_PRICE_LIMIT = 25
OFFER_QUESTION = "Add the {title} to your cart?"
ADD_OPTION, BUY_OPTION, DECLINE_OPTION = "Add to cart", "Buy it for me", "No, thanks"
PRODUCT_NAME_PATTERN = (
    r"\b(?:buy|purchase|order) (?!it\b|that\b|this\b|for me|(?:my |the )?cart)(.+?) for me"
)


def recommend_gift(context: ScriptContext) -> Steps[str]:
    arguments = {"question": "Which gift would they like?", **_get_price_limit(context)}
    try:
        sku = (yield from request_input(Call("suggest_gifts", arguments)))["value"]
    except ToolFailed:
        return "I have no gift ideas at that price, sorry."
    products = yield Call("search_catalog", {"query": sku})
    return (yield from _offer_product(context, next(p for p in products if p["sku"] == sku)))


def browse_catalog(context: ScriptContext) -> Steps[str]:
    products = yield from _search_catalog(context, "")
    if not products:
        return "I have nothing at that price, sorry."
    return (yield from _recommend_product(context, products, "Would one of these be a good start?"))


def find_product(context: ScriptContext) -> Steps[str]:
    return (
        (yield from _search_and_recommend(context))
        or quote_passage(context)
        or general.FALLBACK_REPLY
    )


def answer_question(context: ScriptContext) -> Steps[str]:
    return (
        quote_passage(context)
        or (yield from _search_and_recommend(context))
        or general.UNANSWERED_REPLY
    )


def add_to_cart(context: ScriptContext) -> Steps[str]:
    product = yield from _resolve_product(context, context.text, "Which one shall I add?")
    return (yield from _add_product(product, int(context.search_text(r"\b(\d{1,4})\b") or 1)))


def buy_product(context: ScriptContext) -> Steps[str]:
    """Buy the product that the message names or refers to; otherwise check out the cart."""
    if query := context.search_text(PRODUCT_NAME_PATTERN):
        product = yield from _resolve_product(context, query, "Which one shall I buy?")
        quantity = re.match(r"\d{1,4}\b", query)
        return (
            yield from _delegate_purchase(context, product, int(quantity[0]) if quantity else 1)
        )
    sku = context.search_text(r"\b(it|that|this)\b") and context.last_sku
    products = (yield from _search_catalog(context, sku)) if sku else []
    matches = (product for product in products if product["sku"] == sku)
    return (yield from _delegate_purchase(context, next(matches, None)))


def _delegate_purchase(
    context: ScriptContext, product: Product | None, quantity: int = 1
) -> Steps[str]:
    items = (yield Call("view_cart", {}))["items"]
    contents = ", ".join(items)
    if product and not product["in_stock"]:
        return f"Sorry, the {product['title']} is out of stock."
    if product and not any(item.endswith(product["title"]) for item in items):
        task = f"Buy {quantity} of “{product['title']}”."
        cart_note = f" The order will also hold what is in your cart: {contents}." if items else ""
    elif items:
        task, cart_note = "Check out the cart.", f" Your cart has {contents}."
    else:
        return "What shall I buy? Name a product, or ask me for a gift idea."
    preface = f"Watch the page. I will ask before I send anything.{cart_note}"
    arguments = {"task": f"{task} The visitor said: {context.original_text}"}
    while True:
        try:
            yield Call("operate_site", arguments, preface)
            break
        except ToolFailed as error:
            # After Stop and Try again, the package has repeated the call, and its result follows.
            if not re.search(r"was interrupted|moved on first", str(error)):
                raise
    return "Tell me if you need anything else."


def _resolve_product(context: ScriptContext, query: str, label: str) -> Steps[Product]:
    products = yield from _search_catalog(
        context, re.sub(r"\b(add|put|cart|basket|\d+)\b", "", query)
    )
    exact_matches = [product for product in products if product["title"].casefold() in query]
    candidates = exact_matches or products
    if not candidates:
        raise ScriptFinished("I could not find that product. What is it called?")
    if len(candidates) == 1:
        return candidates[0]
    return (yield from _select_product(candidates, label))


def accept_offer(context: ScriptContext) -> Steps[str]:
    """Add the product that the previous message offered, whether or not it was declined."""
    previous_question = (
        context.previous_call.arguments.get("question", "") if context.previous_call else ""
    )
    offer = re.fullmatch(re.escape(OFFER_QUESTION).replace(r"\{title\}", "(.+)"), previous_question)
    products = (yield from _search_catalog(context, offer[1])) if offer else []
    if not products:
        return (
            "I have changed nothing. Tell me what you would like, and press its button when I ask."
        )
    return (yield from _add_product(products[0]))


def show_cart(context: ScriptContext) -> Steps[str]:
    cart = yield Call("view_cart", {})
    if not cart["items"]:
        return "Your cart is empty."
    return f"You have {', '.join(cart['items'])}. {_format_total(cart)}"


def _get_price_limit(context: ScriptContext) -> dict[str, int]:
    budget = context.search_text(BUDGET_PATTERN) or (
        context.search_text(r"\b(cheap)") and CHEAP_PRICE_LIMIT
    )
    return {"max_price": int(budget)} if budget else {}


def _search_catalog(context: ScriptContext, query: str) -> Steps[list[Product]]:
    arguments = {"query": query, **_get_price_limit(context)}
    products: list[Product] = yield Call("search_catalog", arguments)
    return products


def _search_and_recommend(context: ScriptContext) -> Steps[str | None]:
    products = yield from _search_catalog(context, re.sub(BUDGET_PATTERN, "", context.text))
    if not products:
        return None
    return (yield from _recommend_product(context, products, "Is this what you are after?"))


def _recommend_product(context: ScriptContext, products: list[Product], label: str) -> Steps[str]:
    return (yield from _offer_product(context, (yield from _select_product(products, label))))


def _offer_product(context: ScriptContext, product: Product) -> Steps[str]:
    preface = "Good choice: the **{title}** is {price}. {summary}.".format(**product)
    choice = yield from request_choice(
        OFFER_QUESTION.format(**product), [ADD_OPTION, BUY_OPTION, DECLINE_OPTION], preface
    )
    if choice == BUY_OPTION:
        return (yield from _delegate_purchase(context, product))
    if choice == DECLINE_OPTION:
        return "No problem. Tell me if you would like to see something else."
    return (yield from _add_product(product))


def _select_product(products: list[Product], label: str) -> Steps[Product]:
    in_stock = {product["sku"]: product for product in products if product["in_stock"]}
    if not in_stock:
        raise ScriptFinished(f"Sorry, the {products[0]['title']} is out of stock.")
    options = [{"sku": sku} for sku in in_stock][:3]
    layout = "row" if len(options) == 3 else "column"
    option_group = {"kind": "OptionGroup", "label": label, "layout": layout, "options": options}
    call = Call("present_surface", {"surface": {"root": option_group}, "placement": "inline"})
    return in_stock[(yield from request_input(call))["value"]]


def _add_product(product: Product, quantity: int = 1) -> Steps[str]:
    try:
        cart = yield Call("add_to_cart", {"sku": product["sku"], "quantity": quantity})
    except ToolFailed as error:
        return f"I could not add that. {error}"
    return f"I added the {cart['added']}. {_format_total(cart)}"


def _format_total(cart: dict[str, Any]) -> str:
    return f"[Your cart]({cart['url']}) comes to {cart['total_with_shipping']} with shipping."
