"""Scripts that request a refund, and report the decision of staff."""

import json
import re

from dddk_django.llm import ModelRequest, UserMessage
from demo_site.fake_llm.orders import format_sign_in_link, resolve_order
from demo_site.fake_llm.script import Call, ScriptContext, Steps, ToolFailed, get_user_text

_AMOUNT = r"\$ ?(\d+(?:\.\d\d?)?)"


def request_refund(context: ScriptContext) -> Steps[str]:
    if "refund_order" not in context.tool_names:
        return f"Please {format_sign_in_link()} first, and then I can ask for a refund."
    order = yield from resolve_order(context, preferred_statuses=("delivered",))
    amount = context.search_text(_AMOUNT) or _parse_total(order["total"])
    try:
        yield Call("refund_order", {"id": str(order["id"]), "amount": amount})
    except ToolFailed as error:
        is_invalid = str(error).startswith("Invalid arguments")
        return "That is not an amount that I can refund." if is_invalid else str(error)
    return "Our team has your request."


def _parse_total(text: str) -> str:
    """Return a localized amount, such as US$1.045,50, as a plain number."""
    digits = re.sub(r"\D", "", text)
    return f"{digits[:-2]}.{digits[-2:]}" if re.search(r"[.,]\d\d$", text) else digits


def report_decision(request: ModelRequest) -> str | None:
    """Return the reply to a note about a staff decision, if the visitor has written nothing."""
    message = request.messages[-1]
    if not isinstance(message, UserMessage) or get_user_text(message):
        return None
    if not (notes := re.findall(r"(?m)^\[Note: staff [^{]*(\{.*\})\]$", message.text)):
        return None
    if '"reference"' in (result := json.loads(notes[-1]).get("result", "")):
        refund = json.loads(result)
        return f"Good news: {refund['refunded']} is on its way, as **{refund['reference']}**."
    return "I am sorry about that. You can ask for a person if you would like to discuss it."
