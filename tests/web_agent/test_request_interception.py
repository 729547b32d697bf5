"""Every way of sending a non-GET request is intercepted until the visitor approves it."""

import pytest

from tests.web_agent.note_form import FILL_NOTE, FORM, FRAGMENT_URL, NOTE_FIELD, ON_CHANGE_SCRIPT
from tests.web_agent.scripted_model import FINISH_TASK, build_action, build_narration

FETCH_SCRIPT = f"fetch('{FRAGMENT_URL}', {{method: 'PUT', body: 'note=Hello'}}).catch(() => 0)"
# Each value is (htmx version, page body, action).
REQUEST_TRIGGERS = {
    "button": (None, FORM, build_action("click", "Save")),
    "enter": (None, FORM, build_action("press_key", "Note", key="Enter")),
    "space": (None, FORM, build_action("press_key", "Save", key="Space")),
    "formmethod": (
        None,
        f"<form>{NOTE_FIELD}<input type=hidden name=method value=get>"
        "<button formmethod=post formaction='/save/'>Save</button></form>",
        build_action("click", "Save"),
    ),
    "submit()": (None, FORM + ON_CHANGE_SCRIPT % "field.form.submit()", FILL_NOTE),
    "requestSubmit()": (None, FORM + ON_CHANGE_SCRIPT % "field.form.requestSubmit()", FILL_NOTE),
    "autosave": (
        None,
        FORM + ON_CHANGE_SCRIPT % "setTimeout(() => field.form.submit(), 500)",
        FILL_NOTE,
    ),
    "fetch": (None, NOTE_FIELD + ON_CHANGE_SCRIPT % FETCH_SCRIPT, FILL_NOTE),
    **{
        f"htmx {version} {name}": (version, body, action)
        for version in (2, 4)
        for name, body, action in [
            (
                "form",
                f"<form hx-post='{FRAGMENT_URL}'>{NOTE_FIELD}<button>Save</button></form>",
                build_action("click", "Save"),
            ),
            (
                "change",
                f"<input aria-label=Note name=note hx-post='{FRAGMENT_URL}' hx-swap=none"
                " hx-trigger='change delay:300ms'>",
                FILL_NOTE,
            ),
        ]
    },
}


@pytest.mark.parametrize("trigger", REQUEST_TRIGGERS)
async def test_non_get_request_is_sent_once_and_only_after_approval(widget, trigger):
    widget.site.htmx_version, body, action = REQUEST_TRIGGERS[trigger]
    await widget.open_page(body)
    await widget.start_task(action, build_narration("Saved!"), FINISH_TASK)
    approval_text = await widget.answer_approval("Decline")
    assert all(part in approval_text for part in ("Note", "Hello", "/save/"))
    await widget.wait_for_task_end()
    assert "declined" in widget.model.last_tool_result
    assert "Saved!" not in await widget.transcript.inner_text()

    await widget.start_task(action)
    await widget.wait_for_approval()
    assert widget.site.posted_bodies == []
    await widget.answer_approval("Approve")
    await widget.wait_for_task_end()
    assert "Done" in widget.model.last_tool_result
    assert ["Hello" in str(post) for post in widget.site.posted_bodies] == [True]
