// Fetches the current URL, and updates the marked regions or, if there are none, the body.
import { captureFields, restoreFields } from "./fields.js";
import { morphChildren, morphElement } from "./morph.js";

const FETCH_TIMEOUT_MS = 30_000;
const REGION_SELECTOR = "[data-dddk-refresh]";

const getRequestUrl = () => location.origin + location.pathname + location.search;

// Return the updated elements.
export async function refreshPage() {
  const newDocument = await fetchDocument();
  const [regions, newRegions] = [findRegions(document), findRegions(newDocument)];
  const roots = regions.size ? [...regions.values()] : [document.body];
  const fieldStates = captureFields(roots);
  if (!regions.size) {
    morphChildren(document.body, newDocument.body);
    document.title = newDocument.title;
  }
  for (const [key, region] of regions) {
    if (newRegions.has(key)) morphElement(region, newRegions.get(key));
    // The element stays, so that a later refresh can fill it again.
    else Object.assign(region, { hidden: true }).replaceChildren();
  }
  restoreFields(roots, fieldStates);
  return roots;
}

// Always a GET request, even if the page is the response to a POST.
async function fetchDocument() {
  const url = getRequestUrl();
  const signal = AbortSignal.timeout(FETCH_TIMEOUT_MS);
  const response = await fetch(url, { headers: { Accept: "text/html" }, cache: "no-store", mode: "same-origin", signal });
  if (!response.ok) throw new Error(`GET ${url} returned status ${response.status}.`);
  if (new URL(response.url).pathname !== new URL(url).pathname) throw new Error(`GET ${url} redirected to ${response.url}.`);
  if (!response.headers.get("Content-Type")?.includes("html")) throw new Error(`GET ${url} did not return HTML.`);
  const html = await response.text();
  // The host's script may have navigated with the History API during the request.
  return url === getRequestUrl() ? new DOMParser().parseFromString(html, "text/html") : fetchDocument();
}

// Return the outermost regions, keyed by name or id and by their index among equal names.
function findRegions(root) {
  const regions = [...root.querySelectorAll(REGION_SELECTOR)].filter((region) => !region.parentElement?.closest(REGION_SELECTOR));
  const groups = Map.groupBy(regions, (region) => region.getAttribute("data-dddk-refresh") || region.getAttribute("id"));
  return new Map([...groups].flatMap(([name, group]) => group.map((region, index) => [`${index}:${name}`, region])));
}
