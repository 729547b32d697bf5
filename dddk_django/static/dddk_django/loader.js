// The widget's entry point. The rest loads when the chat is opened or a conversation is active.
const { nonce } = document.querySelector(`script[src="${new URL(import.meta.url).pathname}"]`) ?? {};

// A dialog's controls are excluded, because its focus trap would conflict with the launcher.
const findFirstControl = () => [...document.querySelectorAll("a[href],button:enabled")]
  .find((control) => control.tabIndex >= 0 && !control.closest("[inert],dialog,[role$=dialog]") && control.checkVisibility({ visibilityProperty: true }));

class WidgetElement extends HTMLElement {
  #appPromise;
  #controller;
  #retryTime;
  #paddingAnimation;
  #tabPredecessor;

  // dialog-mount.js sets `isMoved` while it controls the element's position.
  connectedCallback() {
    if (this.isMoved) return;
    const root = this.shadowRoot ?? this.attachShadow({ mode: "open" });
    const { signal } = (this.#controller = new AbortController());
    root.replaceChildren();
    this.mountHtml(root, this.querySelector("template").innerHTML).then(() => signal.aborted || this.#showApp());
    document.addEventListener("keydown", ({ key, target }) => {
      this.lastKey = key; // For web.js, which may load after the visitor has pressed Escape.
      if (key === "Tab" && target !== this && this.#tabPredecessor !== findFirstControl()) this.#showApp();
    }, { signal, capture: true });
    root.getElementById("launcher").onclick = root.getElementById("failed").onclick = () => this.open();
    document.addEventListener("click", (event) => {
      this.lastKey = null;
      const text = event.target.closest?.("[data-dddk-open]")?.dataset.dddkOpen;
      if (text === undefined || event.defaultPrevented) return;
      event.preventDefault();
      text ? this.send(text) : this.open();
    }, { signal });
    addEventListener("storage", ({ key, newValue }) => {
      if (key === "dddk:refresh" && newValue) import("./refresh.js").then((module) => module.requestRefresh(newValue));
    }, { signal });
    // After a failed load, an interaction repeats it, at most once a second.
    for (const type of ["click", "keyup", "focus", "online", "visibilitychange"]) {
      addEventListener(type, () => {
        if (this.#appPromise || !(Date.now() > this.#retryTime)) return;
        root.getElementById("failed").hidden ? this.connect().catch(console.error) : this.open();
      }, { signal, capture: true });
    }
    // The user may have changed by the time a page is restored from the back/forward cache.
    addEventListener("pageshow", (event) => {
      if (!event.persisted) return;
      this.disconnectedCallback();
      this.connectedCallback();
    }, { signal });
    const openLink = () => /^#dddk-\d/.test(location.hash) && import("./widget/conversations.js").then((module) => module.openLink(this));
    addEventListener("hashchange", openLink, { signal });
    openLink();
    try {
      const key = `dddk:${this.dataset.key}`;
      const { open, pagePadding, panelEntryKeys } = JSON.parse(sessionStorage[key] ?? "{}");
      // Applied before the panel loads, to avoid a layout shift.
      this.setPagePadding(pagePadding);
      if (this.dataset.unread || localStorage[key] || open || panelEntryKeys?.includes(navigation.currentEntry.key)) this.connect().catch(console.error);
    } catch {
      // Nothing is stored, or storage is blocked.
    }
  }

  disconnectedCallback() {
    if (this.isMoved) return;
    this.#controller.abort();
    this.#appPromise = null;
    this.setPagePadding();
  }

  // A popover follows its `source` in the tab order, so the host's DOM needs no change.
  #showApp() {
    const app = this.shadowRoot.getElementById("app");
    app.hidePopover();
    app.showPopover({ source: (this.#tabPredecessor = findFirstControl()) });
  }

  // Apply `keyframe` to <html>, or remove the previous one. An animation changes no attribute, and any CSP allows it.
  setPagePadding(keyframe) {
    this.#paddingAnimation?.cancel();
    if (keyframe) this.#paddingAnimation = document.documentElement.animate(keyframe, { fill: "forwards" });
  }

  // Append `html` to `parent`, and resolve when its stylesheets have loaded.
  mountHtml(parent, html) {
    const template = Object.assign(document.createElement("template"), { innerHTML: html });
    const stylesheetLoads = [...template.content.querySelectorAll("link")].map((link) => new Promise((resolve) => {
      Object.assign(link, { nonce: nonce ?? "", onload: resolve, onerror: resolve });
    }));
    parent.append(template.content);
    return Promise.all(stylesheetLoads);
  }

  async fetchPanel() {
    const body = new URLSearchParams(this.dataset.form);
    const response = await fetch(this.dataset.url, { method: "POST", body });
    if (!response.ok) throw new Error(`dddk: ${await response.text()}`);
    return response.text();
  }

  // Load and connect, without opening the panel.
  connect() {
    const { signal } = this.#controller;
    // A browser caches a failed import, so a retry needs another URL.
    const moduleUrl = "./widget/app.js" + (this.#retryTime ? `#${this.#retryTime}` : "");
    return (this.#appPromise ??= Promise.all([import(moduleUrl), this.fetchPanel()])
      .then(([module, html]) => module.startApp(this, html, signal))
      .catch((error) => {
        this.#appPromise = null;
        if (!signal.aborted) this.setPagePadding();
        this.#retryTime = Date.now() + 1000;
        throw error;
      }));
  }

  async open() {
    const errorElement = this.shadowRoot.getElementById("failed");
    errorElement.hidden = true;
    try {
      (await this.connect()).open();
    } catch (error) {
      errorElement.hidden = false;
      console.error(error);
    }
  }

  async close() {
    (await this.#appPromise)?.close();
  }

  async send(text) {
    this.lastKey = null;
    await this.open();
    return (await this.connect()).say(text);
  }
}

if (!customElements.get("dddk-widget")) customElements.define("dddk-widget", WidgetElement);
