"""Tasks on kinds of pages that need more than clicks on markup, from the model to the outcome."""

import pytest
from django.contrib import admin
from django.contrib.auth.models import Group, User
from django.test import Client
from playwright.async_api import expect

from tests.web_agent.scripted_model import build_action

GESTURE_PAGE = """<style>nav a { display: none } nav:hover a { display: inline }</style>
<nav>Account <a href="/p/next/">Orders</a></nav><p>Pick <b>Friday</b> or not</p>
<div draggable=true id=mug>Mug</div><div class=dropzone id=wishlist>Wishlist</div>
<input type=range aria-label=Heat id=heat><textarea aria-label=Terms>{terms}</textarea>
<script>log = []; wishlist.ondragover = () => false; wishlist.ondrop = () => log.push("drop");
addEventListener("click", ({ target }) => target.localName === "b" && log.push("Friday"))
</script>"""
# Each popup closes when the visitor's own pointer or focus leaves it.
POPUP_PAGE = """<div id=picker><input aria-label=City id=city><div id=list hidden>
<div class=row>Lima</div><div class=row>Lisbon</div></div></div><output id=result></output>
<script>city.addEventListener("input", () => (list.hidden = false));
list.addEventListener("mousedown", ({ target }) => (result.value = target.textContent));
const closeList = () => (list.hidden = true);%s</script>"""
POPUP_CLOSERS = [
    "addEventListener('pointerdown', (e) => picker.contains(e.target) || closeList(), true)",
    "picker.addEventListener('focusout', () => setTimeout(closeList, 100))",
]


async def test_new_actions_run_with_one_approval(widget):
    await widget.open_page(GESTURE_PAGE.replace("{terms}", "Long text. " * 99 + "The end."))
    drag = build_action("drag", "Mug", to=None, y=20)
    widget.model.queue_turn(build_action("click", text="friday"), drag)
    await widget.start_task(
        build_action("set_slider", "Heat", value=80),
        build_action("select_text", text="or not"),
        build_action("scroll", direction="top"),
        build_action("read_text", "Terms"),
        build_action("hover", "Account"),
    )
    await widget.answer_approval("Approve")
    await widget.wait_for_task_end()
    state = await widget.page.evaluate("[log, heat.value, `${getSelection()}`]")
    assert state == [["Friday", "drop"], "80", "or not"]
    assert "The end." in widget.model.last_snapshot
    assert "The end." not in widget.model.last_tool_result
    assert 'link "Orders"' in widget.model.last_snapshot


async def test_go_back_returns_to_the_previous_page_of_the_site(widget):
    await widget.open_page('<a href="/p/next/">Continue</a>')
    assert "no earlier page" in await widget.run_task(build_action("go_back"))
    assert "needs `element` or `text`" in await widget.run_task(build_action("click"))
    widget.model.queue_turn(build_action("click", "Continue"))
    result = await widget.run_task(build_action("go_back"))
    assert result.endswith("Done. The tab is now at /")
    assert "Continue" in widget.model.last_snapshot


@pytest.mark.parametrize("closer", POPUP_CLOSERS)
async def test_popup_without_roles_survives_the_approval(widget, closer):
    await widget.open_page(POPUP_PAGE % closer)
    widget.model.queue_turn(build_action("fill_input", "City", value="li"))
    await widget.start_task(build_action("click", "Lisbon"))
    await widget.answer_approval("Approve")
    await widget.wait_for_task_end()
    await expect(widget.page.locator("#result")).to_have_text("Lisbon")


async def test_form_in_a_frame_is_sent_after_approval(widget):
    widget.site.pages["form"] = """<form method=post action="/save/">
        <input name=city aria-label=City><button>Save</button></form>"""
    await widget.open_page('<iframe src="/p/form/" width=500 height=300></iframe>')
    await widget.start_task(
        build_action("fill_input", "City", value="Oslo"), build_action("click", "Save")
    )
    assert "Oslo" in await widget.wait_for_approval()
    assert widget.site.posted_bodies == []
    await widget.answer_approval("Approve")
    await widget.wait_for_task_end()
    assert widget.site.posted_bodies == [{"city": "Oslo"}]
    assert "Thank you" in widget.model.last_snapshot


@pytest.fixture
def autocomplete_cookie(live_url, admin_user, settings, monkeypatch):
    Group.objects.bulk_create(Group(name=name) for name in ("Baristas", "Packers", "Roasters"))
    user_admin = admin.site.get_model_admin(User)
    monkeypatch.setattr(user_admin, "autocomplete_fields", ["groups"])
    client = Client()
    client.force_login(admin_user)
    name = settings.SESSION_COOKIE_NAME
    return {"name": name, "value": client.cookies[name].value, "url": live_url}


async def test_admin_autocomplete_needs_no_approval(widget, autocomplete_cookie, admin_user):
    await widget.page.context.add_cookies([autocomplete_cookie])
    await widget.open_page(path=f"/admin/auth/user/{admin_user.pk}/change/")
    widget.model.queue_turn(build_action("fill_input", 'searchbox "', value="roast"))
    await widget.run_task(build_action("click", 'option "Roasters"'))
    await expect(widget.page.locator("#id_groups option:checked")).to_have_text("Roasters")
