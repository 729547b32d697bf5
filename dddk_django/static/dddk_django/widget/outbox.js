// Unacknowledged frames. A persistent frame is stored and resent with the same id, on this page or the
// next. Other frames are sent at most once, because a late "stop" would cancel the wrong reply.
import { generateId, getByteLength } from "./utils.js";

export class Outbox {
  #app;
  #resolvers = new Map();
  #queuedFrames = [];
  // The ids of the persistent frames that the current socket has sent.
  #sentIds = new Set();

  constructor(app) {
    this.#app = app;
    app.on("connected", () => {
      app.showError("");
      this.#sentIds.clear();
      this.#sendPersistentFrames();
      for (const frame of this.#queuedFrames.splice(0)) app.socket.sendFrame(frame);
    });
    app.on("disconnected", () => {
      const { forbiddenMessage } = app.socket;
      const retriedIds = forbiddenMessage ? [] : [...app.memory.outbox, ...this.#queuedFrames].map(({ id }) => id);
      for (const id of this.#resolvers.keys()) {
        if (!retriedIds.includes(id)) this.#resolveFrame(id, { ok: false, message: forbiddenMessage ?? "" });
      }
    });
    app.on("forget", () => (this.#queuedFrames = []));
    app.on("frame", (frame) => {
      if (frame.ack) this.#resolveFrame(frame.ack, { ok: true });
      if (!("refused" in frame)) return;
      if (frame.id) this.#resolveFrame(frame.id, { ok: false, message: frame.refused });
      else app.showError(frame.refused);
    });
  }

  sendFrame(frame, isPersistent) {
    const { memory, socket, settings } = this.#app;
    frame = { id: generateId(), url: location.href, title: document.title.slice(0, 300).toWellFormed(), tab: memory.tab, ...frame };
    const result = new Promise((resolve) => this.#resolvers.set(frame.id, resolve));
    if (isPersistent) {
      memory.saveValues({ outbox: [...memory.outbox, frame] });
      memory.setAutoConnect(true);
    }
    // The server would close the socket on an oversized frame, at every retry.
    const message = socket.forbiddenMessage ?? (getByteLength(JSON.stringify(frame)) > settings.frameSize && settings.tooLong);
    if (message) this.#resolveFrame(frame.id, { ok: false, message });
    else if (isPersistent) this.#sendPersistentFrames();
    else if (socket.isReady) socket.sendFrame(frame);
    else this.#queuedFrames.push(frame);
    return result;
  }

  // Return the text of each message in `frames` that the thread does not show as stored.
  getUnstoredMessages(frames) {
    return frames.filter(({ type, id }) => type === "say" && !this.#app.root.querySelector(`[data-once$="${id}"]`)).map(({ text }) => text);
  }

  // The server deduplicates messages within one session, so no other frame is in transit with a "new".
  #sendPersistentFrames() {
    const { memory, socket, state } = this.#app;
    for (const [index, frame] of memory.outbox.entries()) {
      const isNew = frame.type === "new";
      if (!socket.isReady || (isNew && index)) return;
      if (!this.#sentIds.has(frame.id)) socket.sendFrame(frame);
      this.#sentIds.add(frame.id);
      if (!isNew) continue;
      // A resend may leave only the session that is open now. No session has the id 0.
      frame.session ??= state.session ?? 0;
      return memory.saveValues();
    }
  }

  #resolveFrame(id, result) {
    const { memory } = this.#app;
    const frame = memory.outbox.find((storedFrame) => storedFrame.id === id);
    if (frame) {
      memory.saveValues({ outbox: memory.outbox.filter((storedFrame) => storedFrame !== frame) });
      this.#app.emitEvent("result", { frame, ...result });
      this.#sentIds.delete(id);
      this.#sendPersistentFrames();
    }
    this.#resolvers.get(id)?.(result);
    this.#resolvers.delete(id);
  }
}
