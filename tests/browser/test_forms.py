"""Forms and changing cards, as a visitor uses them."""

import pytest
from django import forms
from playwright.async_api import expect

from dddk_django import present_form
from tests.site import agents
from tests.site.models import Product

STORAGE_RECORDER = "addEventListener('input', () => { window.stored = { ...sessionStorage } })"


class TownForm(forms.Form):
    town = forms.ChoiceField(choices=[(number, f"Town {number}") for number in range(20_000)])


@pytest.fixture
def submissions(monkeypatch):
    """The data that the handler of `town_form` received. Its first call raises an exception."""
    calls = []

    def save_town(ctx, form):
        calls.append(form.cleaned_data)
        if len(calls) == 1:
            raise ConnectionError

    tools = agents.support.tools | {"town_form": present_form(TownForm, save_town)}
    monkeypatch.setattr(agents.support, "tools", tools)
    return calls


async def test_form_survives_escape_a_side_question_and_a_reload(widget, model):
    page = widget.page
    model.will_call("callback_form").will_say("From 9 to 5.").will_say("Booked.")
    await widget.send_message("Call me")
    await page.get_by_label("Phone").fill("555 0100")
    await page.keyboard.press("Escape")
    await widget.send_message("When are you open?")
    await widget.wait_for_reply("From 9 to 5.")
    await page.reload()
    await widget.get_button("Back to the form").click()
    await expect(page.get_by_label("Phone")).to_be_focused()
    await expect(page.get_by_label("Phone")).to_have_value("555 0100")
    await widget.get_button("Submit").click()
    await expect(page.get_by_text("This field is required.")).to_have_count(1)
    await page.get_by_role("textbox", name="Day").fill("2027-01-04")
    await widget.get_button("Submit").click()
    await widget.wait_for_reply("Booked.")
    await expect(widget.log).to_contain_text("Phone: 555 0100")
    await expect(widget.get_button("Back to the form")).to_have_count(0)
    assert model.results[-1] == "Booked for 2027-01-04."


async def test_searched_choice_survives_a_reload_and_a_failed_handler(widget, model, submissions):
    page = widget.page
    model.will_call("town_form").will_say("Sorry.").will_say("Saved.")
    await widget.send_message("Deliver here")
    select = page.get_by_role("combobox", name="Town")
    await page.get_by_role("searchbox").fill("19999")
    await expect(select.get_by_role("option")).to_have_count(2)
    await page.keyboard.press("Enter")
    # The storage is read in the task of the input event, because a navigation may follow at once.
    await page.evaluate(STORAGE_RECORDER)
    await page.keyboard.press("ArrowDown")
    assert '"town":["19999"]' in await page.evaluate("Object.values(stored).join()")
    await page.reload()
    await expect(select).to_have_value("19999")
    await widget.get_button("Submit").click()
    await widget.wait_for_reply("Sorry.")
    await expect(page.get_by_role("alert").filter(has_text="did not go through")).to_be_visible()
    await expect(widget.log).not_to_contain_text("Submitted")
    await widget.get_button("Submit").click()
    await widget.wait_for_reply("Saved.")
    await expect(widget.log).to_contain_text("Submitted")
    assert submissions == [{"town": "19999"}] * 2


async def test_new_price_is_announced_and_kept_after_a_reload(widget, model, products):
    page, card = widget.page, widget.get_card("Burr grinder")
    await widget.request_gift_surface(model, "inline")
    await Product.objects.filter(sku="g2").aupdate(price=130)
    await page.reload()
    await expect(card).to_contain_text("$130")
    await expect(page.get_by_text("The details have changed").filter(visible=True)).to_have_count(1)
    await Product.objects.filter(sku="g2").aupdate(price=140)
    await card.click()
    await expect(card).to_contain_text("$140")
    model.will_say("Good choice.")
    await card.click()
    await widget.wait_for_reply("Good choice.")
    await page.reload()
    await expect(card).to_contain_text("$140")
