"""What a `confirm` function's return value means, and the rows that an approval shows."""

import re
from html import unescape
from typing import Annotated, Any

import pytest
from pydantic import Field

from dddk_django import tool
from dddk_django.models import Turn
from dddk_django.testing import Conversation


@pytest.fixture
def start_call(agent_factory, model):
    def start_conversation(called_tool, **arguments):
        model.will_call(called_tool.name, **arguments).will_say("Done.")
        conversation = Conversation(agent_factory(called_tool))
        conversation.say("Go")
        return conversation

    return start_conversation


def get_rows(conversation):
    pairs = re.findall(r"<dt>(.*?)</dt>.*?<bdi>(.*?)</bdi>", conversation.last.html)
    return {unescape(label): unescape(text) for label, text in pairs}


def confirm_large_refund(amount):
    return f"Refund {amount}?" if amount > 100 else False


async def confirm_large_refund_async(amount):
    return confirm_large_refund(amount)


@pytest.mark.parametrize("confirm", [confirm_large_refund, confirm_large_refund_async])
def test_false_runs_the_stored_call_without_approval(start_call, model, confirm):
    @tool(confirm=confirm, label="Refunding", refresh=True)
    def refund_order(amount: int):
        return f"Stored calls: {len(Turn.objects.filter(kind='assistant').last().typed_data.calls)}"

    assert start_call(refund_order, amount=20).last.text == "Done."
    assert model.results == ["Stored calls: 1"]
    data = Turn.objects.get(kind="tool").typed_data
    assert (data.label, data.effect.module) == ("Refunding", "refresh")

    conversation = start_call(refund_order, amount=200)
    assert conversation.last.wait.text == "Refund 200?"
    assert conversation.approve().text == "Done."


@pytest.mark.parametrize("confirmation", [None, True, "", " ", 0])
def test_other_values_show_the_default_summary(start_call, confirmation):
    refund_order = tool(lambda: "Refunded.", name="refund_order", confirm=lambda: confirmation)
    assert start_call(refund_order).last.wait.text == "Refund order"


def test_rows_have_readable_labels(start_call):
    @tool(confirm=True)
    def ship_order(
        id: str,
        code: Annotated[str, Field(title="Voucher")],
        tracking_url: str,
        price: int,
        items: list[dict[str, Any]],
    ):
        """Ship an order.

        Args:
            id: The order number, such as 12345.
            price: In US dollars.
        """

    arguments = {"id": "7", "code": "A", "tracking_url": "/t", "price": 5, "items": [{"sku": "g1"}]}
    assert get_rows(start_call(ship_order, **arguments)) == {
        "Order number": "7",
        "Voucher": "A",
        "Tracking URL": "/t",
        "Price": "5",
        "Items 1 › sku": "g1",
    }


@pytest.mark.parametrize(
    ("confirm", "note", "expected_labels"),
    [
        (lambda amount: f"Refund #{amount}?", "Late", ["Note"]),
        (lambda amount: f"退款{amount}元？", "Late", ["Note"]),
        (lambda amount, note: f"Refund {amount} ({note})?", "Late", []),
        (lambda amount: f"Refund -{amount}, {amount}.50 or 1{amount}?", "Late", ["Amount", "Note"]),
        (lambda amount, note: f"Refund ({note})?", "20 days", ["Amount"]),
        (lambda: "Refund within 20 days?", "Late", ["Amount", "Note"]),
        ("Refund within 20 days?", "Late", ["Amount", "Note"]),
    ],
)
def test_row_is_omitted_only_if_the_summary_shows_its_value(
    start_call, confirm, note, expected_labels
):
    @tool(confirm=confirm)
    def refund_order(amount: int, note: str): ...

    assert list(get_rows(start_call(refund_order, amount=20, note=note))) == expected_labels


def test_arguments_that_cannot_be_shown_completely_are_rejected(start_call, model):
    @tool(confirm=True)
    def save_note(note: str):
        raise AssertionError

    assert start_call(save_note, note="x" * 30_000).last.wait is None
    assert "cannot be approved" in model.results[0]
