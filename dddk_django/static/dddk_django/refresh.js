// The effect of `@tool(refresh=True)`. The code that updates the page loads only when it is needed.
import dispatchToolEvent from "./event.js";

// loader.js listens for this key, so that tabs with no connection refresh too.
const BROADCAST_KEY = "dddk:refresh";
const handledIds = new Set();
let pendingRefresh = Promise.resolve();
let isRefreshQueued = false;

// `age_ms` is set if the tool ran before this connection opened.
export default function handleRefreshEffect(app, { event, session, turn, age_ms: ageMs }) {
  if (event) dispatchToolEvent(app, event);
  if (ageMs > performance.now()) return; // The page was requested after the tool ran.
  const refreshId = `${session}:${turn}`;
  if (!requestRefresh(refreshId) || ageMs !== undefined) return;
  try {
    localStorage.setItem(BROADCAST_KEY, refreshId);
    localStorage.removeItem(BROADCAST_KEY);
  } catch {
    // If storage is blocked, only connected tabs refresh.
  }
}

// Return false if `refreshId` was already handled. Requests made during a fetch share the next one.
export function requestRefresh(refreshId) {
  if (handledIds.has(refreshId)) return false;
  handledIds.add(refreshId);
  if (!isRefreshQueued) pendingRefresh = pendingRefresh.then(runRefresh);
  isRefreshQueued = true;
  return true;
}

async function runRefresh() {
  isRefreshQueued = false;
  try {
    const regions = await (await import("./refresh/page.js")).refreshPage();
    document.dispatchEvent(new CustomEvent("dddk:refreshed", { detail: { regions }, bubbles: true }));
  } catch (error) {
    document.dispatchEvent(new CustomEvent("dddk:refresh-failed", { detail: { error }, bubbles: true }));
  }
}
