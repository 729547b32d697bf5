// Runs the driver's modules without a server. It is imported after the page's own scripts, as in production.
import { actionPlanners } from "/static/web_agent/actions.js";
import { ActionError, PAGE_ID, resolveElementId } from "/static/web_agent/dom.js";
import { waitForPageIdle } from "/static/web_agent/page-idle.js";
import { takeSnapshot } from "/static/web_agent/snapshot.js";
import { findElementByText } from "/static/web_agent/text-selection.js";

export { takeSnapshot };

// Return the action's detail message, or its outcome and detail if it fails.
export async function runAction(action, args) {
  const request = { element: null, to: null, x: 0, y: 0, start: 0, text: "", page: PAGE_ID, budget: 12_000, ...args };
  try {
    const element = request.element ? resolveElementId(request.element, PAGE_ID) : request.text && action !== "select_text" ? findElementByText(request.text) : document.body;
    element.scrollIntoView({ block: "nearest" });
    const context = { startTime: performance.now() };
    const detail = await actionPlanners[action](element, request).run(context);
    if (request.shouldWait) await waitForPageIdle(context, new AbortController().signal);
    return detail || "";
  } catch (error) {
    if (error instanceof ActionError) return `${error.outcome}: ${error.detail}`;
    throw error;
  }
}
