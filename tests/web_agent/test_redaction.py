"""Private values are redacted from URLs, and detected by format as well as by field type."""

import pytest

from dddk_django.models import Turn
from tests.web_agent.scripted_model import build_action

ACCOUNT_NUMBERS = [
    "4111111111111111",
    "4111 1111-1111 1111 12/29",
    "\uff14" + "\uff11" * 15,
    "Use 3782 822463 10005, please",
    "DE89 3704 0044 0532 0130 00",
    "to gb82west12345698765432 today",
]


async def test_private_get_form_values_are_redacted_from_reported_urls(widget):
    widget.site.pages["next"] = """<a href="?t=SECRET1&page=2">More</a>
        <a href="/?next=/p/next/%3Ft%3DSECRET1">Sign in</a>
        <form method=post><button>Save</button></form>"""
    await widget.open_page(
        """<form action="/p/next/"><input name=q value=mug><input type=hidden name=t value=SECRET1>
        <input data-dddk-skip name=u value=SECRET2><button>Find</button></form>"""
    )
    result = await widget.run_task(build_action("click", "Find"))
    assert "now at /p/next/?q=mug&t=(private)&u=(private)" in result
    await widget.start_task(build_action("click", "Save"))
    assert "t=(private)" in await widget.answer_approval("Decline")
    await widget.wait_for_task_end()
    assert "SECRET" not in str(widget.model.requests)


async def test_url_token_is_neither_stored_nor_sent_to_the_model(widget):
    reset_path = "/reset/MQ/d2kx1a-0f3c9b7e41d2a8c65e90b1f7a3d4c2e8/"
    signed_token = "eyJ1IjoxfQ:1tQx9Z:kV3-pLw_8RzXq2mN"
    widget.site.pages[
        "next"
    ] = f"""<a href="{reset_path}">Reset</a><a href="/?u={signed_token}">Leave</a>
        <a href="/p/phone-15-pro-256gb-a2848/?sort=-price&page=2">Phone</a>
        <form method=post action="{reset_path}"><button>Save</button></form>"""
    await widget.open_page(
        f"<a href='/p/next/?resetToken=SECRET2&q=mug#{signed_token}'>Continue</a>",
        path="/?code=SECRET1#access_token=SECRET3",
    )
    await widget.run_task(build_action("click", "Continue"))
    assert "now at /p/next/?resetToken=(private)&q=mug#(private)" in widget.model.last_tool_result
    assert "/p/phone-15-pro-256gb-a2848/?sort=-price&page=2" in widget.model.last_snapshot
    await widget.start_task(build_action("click", "Save"))
    assert "/reset/MQ/(private)/" in await widget.answer_approval("Decline")
    await widget.wait_for_task_end()
    recorded_text = str([widget.model.requests, [row async for row in Turn.objects.values()]])
    assert not [token for token in ("SECRET", "0f3c9b7e", "8RzXq2mN") if token in recorded_text]


@pytest.mark.parametrize("attribute", ["type=password", "autocomplete=one-time-code"])
async def test_get_form_with_secret_requires_manual_submit(widget, attribute):
    await widget.open_page(
        f"""<form action="/p/next/"><input {attribute} name=k value=SECRET><button>Enter</button>
        <button type=button data-dddk-safe onclick="form.submit()">Script</button></form>"""
    )
    for button_name in ("Enter", "Script"):
        result = await widget.run_task(build_action("click", button_name))
        assert "Only the visitor can send it" in result
    assert widget.site.requested_paths == ["/"]
    await widget.get_button("Enter").click()
    await widget.page.wait_for_url("**/p/next/*")
    assert "k=(private)" in await widget.take_snapshot()


async def test_card_number_or_iban_is_private_in_any_field(widget):
    fields = "".join(f'<input aria-label=Nummer value="{number}">' for number in ACCOUNT_NUMBERS)
    page = await widget.take_snapshot(
        f"""{fields}<input aria-label=Parcel value=4111111111111112>
        <div contenteditable>{"Long text. " * 20}{ACCOUNT_NUMBERS[0]}</div>"""
    )
    assert page.count("private, filled") == len(ACCOUNT_NUMBERS) + 1
    assert ACCOUNT_NUMBERS[0] not in page
    assert 'value="4111111111111112"' in page


async def test_account_number_filled_by_agent_is_shown_in_approval(widget):
    await widget.open_page(
        "<form method=post><input name=a aria-label=To><button>Pay</button></form>"
    )
    await widget.start_task(
        build_action("fill_input", "To", value=ACCOUNT_NUMBERS[4]), build_action("click", "Pay")
    )
    assert ACCOUNT_NUMBERS[4] in await widget.wait_for_approval()
