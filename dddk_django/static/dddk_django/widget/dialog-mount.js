// Moves the widget into the page's open dialog or popup while the visitor needs both. Outside it, the widget would be
// inert, a focus trap would take the focus back, and a click would dismiss the dialog.
import { findAncestor } from "./private-fields.js";

const UPDATE_DELAY_MS = 30;
const MODAL_SELECTOR = "dialog:modal, [aria-modal=true]";
const DIALOG_SELECTOR = "dialog, [role$=dialog], .modal";
const POPUP_SELECTOR = `${DIALOG_SELECTOR}, :popover-open, [role=menu], [role=listbox]`;
const ISOLATED_EVENT_TYPES = ["pointerdown", "pointerup", "mousedown", "mouseup", "touchstart", "touchend", "click", "dblclick", "beforeinput", "input"];
const mountsByApp = new WeakMap();

const isRendered = (element) => element.checkVisibility({ visibilityProperty: true });
// In a link or a button, every click in the widget would activate that control. A frame or a shadow host would not render it.
const canContainWidget = (element) =>
  element.getRootNode() === document && isRendered(element) && !element.shadowRoot && !element.closest("a, button, label, summary, svg, iframe, frame, [contenteditable], [inert]");
const findContainingAncestor = (start, predicate = () => true) =>
  findAncestor(start, (element) => !element.matches("html, body, input, select, textarea") && canContainWidget(element) && predicate(element));
const isPopup = (element) => element.matches(POPUP_SELECTOR) || /absolute|fixed/.test(getComputedStyle(element).position);

class DialogMount {
  #app;
  // Marks the widget's own position while it is in `#container`. A page refresh preserves dddk-* elements.
  #placeholder = Object.assign(document.createElement("dddk-placeholder"), { hidden: true });
  #container = null;
  #task = null;
  // The widget's text field that the visitor has clicked, until their next click or a key that may move the focus.
  #clickedField = null;
  // An element inside a focus trap that no markup declares.
  #trap = null;
  #timer;
  #observer = new MutationObserver(() => this.#scheduleUpdate());

  constructor(app) {
    this.#app = app;
    app.on("layout", () => this.#updatePosition());
    app.listen(document, "focusin", () => this.#scheduleUpdate());
    app.listen(window, "pagehide", () => this.#moveWidget(null));
    // The container's own listeners would treat a click in the chat as a click on the container.
    for (const type of ISOLATED_EVENT_TYPES) {
      app.listen(app.element, type, (event) => {
        if (!this.#container) return;
        event.stopPropagation();
        if (type === "click") app.element.lastKey = null; // The loader does not receive this click either.
      });
    }
    this.#observeFocusTraps();
    app.signal.addEventListener("abort", () => this.#observer.disconnect());
    this.#updatePosition();
  }

  // `task` is null, or {approvalSource} while a WebAgent uses the page.
  setTask(task) {
    this.#task = task;
    this.#updatePosition();
  }

  // A page has a focus trap if it takes or keeps the focus after a click in a text field of the widget.
  #observeFocusTraps() {
    const { element, root, signal } = this.#app;
    const addListener = (type, listener) => addEventListener(type, listener, { capture: true, signal });
    const enterTrap = () => {
      const [field, { activeElement }] = [this.#clickedField, document];
      if (!field || activeElement === element || activeElement === document.body) return;
      [this.#clickedField, this.#trap] = [null, findContainingAncestor(activeElement)];
      this.#updatePosition();
      field.focus();
    };
    addListener("pointerdown", (event) => {
      const [target] = event.composedPath();
      this.#clickedField = root.contains(target) && target.matches("input, textarea") ? target : null;
    });
    addListener("keydown", ({ key, ctrlKey, metaKey }) => (ctrlKey || metaKey || /^(Tab|Enter|Escape)$/.test(key)) && (this.#clickedField = null));
    addListener("click", enterTrap);
    // An action moves the focus too.
    addListener("focusin", () => this.#task || enterTrap());
  }

  #scheduleUpdate() {
    // The page removed its dialog, and the widget with it.
    if (!this.#app.element.isConnected) this.#updatePosition();
    this.#timer ??= setTimeout(() => {
      this.#timer = null;
      this.#updatePosition();
    }, UPDATE_DELAY_MS);
  }

  #updatePosition() {
    if (this.#app.signal.aborted) return;
    const isNeeded = this.#app.panel.isOpen || this.#task;
    if (isNeeded) this.#observer.observe(document, { subtree: true, childList: true, attributes: true });
    else this.#observer.disconnect();
    this.#moveWidget(isNeeded ? this.#findContainer() : null);
  }

  #findContainer() {
    const modals = [...document.querySelectorAll(MODAL_SELECTOR)].filter(canContainWidget);
    const source = this.#task?.approvalSource;
    // Nothing may mark a popup, so a control's parent stands in for it, unless the control submits an ordinary form.
    const popup = findContainingAncestor(source?.parentElement, isPopup) ?? findContainingAncestor(source?.parentElement, () => !source.form || source.type === "button");
    if (this.#app.element.closest("[inert]")) this.#trap = findContainingAncestor(document.activeElement);
    // Many dialogs with a focus trap do not declare that they are modal.
    const focusedDialog = document.activeElement?.closest(DIALOG_SELECTOR);
    const dialog = modals.findLast((element) => element.contains(document.activeElement) && document.activeElement !== this.#app.element) ?? modals.at(-1);
    const previousDialog = this.#container?.matches(DIALOG_SELECTOR) && this.#container;
    if (popup && (!dialog || dialog.contains(popup))) return popup;
    return dialog ?? [focusedDialog, previousDialog, this.#trap].find((element) => element && canContainWidget(element)) ?? null;
  }

  #moveWidget(container) {
    const { element } = this.#app;
    if (container === this.#container && (!container || element.parentNode === container)) return;
    if (!this.#container) element.before(this.#placeholder);
    // The page was replaced, and has its own widget.
    if (!this.#placeholder.isConnected) {
      element.remove();
      element.isMoved = false;
      return element.disconnectedCallback();
    }
    const [parent, nextSibling] = container ? [container, null] : [this.#placeholder.parentNode, this.#placeholder];
    element.isMoved = true;
    // moveBefore() keeps the focus and the scroll position, but clears the page's selection.
    const selection = getSelection();
    const range = selection.isCollapsed ? null : selection.getRangeAt(0).cloneRange();
    parent[element.isConnected && parent.moveBefore ? "moveBefore" : "insertBefore"](element, nextSibling);
    if (range && selection.isCollapsed) selection.setBaseAndExtent(range.startContainer, range.startOffset, range.endContainer, range.endOffset);
    element.isMoved = Boolean((this.#container = container));
    if (!container) this.#placeholder.remove();
    // A dialog library sets these on the dialog's siblings.
    for (const name of ["inert", "aria-hidden"]) element.removeAttribute(name);
    // The last popover that is shown is the topmost.
    const popover = this.#app.getElement("app");
    popover.hidePopover();
    popover.showPopover();
    this.#app.root.querySelectorAll("dialog[open]").forEach((dialog) => (dialog.close(), dialog.showModal()));
  }
}

export function getDialogMount(app) {
  if (!mountsByApp.has(app)) mountsByApp.set(app, new DialogMount(app));
  return mountsByApp.get(app);
}
