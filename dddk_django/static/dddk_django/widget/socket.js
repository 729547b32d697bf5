// The widget's connection, on either transport. It reconnects with exponential backoff, or sooner if the visitor is active.
import { CLOSE_FORBIDDEN, CLOSE_SIGNED_OUT, createElement, openConnection, postJson } from "./utils.js";

const PING_INTERVAL_MS = 25_000;
const PING_INTERVAL_CHARACTERS = 64_000;
const MIN_RETRY_INTERVAL_MS = 1_500;

export class ReconnectingSocket {
  // True from the server's first frame, which identifies the user, until the socket closes.
  isReady = false;
  // The server's message if it has denied this visitor access.
  forbiddenMessage = null;
  // Resolves when the browser and the WebSocket have the same cookies.
  cookieSync;
  #hasStaleCookies;
  #app;
  #socket;
  #timer;
  // The AbortController of the current connection, from its first request until it closes.
  #controller;
  #attemptTime;
  #retryTime;
  #failureCount = 0;
  #needsCookie = false;
  #cookieWaitCount = 0;

  constructor(app) {
    this.#app = app;
    // A WebSocket has the cookies of its handshake. Another tab or a request of this page may change them.
    const observer = new PerformanceObserver((list) => {
      this.#hasStaleCookies ||= list.getEntries().some(({ name, initiatorType }) => /fetch|xml/.test(initiatorType) && name.startsWith(origin) && !name.endsWith("/cookies/"));
    });
    observer.observe({ type: "resource" });
    const handleActivity = ({ type }) => {
      this.#hasStaleCookies ||= document.hidden;
      // Access can change only through a sign-in, which usually happens in another tab.
      const isFutile = this.forbiddenMessage && !app.memory.isExpired && /down|wheel/.test(type);
      if (this.#controller || document.hidden || isFutile) return;
      this.#scheduleRetry(Math.min(this.#retryTime, this.#attemptTime + MIN_RETRY_INTERVAL_MS));
    };
    for (const type of ["pointerdown", "keydown", "wheel", "focus", "online", "visibilitychange"]) {
      addEventListener(type, handleActivity, { capture: true, passive: true, signal: app.signal });
    }
    app.actions.reconnect = () => {
      app.composer.focusInput();
      if (!this.#controller || performance.now() > this.#attemptTime + MIN_RETRY_INTERVAL_MS) this.#connect();
    };
    app.listen(window, "pagehide", (event) => {
      app.emitEvent("pagehide", event);
      this.#closeSocket();
    });
    app.signal.addEventListener("abort", () => {
      observer.disconnect();
      this.#closeSocket();
    });
    this.#connect();
  }

  sendFrame(frame) {
    const [socket, text] = [this.#socket, JSON.stringify({ url: location.href, tab: this.#app.memory.tab, ...frame })];
    // A frame without an id does not wait, because its page may be unloading.
    if (!frame.id || socket.isPolling) return socket.send(text);
    if (this.#hasStaleCookies) this.#syncCookies(socket);
    this.cookieSync ? this.cookieSync.then(() => socket.send(text)) : socket.send(text);
  }

  // The response sets the cookies that host code has set, and is a frame with all cookies in encrypted form.
  #syncCookies(socket) {
    this.#hasStaleCookies = false;
    this.cookieSync = Promise.all([postJson(this.#app.element.dataset.url, "cookies"), this.cookieSync])
      .then(([frame]) => socket.send(JSON.stringify(frame)))
      .catch(() => (this.#hasStaleCookies = true));
  }

  async #connect() {
    const app = this.#app;
    this.#closeSocket();
    const { signal } = (this.#controller = new AbortController());
    this.#attemptTime = performance.now();
    try {
      if (this.#needsCookie) {
        const { content } = createElement("template", { innerHTML: await app.element.fetchPanel() });
        signal.throwIfAborted();
        this.#needsCookie = false;
        app.identity.applyTags(content.getElementById("panel").dataset);
      } else if (this.#failureCount > 3) {
        // Browsers delay a handshake by seconds after many have failed, so probe over HTTP first.
        const { status } = await fetch(import.meta.url, { method: "HEAD", cache: "no-store", signal });
        if (status >= 500) return this.#handleClose();
      }
      const { url, form } = app.element.dataset;
      // The suffix keeps the tab to its conversation, whichever one other tabs open.
      const ticket = `${new URLSearchParams(form).get("ticket")}~${app.memory.conversation ?? 0}`;
      const socket = await openConnection(app.settings, url, ticket);
      signal.aborted ? socket.close() : this.#attachSocket(socket);
    } catch {
      if (!signal.aborted) this.#handleClose();
    }
  }

  #attachSocket(socket) {
    const app = this.#app;
    this.#socket = socket;
    this.#hasStaleCookies = false;
    let [frameCount, characterCount, isAlive, lastFrame, queue] = [0, 0, false];
    const sendPing = () => {
      characterCount = 0;
      this.sendFrame({ type: "ping", received: frameCount });
    };
    // A phone that changes networks leaves a half-open socket.
    this.#timer = setInterval(() => {
      if (socket.isPolling) return;
      if (!isAlive) return this.#handleClose();
      isAlive = false;
      sendPing();
    }, PING_INTERVAL_MS);
    const handleMessage = (data) => {
      const frame = (lastFrame = JSON.parse(data));
      isAlive = true;
      frameCount++;
      if ((characterCount += data.length) > PING_INTERVAL_CHARACTERS) sendPing();
      if (frame.cookies) this.#syncCookies(socket);
      app.handleFrame(frame);
      if (!frame.reset || this.isReady) return;
      this.isReady = true;
      this.forbiddenMessage = null;
      this.#failureCount = this.#cookieWaitCount = 0;
      this.#renderStatus(false);
      app.emitEvent("connected");
    };
    // Once a message has to wait for a stylesheet, later events queue behind it.
    const runInOrder = (handler) => (queue ? (queue = queue.then(() => this.#socket === socket && handler()).catch(reportError)) : handler());
    socket.onmessage = ({ data }) => {
      queue ??= app.loadDeferredStyles(data);
      runInOrder(() => handleMessage(data));
    };
    socket.onclose = ({ code }) => runInOrder(() => this.#handleClose(code, lastFrame));
  }

  #handleClose(code, { refused, deliberate } = {}) {
    const [app, wasReady] = [this.#app, this.isReady];
    this.#closeSocket();
    this.forbiddenMessage = code === CLOSE_FORBIDDEN ? (refused ?? app.getElement("failed").firstChild.textContent) : null;
    if (code === CLOSE_SIGNED_OUT) {
      // The response to a login may be in transit, and fetchPanel() would overwrite its session cookie.
      if (deliberate) this.#cookieWaitCount = app.memory.isUser ? 1 : 3;
      this.#needsCookie = this.#cookieWaitCount-- <= 0;
      app.identity.handleLoss(deliberate, wasReady);
    }
    app.emitEvent("disconnected");
    // The first failure is not shown.
    this.#renderStatus(this.#failureCount > 0 && code !== CLOSE_SIGNED_OUT && !this.forbiddenMessage);
    this.#retryTime = Infinity;
    if (this.forbiddenMessage) return app.showError(app.memory.isExpired ? "" : this.forbiddenMessage);
    // The jitter spreads out reconnections after a deploy.
    this.#scheduleRetry(performance.now() + Math.min(400 * 2 ** this.#failureCount++, 20_000) * (0.5 + Math.random()));
  }

  #scheduleRetry(time) {
    clearTimeout(this.#timer);
    this.#retryTime = time;
    this.#timer = setTimeout(() => this.#connect(), time - performance.now());
  }

  #renderStatus(isOffline) {
    const app = this.#app;
    const [status, text] = [app.getElement("status"), isOffline ? app.settings.offline : ""];
    // Assigning the same text would make a screen reader repeat it.
    if (status.textContent !== text) status.textContent = text;
    // With no conversation and nothing to send, the visitor has no reason to watch the launcher.
    const isFlagged = isOffline && Boolean(app.state.session || app.memory.outbox.length);
    app.getElement("launcher").classList.toggle("offline", isFlagged);
    app.getElement("launcher").title = isFlagged ? text : "";
  }

  #closeSocket() {
    clearTimeout(this.#timer);
    this.#controller?.abort();
    if (this.#socket) Object.assign(this.#socket, { onmessage: null, onclose: null }).close();
    this.#socket = this.#controller = null;
    this.isReady = false;
  }
}
