"""Answer WebAgent requests: choose the actions that buy a product from each page snapshot."""

import json
import re
from dataclasses import dataclass
from typing import Any, Self

from django.urls import reverse
from django.utils.http import urlencode

from dddk_django.llm import AssistantMessage, ModelRequest
from demo_site.fake_llm import delivery_details, page_commands
from demo_site.fake_llm.script import Call
from demo_site.fake_llm.snapshot import STRING_PATTERN, Element, PageSnapshot

TURN_TOOL_NAME = "agent_turn"
ADD_TO_CART_STATES = ("", "searching", "opening", "adding", "confirming")
CANCELLED_PATTERN = (
    r'"approved":false|"cancelled":true|"answer":"\W*(stop|cancel|never ?mind|forget it)\b'
)
STALE_PAGE_PATTERN = r"earlier state of the page|approval has lapsed"
NO_SNAPSHOT_REPLY = "I cannot see the page, so I cannot do that for you."
type Action = dict[str, Any]


@dataclass(frozen=True)
class TurnState:
    """The inputs of one WebAgent turn."""

    page: PageSnapshot
    task: str
    memory: str
    previous_results: str
    """The results of the previous turn's actions."""

    @classmethod
    def from_request(cls, request: ModelRequest) -> Self | None:
        *history, last_message = request.messages
        previous_results, _, prompt = last_message.text.partition(
            "This task has been handed to you"
        )
        if not (page := PageSnapshot.parse_message(prompt)):
            return None
        previous_calls = [
            message.calls[0]
            for message in history
            if isinstance(message, AssistantMessage) and message.calls
        ]
        memories = [json.loads(call.arguments)["memory"] for call in previous_calls] or [""]
        memory = next(filter(None, reversed(memories)), "")
        # The page was reloaded or the task was resumed, so restart the current step.
        if memory != memories[-1] or re.search(STALE_PAGE_PATTERN, previous_results):
            memory, previous_results = "" if memory in ADD_TO_CART_STATES else "checking out", ""
        return cls(page, prompt.partition("\n")[0], memory, previous_results)


def plan_turn(request: ModelRequest) -> Call:
    state = TurnState.from_request(request)
    step = _choose_next_step(state) if state else NO_SNAPSHOT_REPLY
    if isinstance(step, Call):
        return step
    # Narrate the final reply, so that it is visible while the chat panel is closed.
    return _build_turn("", _build_narration(step), {"task_finish": True})


def _choose_next_step(state: TurnState) -> Call | str:
    page = state.page
    if re.search(CANCELLED_PATTERN, state.previous_results, re.IGNORECASE):
        return "All right, I have stopped there and ordered nothing. The page is yours."
    if action := page_commands.build_action(state.task):
        if '"error"' in state.previous_results:
            return "I could not do that on this page."
        return _build_turn("", action, _build_narration("There you are."), {"task_finish": True})
    order_number = page.search_text(r"Order (#\d+) is placed")
    if state.memory == "ordering" and re.fullmatch(r"/orders/\d+/", page.path):
        order_number = f"#{page.path.split('/')[2]}"  # A reload removes the page's message.
    if order_number and state.memory not in ADD_TO_CART_STATES:
        return f"Order {order_number} is placed, for {_get_total(page)}."
    purchase = re.search(r"Buy (\d+) of “(.+?)”", state.task)
    if purchase and state.memory in ADD_TO_CART_STATES:
        quantity, title = purchase.groups()
        if page.path != reverse("shop:cart") or not page.find_element("link", title):
            return _add_to_cart(state, title, quantity)
    if submit_button := page.find_element("button", "Place order"):
        return _check_out(state, submit_button)
    if checkout_link := page.find_element("link", "Go to checkout"):
        return _build_turn(
            "checking out",
            _build_narration("On to the checkout.", checkout_link),
            _build_click(checkout_link),
        )
    if state.memory:
        return "This is not the page I expected, so I have stopped. Ask again and I will go on."
    return _build_turn(
        "checking out",
        _build_narration("Opening your cart."),
        _build_navigation(reverse("shop:cart")),
    )


def _add_to_cart(state: TurnState, title: str, quantity: str) -> Call | str:
    page = state.page
    button = page.find_element("button", "Add to cart")
    quantity_input = page.find_element("textbox", "Quantity")
    if state.memory in ("adding", "confirming"):
        if "was reloaded" in state.previous_results:
            return _build_turn("confirming", _build_navigation(reverse("shop:cart")))
        # A product page rendered before the visitor had a cookie leads to a confirmation page.
        if button and state.memory == "adding" and '"error"' not in state.previous_results:
            return _build_turn("confirming", _build_click(button))
        return f"I could not add the {title}, so I have stopped. The page may say why."
    if button and quantity_input and f"\n# {title}\n" in page.text:
        fill_actions = (
            [] if quantity_input.value == quantity else [_build_fill(quantity_input, quantity)]
        )
        return _build_turn(
            "adding",
            _build_narration("Adding it to your cart.", button),
            *fill_actions,
            _build_click(button),
        )
    if state.memory != "opening" and (link := page.find_element("link", title)):
        return _build_turn(
            "opening", _build_narration(f"Here is the {title}.", link), _build_click(link)
        )
    if state.memory:
        return f"I see no way to buy the {title} on this page, so I have stopped."
    search_url = f"{reverse('shop:catalog')}?{urlencode({'q': title})}"
    return _build_turn(
        "searching", _build_narration(f"Looking for the {title}."), _build_navigation(search_url)
    )


def _check_out(state: TurnState, submit_button: Element) -> Call | str:
    fields = [
        field
        for field in state.page.elements
        if field.role == "textbox" and "required" in field.states
    ]
    if '"error"' in state.previous_results:
        invalid_fields = [
            field
            for field in fields
            if "invalid" in field.states or f"{field.name}: " in state.previous_results
        ]
        if not invalid_fields:
            return "That did not go through, so I have stopped. Please check the page."
        return _ask_for_fields(invalid_fields[:1], "The shop did not accept that. ")
    task_details = delivery_details.parse_labelled_values(state.task)
    values = {
        field.name: task_details[field.name]
        for field in fields
        if not field.value and field.name in task_details
    }
    if answer := re.search(rf'ask_user: {{"answer":({STRING_PATTERN})', state.previous_results):
        asked_labels = state.memory.removeprefix("asking: ").split(", ")
        values |= delivery_details.parse_answer(asked_labels, json.loads(answer[1]))
    actions = [_build_fill(field, values[field.name]) for field in fields if field.name in values]
    wrap_checkbox = next(
        (element for element in state.page.elements if "unchecked" in element.states), None
    )
    if wrap_checkbox and delivery_details.requests_gift_wrap(state.task):
        actions.append(_build_click(wrap_checkbox))
    if missing_fields := [field for field in fields if not (field.value or field.name in values)]:
        # After an incomplete answer, ask for one field at a time.
        return _ask_for_fields(
            missing_fields[:1] if answer else missing_fields, preceding_actions=actions
        )
    narration = _build_narration(f"Your order comes to {_get_total(state.page)}.", submit_button)
    return _build_turn("ordering", *actions, narration, _build_click(submit_button))


def _ask_for_fields(
    fields: list[Element], preface: str = "", preceding_actions: list[Action] | None = None
) -> Call:
    names = ", ".join(field.name for field in fields)
    hint = " Put commas between them." if len(fields) > 1 else ""
    ask_action = {"tool": "ask_user", "args": {"question": f"{preface}Your {names.lower()}?{hint}"}}
    return _build_turn(f"asking: {names}", *preceding_actions or [], ask_action)


def _get_total(page: PageSnapshot) -> str:
    return page.search_text(r"^Total\s+(\S+)")


def _build_turn(memory: str, *actions: Action) -> Call:
    todos = ["place the order"] if memory else []
    return Call(TURN_TOOL_NAME, {"memory": memory, "todos_remaining": todos, "actions": actions})


def _build_narration(text: str, target: Element | None = None) -> Action:
    return {"narrate": text, "about": target and target.index}


def _build_click(element: Element) -> Action:
    return {"tool": "click", "args": {"element": element.index}}


def _build_fill(element: Element, value: str) -> Action:
    return {"tool": "fill_input", "args": {"element": element.index, "value": value}}


def _build_navigation(path: str) -> Action:
    return {"tool": "navigate", "args": {"path": path}}
