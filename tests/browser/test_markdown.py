"""What a visitor sees of a Markdown reply, measured from the rendered page."""

from playwright.async_api import expect

GET_STYLED_TEXT = """(prose) => {
  const walker = document.createTreeWalker(prose, NodeFilter.SHOW_TEXT);
  const result = { bold: [], struck: [] };
  while (walker.nextNode()) {
    const { parentElement, data } = walker.currentNode, style = getComputedStyle(parentElement);
    if (style.fontWeight >= 600) result.bold.push(data);
    if (style.textDecorationLine.includes("line-through")) result.struck.push(data);
  }
  return result;
}"""
GET_WORD_BOX = """(prose, word) => {
  const walker = document.createTreeWalker(prose, NodeFilter.SHOW_TEXT);
  while (!walker.nextNode().data.includes(word));
  const range = new Range(), start = walker.currentNode.data.indexOf(word);
  range.setStart(walker.currentNode, start);
  range.setEnd(walker.currentNode, start + word.length);
  return range.getBoundingClientRect().toJSON();
}"""


async def show_reply(widget, model, markdown):
    replies = widget.page.locator("#turns .reply .prose")
    reply_count = await replies.count()
    model.will_say(markdown)
    await widget.send_message("Hi")
    await expect(replies).to_have_count(reply_count + 1)
    return replies.last


async def get_word_boxes(prose, *words):
    return [await prose.evaluate(GET_WORD_BOX, word) for word in words]


async def test_inline_styles_and_table_cells(widget, model):
    prose = await show_reply(widget, model, "**運費：**滿千免運。請按**「結帳」**繼續。")
    await expect(prose).to_have_text("運費：滿千免運。請按「結帳」繼續。")
    assert (await prose.evaluate(GET_STYLED_TEXT))["bold"] == ["運費：", "「結帳」"]

    prose = await show_reply(widget, model, "Post (~$4) or courier (~$11), was ~~$40~~.")
    await expect(prose).to_have_text("Post (~$4) or courier (~$11), was $40.")
    assert (await prose.evaluate(GET_STYLED_TEXT))["struck"] == ["$40"]

    prose = await show_reply(widget, model, "| A | B |\n|-|-|\n| <u>one</u> | Mon<br>Tue |")
    await expect(prose.get_by_role("cell")).to_have_text(["<u>one</u>", "MonTue"])
    monday, tuesday = await get_word_boxes(prose, "Mon", "Tue")
    assert monday["bottom"] <= tuesday["top"]


async def test_each_block_has_the_direction_of_most_of_its_words(widget, model):
    markdown = "iPhone متوفر الآن في جميع فروعنا.\n\nThe word قهوة means coffee.\n\n- Pixel غدا فقط"
    prose = await show_reply(widget, model, markdown)
    for words in [("متوفر", "iPhone"), ("word", "قهوة"), ("قهوة", "means"), ("غدا", "Pixel")]:
        left, right = await get_word_boxes(prose, *words)
        assert left["right"] <= right["left"] + 1
    await expect(prose.get_by_role("list")).to_have_css("direction", "rtl")


async def test_partly_streamed_link_shows_no_syntax(widget, model, monkeypatch):
    monkeypatch.setattr("tests.site.agents.support.system_prompt", "See example.com/guide.")
    gate = model.will_hold("Please read [the guide](https://exa", "mple.com/guide) first.")
    await widget.send_message("Hi")
    await expect(widget.page.locator("#tail")).to_have_text("Please read")
    gate.set()
    await widget.wait_for_reply("Please read the guide first.")
    link = widget.log.get_by_role("link", name="the guide")
    await expect(link).to_have_attribute("href", "https://example.com/guide")
