import gzip
import re

from asgiref.sync import sync_to_async
from django.utils.html import strip_tags
from playwright.async_api import expect

from dddk_django import tool
from dddk_django.conversations.log import write_session
from dddk_django.models import IntentEvent, Turn
from dddk_django.pieces.markdown import render_markdown
from dddk_django.support import takeover
from tests.browser.widget_page import WidgetPage, get_open_session
from tests.site.agents import support

LONG_TEXT = "\n\n".join(f"Paragraph {index}." for index in range(60))


async def test_page_loads_3_kb_and_no_socket_before_opening_and_42_kb_in_total(page):
    responses, sockets = [], []
    page.on("response", lambda response: responses.append(response))
    page.on("websocket", lambda socket: sockets.append(socket))

    async def count_downloaded_bytes():
        widget_responses = [response for response in responses if "/dddk/" in response.url]
        return sum([len(gzip.compress(await response.body())) for response in widget_responses])

    html = await (await page.goto("/")).text()
    tag_bytes = len(gzip.compress(html.encode())) - len(
        gzip.compress(re.sub("<dddk-widget.*</script>", "", html).encode())
    )
    await expect(WidgetPage(page).get_button("Open chat")).to_be_visible()
    initial_bytes = tag_bytes + await count_downloaded_bytes()
    assert (sockets, await page.context.cookies()) == ([], [])
    await WidgetPage(page).open_panel()
    assert initial_bytes <= 3_000
    assert tag_bytes + await count_downloaded_bytes() <= 42_000


async def test_reply_streams_after_the_tool_progress_label(widget, model):
    model.will_call("opening_hours")
    gate = model.will_hold("We open at **nine**", " sharp.")
    await widget.send_message("When do you open?")
    await expect(widget.log.locator("strong")).to_have_text("nine")
    await widget.wait_for_text("Checking our hours")
    gate.set()
    await widget.wait_for_reply("We open at nine sharp.")
    await expect(widget.log.get_by_text("We open at")).to_have_count(1)
    await expect(widget.log.get_by_text("Checking our hours")).to_have_count(1)


async def test_finished_read_only_step_is_above_the_streaming_reply(widget, model):
    handle = support.register_tool(tool(name="read", label="Reading", read_only=True)(lambda: "1"))
    gate = model.will_call("read").will_hold("It is **here**", ".")
    try:
        await widget.send_message("Where?")
        await expect(widget.log.locator("#draft strong")).to_have_text("here")
        step_box = await widget.log.locator("#draft .step").bounding_box()
        text_box = await widget.log.locator("strong").bounding_box()
        assert step_box["y"] < text_box["y"]
        gate.set()
        await widget.wait_for_reply("It is here.")
    finally:
        handle.remove()
    await expect(widget.log.get_by_text("Reading")).to_have_count(1)


async def test_streamed_long_blocks_equal_a_single_render(widget, model):
    rows = "".join(f"| row {index} | ☕ |\n" for index in range(50))
    text = f"| a | b |\n|---|---|\n{rows}\n```\n{'x = 1 < 2' * 9}\n```\n\n{'😀 *word* ' * 150}end"
    model.will_say(text + " and on" * 7_000, pause=0.002)
    await widget.send_message("Go")
    draft = widget.page.locator("#draft .prose")
    await expect(draft).to_contain_text("end and on")
    rendered_text = (await draft.text_content()).split(" and on")[0]
    assert rendered_text.split() == strip_tags(render_markdown(text)).replace("&lt;", "<").split()
    await widget.get_button("Stop").click()
    await widget.wait_for_reply("You stopped")


async def test_html_from_the_visitor_or_model_is_escaped(widget, model):
    markup = '<img src=x> <!--dddk--> <div hx-swap-oob="delete:#log">'
    gate = model.will_hold(f"Said {markup} so", " far")
    await widget.send_message(markup)
    await widget.wait_for_text(f"Said {markup} so")
    gate.set()
    await widget.wait_for_reply("so far")
    await expect(widget.log.locator("img")).to_have_count(0)


async def test_stopped_or_failed_reply_can_be_retried(widget, model):
    model.will_hold("Half a")
    await widget.send_message("Hi")
    await widget.wait_for_text("Half a")
    await widget.get_button("Stop").click()
    await widget.wait_for_text("You stopped this reply.")
    model.will_fail()
    await widget.get_button("Try again").click()
    await widget.wait_for_text("something went wrong")
    model.will_say("All of it.")
    await widget.get_button("Try again").click()
    await widget.wait_for_reply("All of it.")
    await expect(widget.get_button("Try again")).to_be_hidden()


async def test_starters_show_only_in_a_new_conversation(widget, model, override_config):
    override_config(WIDGET={"GREETING": "Welcome!", "STARTERS": ["Where is my order?"]})
    model.will_say("On its way.")
    await widget.open_panel()
    await widget.wait_for_text("Welcome!")
    await widget.get_button("Where is my order?").click()
    await widget.wait_for_reply("On its way.")
    await expect(widget.get_button("Where is my order?")).to_be_hidden()
    await widget.get_button("New conversation").click()
    await expect(widget.get_button("Where is my order?")).to_be_visible()
    await expect(widget.log).not_to_contain_text("On its way.")


async def test_open_panel_streaming_reply_and_input_persist_across_navigation(widget, model):
    gate = model.will_hold("First half", ", second half.")
    await widget.send_message("Hi")
    await widget.wait_for_text("First half")
    await widget.message_input.fill("and another thing")
    await widget.page.get_by_role("link", name="Another page").click()
    await widget.page.wait_for_url("**/other/")
    await widget.wait_for_text("First half")
    await expect(widget.message_input).to_have_value("and another thing")
    gate.set()
    await widget.wait_for_reply("First half, second half.")


async def test_message_sent_during_a_reply_is_queued_shown_once_and_answered(widget, model):
    gate = model.will_hold("One", " moment.")
    model.will_say("And that too.")
    await widget.send_message("First")
    await widget.wait_for_text("One")
    await widget.send_message("Second")
    await expect(widget.page.locator("#queued")).to_have_text("Second")
    gate.set()
    await widget.wait_for_reply("And that too.")
    await expect(widget.log.get_by_text("Second")).to_have_count(1)


async def test_streaming_keeps_the_scroll_position_after_scrolling_up(widget, model):
    gate = model.will_hold(LONG_TEXT, f"\n\n{LONG_TEXT}\n\nThe end.")
    await widget.send_message("Hi")
    await expect(widget.log.get_by_text("Paragraph 59.")).to_be_in_viewport()
    await widget.log.evaluate("log => log.scrollTop = 200")
    await expect(widget.get_button("Jump to the latest")).to_be_visible()
    gate.set()
    await widget.wait_for_reply("The end.")
    assert await widget.log.evaluate("log => log.scrollTop") == 200
    await widget.get_button("Jump to the latest").click()
    await expect(widget.log.get_by_text("The end.")).to_be_in_viewport()


async def test_older_turns_load_on_scroll_and_keep_the_scroll_position(widget, model):
    await widget.exchange_messages(model)

    def append_turns(change):
        for index in range(100):
            change.append_turn(Turn.Kind.USER, f"Line {index}.")

    await sync_to_async(write_session)(await get_open_session(), append_turns)
    await widget.page.reload()
    await expect(widget.log.get_by_text("Line 99.")).to_be_in_viewport()
    await expect(widget.log).not_to_contain_text("Hello there.")
    await widget.log.evaluate("log => log.scrollTop = 0")
    await expect(widget.log).to_contain_text("Hello there.")
    await expect(widget.log.get_by_text("Line 40.")).to_be_in_viewport()
    await expect(widget.log.locator(".mine")).to_have_count(101)


async def test_rating_is_recorded_and_persists_across_a_reload(widget, model):
    await widget.exchange_messages(model)
    await widget.get_button("Good reply").click()
    await expect(widget.get_button("Good reply")).to_have_attribute("aria-pressed", "true")
    await widget.page.reload()
    await expect(widget.get_button("Good reply")).to_have_attribute("aria-pressed", "true")
    assert (await IntentEvent.objects.aget(kind="agent_feedback")).answer == "up"


async def test_takeover_shows_the_staff_name_and_an_unread_indicator(widget, model, admin_user):
    await widget.exchange_messages(model)
    await widget.get_button("Close chat").click()
    admin_user.first_name = "Dana"
    await sync_to_async(takeover.send_staff_reply)(
        await get_open_session(), admin_user, "I can help."
    )
    await expect(widget.get_button("Open chat")).to_have_accessible_description(
        re.compile("new reply")
    )
    await widget.open_panel()
    await widget.wait_for_text("Dana has joined")
    await widget.wait_for_text("I can help.")
    await expect(widget.page.get_by_text("You are talking to Dana")).to_be_visible()
    assert await widget.get_axe_violations() == []
    await sync_to_async(takeover.hand_back_session)(await get_open_session(), admin_user)
    await expect(widget.page.get_by_text("AI assistant")).to_be_visible()
