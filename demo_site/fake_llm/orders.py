"""Scripts for order status, tracking, cancellation and returns."""

from typing import Any

from django.urls import reverse

from demo_site.fake_llm.script import (
    Call,
    ScriptContext,
    ScriptFinished,
    Steps,
    ToolFailed,
    request_choice,
    request_input,
)

type Order = dict[str, Any]
UNSHIPPED_STATUSES = ("placed", "packed")
STATUS_PHRASES = frozendict(placed="is being prepared", packed="is packed", shipped="has shipped")


def report_status(context: ScriptContext) -> Steps[str]:
    order = yield from resolve_order(context)
    status_phrase = STATUS_PHRASES.get(order["status"], f"was {order['status']}")
    arrival = f" and should arrive by **{order['expected']}**" if order["expected"] else ""
    return (
        f"{_format_order_link(order)} {status_phrase}{arrival}. Items: {', '.join(order['items'])}."
    )


def list_orders(context: ScriptContext) -> Steps[str]:
    orders = yield from _fetch_own_orders(context)
    rows = (
        f"- {_format_order_link(order)}: {order['status']}, {order['total']}" for order in orders
    )
    return "Here are your latest orders:\n\n" + "\n".join(rows)


def show_timeline(context: ScriptContext) -> Steps[str]:
    order = yield from resolve_order(context)
    yield Call("order_timeline", {"id": str(order["id"])})
    return f"That is the journey of order #{order['id']} so far."


def cancel_order(context: ScriptContext) -> Steps[str]:
    if "cancel_order" not in context.tool_names:
        return f"Please {format_sign_in_link()} first, and then I can cancel an order of yours."
    order = yield from resolve_order(context, preferred_statuses=UNSHIPPED_STATUSES)
    if order["status"] not in UNSHIPPED_STATUSES:
        return f"{_format_order_link(order)} is already {order['status']}, so I cannot cancel it."
    result = yield Call("cancel_order", {"id": str(order["id"])})
    if isinstance(result, dict) and result.get("status") == "cancelled":
        return f"{_format_order_link(order)} is cancelled."
    return f"All right, I have left order #{order['id']} as it is."


def start_return(context: ScriptContext) -> Steps[str]:
    if "return_form" not in context.tool_names:
        return f"Please {format_sign_in_link()} first, and then I can start a return."
    orders = yield from _fetch_own_orders(context)
    if not any(order["returnable"] for order in orders):
        return "You have nothing to return: an item must be delivered first, and goes back once."
    initial_values = (
        {"reason": "damaged"} if context.search_text(r"(damaged|broken|cracked)") else {}
    )
    call = Call("return_form", initial_values, "Of course. What is going back?")
    return (yield from _request_return(call))


def confirm_deferred_return(context: ScriptContext) -> Steps[str]:
    """The form's call and its result are already in the history, so this only reports them."""
    return _request_return(Call("return_form", {}))


def _request_return(call: Call) -> Steps[str]:
    result = yield from request_input(call)
    return (
        f"Your return of the {result['item']} is booked, with reference **{result['reference']}**."
    ) + (" Your photo is attached to it." if result["has_photo"] else "")


def resolve_order(context: ScriptContext, preferred_statuses: tuple[str, ...] = ()) -> Steps[Order]:
    """Return the order that the message names, the previous call used, or the visitor selects."""
    number = context.search_text(r"(\d{3,})") or context.search_text(r"order\W*(\d+)")
    if not number and not context.search_text(r"\b(my)\b") and (previous := context.previous_call):
        number = previous.arguments.get("id")
    if number:
        try:
            order: Order = yield Call("lookup_order", {"id": number})
        except ToolFailed:
            hint = (
                ""
                if "cancel_order" in context.tool_names
                else f" If it is yours, {format_sign_in_link()} first."
            )
            raise ScriptFinished(f"I cannot find an order #{number} of yours.{hint}") from None
        return order
    orders = yield from _fetch_own_orders(context)
    candidates = [order for order in orders if order["status"] in preferred_statuses] or orders
    if len(candidates) == 1 or context.search_text(r"\b(last|latest)\b"):
        return candidates[0]
    orders_by_label = {f"#{order['id']}": order for order in candidates}
    return orders_by_label[
        (yield from request_choice("Which order do you mean?", list(orders_by_label)))
    ]


def _fetch_own_orders(context: ScriptContext) -> Steps[list[Order]]:
    orders: list[Order] = yield Call("list_orders", {})
    if orders:
        return orders
    if "cancel_order" in context.tool_names:
        raise ScriptFinished("You have no orders yet.")
    raise ScriptFinished(
        f"I see no orders of yours. Give me an order number, or {format_sign_in_link()}."
    )


def _format_order_link(order: Order) -> str:
    return f"[Order #{order['id']}]({order['url']})"


def format_sign_in_link() -> str:
    return f"[sign in]({reverse('login')})"
