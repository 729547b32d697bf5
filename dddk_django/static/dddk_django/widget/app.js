// The loaded widget. Effect modules receive it as `app`.
import { Composer } from "./composer.js";
import { IdentityTracker } from "./identity.js";
import { Outbox } from "./outbox.js";
import { Panel } from "./panel.js";
import enhancePieces from "./pieces.js";
import { ReconnectingSocket } from "./socket.js";
import { TabStorage } from "./storage.js";
import { SurfaceManager } from "./surfaces.js";
import { Thread } from "./thread.js";
import { createElement, stopKeyPropagation } from "./utils.js";

const INITIAL_STATE = { session: null, busy: false, open: [], retry: false, unread: 0, unreadElsewhere: false };

export async function startApp(element, html, signal) {
  signal.throwIfAborted();
  const { stylesheet } = element.dataset;
  if (stylesheet) html += createElement("link", { rel: "stylesheet", href: stylesheet }).outerHTML;
  await element.mountHtml(element.shadowRoot.getElementById("app"), html);
  signal.throwIfAborted();
  return new App(element, signal);
}

class App {
  state = INITIAL_STATE;
  // Click handlers by the value of [data-action].
  actions = {
    close: () => this.close(),
    stop: () => this.sendUserAction({ type: "stop" }),
    retry: () => this.sendUserAction({ type: "retry" }),
    new: () => {
      this.composer.focusInput();
      if (this.memory.isExpired) return;
      this.showError("");
      // The id of a session that an unsent message will create is not known yet.
      const session = this.memory.outbox.length ? null : this.state.session;
      this.send({ type: "new", session }, { keep: true }).then(({ ok, message }) => ok || this.showError(message));
      if (!this.socket.isReady) this.#clearThread();
    },
    contact: async (button) => (await import("./contact.js")).default(this, button),
    history: () => import("./conversations.js").then((module) => module.toggleList(this), () => this.showError(this.settings.offline)),
    starter: (button) => this.say(button.textContent),
  };
  #events = new EventTarget();
  #hasDeferredStyles;

  constructor(element, signal) {
    Object.assign(this, { element, signal, root: element.shadowRoot });
    this.settings = this.getElement("panel").dataset;
    this.memory = new TabStorage(`dddk:${element.dataset.key}`);
    this.identity = new IdentityTracker(this);
    this.socket = new ReconnectingSocket(this);
    this.outbox = new Outbox(this);
    this.thread = new Thread(this);
    this.composer = new Composer(this);
    this.panel = new Panel(this);
    this.surfaces = new SurfaceManager(this);
    this.bindRoot(this.root);
    this.on("identity", () => this.#renderSignInPrompt());
    this.panel.restoreState();
    this.identity.applyTags(this.settings);
  }

  getElement(id) {
    return this.root.getElementById(id);
  }

  // Add a listener that is removed when the widget element is disconnected.
  listen(target, type, listener) {
    target.addEventListener(type, listener, { signal: this.signal });
  }

  // `type` is "frame", "connected", "disconnected", "forget" or, internally, "result", "identity", "layout" or "pagehide".
  on(type, listener) {
    this.listen(this.#events, type, (event) => listener(event.detail));
  }

  emitEvent(type, detail) {
    this.#events.dispatchEvent(new CustomEvent(type, { detail }));
  }

  // Dispatch `dddk:<type>` to the host page. Return false if a listener cancelled it.
  dispatchHostEvent(type, detail, cancelable = false) {
    return this.element.dispatchEvent(new CustomEvent(`dddk:${type}`, { detail, cancelable, bubbles: true }));
  }

  // Add the listeners for pieces, surfaces and action buttons to the shadow root `root`.
  bindRoot(root) {
    this.signal.addEventListener("abort", enhancePieces(root));
    this.surfaces.bindRoot(root);
    this.listen(root, "click", (event) => {
      const button = event.target.closest("[data-action]");
      if (button && !button.closest(".surface")) this.actions[button.dataset.action]?.(button);
    });
    stopKeyPropagation(root, this.signal);
  }

  // If `html` is the first to need the deferred stylesheet, return a promise for its load.
  loadDeferredStyles(html) {
    if (this.#hasDeferredStyles || !/\b(approval|facts|field|listing|timeline|spinner|tablist)\b/.test(html)) return;
    this.#hasDeferredStyles = true;
    const roots = [this.root, document.querySelector("dddk-inline")?.shadowRoot];
    // It precedes the host's stylesheets, which override it.
    return Promise.all(roots.map((root) => new Promise((resolve) => {
      const link = root?.querySelector('[href$="/widget.css"]');
      if (!link) return resolve();
      link.after(Object.assign(link.cloneNode(), { href: link.href.replace(/\.css$/, "-deferred.css"), onload: resolve, onerror: resolve }));
    })));
  }

  open() {
    this.panel.setOpen(true);
    this.composer.focusInput();
  }

  close() {
    this.panel.setOpen(false);
  }

  // Resolve to {ok: true} once the server has stored `frame`, or to {ok: false, message}.
  send(frame, { keep = false } = {}) {
    return this.outbox.sendFrame(frame, keep);
  }

  // Send `frame`, and show the error if the server rejects it.
  async sendUserAction(frame) {
    this.showError("");
    const result = await this.send(frame);
    if (!result.ok) this.showError(result.message);
    return result;
  }

  say(text) {
    return this.composer.sendMessage(text);
  }

  subtitle(text) {
    this.getElement("narration").textContent = text;
  }

  showError(message) {
    this.getElement("problem").textContent = message;
  }

  announce(text) {
    this.getElement("announcer").replaceChildren(text);
  }

  clearUserData() {
    this.memory.clearUserData();
    this.emitEvent("forget");
    this.#clearThread();
  }

  #clearThread() {
    this.handleFrame({ ...INITIAL_STATE, reset: true, before: null, html: "" });
  }

  async #renderSignInPrompt() {
    if (this.memory.isExpired || this.getElement("sign-in")?.hidden === false) (await import("./sign-in.js")).renderSignInPrompt(this);
  }

  handleFrame(frame) {
    const [wasBusy, hasState] = [this.state.busy, "busy" in frame];
    // The user may have changed while the socket was disconnected.
    if (frame.owner) this.identity.applyTags(frame);
    if (hasState) this.state = Object.fromEntries(Object.keys(INITIAL_STATE).map((key) => [key, frame[key]]));
    if (frame.conversation) this.memory.saveValues({ conversation: frame.conversation });
    if (frame.reset) this.subtitle("");
    if ("subtitle" in frame) this.subtitle(frame.subtitle);
    if ("html" in frame) {
      this.thread.renderFrame(frame, () => hasState && this.surfaces.renderFrame(frame));
      if (hasState) this.memory.setAutoConnect(this.state.session || this.memory.outbox.length || this.memory.isExpired);
    }
    // Reopen the panel if a WebAgent closed it and its task then failed, possibly on an earlier page.
    if (frame.retry && this.memory.steppedAside && this.getElement("turns").lastElementChild?.dataset.code !== "stopped") {
      this.memory.saveValues({ steppedAside: null });
      this.panel.setOpen(true);
    }
    this.emitEvent("frame", frame);
    if (wasBusy && !this.state.busy) this.dispatchHostEvent("idle");
    for (const intent of frame.intents ?? []) this.dispatchHostEvent("intent", intent);
    // Effect modules are at the static root. A page refresh needs the cookies that its tool has set.
    for (const { module, detail } of frame.effects ?? []) {
      Promise.all([import(`../${module}.js`), this.socket.cookieSync]).then(([effect]) => effect.default(this, detail));
    }
  }
}
