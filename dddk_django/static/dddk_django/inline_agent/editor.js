// Shows the actions for a selection, streams the reply into a diff, and applies it on Accept.
import { createElement, getElementsById } from "../widget/utils.js";
import { ADDED, diffWords, REMOVED, SAME } from "./diff.js";
import { EditorPopover } from "./popover.js";
import { requestEdit } from "./request.js";
import { captureSelection } from "./selection.js";

const DIFF_TAG_NAMES = { [SAME]: "span", [REMOVED]: "del", [ADDED]: "ins" };
const editorsByTemplate = new WeakMap();
// `lastSelection` keeps the editor from opening twice for the same selection.
let [activeEditor, lastSelection] = [null, null];

// Call when the selection or the focus may have changed. With `closeOnly`, no editor is opened.
export function handleSelectionChange(closeOnly) {
  const field = document.activeElement;
  if (activeEditor && (field === activeEditor.popover.host || activeEditor.hasSuggestion)) return;
  const alias = field.closest("[data-dddk-edit]")?.dataset.dddkEdit;
  const templates = [...document.querySelectorAll("template[data-dddk-editor]")];
  const template = templates.find(({ dataset }) => alias === "" || alias === dataset.dddkEditor);
  const selection = template ? captureSelection(field) : null;
  const isShowingResult = activeEditor?.action && activeEditor.selection.field.isConnected;
  if (selection ? selection.isEqualTo(lastSelection) : isShowingResult) return;
  activeEditor?.closeEditor();
  lastSelection = closeOnly ? null : selection;
  if (!lastSelection) return;
  if (!editorsByTemplate.has(template)) editorsByTemplate.set(template, new InlineEditor(template));
  editorsByTemplate.get(template).openEditor(selection);
}

class InlineEditor {
  selection;
  // The chosen action: {label, isReadOnly, parameters}.
  action = null;
  #settings;
  #elements;
  #suggestion = null;
  #listenerController;
  #requestController;

  constructor(template) {
    this.#settings = template.dataset;
    this.popover = new EditorPopover(template, () => this.#returnToField());
    const elements = (this.#elements = getElementsById(this.popover.root));
    elements.menu.onclick = ({ target }) => target.dataset.name && this.#handleMenuClick(target);
    elements.free?.addEventListener("submit", (event) => {
      event.preventDefault();
      const instruction = elements.instruction.value.trim().toWellFormed();
      if (instruction) this.#runAction({ label: instruction, parameters: { action: "instruction", instruction } });
    });
    elements.accept.onclick = () => this.#acceptSuggestion();
    elements.reject.onclick = elements.close.onclick = () => this.#returnToField();
    elements.again.onclick = () => this.#runAction(this.action);
    elements.back.onclick = () => {
      this.#showMenu();
      this.popover.controls[0].focus();
    };
  }

  // A streaming or complete suggestion has cost a model call, so a stray click or selection keeps it.
  get hasSuggestion() {
    return Boolean(this.action) && !this.#elements.accept.hidden && this.selection.field.isConnected;
  }

  async openEditor(selection) {
    const { signal } = (this.#listenerController = new AbortController());
    [activeEditor, this.selection] = [this, selection];
    this.#showMenu();
    this.#elements.free?.reset();
    const addListener = (target, type, listener) => target.addEventListener(type, listener, { signal, capture: true });
    for (const type of ["scroll", "resize"]) {
      for (const target of [window, visualViewport]) addListener(target, type, () => this.popover.updatePosition());
    }
    addListener(selection.field, "keydown", (event) => this.#handleFieldKeydown(event));
    addListener(document, "pointerdown", ({ target }) => {
      if (this.hasSuggestion || target === this.popover.host) return;
      this.closeEditor();
      lastSelection = null;
    });
    await this.popover.showPopover(selection);
    this.#elements.announcer.textContent = signal.aborted ? "" : this.#settings.offered;
  }

  closeEditor() {
    this.#listenerController.abort();
    this.#showMenu();
    this.popover.hidePopover();
    this.#elements.announcer.textContent = "";
    activeEditor = null;
  }

  #returnToField() {
    this.selection.restoreSelection();
    this.closeEditor();
  }

  #handleFieldKeydown(event) {
    const focusTarget = event.key === "Tab" && !event.shiftKey && this.popover.controls[0];
    if (event.isComposing || !(focusTarget || event.key === "Escape")) return;
    event.preventDefault();
    event.stopPropagation();
    if (focusTarget) focusTarget.focus();
    else this.closeEditor();
  }

  #showMenu() {
    const { menu, result, diff } = this.#elements;
    this.#requestController?.abort();
    this.action = this.#suggestion = null;
    [menu.hidden, result.hidden] = [false, true];
    diff.replaceChildren();
    this.#expandChoices(null);
  }

  #expandChoices(actionName) {
    const { menu } = this.#elements;
    for (const group of menu.querySelectorAll("[data-of]")) group.hidden = group.dataset.of !== actionName;
    for (const button of menu.querySelectorAll("[aria-expanded]")) button.ariaExpanded = button.dataset.name === actionName;
  }

  #handleMenuClick(button) {
    const { name } = button.dataset;
    if (button.ariaExpanded) {
      this.#expandChoices(button.ariaExpanded === "true" ? null : name);
      if (button.matches(":focus")) this.#elements.menu.querySelector("[data-of]:not([hidden]) button")?.focus();
      return;
    }
    const label = [button.parentNode.ariaLabel, button.textContent].filter(Boolean).join(" · ");
    this.#runAction({ label, isReadOnly: "reads" in button.dataset, parameters: { action: name, choice: button.value } });
  }

  async #runAction(action) {
    const { text, isSingleLine, maxLength, hasNonText } = this.selection;
    const [settings, { menu, result, diff, heading }] = [this.#settings, this.#elements];
    this.#showMenu();
    const { signal } = (this.#requestController = new AbortController());
    this.action = action;
    [menu.hidden, result.hidden] = [true, false];
    heading.textContent = action.label;
    this.#renderState({ status: settings.writing, isBusy: true });
    diff.focus({ preventScroll: true });
    try {
      if (hasNonText && !action.isReadOnly) throw new Error(settings.notText);
      const parameters = { ...action.parameters, text: text.toWellFormed(), single_line: isSingleLine, room: maxLength };
      const reply = await requestEdit(settings, parameters, (partialReply) => this.#renderDiff(partialReply.trimStart(), true), signal);
      this.#renderDiff(reply, false);
      if (action.isReadOnly) this.#renderState({});
      else if (reply === text) this.#renderState({ status: settings.same });
      else if (reply.length > (maxLength ?? Infinity)) this.#renderState({ errorMessage: settings.noRoom });
      else this.#renderState({ suggestion: reply });
    } catch (error) {
      if (signal.aborted) return;
      diff.replaceChildren();
      this.#renderState({ errorMessage: error.message });
    }
  }

  #renderDiff(reply, isPartial) {
    const { diff } = this.#elements;
    const parts = this.action.isReadOnly ? [[SAME, reply]] : diffWords(this.selection.text, reply, isPartial);
    const isAtEnd = diff.scrollHeight - diff.scrollTop - diff.clientHeight < 40;
    diff.replaceChildren(...parts.map(([kind, textContent]) => createElement(DIFF_TAG_NAMES[kind], { textContent })));
    if (isAtEnd) diff.scrollTop = isPartial ? diff.scrollHeight : 0;
  }

  #renderState({ status = "", isBusy = false, errorMessage = "", suggestion = null }) {
    const { progress, announcer, problem, diff, accept, reject, close, again } = this.#elements;
    const { activeElement } = this.popover.root;
    const needsDecision = suggestion !== null || (isBusy && !this.action.isReadOnly);
    this.#suggestion = suggestion;
    progress.textContent = status;
    announcer.textContent = status || (errorMessage ? "" : this.#settings.ready);
    problem.textContent = errorMessage;
    diff.ariaBusy = accept.ariaDisabled = isBusy;
    accept.hidden = reject.hidden = !needsDecision;
    close.hidden = needsDecision;
    again.hidden = isBusy;
    // Do not take the focus if the user has moved it elsewhere.
    if (isBusy || !activeElement || (activeElement !== diff && !activeElement.hidden)) return;
    if (suggestion !== null) accept.focus({ preventScroll: true });
    else if (!this.action.isReadOnly || errorMessage) close.focus({ preventScroll: true });
  }

  #acceptSuggestion() {
    if (this.#suggestion === null) return;
    if (this.selection.replaceText(this.#suggestion)) this.closeEditor();
    else this.#renderState({ errorMessage: this.#settings.changed });
  }
}
