// The WebAgent's UI on the page: narration, the element highlight, and a status bar with Stop.
import { collapseWhitespace, createElement } from "../widget/utils.js";
import { setUntrackedTimeout } from "./async-context.js";
import { findModalDialog, getCenter, getViewportRect, resolveElementId, truncateText } from "./dom.js";
import { waitForTimeout } from "./page-idle.js";

const CLEAR_DELAY_MS = 2_500;
const REPLY_DISPLAY_MS = 6_000;
const MAX_SUBTITLE_LENGTH = 200;
const HIGHLIGHT_MARGIN = 5;
const HIGHLIGHT_POLL_MS = 150;
// The stored values of `memory.steppedAside`, which records why the agent closed the panel.
const [CLOSED_FOR_SPACE, CLOSED_FOR_ELEMENT] = ["for room", "for an element"];

function coversCenter(cover, element) {
  const [x, y] = getCenter(element);
  const { left, right, top, bottom } = cover.getBoundingClientRect();
  return x > left && x < right && y > top && y < bottom;
}

export class TaskOverlay {
  isTaskActive = false;
  statusBar;
  #app;
  #highlight = createElement("div", { id: "ring", hidden: true });
  #target = null;
  #animationFrame;
  #pollTimer;
  #drawnPosition;
  #currentNarration = "";
  #lastNarration = "";
  #clearTimer;

  constructor(app, labels) {
    this.#app = app;
    const stopButton = createElement("button", { type: "button" }, labels.stop);
    stopButton.dataset.action = "stop";
    this.statusBar = createElement("div", { id: "working", hidden: true }, createElement("span", {}, labels.working), stopButton);
    this.#highlight.setAttribute("part", "outline");
    app.element.mountHtml(app.getElement("app"), `<link rel="stylesheet" href="${new URL("../web.css", import.meta.url)}">`).then(() => {
      app.getElement("subtitle").append(this.statusBar);
      app.getElement("app").append(this.#highlight);
      this.#drawHighlight(true);
    });
    // The server clears a turn's streamed subtitle before the visitor has had time to read it.
    app.on("frame", (frame) => this.#currentNarration && ("subtitle" in frame || frame.reset) && app.subtitle(this.#currentNarration));
    addEventListener("scroll", () => this.#target && this.#drawHighlight(false), { capture: true, signal: app.signal });
    app.signal.addEventListener("abort", () => this.clearOverlay());
  }

  async playNarration({ say: steps, page: pageId }, signal) {
    for (const { text, about: elementId, seconds } of steps) {
      if (signal.aborted) return;
      let element = null;
      try {
        if (elementId !== null) element = resolveElementId(elementId, pageId);
      } catch {
        // The text is shown even if its element is no longer available.
      }
      if (element) this.revealElement(element);
      else this.#setHighlight(null);
      this.showNarration(text);
      this.#app.memory.saveValues({ narrated: text, showsOutcome: true });
      await waitForTimeout(seconds * 1000, signal);
      this.#currentNarration = "";
    }
  }

  showNarration(text) {
    clearTimeout(this.#clearTimer);
    this.#app.subtitle((this.#currentNarration = this.#lastNarration = text));
  }

  // Highlight `element`, which may be null, scroll it into view, and close the panel if it is in the way.
  revealElement(element) {
    const app = this.#app;
    const closePanel = (reason) => {
      app.close();
      app.memory.saveValues({ steppedAside: reason });
    };
    if (app.panel.obstructsPage) closePanel(CLOSED_FOR_SPACE);
    else if (app.panel.closesOnNavigation) closePanel(CLOSED_FOR_ELEMENT);
    this.#setHighlight(element);
    if (!element) return;
    const { top, bottom, left, right } = getViewportRect(element);
    // The subtitle bar covers the bottom of the viewport, and a sticky header often covers the top.
    const isInView = top > innerHeight * 0.1 && bottom < innerHeight * 0.7 && left >= 0 && right <= innerWidth;
    element.scrollIntoView({ block: isInView ? "nearest" : "center", inline: "nearest", behavior: "instant" });
    if (app.panel.isOpen && coversCenter(app.getElement("panel"), element)) closePanel(CLOSED_FOR_ELEMENT);
  }

  // `runAction` moves the focus, which would send the rest of a message that is being typed to the page.
  preserveComposerFocus(runAction) {
    const input = this.#app.getElement("message");
    const isTyping = input.value && this.#app.root.activeElement === input;
    try {
      return runAction();
    } finally {
      if (isTyping) input.focus();
    }
  }

  // After `delay` milliseconds, clear the overlay and, if the task has ended, reopen a panel that the agent closed.
  scheduleClear(delay = CLEAR_DELAY_MS) {
    clearTimeout(this.#clearTimer);
    this.#clearTimer = setTimeout(() => {
      this.clearOverlay();
      const { memory, panel, signal } = this.#app;
      const { steppedAside, narrated, showsOutcome } = memory;
      if (this.isTaskActive || !steppedAside || signal.aborted) return;
      memory.saveValues({ steppedAside: null, narrated: null, showsOutcome: false });
      // On a phone the panel would hide the outcome: the page that a request led to, or that was narrated last.
      const hasQuestion = this.#app.getElement("turns").querySelector(".sheet.open[data-waited]");
      if (steppedAside !== CLOSED_FOR_SPACE || !showsOutcome || hasQuestion) return panel.setOpen(true);
      const lastMessage = [...this.#app.getElement("turns").querySelectorAll(".reply, [data-code=sent]")].at(-1);
      const text = collapseWhitespace(lastMessage?.textContent ?? "");
      if (panel.isOpen || (narrated && text.includes(collapseWhitespace(narrated)))) return;
      this.showNarration(truncateText(text, MAX_SUBTITLE_LENGTH));
      this.scheduleClear(REPLY_DISPLAY_MS);
    }, delay);
  }

  clearOverlay() {
    this.#setHighlight(null);
    this.clearNarration();
  }

  clearNarration() {
    this.#currentNarration = "";
    if (this.#app.getElement("narration")?.textContent === this.#lastNarration) this.#app.subtitle("");
  }

  #setHighlight(element) {
    if (element) clearTimeout(this.#clearTimer);
    this.#target = element;
    this.#drawHighlight(true);
  }

  #drawHighlight(isNewTarget) {
    const [highlight, target] = [this.#highlight, this.#target];
    cancelAnimationFrame(this.#animationFrame);
    clearTimeout(this.#pollTimer);
    if (!highlight.isConnected) return;
    if (isNewTarget) {
      // The highlight is below the panel, unless it must be in the top layer to appear above the page's dialog.
      highlight.popover = null;
      if (target && findModalDialog()) Object.assign(highlight, { popover: "manual" }).showPopover();
    }
    highlight.hidden = !target?.isConnected || !target.checkVisibility();
    if (highlight.hidden) return;
    const { x, y, width, height } = getViewportRect(target);
    const rect = { left: x - HIGHLIGHT_MARGIN, top: y - HIGHLIGHT_MARGIN, width: width + 2 * HIGHLIGHT_MARGIN, height: height + 2 * HIGHLIGHT_MARGIN };
    const position = Object.values(rect).join();
    // An approval can stay open for minutes, so frames are requested only while the target moves.
    if (position === this.#drawnPosition) this.#pollTimer = setUntrackedTimeout(() => this.#drawHighlight(false), HIGHLIGHT_POLL_MS);
    else {
      this.#drawnPosition = position;
      for (const [property, pixels] of Object.entries(rect)) highlight.style[property] = `${pixels}px`;
      this.#animationFrame = requestAnimationFrame(() => this.#drawHighlight(false));
    }
  }
}
