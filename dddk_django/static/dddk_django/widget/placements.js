// Moves each open surface to the slot for its placement. Moving the element preserves the visitor's input.
const TOAST_DURATION_MS = 10_000;
const CONTROL_SELECTOR = ".surface :is(button, input:not([type=hidden]), select, textarea):enabled";

export class PlacementManager {
  #app;
  #lastFocused = null;
  #pageSlot;
  #bannerPromise;

  constructor(app, openSurfaces) {
    this.#app = app;
    app.on("layout", () => openSurfaces.forEach((surface) => this.#placeSurface(surface)));
    app.listen(app.root, "focusin", (event) => (this.#lastFocused = event.target));
    for (const dialog of app.root.querySelectorAll("dialog")) {
      // A backdrop click or a phone's Back button keeps a question open in the thread.
      const closeDialog = (event) => {
        if (event.target !== dialog) return;
        event.preventDefault();
        for (const surface of [...openSurfaces.values()].filter(({ sheet }) => dialog.contains(sheet))) {
          if (surface.turnElement.hidden) app.surfaces.dismissSurface(surface);
          else this.moveToThread(surface);
        }
      };
      for (const type of ["mousedown", "cancel"]) app.listen(dialog, type, closeDialog);
    }
    app.signal.addEventListener("abort", () => this.#pageSlot?.getRootNode().host.remove());
  }

  showSurface(surface, isRestored) {
    const app = this.#app;
    const { sheet, turnElement, placement, controller } = surface;
    surface.previousFocus = document.activeElement;
    if (placement === "banner") this.#bannerPromise ??= import("./banner.js").then((module) => module.bindBanner(app), console.error);
    this.#placeSurface(surface);
    const hasControls = sheet.querySelector(CONTROL_SELECTOR);
    if (turnElement.contains(sheet)) app.thread.scroller.scrollToTurnStart(turnElement);
    if (turnElement.hidden && !hasControls) app.announce(sheet.querySelector("form").textContent);
    else if (!isRestored) app.announce(app.settings.choices);
    if (placement !== "toast" || hasControls) return;
    const timer = setInterval(() => {
      if (app.signal.aborted || controller.signal.aborted) clearInterval(timer);
      else if (!document.hidden && !sheet.matches(":hover, :focus-within")) app.surfaces.dismissSurface(surface);
    }, TOAST_DURATION_MS);
  }

  // `afterMove` runs once the sheet is back in its turn, and before the scroll and the focus are updated.
  hideSurface({ sheet, turnElement, isHostRendered, previousFocus }, afterMove) {
    const hadFocus = sheet.matches(":focus-within");
    const wasAnsweredInTab = sheet.ariaBusy && !turnElement.hidden;
    if (!isHostRendered) this.#moveSheet(sheet, turnElement);
    turnElement.classList.remove("away");
    afterMove();
    if (wasAnsweredInTab) this.#app.thread.scroller.scrollToEnd();
    if (hadFocus) this.#app.panel.restoreFocus(previousFocus);
  }

  moveToThread(surface) {
    this.#app.memory.saveValues({ aside: surface.key });
    this.#placeSurface(surface);
    this.#app.open();
    this.#app.getElement("message").focus();
  }

  // Never focus Approve, or an option while the visitor is typing, because the next key would activate it.
  focusSurface({ sheet, type }) {
    const firstControl = type !== "approval" && !this.#app.getElement("message").value && sheet.querySelector(CONTROL_SELECTOR);
    (firstControl || sheet).focus();
  }

  restoreFocusWithin(sheet) {
    if (sheet.contains(this.#lastFocused) && document.activeElement === document.body) this.#lastFocused.focus({ preventScroll: true });
  }

  #placeSurface(surface) {
    if (surface.isHostRendered) return;
    const slot = this.#selectSlot(surface);
    surface.turnElement.classList.toggle("away", slot !== surface.turnElement);
    if (slot === surface.sheet.parentNode) return;
    this.#moveSheet(surface.sheet, slot);
    if (!slot.showModal) return;
    slot.ariaLabel = surface.sheet.ariaLabel;
    if (!slot.open) slot.showModal();
    this.focusSurface(surface);
  }

  #moveSheet(sheet, slot) {
    const previousSlot = sheet.parentNode;
    if (previousSlot === slot) return;
    slot.append(sheet);
    this.#app.getElement("app").classList.toggle("docked", this.#app.getElement("dock").hasChildNodes());
    if (previousSlot?.open && !previousSlot.firstChild) previousSlot.close();
  }

  #selectSlot({ placement, turnElement, key }) {
    const app = this.#app;
    if (app.memory.aside === key || (app.panel.obstructsPage && /inline|subtitle|dock/.test(placement))) return turnElement;
    if (placement === "subtitle" && app.panel.isOpen && !turnElement.hidden) return turnElement;
    return placement === "inline" ? (this.#getPageSlot() ?? turnElement) : app.getElement(placement);
  }

  // Return the slot in the page's [data-dddk-inline], in a separate shadow root with the widget's styles.
  #getPageSlot() {
    const app = this.#app;
    const container = document.querySelector("[data-dddk-inline]");
    if (!container) return null;
    if (!this.#pageSlot) {
      const root = document.createElement("dddk-inline").attachShadow({ mode: "open" });
      const linksHtml = [...app.root.querySelectorAll("link")].map((link) => link.outerHTML).join("");
      const { lang, dir } = app.getElement("app");
      app.element.mountHtml(root, `${linksHtml}<div class="theme in-page" hidden></div>`).then(() => (this.#pageSlot.hidden = false));
      this.#pageSlot = Object.assign(root.lastChild, { lang, dir });
      root.host.dataset.dddkSkip = "";
      app.bindRoot(root);
    }
    const { host } = this.#pageSlot.getRootNode();
    if (host.parentNode !== container) container.append(host);
    return this.#pageSlot;
  }
}
