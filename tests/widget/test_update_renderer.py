import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dddk_django.models import AgentSession, Turn
from dddk_django.pieces.markdown import render_markdown
from dddk_django.pubsub.events import Draft
from dddk_django.widget.draft_rendering import SEGMENT_SEPARATOR
from dddk_django.widget.session_update import SessionUpdate
from dddk_django.widget.update_renderer import UpdateRenderer

RUNNING_SESSION = AgentSession(pk=1, lease="lease")


def render_draft_frames(parts):
    renderer, text = UpdateRenderer(), ""
    renderer.render_update(SessionUpdate(RUNNING_SESSION, is_reset=True))
    for part in parts:
        text += part
        yield renderer.render_update(SessionUpdate(RUNNING_SESSION, draft=Draft("lease", 0, text)))


@given(
    st.lists(
        st.sampled_from(
            ["word " * 50, "😀", "*", "`", "\n", "\n\n", "- ", "```\n", SEGMENT_SEPARATOR]
        )
    )
)
def test_concatenated_draft_frames_equal_a_single_render(parts):
    complete_html, tail_html = "", ""
    for frame in render_draft_frames(parts):
        _, new_blocks, new_tail = frame["html"].split(SEGMENT_SEPARATOR)
        retained_byte_count = 2 * frame.get("keep", 0)  # `keep` counts UTF-16 code units.
        retained_tail = tail_html.encode("utf-16-le")[:retained_byte_count].decode("utf-16-le")
        complete_html, tail_html = complete_html + new_blocks, retained_tail + new_tail
    assert complete_html + tail_html == render_markdown("".join(parts))


@pytest.mark.parametrize(
    ("prefix", "part"),
    [("", "more words "), ("```\n", "x = 1\n"), ("| a |\n|---|\n", "| cell |\n"), ("", "- item\n")],
)
def test_frame_bytes_grow_linearly_with_the_reply(prefix, part):
    def count_sent_bytes(part_count):
        return sum(
            len(json.dumps(frame)) for frame in render_draft_frames([prefix, *[part] * part_count])
        )

    assert count_sent_bytes(1_000) < 11 * count_sent_bytes(100)


def test_internal_turn_data_is_never_sent():
    page_data = {"type": "page", "html": "SECRET", "value": "SECRET", "cancelled": False}
    call = {"id": "SECRET", "name": "SECRET", "arguments": "SECRET"}
    result_data = {"call": "SECRET", "name": "SECRET", "label": "Looking", "ok": True}
    turns = [
        Turn(kind="assistant", data={"calls": [call]}),
        Turn(kind="tool", text="SECRET", data=result_data),
        Turn(kind="notice", text="SECRET", data={"code": "escalated"}),
        Turn(kind="wait", text="SECRET", data=page_data),
        Turn(kind="answer", data=page_data | {"turn": 4}),
    ]
    for number, turn in enumerate(turns, 1):
        turn.number = number
    renderer = UpdateRenderer()
    for frame in (
        renderer.render_update(SessionUpdate(RUNNING_SESSION, turns)),
        renderer.render_older_turns(turns[2:], True),
    ):
        assert "Our team" in frame["html"]
        assert "SECRET" not in json.dumps(frame)


def test_unchanged_update_renders_no_frame():
    renderer = UpdateRenderer()
    update = SessionUpdate(RUNNING_SESSION, draft=Draft("lease", 0, "Hi"))
    assert renderer.render_update(update)["busy"] is True
    assert renderer.render_update(update) is None
    assert renderer.render_update(SessionUpdate(RUNNING_SESSION)) is None
    assert renderer.render_update(SessionUpdate(AgentSession(pk=1, version=1)))["busy"] is False
