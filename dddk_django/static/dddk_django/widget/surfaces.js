// Open surfaces. Each is rendered in its turn, moved to its placement, and moved back when it closes.
import { PlacementManager } from "./placements.js";
import { getTurnNumber, swapHtml } from "./thread.js";

export const FIELD_SELECTOR = "input:not([type=hidden]), select, textarea";
const SLOW_ANSWER_MS = 3_000;
const VALUE_BUTTON_NAME = "dddk-value";

export function readFields(sheet) {
  const fields = Object.create(null);
  for (const [name, value] of new FormData(sheet.querySelector("form"))) if (typeof value === "string") (fields[name] ??= []).push(value);
  return fields;
}

// A sheet with fields is removed, because its answer lists the values.
function disableSheet(sheet) {
  if (!sheet) return;
  if (sheet.querySelector(FIELD_SELECTOR)) return sheet.remove();
  sheet.classList.remove("open");
  sheet.ariaBusy = null;
  sheet.querySelector(":scope > .problem").textContent = "";
  sheet.querySelector("fieldset").disabled = true;
}

export class SurfaceManager {
  #app;
  #placements;
  #forms;
  #hasStaff = false;
  // By turn number: {turn, session, key, type, placement, sheet, turnElement, draftKey, controller, isHostRendered}.
  #openSurfaces = new Map();

  constructor(app) {
    this.#app = app;
    const placements = (this.#placements = new PlacementManager(app, this.#openSurfaces));
    app.actions.dismiss = (button) => this.dismissSurface(this.#findSurface(button));
    app.actions.aside = (button) => placements.moveToThread(this.#findSurface(button));
    app.actions.reveal = (button) => placements.focusSurface(this.#openSurfaces.get(getTurnNumber(button)));
    app.on("result", ({ frame, ok, message }) => {
      const surface = frame.type === "answer" && this.#openSurfaces.get(frame.turn);
      if (!surface || ok) return;
      surface.sheet.ariaBusy = null;
      surface.sheet.querySelector(":scope > .problem").textContent = surface.showsErrors ? "" : message;
    });
  }

  bindRoot(root) {
    const app = this.#app;
    app.listen(root, "submit", (event) => {
      if (!event.target.matches(".surface")) return;
      event.preventDefault();
      const surface = this.#findSurface(event.target);
      const value = event.submitter?.name === VALUE_BUTTON_NAME ? event.submitter.value : null;
      if (surface) this.#sendAnswer(surface, { value, fields: readFields(surface.sheet) });
    });
    app.listen(root, "input", (event) => {
      const surface = this.#findSurface(event.target);
      if (surface) this.#callFormsModule("handleInput", surface, event.target, event.detail);
    });
    app.listen(root, "keydown", (event) => {
      if (event.key !== "Escape" || event.isComposing || event.repeat) return;
      event.preventDefault();
      // Escape dismisses the focused surface or else the agent's question, but never discards a form.
      const question = [...this.#openSurfaces.values()].find(({ sheet }) => sheet.isConnected && "waited" in sheet.dataset);
      const surface = this.#findSurface(event.target) ?? (question?.sheet.querySelector(FIELD_SELECTOR) ? null : question);
      if (!surface) app.close();
      else if (surface.sheet.querySelector(FIELD_SELECTOR) && !surface.turnElement.hidden) this.#placements.moveToThread(surface);
      else this.dismissSurface(surface);
    });
  }

  dismissSurface(surface) {
    return this.#sendAnswer(surface, { cancelled: true });
  }

  renderFrame(frame) {
    const { session, open } = this.#app.state;
    const isHandedBack = this.#hasStaff && frame.staff === null;
    if ("staff" in frame) this.#hasStaff = frame.staff !== null;
    for (const surface of this.#openSurfaces.values()) {
      if (isHandedBack) surface.sheet.querySelector(":scope > .problem").textContent = "";
      if (surface.session !== session || !open.includes(surface.turn)) this.#closeSurface(surface);
      else this.#restoreTurnElement(surface);
    }
    this.#applyRevisions();
    this.#renderAnswers();
    for (const detail of frame.surfaces ?? []) if (!this.#openSurfaces.has(detail.turn)) this.#openSurface(detail, frame.reset);
    for (const sheet of this.#app.getElement("turns").querySelectorAll(".sheet[data-waited]:not(.open)")) disableSheet(sheet);
    this.#updateForms(session);
    const surface = this.#openSurfaces.get(frame.redraw);
    if (!surface) return;
    const { sheet } = surface;
    swapHtml(sheet.querySelector("fieldset"), frame.html);
    if (sheet.querySelector("[data-alert], [type=file]")) this.#callFormsModule("restoreDraft", surface);
    surface.showsErrors = sheet.querySelector(".surface :is(.invalid, [role=alert])");
    (sheet.querySelector("[aria-invalid=true]") ?? sheet).focus();
  }

  // Call the function `name` of forms.js, if `surface` has fields. Once the module is loaded, the call is
  // synchronous: `import()` takes a task, and an edit just before a navigation would be lost.
  async #callFormsModule(name, surface, ...args) {
    if (surface.sheet.querySelector(FIELD_SELECTOR)) (this.#forms ??= await import("./forms.js"))[name](this.#app, surface, ...args);
  }

  // A revision turn holds the new HTML of a question whose rows have changed.
  #applyRevisions() {
    for (const revision of this.#app.getElement("turns").querySelectorAll("[data-revises]")) {
      const turn = Number(revision.dataset.revises);
      const surface = this.#openSurfaces.get(turn);
      const fieldset = (surface?.sheet ?? this.#app.getElement(`t${turn}`))?.querySelector("fieldset");
      revision.closest(".turn").hidden = true;
      if (!fieldset) continue;
      const hadFocus = fieldset.matches(":focus-within");
      revision.remove();
      fieldset.replaceChildren(...revision.childNodes);
      if (surface) this.#callFormsModule("restoreDraft", surface);
      if (hadFocus) surface?.sheet.focus();
    }
  }

  // Discard the drafts of closed forms, and link to the deferred ones.
  #updateForms(session) {
    const app = this.#app;
    const surfaces = [...this.#openSurfaces.values()];
    const staleKeys = Object.keys(app.memory.forms).filter((key) => key.startsWith(`${session}/`) && !surfaces.some(({ draftKey }) => draftKey === key));
    for (const key of staleKeys) delete app.memory.forms[key];
    if (staleKeys.length) app.memory.saveValues();
    for (const surface of surfaces) this.#callFormsModule("linkDeferredForm", surface);
  }

  #findSurface(descendant) {
    return [...this.#openSurfaces.values()].find(({ sheet }) => sheet.contains(descendant));
  }

  #sendAnswer(surface, answer) {
    const { sheet, session, turn } = surface;
    if (sheet.ariaBusy) return Promise.resolve({ ok: false, message: "" });
    sheet.ariaBusy = true;
    surface.showsErrors = false;
    this.#app.showError("");
    const [{ settings, socket }, status] = [this.#app, sheet.querySelector(":scope > .problem")];
    const isOnline = () => socket.isReady && navigator.onLine;
    const showDelay = () => {
      status.textContent = isOnline() ? settings.sending : settings.offline;
      status.scrollIntoView({ block: "nearest" });
    };
    status.textContent = "";
    const timer = setTimeout(showDelay, isOnline() ? SLOW_ANSWER_MS : 0);
    return this.#app.send({ type: "answer", session, turn, ...answer }, { keep: true }).finally(() => clearTimeout(timer));
  }

  #openSurface({ turn, ...detail }, isRestored) {
    const app = this.#app;
    const { session } = app.state;
    const turnElement = app.getElement(`t${turn}`);
    const [sheet, key, controller] = [turnElement.querySelector(".sheet"), `${session}/${turn}`, new AbortController()];
    const surface = { turn, session, key, type: detail.type, placement: detail.placement, sheet, turnElement, controller };
    // A form that is shown again inherits the draft of the one that it replaces.
    surface.draftKey = detail.type === "form" ? `${session}/${detail.question}` : key;
    this.#openSurfaces.set(turn, surface);
    sheet.classList.add("open");
    const resolve = ({ value = null, cancelled = false, fields = {} } = {}) =>
      this.#sendAnswer(surface, { value: value === null ? null : String(value), cancelled, fields });
    surface.isHostRendered = !app.dispatchHostEvent("surface", { ...detail, resolve, signal: controller.signal }, true);
    if (surface.isHostRendered) return sheet.remove();
    this.#callFormsModule("restoreDraft", surface);
    this.#placements.showSurface(surface, isRestored);
  }

  // A reconnect or a history page re-renders the turn. Put back the original, which has the visitor's input.
  #restoreTurnElement({ turn, turnElement, sheet }) {
    const renderedElement = this.#app.getElement(`t${turn}`);
    if (renderedElement === turnElement) return;
    renderedElement.replaceWith(turnElement);
    this.#placements.restoreFocusWithin(sheet);
  }

  #closeSurface(surface) {
    this.#openSurfaces.delete(surface.turn);
    surface.controller.abort();
    this.#placements.hideSurface(surface, () => disableSheet(surface.sheet));
  }

  #renderAnswers() {
    for (const answer of this.#app.getElement("turns").querySelectorAll(".answer[hidden]")) {
      const turnElement = this.#app.getElement(`t${answer.dataset.answers}`);
      if (!turnElement || turnElement.hidden) continue;
      answer.hidden = false;
      for (const button of turnElement.querySelectorAll(`[name=${VALUE_BUTTON_NAME}]`)) {
        button.toggleAttribute("data-picked", button.value === answer.dataset.value);
      }
      disableSheet(turnElement.querySelector(".sheet"));
    }
  }
}
