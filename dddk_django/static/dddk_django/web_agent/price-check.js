// Compares the prices on the page with those that the server returns for it now. They differ if, for example,
// the cart was changed in another tab.
import { getPriceRows } from "./price-rows.js";

const FETCH_TIMEOUT_MS = 10_000;
const MAX_ROW_COUNT = 12;

// Digits in a label, such as a stock count or a countdown, change without changing the order.
const getRowKey = ([label, amount]) => `${label.replace(/\d+/g, "")}\n${amount}`;
const getRowsKey = (rows) => JSON.stringify(rows?.map(getRowKey) ?? null);
const getAmounts = (rows) => rows.flatMap(([, amount]) => amount.split("\n"));
// The totals are usually the last rows.
const truncateRows = (rows) => (rows.length > MAX_ROW_COUNT ? [...rows.slice(0, MAX_ROW_COUNT - 5), ["…", "…"], ...rows.slice(-4)] : rows);

// Return the element of `newDocument` that corresponds to `source` or to its nearest identifiable ancestor.
function findCounterpart(source, newDocument) {
  for (let element = source; element; element = element.parentElement) {
    const [id, action] = [element.getAttribute("id"), element.getAttribute("action")];
    const findForms = (root) => [...root.querySelectorAll("form")].filter((form) => form.getAttribute("action") === action);
    const counterpart = element.localName === "form" ? findForms(newDocument)[findForms(source.ownerDocument).indexOf(element)] : id && newDocument.getElementById(id);
    if (counterpart) return counterpart;
  }
  return newDocument.body;
}

// Return null if the page cannot be fetched, as when it is the response to a POST.
async function fetchPriceRows(source, signal) {
  try {
    signal = AbortSignal.any([signal, AbortSignal.timeout(FETCH_TIMEOUT_MS)]);
    const response = await fetch(source.ownerDocument.URL, { headers: { Accept: "text/html" }, cache: "no-store", mode: "same-origin", signal });
    if (!response.ok || response.redirected) return null;
    return getPriceRows(findCounterpart(source, new DOMParser().parseFromString(await response.text(), "text/html")), { includeHidden: true });
  } catch {
    return null;
  }
}

function areAmountsOnPage(rows, source) {
  const pageAmounts = getAmounts([...getPriceRows(source, { includeHidden: true }), ...getPriceRows(source.ownerDocument.body, { includeHidden: true })]);
  return getAmounts(rows).every((amount) => pageAmounts.includes(amount));
}

// Return {serverRows, hasChanged} for the prices around `source`. `previousCheck` is the result that the visitor
// was shown, if any. A page without prices is not fetched.
export async function checkPrices(source, previousCheck, signal) {
  if (!previousCheck?.serverRows && !getPriceRows(source).length) return { serverRows: null, hasChanged: false };
  const isUnchanged = (rows) => getRowsKey(rows) === getRowsKey(previousCheck.serverRows);
  let serverRows = await fetchPriceRows(source, signal);
  if (previousCheck ? isUnchanged(serverRows) : !serverRows || areAmountsOnPage(serverRows, source)) return { serverRows, hasChanged: false };
  // Rows that differ in every response, such as random recommendations, are not part of the order.
  const repeatedRows = await fetchPriceRows(source, signal);
  const stableKeys = new Set((serverRows ?? repeatedRows)?.map(getRowKey));
  serverRows = repeatedRows?.filter((row) => stableKeys.has(getRowKey(row))) ?? serverRows;
  const hasChanged = Boolean(previousCheck) && !isUnchanged(serverRows);
  // The host has marked regions that can be updated in place.
  if ((hasChanged || !previousCheck) && document.querySelector("[data-dddk-refresh]")) {
    await (await import("../refresh/page.js")).refreshPage().catch(console.error);
  }
  return { serverRows, hasChanged };
}

// Return the price fields of a pending request. A script may have changed the page's prices, so they are replaced
// by the server's only if those are known to have changed. Otherwise the visitor sees both.
export function describePrices(source, { serverRows, hasChanged }) {
  const pageRows = getPriceRows(source);
  if (hasChanged) return { has_changed: true, prices: truncateRows(serverRows ?? pageRows) };
  return { prices: truncateRows(pageRows), server_prices: serverRows && !areAmountsOnPage(serverRows, source) ? truncateRows(serverRows) : [] };
}

export const getPriceFingerprint = (source) => getRowsKey(getPriceRows(source));
