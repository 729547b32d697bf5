// Swaps the server's htmx partials into the conversation.
import htmx from "../htmx.js";
import { Scroller } from "./scroller.js";
import { cacheTurns, takeCachedTurns } from "./thread-cache.js";

// Keeps a series of short or empty pages below the server's frame rate limit.
const HISTORY_PAGE_INTERVAL_MS = 150;

Object.assign(htmx.config, { allowEval: false, allowScriptTags: false, allowNestedOobSwaps: false, historyEnabled: false, attributesToSettle: [] });

export function swapHtml(target, html, swapStyle = "innerHTML") {
  htmx.swap(target, html, { swapStyle, settleDelay: 0, ignoreTitle: true }, { contextElement: target });
}

export const getTurnNumber = (element) => Number(element.closest(".turn").id.slice(1));

export class Thread {
  #app;
  #owner;
  #historyCursor = null;
  #isLoadingHistory = false;
  #unclosedHtml = "";
  #tailHtml = "";
  #liveRegionTimer;

  constructor(app) {
    this.#app = app;
    this.scroller = new Scroller(app, () => this.#loadOlderTurns());
    app.actions.older = () => this.#loadOlderTurns();
    app.actions.rate = (button) => {
      app.sendUserAction({ type: "feedback", session: app.state.session, turn: getTurnNumber(button), up: button.value === "true" });
    };
    const [turns, cacheKey] = [app.getElement("turns"), `dddk:thread:${app.element.dataset.key}`];
    this.#owner = app.settings.owner;
    // Cached buttons have no session to act on, so the turns are inert until the first frame.
    turns.inert = true;
    this.#muteLiveRegion();
    swapHtml(turns, takeCachedTurns(cacheKey, this.#owner) ?? "");
    app.loadDeferredStyles(turns.innerHTML);
    app.listen(window, "pagehide", () => app.memory.open && cacheTurns(cacheKey, this.#owner, turns));
  }

  // WebKit does not re-evaluate :has() in a shadow root, so the stylesheets depend on these classes.
  updateClasses() {
    const [thread, draft] = [this.#app.getElement("thread"), this.#app.getElement("draft")];
    const toggleClass = (element, name, selector) => element.classList.toggle(name, Boolean(element.querySelector(selector)));
    toggleClass(thread, "begun", "#turns > :not([hidden]), #unsent > *, #older:not([hidden])");
    toggleClass(draft, "speaking", "#done > *, #tail > *");
    toggleClass(draft, "calling", ".running");
  }

  // `afterSwap` runs after the new turns are inserted and before their height is measured.
  renderFrame(frame, afterSwap) {
    const updateDom = () => {
      if (!frame.redraw) this.#swapFrame(frame);
      this.updateClasses();
      afterSwap();
    };
    if (frame.reset || frame.older) {
      this.#muteLiveRegion();
      return this.scroller.preservePosition(updateDom);
    }
    updateDom();
  }

  #swapFrame(frame) {
    const app = this.#app;
    if (frame.reset) {
      for (const id of ["turns", "queued", "steps", "presence"]) app.getElement(id).replaceChildren();
      this.#owner = frame.owner ?? this.#owner;
      app.getElement("turns").inert = false;
      // A local reset has no `staff` key. Unless it starts a new conversation, turns may still follow.
      app.getElement("thread").classList.toggle("loaded", "staff" in frame || app.memory.outbox.at(-1)?.type === "new");
    }
    if (frame.reset || frame.wipe) {
      this.#unclosedHtml = this.#tailHtml = "";
      for (const id of ["done", "tail"]) app.getElement(id).replaceChildren();
    }
    const [outOfBandHtml, completeHtml, tailHtml] = frame.html.split("<!--dddk-->");
    if (outOfBandHtml) swapHtml(app.getElement("thread"), outOfBandHtml, "none");
    if (tailHtml !== undefined) this.#renderDraft(frame, completeHtml, tailHtml);
    if ("before" in frame) {
      this.#historyCursor = frame.before;
      this.#isLoadingHistory = false;
      app.getElement("older").hidden = !frame.before;
      if (frame.before) setTimeout(() => this.scroller.isNearTop && this.#loadOlderTurns(), HISTORY_PAGE_INTERVAL_MS);
    }
    if (!("busy" in frame)) return;
    const [turns, { lang }] = [app.getElement("turns"), app.getElement("app")];
    // The server does not know the visitor's time zone.
    for (const time of turns.querySelectorAll(".byline time:not([title])")) {
      const date = new Date(time.dateTime);
      time.title = date.toLocaleString(lang);
      time.textContent = date.toLocaleTimeString(lang, { timeStyle: "short" });
    }
    // The elements are in log order, so a reply's latest rating is applied last.
    for (const { dataset } of turns.querySelectorAll("[data-rates]")) {
      for (const button of app.root.querySelectorAll(`#t${dataset.rates} .rating button`)) {
        button.ariaPressed = button.value === dataset.up;
      }
    }
  }

  // Complete blocks are never re-rendered, so a text selection in them survives streaming.
  #renderDraft({ unclosed, keep: keptLength = 0 }, completeHtml, tailHtml) {
    this.#unclosedHtml += completeHtml;
    if (!unclosed && this.#unclosedHtml) {
      swapHtml(this.#app.getElement("done"), this.#unclosedHtml, "beforeend");
      this.#unclosedHtml = "";
    }
    this.#tailHtml = this.#tailHtml.slice(0, keptLength) + tailHtml;
    swapHtml(this.#app.getElement("tail"), this.#unclosedHtml + this.#tailHtml);
  }

  // Keep screen readers from announcing history.
  #muteLiveRegion() {
    const log = this.#app.getElement("log");
    log.ariaLive = "off";
    clearTimeout(this.#liveRegionTimer);
    this.#liveRegionTimer = setTimeout(() => (log.ariaLive = "polite"), 200);
  }

  async #loadOlderTurns() {
    if (!this.#historyCursor || this.#isLoadingHistory) return;
    this.#isLoadingHistory = true;
    const { ok, message } = await this.#app.send({ type: "older", before: this.#historyCursor });
    if (ok) return;
    this.#isLoadingHistory = false;
    if (message) this.#app.showError(message);
  }
}
