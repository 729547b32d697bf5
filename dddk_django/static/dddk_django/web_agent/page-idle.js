// Waits for the requests and DOM changes that an action started.
import { setUntrackedTimeout } from "./async-context.js";
import { ActionError, getWindows } from "./dom.js";

const IDLE_MS = 150;
// A clock or a carousel changes the DOM forever, so mutations alone delay the result by at most this long.
const MUTATION_TIMEOUT_MS = 1_500;
const TIMEOUT_MS = 30_000;
const HTMX_SWAP_SELECTOR = ".htmx-swapping, .htmx-settling";

// Resolve after `delay` milliseconds, or as soon as `signal` aborts.
export function waitForTimeout(delay, signal) {
  return new Promise((resolve) => {
    const finishWait = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", finishWait);
      resolve();
    };
    const timer = setUntrackedTimeout(finishWait, signal.aborted ? 0 : delay);
    signal.addEventListener("abort", finishWait);
  });
}

// A menu that is fading in is not yet visible to a snapshot.
const hasShortAnimation = (root) =>
  root.getAnimations().some(({ playState, effect }) => playState === "running" && effect.getComputedTiming().endTime < MUTATION_TIMEOUT_MS);

// Return false if a request or a navigation is still pending after TIMEOUT_MS. If another page loads,
// this never returns, and that page sends the result.
export async function waitForPageIdle(context, signal, minDelay = 0) {
  const startTime = performance.now();
  let [lastChangeTime, lastBusyTime] = [startTime + minDelay, startTime + minDelay];
  const observer = new MutationObserver(() => (lastChangeTime = Math.max(lastChangeTime, performance.now())));
  const observeDocuments = () => {
    const documents = getWindows().map((view) => view.document);
    for (const root of documents) observer.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });
    return documents;
  };
  observeDocuments();
  // A page that returns from the back/forward cache must not resume the action that left it, whose state is stale.
  let wasRestored = false;
  const handlePageShow = ({ persisted }) => (wasRestored = persisted);
  addEventListener("pageshow", handlePageShow);
  try {
    while (!signal.aborted && performance.now() - startTime < TIMEOUT_MS) {
      await waitForTimeout(IDLE_MS / 3, signal);
      if (wasRestored) throw new ActionError("broken");
      const [now, documents] = [performance.now(), observeDocuments()];
      const isBusy = context.pendingCount || context.isNavigating || documents.some((root) => root.readyState === "loading" || root.querySelector(HTMX_SWAP_SELECTOR));
      if (isBusy) lastChangeTime = lastBusyTime = now;
      else if (now - lastBusyTime > MUTATION_TIMEOUT_MS || (now - Math.max(lastChangeTime, context.timerDeadline ?? 0) > IDLE_MS && !documents.some(hasShortAnimation))) return true;
    }
    return false;
  } finally {
    observer.disconnect();
    removeEventListener("pageshow", handlePageShow);
  }
}
