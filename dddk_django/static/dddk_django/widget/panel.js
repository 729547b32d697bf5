// The panel's open state, its effect on the page's layout, and the launcher's unread indicator.
const phoneQuery = matchMedia("(max-width: 560px), (max-height: 460px)");
const narrowQuery = matchMedia("(max-width: 839px)");
// In a smaller viewport, a page's desktop layout does not fit beside the panel.
const sideBySideQuery = matchMedia("(min-width: 1100px) and (min-height: 461px)");
const getEntryKey = () => globalThis.navigation?.currentEntry?.key;

export class Panel {
  #app;
  #element;
  #launcher;
  #previousFocus;
  #isBesidePage = false;
  #historyPromise;

  constructor(app) {
    [this.#app, this.#element, this.#launcher] = [app, app.getElement("panel"), app.getElement("launcher")];
    for (const query of [phoneQuery, narrowQuery, sideBySideQuery]) app.listen(query, "change", () => app.emitEvent("layout"));
    for (const type of ["resize", "scroll"]) app.listen(visualViewport, type, () => this.#fitViewport());
    app.listen(this.#element, "click", ({ target, ctrlKey, metaKey, shiftKey }) => {
      const link = target.closest("a[href]");
      if (link?.protocol?.startsWith("http") && !(link.target || ctrlKey || metaKey || shiftKey)) this.#uncoverPage();
    });
    if (getEntryKey()) {
      app.listen(navigation, "currententrychange", ({ from, navigationType }) => {
        if (navigationType !== "replace" && from.url !== location.href) this.#handleEntryChange();
        app.memory.saveValues({ entryKey: getEntryKey() });
      });
    }
    app.on("layout", () => this.#updateLayout());
    app.listen(this.#element, "focusout", ({ relatedTarget }) => {
      if (relatedTarget && !app.root.contains(relatedTarget) && this.isFullScreen) this.#element.querySelector("button").focus();
    });
    // A dialog without markup is positioned, and has the focus.
    const mayHaveDialog = () => document.querySelector("dialog,[aria-modal],[role$=dialog],.modal") || (!document.activeElement.matches("body,dddk-widget") && document.activeElement.offsetParent !== document.body);
    const loadDialogMount = () => this.isOpen && mayHaveDialog() && import("./dialog-mount.js").then((module) => module.getDialogMount(app));
    app.on("layout", loadDialogMount);
    app.listen(document, "focusin", loadDialogMount);
    app.on("connected", () => this.updateUnread());
    app.listen(document, "visibilitychange", () => this.updateUnread());
    app.on("frame", (frame) => "busy" in frame && this.#renderState());
  }

  get isOpen() {
    return !this.#element.hidden;
  }

  get isFullScreen() {
    return this.isOpen && phoneQuery.matches;
  }

  // Whether the open panel leaves too little width to use the page beside it.
  get obstructsPage() {
    return this.isFullScreen || (this.isOpen && narrowQuery.matches);
  }

  // Whether a navigation would close the panel.
  get closesOnNavigation() {
    return this.isOpen && !sideBySideQuery.matches;
  }

  restoreState() {
    this.#fitViewport();
    const { memory } = this.#app;
    // A task that was running on the previous page shows its Stop button before its next request.
    if (memory.task) import("../web.js").then((module) => module.default(this.#app, memory.task));
    const isNewEntry = memory.entryKey !== getEntryKey();
    memory.saveValues({ entryKey: getEntryKey() });
    if (memory.open && isNewEntry && !sideBySideQuery.matches) memory.saveValues({ open: false, isMinimized: true });
    if (memory.open || (isNewEntry && this.hasOwnEntry)) {
      this.#element.classList.add("restored");
      this.#isBesidePage = true;
      this.setOpen(true);
    } else this.#updateLayout();
  }

  // Whether panel-history.js pushed the current history entry.
  get hasOwnEntry() {
    return Boolean(this.#app.memory.panelEntryKeys?.includes(getEntryKey()));
  }

  #handleEntryChange() {
    if (this.hasOwnEntry) this.setOpen(true);
    else this.#uncoverPage();
  }

  // After a navigation, narrow the page to fit beside the panel or, in a small viewport, close the panel.
  #uncoverPage() {
    if (!this.isOpen) return;
    this.#isBesidePage = true;
    if (!this.closesOnNavigation) return this.#updateLayout();
    this.#app.memory.saveValues({ isMinimized: true });
    this.setOpen(false);
  }

  #updateLayout() {
    const app = this.#app;
    let pagePadding = null;
    if (this.isOpen && sideBySideQuery.matches) {
      const { width, bottom: offset, direction } = getComputedStyle(this.#element);
      pagePadding = { boxSizing: "border-box", [direction === "rtl" ? "paddingLeft" : "paddingRight"]: `calc(${width} + 2 * ${offset})` };
    }
    app.memory.saveValues({ pagePadding, isMinimized: app.memory.isMinimized && !this.isOpen });
    this.#isBesidePage &&= this.isOpen;
    app.element.setPagePadding(this.#isBesidePage && pagePadding);
    this.#launcher.classList.toggle("labelled", Boolean(app.memory.isMinimized));
    if (getEntryKey() && (phoneQuery.matches || this.hasOwnEntry)) {
      this.#historyPromise ??= import("./panel-history.js").then((module) => module.bindHistory(app), console.error);
    }
  }

  setOpen(isOpen) {
    const app = this.#app;
    if (isOpen === this.isOpen) return;
    const hadFocus = this.#element.contains(app.root.activeElement);
    if (isOpen) this.#previousFocus = document.activeElement;
    this.#element.hidden = !isOpen;
    this.#launcher.hidden = isOpen;
    app.memory.saveValues({ open: isOpen });
    this.updateUnread();
    app.emitEvent("layout");
    if (hadFocus) this.restoreFocus(this.#previousFocus);
    app.dispatchHostEvent(isOpen ? "open" : "close");
  }

  // Focus `element` if it is a reachable element of the host page, or else the composer or the launcher.
  restoreFocus(element) {
    const isInPage = element?.isConnected && element !== document.body && element !== this.#app.element;
    if (isInPage && !this.isFullScreen) element.focus();
    else if (this.isOpen) this.#app.composer.focusInput();
    else this.#launcher.focus();
  }

  // Mark the buttons that lead to an unread reply, or report the reply as read if it is in view.
  updateUnread() {
    const app = this.#app;
    const { session, busy, unread: turn, unreadElsewhere } = app.state;
    const markButton = (button, isUnread) => {
      if (isUnread && !button.ariaDescription) app.announce(app.settings.unread);
      button.ariaDescription = isUnread ? app.settings.unread : null;
    };
    markButton(this.#launcher, !this.isOpen && (turn || unreadElsewhere));
    markButton(app.getElement("history") ?? {}, unreadElsewhere); // A host's panel.html may have no such button.
    const isInView = this.isOpen && !document.hidden && !app.getElement("log").hidden;
    if (turn && isInView && !busy && app.socket.isReady) app.socket.sendFrame({ type: "read", session, turn });
  }

  #renderState() {
    const app = this.#app;
    const { activeElement } = app.root;
    app.getElement("stop").hidden = app.getElement("typing").hidden = !app.state.busy;
    app.getElement("retry").hidden = !app.state.retry;
    this.updateUnread();
    if (activeElement?.matches("#stop[hidden], #retry[hidden], #starters *") && !activeElement.offsetParent) app.composer.focusInput();
  }

  // An on-screen keyboard shrinks the visual viewport but not the layout viewport.
  #fitViewport() {
    const { height, offsetTop, scale } = visualViewport;
    const { style } = this.#app.getElement("app");
    style.setProperty("--view-height", scale > 1.01 ? "" : `${height}px`);
    style.setProperty("--view-top", scale > 1.01 ? "" : `${offsetTop}px`);
  }
}
