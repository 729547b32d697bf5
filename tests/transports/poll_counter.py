"""Counts the HTTP transport's requests on a page whose clock Playwright controls."""

import asyncio

# `dddkPolls` has the requests that started, and those whose response the widget has processed.
INSTALL_COUNTER = """(isHidden) => {
  Object.defineProperty(document, "hidden", { value: isHidden, configurable: true });
  if (window.dddkPolls) return;
  window.dddkPolls = { started: 0, ended: 0 };
  const [{ stringify }, { json }] = [JSON, Response.prototype];
  JSON.stringify = (value, ...rest) => (value?.ticket && dddkPolls.started++, stringify(value, ...rest));
  Response.prototype.json = function () {
    return json.call(this).finally(() => (dddkPolls.ended = dddkPolls.started));
  };
}"""  # noqa: E501


async def count_polls(page, seconds, *, is_hidden):
    """Advance the clock by `seconds`, in steps of one, and return the number of requests."""
    await page.evaluate(INSTALL_COUNTER, is_hidden)
    initial_count = await page.evaluate("dddkPolls.started")
    end_time = await page.evaluate("performance.now()") + 1000 * seconds
    while await page.evaluate("performance.now()") < end_time:
        await page.clock.run_for(1000)
        while await page.evaluate("dddkPolls.started > dddkPolls.ended"):
            await asyncio.sleep(0.01)
    return await page.evaluate("dddkPolls.started") - initial_count
