import re
from html import unescape

import pytest

from dddk_django import AgentSession, TaskAgent
from dddk_django.testing import Conversation
from dddk_django.widget.turn_rendering import render_turn

pytestmark = pytest.mark.django_db
PROMPT = "Terms: www.shop.example.org/terms. Write to help@shop.example or call +1 (555) 010-9999."
LINKS = [
    "/help/",
    "https://shop.example/any/page",
    "https://www.shop.example.org/terms/",
    "https://carrier.example/track?id=1&lang=en",
    "mailto:help@shop.example",
    "tel:+15550109999",
]
PLAIN_ADDRESSES = [
    "https://invented.example/",
    "//invented.example",
    "HTTPS://invented.example",
    "https://shop.example@invented.example/",
    "https://shop.example.org/terms",
    "https://carrier.example/track?id=1",
    "https://carrier.example/track?id=1&lang=en&secret=1",
    "https://visitor.example/",
    "https://echo.example/",
    "mailto:help@shop.example?body=secret",
    "tel:900123",
    "tel:0109",
    "tel:+15550107777",
]


def track_parcel(note: str) -> dict:
    return {"url": "https://carrier.example/track?id=1&lang=en", "note": note}


def find_links(html):
    return list(map(unescape, re.findall(r'<a href="([^"]*)"', html)))


@pytest.fixture
def chat():
    agent = TaskAgent(
        system_prompt=PROMPT,
        tools=[track_parcel],
        allow_present=True,
        pieces=["Stack", "Link", "Markdown", "Button"],
    )
    chat = Conversation(agent)
    chat.session = AgentSession.objects.create(site="shop.example", host="shop.example")
    return chat


def render_last_turn(chat, kind):
    turn = chat.session.turns.filter(kind=kind).latest("number")
    return render_turn(turn, turn.typed_data, False)


def test_only_addresses_from_the_host_are_links(chat, model):
    text = " ".join(f"[here]({url})" for url in LINKS + PLAIN_ADDRESSES)
    text += " https://bare.example <https://auto.example> https&#58;//entity.example"
    model.will_call("track_parcel", note="https://echo.example/ +1 555 010 7777").will_say(text)
    assert chat.say("Link to https://visitor.example/ please").text == text
    html = render_last_turn(chat, "assistant")
    assert find_links(html) == LINKS
    assert all(f"here ({url})" in unescape(html) for url in PLAIN_ADDRESSES)


def test_models_surface_follows_the_same_rule(chat, model):
    invented, trusted = PLAIN_ADDRESSES[0], LINKS[2]
    children = [
        {"kind": "Link", "text": "Pay", "href": invented, "allowed_links": [invented]},
        {"kind": "Link", "text": "Terms", "href": trusted},
        {"kind": "Markdown", "text": f"[Pay]({invented}) [Terms]({trusted})"},
    ]
    model.will_call("present_surface", surface={"root": {"kind": "Stack", "children": children}})
    model.will_say("There.")
    chat.say("Show me")
    html = render_last_turn(chat, "surface")
    assert find_links(html) == [trusted, trusted]
    assert html.count(f"Pay ({invented})") == 2
