// The HTTP transport, with the part of WebSocket's interface that the widget uses. It sends one request
// at a time, and any failure closes it. Each request sends the queued frames and polls for new ones.
const ACTIVE_INTERVAL_MS = 200;
const MAX_IDLE_INTERVAL_MS = 3_000;
const [MIN_HIDDEN_INTERVAL_MS, MAX_HIDDEN_INTERVAL_MS] = [1_000, 60_000];
const [MAX_BATCH_FRAMES, MAX_BATCH_CHARACTERS] = [50, 100_000];
// After HTTP has worked in place of the WebSocket, the tab skips the handshake for this long.
const FALLBACK_DURATION_MS = 600_000;
const CLOSE_ABNORMAL = 1006;

export class HttpSocket {
  isPolling = true;
  #postBody;
  #ticket;
  // The server's state, which each request returns to it. With a `job`, a handler is still running.
  #cursor;
  #job;
  #frames = [];
  #controller = new AbortController();
  #endDelay;

  // `postBody` sends a JSON string, and resolves to the parsed response.
  constructor(postBody, ticket) {
    [this.#postBody, this.#ticket] = [postBody, ticket];
    document.addEventListener("visibilitychange", () => document.hidden || this.#endDelay?.(), { signal: this.#controller.signal });
    this.#pollUntilClosed();
  }

  send(text) {
    this.#frames.push(text);
    if (!this.#job) this.#endDelay?.();
  }

  close() {
    if (this.#isClosed) return;
    this.#controller.abort();
    this.#sendCloseRequest();
  }

  get #isClosed() {
    return this.#controller.signal.aborted;
  }

  #sendRequest(fields) {
    return this.#postBody(JSON.stringify({ ticket: this.#ticket, cursor: this.#cursor, job: this.#job, ...fields }));
  }

  // Release the connection slot, cancel the job, and deliver the frames of a page that is unloading.
  #sendCloseRequest() {
    if (this.#cursor) this.#sendRequest({ frames: this.#takeBatch(), close: true }).catch(() => {});
  }

  #takeBatch() {
    let length = 0;
    const end = this.#frames.findIndex((text, index) => (length += text.length) > MAX_BATCH_CHARACTERS || index === MAX_BATCH_FRAMES);
    return this.#frames.splice(0, end < 0 ? Infinity : end || 1);
  }

  async #pollUntilClosed() {
    let interval = ACTIVE_INTERVAL_MS;
    while (!this.#isClosed) {
      const [startTime, isFirst] = [performance.now(), !this.#cursor];
      // As on a WebSocket, a frame is not handled until the previous one has been.
      const reply = await this.#sendRequest({ frames: this.#job ? [] : this.#takeBatch() }).catch(() => null);
      const { messages = [], cursor, job, active, close } = reply?.messages ? reply : { close: CLOSE_ABNORMAL };
      [this.#cursor, this.#job] = [cursor ?? this.#cursor, job];
      // The request that close() sent could not name a connection or a job that this response announces.
      if (this.#isClosed) return (isFirst || job) && this.#sendCloseRequest();
      if (isFirst && cursor) this.#rememberFallback();
      for (const data of messages) this.#dispatchMessage(data);
      if (close) return this.#handleClose(close);
      if (this.#frames.length && !job) continue;
      interval = active || messages.length ? ACTIVE_INTERVAL_MS : Math.min(interval * 2, document.hidden ? MAX_HIDDEN_INTERVAL_MS : MAX_IDLE_INTERVAL_MS);
      if (document.hidden) interval = Math.max(interval, MIN_HIDDEN_INTERVAL_MS);
      await this.#waitUntil(startTime + interval);
    }
  }

  #dispatchMessage(data) {
    try {
      if (!this.#isClosed) this.onmessage?.({ data });
    } catch (error) {
      reportError(error);
    }
  }

  #handleClose(code) {
    // The server has released a connection that it closed itself.
    if (code === CLOSE_ABNORMAL) this.#frames = [];
    else this.#cursor = null;
    this.close();
    this.onclose?.({ code });
  }

  #waitUntil(time) {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, time - performance.now());
      this.#endDelay = () => resolve(clearTimeout(timer));
    });
  }

  #rememberFallback() {
    try {
      if (!(Date.now() < sessionStorage["dddk:http"])) sessionStorage["dddk:http"] = Date.now() + FALLBACK_DURATION_MS;
    } catch {
      // If storage is blocked, each connection tries the handshake first.
    }
  }
}
