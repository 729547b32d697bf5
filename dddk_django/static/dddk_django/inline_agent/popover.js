// The editor's container: a popover in a shadow root, positioned next to the selection.
import { isImeEvent, stopKeyPropagation } from "../widget/utils.js";

const [ANCHOR_GAP, VIEWPORT_MARGIN] = [8, 8];
// The side is chosen for the height with a result, so that the popover seldom flips as it grows.
const EXPECTED_HEIGHT = 200;
// A touch screen shows selection handles below the text.
const HANDLE_HEIGHT = matchMedia("(pointer: coarse)").matches ? 20 : 0;

const clampToViewport = (position, size, viewportStart, viewportSize) =>
  Math.max(viewportStart + VIEWPORT_MARGIN, Math.min(position, viewportStart + viewportSize - size - VIEWPORT_MARGIN));

export class EditorPopover {
  host = document.createElement("dddk-editor");
  root = this.host.attachShadow({ mode: "open" });
  #element;
  #selection;
  #stylesLoaded;

  constructor(template, onEscape) {
    this.host.dataset.dddkSkip = "";
    this.root.append(template.content.cloneNode(true));
    const element = (this.#element = this.root.getElementById("editor"));
    stopKeyPropagation(this.root);
    element.onkeydown = (event) => {
      if (isImeEvent(event)) return;
      if (event.key === "Escape") (event.preventDefault(), onEscape());
      else this.#moveFocus(event);
    };
    // Clicking a button leaves the focus, and therefore the selection highlight, in the field.
    element.onmousedown = (event) => event.target.closest("input, #diff") || event.preventDefault();
    new ResizeObserver(() => this.updatePosition()).observe(element);
  }

  get controls() {
    return [...this.#element.querySelectorAll("button, input, #diff")].filter((control) => control.offsetParent);
  }

  async showPopover(selection) {
    const { field } = (this.#selection = selection);
    // Everything outside a modal dialog is inert.
    const parent = field.closest("dialog") ?? document.body;
    if (this.host.parentNode !== parent) {
      const waitForLoad = (link) => new Promise((resolve) => (link.onload = link.onerror = resolve));
      this.#stylesLoaded = Promise.all([...this.root.querySelectorAll("link")].map(waitForLoad));
      parent.append(this.host);
    }
    await this.#stylesLoaded;
    if (this.#selection !== selection) return;
    this.#element.style.setProperty("--scheme", getComputedStyle(field).colorScheme);
    this.#element.togglePopover(true);
    this.updatePosition();
  }

  hidePopover() {
    this.#selection = null;
    if (this.#element.matches(":popover-open")) this.#element.hidePopover();
  }

  // Position the popover below the selection, or above it if it fits only there, within the viewport.
  updatePosition() {
    const [element, viewport] = [this.#element, visualViewport];
    if (!this.#selection || !element.matches(":popover-open")) return;
    element.style.maxHeight = `${viewport.height - 2 * VIEWPORT_MARGIN}px`;
    const { offsetWidth: width, offsetHeight: height } = element;
    const anchor = this.#selection.getRect(this.root);
    const [yBelow, yAbove] = [anchor.bottom + ANCHOR_GAP + HANDLE_HEIGHT, anchor.top - ANCHOR_GAP - height];
    const fitsBelow = yBelow + Math.max(height, EXPECTED_HEIGHT) <= viewport.offsetTop + viewport.height - VIEWPORT_MARGIN;
    const y = element.classList.toggle("above", !fitsBelow && yAbove >= viewport.offsetTop + VIEWPORT_MARGIN) ? yAbove : yBelow;
    const x = element.dir === "rtl" ? anchor.right - width : anchor.left;
    element.style.top = `${clampToViewport(y, height, viewport.offsetTop, viewport.height)}px`;
    element.style.left = `${clampToViewport(x, width, viewport.offsetLeft, viewport.width)}px`;
  }

  // Tab and the arrow keys wrap around, because the page's tab order would lead far from the field.
  #moveFocus(event) {
    const inlineStep = this.#element.dir === "rtl" ? -1 : 1;
    const arrowSteps = { ArrowRight: inlineStep, ArrowLeft: -inlineStep, ArrowDown: 1, ArrowUp: -1 };
    const step = event.key === "Tab" ? (event.shiftKey ? -1 : 1) : event.target.matches("button") && arrowSteps[event.key];
    if (!step) return;
    event.preventDefault();
    const { controls } = this;
    controls.at((controls.indexOf(event.target) + step) % controls.length).focus();
  }
}
