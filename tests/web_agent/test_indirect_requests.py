"""Cross-origin, WebSocket and delayed requests caused by an action that needs no approval."""

import pytest
from playwright.async_api import expect

from tests.client import wait_until
from tests.web_agent.scripted_model import build_action

FILL_NOTE = build_action("fill_input", "Note", value="Grüße & so")
CLICK_CHECKBOX = build_action("click", "Public")
CROSS_ORIGIN_POST = "fetch(otherOrigin + '/api', {method: 'POST', body}).catch(() => 0)"
SAME_ORIGIN_PUT = "fetch('/save/?fragment', {method: 'PUT', body}).catch(() => 0)"


async def open_form(widget, other_origin, on_change):
    await widget.open_page(
        f"""<form method=post action=/save/><label>Note <input name=note></label>
        <label><input type=checkbox name=public>Public</label></form>
        <script>otherOrigin = '{other_origin.url}';
        socket = new WebSocket('{other_origin.socket_url}');
        document.forms[0].addEventListener('change', async ({{target}}) => {{
          const body = JSON.stringify({{[target.name]: target.value}}); {on_change} }})</script>"""
    )
    await widget.page.wait_for_function("socket.readyState === socket.OPEN")


@pytest.mark.parametrize(
    ("action", "script"),
    [
        (CLICK_CHECKBOX, f"await (await fetch('/p/next/')).text(); {CROSS_ORIGIN_POST}"),
        (
            CLICK_CHECKBOX,
            "xhr = new XMLHttpRequest(); xhr.open('POST', otherOrigin); xhr.send(body)",
        ),
        (CLICK_CHECKBOX, "socket.send(body)"),
        (FILL_NOTE, "navigator.sendBeacon(otherOrigin, body)"),
    ],
    ids=["fetch", "xhr", "socket", "beacon"],
)
async def test_cross_origin_or_websocket_request_requires_approval(
    widget, other_origin, action, script
):
    await open_form(widget, other_origin, script)
    await widget.start_task(action)
    assert other_origin.host in await widget.answer_approval("Decline")
    await widget.wait_for_task_end()
    await widget.start_task(action)
    await widget.wait_for_approval()
    assert other_origin.received == []
    await widget.answer_approval("Approve")
    await widget.wait_for_task_end()
    assert len(await wait_until(lambda: other_origin.received)) == 1


async def test_cross_origin_http_error_is_reported(widget, other_origin):
    await open_form(widget, other_origin, CROSS_ORIGIN_POST.replace("/api", "/broken"))
    await widget.start_task(CLICK_CHECKBOX)
    await widget.answer_approval("Approve")
    await widget.wait_for_task_end()
    assert "HTTP 500" in widget.model.last_tool_result


async def test_analytics_and_heartbeats_require_no_approval(widget, other_origin):
    widget.site.set_agent(safe_paths=[f"{other_origin.url}/api"])
    await open_form(
        widget,
        other_origin,
        f"""navigator.sendBeacon(otherOrigin, 'beacon'); {CROSS_ORIGIN_POST};
        fetch(otherOrigin, {{method: 'POST', body: 'event', keepalive: true}}).catch(() => 0);
        new BroadcastChannel('tick').postMessage(0)""",
    )
    # Like a heartbeat timer, this runs during the action but outside its async context.
    await widget.page.evaluate(
        """() => { channel = new BroadcastChannel('tick'); channel.onmessage = () => {
        socket.send('ping');
        fetch(otherOrigin, {method: 'POST', body: 'batch'}).catch(() => 0) } }"""
    )
    assert "Done" in await widget.run_task(CLICK_CHECKBOX)
    await wait_until(lambda: len(other_origin.received) == 5)


@pytest.mark.parametrize(
    ("action", "script"),
    [
        (CLICK_CHECKBOX, f"setTimeout(() => {SAME_ORIGIN_PUT}, 50_000)"),
        (CLICK_CHECKBOX, "setTimeout(() => target.form.requestSubmit(), 50_000)"),
        (FILL_NOTE, f"window.save = () => {SAME_ORIGIN_PUT}"),
    ],
    ids=["debounce", "form", "interval"],
)
async def test_request_after_task_end_requires_approval(widget, other_origin, action, script):
    await open_form(widget, other_origin, script)
    # Capture the 50-second timer's callback as `window.save`, so that the test can call it.
    await widget.page.evaluate(
        """() => { const nativeSetTimeout = setTimeout;
        setTimeout = (callback, delay) =>
          delay === 50_000 ? (window.save = callback, 0) : nativeSetTimeout(callback, delay) }"""
    )
    await widget.run_task(action)
    for button_name in ("Decline", "Approve"):
        await widget.page.evaluate("void save()")
        assert "/save/" in await widget.wait_for_approval()
        assert widget.site.posted_bodies == []
        await widget.answer_approval(button_name)
        await expect(widget.get_button("Approve")).to_have_count(0)
    assert len(await wait_until(lambda: widget.site.posted_bodies)) == 1


async def test_request_after_manual_input_requires_no_approval(widget, other_origin):
    await open_form(widget, other_origin, f"window.save ??= () => {SAME_ORIGIN_PUT}")
    await widget.run_task(FILL_NOTE)
    await widget.page.get_by_role("checkbox").click()
    await widget.page.evaluate("void save()")
    assert "Grüße" in str(await wait_until(lambda: widget.site.posted_bodies))
