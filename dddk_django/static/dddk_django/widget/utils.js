// Helpers that the widget, the palette and the agents share. Importing this module has no side effects.
export const [CLOSE_SIGNED_OUT, CLOSE_FORBIDDEN] = [4401, 4403];

const HANDSHAKE_TIMEOUT_MS = 5_000;
let importErrorCount = 0;

export const generateId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
export const collapseWhitespace = (text) => text.replace(/\s+/g, " ").trim();
export const getByteLength = (text) => new Blob([text]).size;
export const getElementsById = (root) => Object.fromEntries([...root.querySelectorAll("[id]")].map((element) => [element.id, element]));
// Safari ends an IME composition before its Enter keydown, which it marks with keyCode 229.
export const isImeEvent = (event) => event.isComposing || event.keyCode === 229;

export function createElement(tagName, properties, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

export function tryStorage(operation) {
  try {
    return operation();
  } catch {
    // If storage is blocked, the chat works but keeps no state between pages.
  }
}

// Keep key events in `root` from triggering the host page's shortcuts.
export function stopKeyPropagation(root, signal) {
  for (const type of ["keydown", "keypress", "keyup"]) root.addEventListener(type, (event) => event.stopPropagation(), { signal });
}

// Captured before a WebAgent intercepts the page's requests.
const nativeFetch = fetch;
export const nativeXhrOpen = XMLHttpRequest.prototype.open;
// POST `body` as JSON to the view `name`, which is next to the view at `openPath`. Resolve to the JSON response.
export async function postJson(openPath, name, body = "{}") {
  // With keepalive, a small request outlives its page.
  const options = { method: "POST", body, keepalive: body.length < 9_000, signal: AbortSignal.timeout(60_000) };
  return (await nativeFetch(`${openPath}../${name}/`, options)).json();
}

// Resolve to an open WebSocket or, if the site has none or the handshake fails, to an HttpSocket.
export async function openConnection({ socket: socketPath, transport }, openPath, ticket) {
  if (transport !== "http" && !(Date.now() < tryStorage(() => sessionStorage["dddk:http"]))) {
    const socket = openWebSocket(socketPath, ticket);
    const event = await new Promise((resolve) => setTimeout((socket.onopen = socket.onclose = resolve), HANDSHAKE_TIMEOUT_MS));
    if (event?.type === "open") return socket;
    socket.close();
  }
  // A browser caches a failed import, so a retry needs another URL.
  const { HttpSocket } = await import(`./http-socket.js#${importErrorCount}`).catch(() => importErrorCount++);
  return new HttpSocket((body) => postJson(openPath, "frames", body), ticket);
}

// The server splits a large frame into fragments. Listeners get the whole frame in place of the last
// fragment, and the others unchanged, so that they can count messages and detect a slow, live socket.
function openWebSocket(path, ticket) {
  const url = new URL(path, location.href.replace("http", "ws"));
  url.searchParams.set("ticket", ticket);
  const socket = new WebSocket(url);
  let frameText;
  socket.addEventListener("message", (event) => {
    if (!event.data.startsWith('{"fragment"')) return;
    const { fragment, index, last } = JSON.parse(event.data);
    frameText = index ? frameText + fragment : fragment;
    if (last) Object.defineProperty(event, "data", { value: frameText });
  });
  return socket;
}
