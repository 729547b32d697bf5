"""Fuzz tests: every frame is acknowledged or refused, and the socket stays open."""

import json
import logging
import random

import pytest

from dddk_django import AgentSession
from dddk_django.connections import backpressure
from dddk_django.transports.routing import FRAME_HANDLERS
from tests.client import wait_until

pytestmark = pytest.mark.database
EDGE_CASE_VALUES = [
    *(None, True, False, 0, -1, 1, 2, 3, 2**31, 2**63, 10**30, 1.5, float("nan"), "1"),
    *("", " ", "\x00", "a\x00b", "\ud800", "𝒳" * 70, "<script>", "%s{0}", "x" * 9_000, "approve"),
    *([], [[]], ["a"], {}, {"": []}, {"a": "b"}, {"\x00": ["\x00"]}, {"phone": ["1"] * 500}),
]
MALFORMED_FRAMES = [
    "",
    "null",
    "[]",
    "{",
    '{"type":[]}',
    "[" * 100_000,
    '{"a":' * 20_000,
    "9" * 9_000,
    b"\xff",
]
FRAME_CLASSES = list(FRAME_HANDLERS)


def generate_frames(rng, tab):
    """Yield serialized frames of every type, each with up to three invalid fields."""
    while True:
        fields = rng.choice(FRAME_CLASSES).model_fields
        state = next(frame for frame in reversed(tab.frames) if "open" in frame)
        valid_values = {
            "session": tab.session,
            "turn": [*state["open"], 2][0],
            "text": "Hi",
            "up": True,
        }
        valid_values |= {"id": f"f{rng.getrandbits(32)}", "before": 5}
        frame = {name: valid_values[name] for name in fields if name in valid_values}
        frame["type"] = fields["type"].annotation.__args__[0]
        for name in rng.sample([*fields, "extra"], rng.choice([0, 1, 1, 1, 2, 3])):
            frame[name] = rng.choice(EDGE_CASE_VALUES)
        text = json.dumps(frame)
        yield text[: rng.randrange(len(text))] if rng.random() < 0.05 else text


@pytest.mark.parametrize("seed", [1, 2])
async def test_no_frame_crashes_or_closes_the_socket(
    authenticated_visitor, model, override_config, monkeypatch, caplog, seed
):
    override_config(LIMITS={"MESSAGES_PER_MINUTE": 10_000})
    monkeypatch.setattr(backpressure, "FRAMES_PER_BURST", 10_000)
    for _ in range(300):
        model.will_call("callback_form").will_call("cancel_order", id="1").will_say("Fine.")
        model.will_call("ask_user_choice", question="Which?", options=["approve", "b"])
    async with authenticated_visitor.open_tab() as tab:
        for text in MALFORMED_FRAMES:
            await tab.socket.send(text)
            assert (
                "not understood"
                in (await tab.wait_for_frame(lambda frame: "refused" in frame))["refused"]
            )
        fuzzed_frames = generate_frames(random.Random(seed), tab)
        for frame_count in range(2_000):
            if frame_count >= 400 and len(model.requests) > 3:  # A slow database takes longer.
                break
            await tab.socket.send(next(fuzzed_frames))
            assert await tab.send_frame("ping", received=len(tab.frames)) is None
        await wait_until(lambda: not AgentSession.objects.exclude(lease="", queued=[]).exists())
    assert [
        record.getMessage() for record in caplog.records if record.levelno >= logging.ERROR
    ] == []
    assert sum("refused" in frame for frame in tab.frames) > 100
    assert len(model.requests) > 3
