"""Surfaces with nothing to answer, and cards whose rows change while they are shown."""

import json
import secrets
from itertools import count

import pytest
from django.utils import translation

from dddk_django import InvalidAnswer
from dddk_django.models import Turn
from dddk_django.testing import Conversation
from tests.runs.test_waits import GIFT_SURFACE
from tests.site.models import Product
from tests.site.pieces import ProductCard

pytestmark = pytest.mark.database


@pytest.fixture
def conversation(agent_factory, model, products):
    model.otherwise = "Noted."
    return Conversation(agent_factory(allow_present=True))


def show_gifts(conversation, model):
    model.will_call("present_surface", surface=GIFT_SURFACE)
    conversation.say("A gift?")


def set_price(sku, price):
    Product.objects.filter(sku=sku).update(price=price)


def test_presented_card_with_nothing_to_answer_does_not_end_the_run(conversation, model):
    model.will_call("present_surface", surface={"root": {"kind": "MediaCard", "sku": "g2"}})
    assert conversation.say("Show it").text == "Noted."
    assert "Burr grinder" in Turn.objects.get(kind="surface").typed_data.html
    assert conversation.intents("agent_asked") == []


@pytest.mark.parametrize(("method", "answer"), [("pick", "g2"), ("say", "burr grinder")])
def test_pick_counts_only_after_the_current_price_is_shown(conversation, model, method, answer):
    show_gifts(conversation, model)
    for price in (130, 140):
        set_price("g2", price)
        with pytest.raises(InvalidAnswer, match="changed") as raised:
            getattr(conversation, method)(answer)
        assert f"${price}" in raised.value.html
    assert getattr(conversation, method)(answer).text == "Noted."
    assert [event.answer for event in conversation.intents("agent_answered")] == ["g2"]
    assert len(model.requests[-1].messages) == 3
    result = json.loads(model.requests[-1].messages[-1].text)
    assert "changed" in result["note"] and "$140" in result["current_text"]
    assert result["current_text"].count("$") == 1


def test_revision_of_another_option_does_not_change_the_result(conversation, model):
    show_gifts(conversation, model)
    set_price("g1", 50)
    with pytest.raises(InvalidAnswer, match="changed"):
        conversation.pick("g1")
    conversation.pick("g2")
    assert model.requests[-1].messages[-1].text == '{"value":"g2","cancelled":false}'


def test_other_options_and_the_language_do_not_affect_a_pick(conversation, model):
    show_gifts(conversation, model)
    set_price("g1", 50)
    with translation.override("de"):
        assert conversation.pick("g2").text == "Noted."


@pytest.fixture
def set_card_title(monkeypatch):
    def patch_card(get_title):
        def get_context(piece, context):
            return context | {"object": {"title": get_title(), "price": context["object"].price}}

        monkeypatch.setattr(ProductCard, "get_context", get_context)

    return patch_card


def test_random_text_is_ignored_but_a_new_price_is_not(conversation, model, set_card_title):
    set_card_title(secrets.token_hex)
    show_gifts(conversation, model)
    set_price("g2", 130)
    with pytest.raises(InvalidAnswer, match="changed"):
        conversation.pick("g2")
    assert conversation.pick("g2").text == "Noted."


def test_refusals_are_bounded(conversation, model):
    show_gifts(conversation, model)
    prices = count(200)
    for _ in range(3):
        set_price("g2", next(prices))
        with pytest.raises(InvalidAnswer):
            conversation.pick("g2")
    set_price("g2", next(prices))
    assert conversation.pick("g2").text == "Noted."


async def test_pick_from_an_outdated_rendering_is_refused(visitor, model, products):
    model.will_call("present_surface", surface=GIFT_SURFACE).will_say("Noted.")
    async with visitor.open_tab() as tab:
        await tab.send_message("A gift?")
        await tab.wait_for_reply("$120")
        number = (await Turn.objects.aget(kind="wait")).number
        await Product.objects.filter(sku="g2").aupdate(price=130)
        assert "changed" in await tab.send_message("burr grinder")
        await tab.wait_for_text("$130")
        assert "changed" in await tab.send_answer(number, "g2", fields={"dddk-revision": ["0"]})
        assert await tab.send_answer(number, "g2", fields={"dddk-revision": ["2"]}) is None
        await tab.wait_for_reply("Noted.")
