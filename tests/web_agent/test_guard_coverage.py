"""Indirect routes by which an action could send data, open a window or read a private value."""

from playwright.async_api import expect

from tests.web_agent import urls
from tests.web_agent.scripted_model import build_action

# Each route sends to its own path. One click starts them all.
ROUTES_PAGE = """<div role=option id=pick style="transition: opacity 50ms">Pick</div>
<div id=host></div><iframe id=child srcdoc=""></iframe><script>
const send = (path) => fetch(`%s/${path}`, {method: "POST", body: path}).catch(() => 0);
const root = host.attachShadow({mode: "open"}), channel = new MessageChannel();
root.innerHTML = "<form method=post action=/save/></form><iframe src=/p/inner/></iframe>";
channel.port2.onmessage = () => send("port");
onmessage = () => send("message");
pick.ontransitionend = () => send("transition");
pick.onclick = () => {
  channel.port1.postMessage(0);
  child.contentWindow.eval("parent.postMessage(0)");
  pick.style.opacity = 0.5;
  root.firstChild.requestSubmit();
  root.lastChild.contentWindow.fetch("/p/shadow/", {method: "PUT"}).catch(() => 0);
}</script>"""
BLOCKED_PAGE = """<label for=terms>I agree</label><input type=checkbox id=terms data-dddk-skip>
<label for=photo>Photo</label><input type=file id=photo hidden>
<p role=option>Quote <span data-dddk-skip>SECRET</span></p>
<iframe srcdoc="<base target=_blank><a href=/p/next/>Help</a>"></iframe>
<input type=password id=code value=hunter22><p data-dddk-safe>
<button onclick="Object.assign(document.createElement('a'), {href: '/', download: 'x'}).click()"
>Export</button>
<button onclick="fetch('/slow/').then(() => setTimeout(() => alert('Weak: ' + code.value), 300))"
>Check</button>"""


async def test_request_from_a_follow_up_event_or_a_shadow_root_is_held(widget, other_origin):
    widget.site.pages["inner"] = "Inner"
    await widget.open_page(ROUTES_PAGE % other_origin.url)
    await widget.start_task(build_action("click", "Pick"))
    approval_text = await widget.answer_approval("Decline")
    for path in ("/port", "/message", "/transition", "/save/", "/p/shadow/"):
        assert path in approval_text
    await widget.wait_for_task_end()
    assert (other_origin.received, widget.site.posted_bodies) == ([], [])


async def test_labels_scripts_and_frames_do_not_bypass_blocked_actions(widget):
    steps = [
        (build_action("click", text="I agree"), "is private"),
        (build_action("click", text="Photo"), "picks a file"),
        (build_action("select_text", "Quote"), "is private"),
        (build_action("click", "Help"), "new tab"),
        (build_action("click", "Export"), "picks a file"),
        (build_action("click", "Check"), 'alert: "Weak: (private)"'),
    ]
    await widget.open_page(BLOCKED_PAGE)
    for action, _ in steps:
        widget.model.queue_turn(action)
    await widget.run_task()
    for request, (_, expected) in zip(widget.model.requests[1:], steps, strict=True):
        assert expected in request.messages[-1].text
    await expect(widget.page.locator("#terms")).not_to_be_checked()


async def test_go_back_skips_the_response_to_a_post(widget, monkeypatch):
    monkeypatch.setattr(urls.render_page, "csrf_exempt", True, raising=False)
    widget.site.pages["receipt"] = "<a href=/p/next/>Continue</a>"
    await widget.open_page("<form method=post action=/p/receipt/><button>Pay</button></form>")
    for name in ("Pay", "Continue"):
        widget.model.queue_turn(build_action("click", name))
    await widget.start_task(build_action("go_back"))
    await widget.answer_approval("Approve")
    await widget.wait_for_task_end()
    assert widget.model.last_tool_result.endswith("The tab is now at /")
    assert widget.site.requested_paths.count("/p/receipt/") == 1
