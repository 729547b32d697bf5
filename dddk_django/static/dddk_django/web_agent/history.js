// The go_back action, and the HTTP status of the current page.
import { ActionError } from "./dom.js";

const STATUS_TIMEOUT_MS = 5_000;
const MAX_STORED_ENTRIES = 50;
// The navigation keys, or without the Navigation API the URLs, of the entries that a POST loaded.
let postEntries = [];

const isPostResponse = () => Boolean(document.querySelector("dddk-widget[data-post]"));

// A browser returns to the response to a POST by sending the form again, or shows an error page that offers to.
export function recordPostEntries(storage) {
  postEntries = storage.postEntries ?? [];
  if (!isPostResponse()) return;
  const keys = globalThis.navigation?.currentEntry ? navigation.entries().filter(({ sameDocument }) => sameDocument).map(({ key }) => key) : [location.href.split("#")[0]];
  postEntries = [...new Set([...postEntries, ...keys])].slice(-MAX_STORED_ENTRIES);
  storage.saveValues({ postEntries });
}

// Return how to reach the previous page, or undefined if there is none or it is on another site.
function findBackTraversal() {
  const { navigation } = globalThis;
  if (!navigation?.currentEntry) {
    const isFromThisSite = URL.parse(document.referrer)?.origin === location.origin;
    return isFromThisSite && history.length > 1 && !postEntries.includes(document.referrer) ? () => history.back() : undefined;
  }
  // The list has only this origin's adjacent entries. The chat panel adds one with the page's own URL.
  const isDestination = ({ url, key, sameDocument }) => url !== location.href && (sameDocument || !postEntries.includes(key));
  const entry = navigation.entries().slice(0, navigation.currentEntry.index).findLast(isDestination);
  return entry && (() => history.go(entry.index - navigation.currentEntry.index));
}

export function planGoBack() {
  const traverseHistory = findBackTraversal();
  if (!traverseHistory) throw new ActionError("unsuitable", "This tab has no earlier page of this site that opens without sending a form again.");
  return {
    run(context) {
      context.isNavigating = true;
      addEventListener("popstate", () => (context.isNavigating = false), { once: true });
      traverseHistory();
    },
  };
}

// Return the HTTP status of the current document, or undefined if it is unknown.
export async function getNavigationStatus() {
  const [entry] = performance.getEntriesByType("navigation");
  if (entry?.responseStatus) return entry.responseStatus;
  // WebKit does not report it, so the URL is requested again. That says nothing about the response to a POST.
  if (isPostResponse()) return;
  const options = { method: "HEAD", headers: { Accept: "text/html" }, redirect: "manual", signal: AbortSignal.timeout(STATUS_TIMEOUT_MS) };
  const { status } = await fetch(entry?.name ?? location.href, options).catch(() => ({}));
  // A view that rejects HEAD may have accepted the navigation's GET.
  return status === 405 || status === 501 ? undefined : status;
}
