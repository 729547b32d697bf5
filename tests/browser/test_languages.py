import pytest
from playwright.async_api import expect

from tests.browser.widget_page import log_in

EXPECTED_TEXTS = {
    "de": {
        "open": "Chat öffnen",
        "greeting": "Hallo! Wie können wir Ihnen helfen?",
        "input": "Nachricht",
        "approve": "Bestätigen",
        "decline": "Ablehnen",
        "refusal": "Die Nachricht ist zu lang. Bitte kürzen Sie sie auf 20 Zeichen.",
    },
    "es-MX": {
        "open": "Abrir chat",
        "greeting": "¡Hola! ¿En qué podemos ayudarte?",
        "input": "Mensaje",
        "approve": "Aprobar",
        "decline": "Rechazar",
        "refusal": "El mensaje es demasiado largo. Acórtalo a 20 caracteres.",
    },
    "zh-TW": {
        "open": "開啟對話視窗",
        "greeting": "您好！有什麼可以為您服務的嗎？",
        "input": "訊息",
        "approve": "同意",
        "decline": "拒絕",
        "refusal": "訊息太長，請縮短至 20 個字元以內。",
    },
}


@pytest.mark.parametrize("language", EXPECTED_TEXTS)
async def test_widget_uses_the_accept_language_header(
    language, page, live_url, model, order, override_config
):
    texts = EXPECTED_TEXTS[language]
    override_config(LIMITS={"MESSAGE_LENGTH": 20})
    await log_in(page.context, live_url, order.customer)
    await page.set_extra_http_headers({"Accept-Language": language})
    message_input = page.get_by_role("textbox", name=texts["input"], exact=True)

    def get_button(key):
        return page.get_by_role("button", name=texts[key], exact=True)

    async def wait_for_text(text):
        await expect(page.get_by_role("dialog").get_by_text(text)).to_be_visible()

    async def send_message(text):
        await message_input.fill(text)
        await message_input.press("Enter")

    await page.goto("/")
    await get_button("open").click()
    await wait_for_text(texts["greeting"])

    model.will_call("cancel_order", id="12345").will_say("Kept.")
    await send_message("Cancel it")
    await expect(get_button("approve")).to_be_enabled()
    await get_button("decline").click()
    turns = page.locator("#turns")
    await expect(turns).to_contain_text("Kept.")
    await expect(turns.locator(".answer")).to_have_text(texts["decline"])

    await send_message("x" * 21)
    await wait_for_text(texts["refusal"])
