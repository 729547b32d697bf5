// Passes the last turns to the tab's next page, which shows them until its first frame arrives.
const MAX_CACHED_CHARACTERS = 100_000;

// Remove the entry `key`, and return its HTML if it belongs to `owner`.
export function takeCachedTurns(key, owner) {
  try {
    const entry = JSON.parse(sessionStorage[key]);
    sessionStorage.removeItem(key);
    if (entry.owner === owner) return entry.html;
  } catch {
    // Nothing is stored, or storage is blocked.
  }
}

export function cacheTurns(key, owner, turnsElement) {
  let html = "";
  for (const turn of [...turnsElement.children].reverse()) {
    const copy = turn.cloneNode(true);
    // Fields may hold private values, and a strict CSP rejects `style` attributes.
    for (const element of copy.querySelectorAll("input, select, textarea, [style]")) (element.closest(".sheet") ?? element).remove();
    if (html.length + copy.outerHTML.length > MAX_CACHED_CHARACTERS) break;
    html = copy.outerHTML + html;
  }
  try {
    sessionStorage[key] = JSON.stringify({ owner, html });
  } catch {
    // Storage is blocked or full.
  }
}
