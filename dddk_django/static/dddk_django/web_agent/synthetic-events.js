// Dispatches the event sequences of real user input, with the browser's default actions.
import { findClosest, getComposedParent, isSkipped } from "../widget/private-fields.js";
import { ActionError, getCenter, getFrameOffset, isVisible } from "./dom.js";
import { retainHoverStyles, setHoverStyles } from "./hover-styles.js";

const EVENT_INIT = { bubbles: true, cancelable: true, composed: true };
const MAX_TYPED_KEY_COUNT = 200;
const FOCUSABLE_SELECTOR = "a[href], button, input, select, textarea, summary, [tabindex], [contenteditable]";
const KEY_CODES = { Backspace: 8, Tab: 9, Enter: 13, Escape: 27, Space: 32, PageUp: 33, PageDown: 34, End: 35, Home: 36, ArrowLeft: 37, ArrowUp: 38, ArrowRight: 39, ArrowDown: 40 };

// The element under the simulated pointer, and its ancestors.
let hoveredPath = [];

// Return the constructor `name` of the realm of `element`, so that a frame's `instanceof` checks pass.
const getConstructor = (element, name) => (element.ownerDocument.defaultView ?? window)[name];

// Dispatch a pointer, mouse or drag event at `point` of the page's viewport. Return false if it was cancelled.
export function dispatchPointerEvent(element, type, [x, y], init) {
  const [frameX, frameY] = getFrameOffset(element.ownerDocument);
  const [clientX, clientY] = [x - frameX, y - frameY];
  const EventClass = getConstructor(element, /^mouse/.test(type) ? "MouseEvent" : /^(drag|drop)/.test(type) ? "DragEvent" : "PointerEvent");
  const pointerInit = { view: element.ownerDocument.defaultView, clientX, clientY, screenX: x, screenY: y, pointerId: 1, pointerType: "mouse", isPrimary: true };
  return element.dispatchEvent(new EventClass(type, { ...EVENT_INIT, ...pointerInit, ...init }));
}

// Move the pointer to `point` over `element`, and return the elements that are then hovered.
export function movePointer(element, point, init) {
  const [previousPath, path] = [hoveredPath.filter((node) => node.isConnected), []];
  for (let node = element; node; node = getComposedParent(node)) path.push(node);
  hoveredPath = path;
  const [previous] = previousPath;
  const getRelated = (node, other) => ({ ...init, relatedTarget: other?.ownerDocument === node.ownerDocument ? other : null });
  const boundaryInit = { bubbles: false, cancelable: false, composed: false };
  for (const prefix of ["pointer", "mouse"]) {
    if (previous && previous !== element) dispatchPointerEvent(previous, `${prefix}out`, point, getRelated(previous, element));
    for (const node of previousPath) if (!path.includes(node)) dispatchPointerEvent(node, `${prefix}leave`, point, { ...getRelated(node, element), ...boundaryInit });
    if (previous !== element) dispatchPointerEvent(element, `${prefix}over`, point, getRelated(element, previous));
    for (const node of path.toReversed()) if (!previousPath.includes(node)) dispatchPointerEvent(node, `${prefix}enter`, point, { ...getRelated(node, previous), ...boundaryInit });
    dispatchPointerEvent(element, `${prefix}move`, point, init);
  }
  retainHoverStyles(path);
  return path;
}

export function simulateHover(element) {
  // The visitor's own pointer may have left `element` since the last hover, so enter it again.
  if (hoveredPath[0] === element) hoveredPath = hoveredPath.slice(1);
  setHoverStyles(movePointer(element, getCenter(element)));
}

// Return false if the page cancelled mousedown.
export function pressPointer(element, point) {
  movePointer(element, point);
  dispatchPointerEvent(element, "pointerdown", point, { buttons: 1 });
  if (!dispatchPointerEvent(element, "mousedown", point, { buttons: 1, detail: 1 })) return false;
  const [focusable, { activeElement }] = [findClosest(element, FOCUSABLE_SELECTOR), element.ownerDocument];
  if (focusable) focusElement(focusable);
  else if (activeElement && !isSkipped(activeElement)) activeElement.blur();
  return true;
}

export function releasePointer(element, point) {
  dispatchPointerEvent(element, "pointerup", point);
  dispatchPointerEvent(element, "mouseup", point, { detail: 1 });
}

export function simulateClick(element) {
  const point = getCenter(element);
  pressPointer(element, point);
  releasePointer(element, point);
  dispatchPointerEvent(element, "click", point, { detail: 1 });
}

export const focusElement = (element) => element?.focus({ preventScroll: true });

export function dispatchKeyEvent(element, type, key) {
  // The character code of a punctuation mark is the key code of another key: "." would be Delete.
  const keyCode = KEY_CODES[key] ?? (/^[a-z\d ]$/i.test(key) ? key.toUpperCase().charCodeAt(0) : 0);
  const keyInit = { key: key === "Space" ? " " : key, code: key in KEY_CODES ? key : "", keyCode, which: keyCode };
  return element.dispatchEvent(new (getConstructor(element, "KeyboardEvent"))(type, { ...EVENT_INIT, ...keyInit }));
}

export function dispatchChange(field) {
  field.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  field.dispatchEvent(new Event("change", { bubbles: true }));
}

export function setNativeValue(field, value) {
  // Use the prototype's setter, because React ignores a change made through the setter that it adds to the element.
  const { prototype } = getConstructor(field, field.localName === "input" ? "HTMLInputElement" : "HTMLTextAreaElement");
  Object.getOwnPropertyDescriptor(prototype, "value").set.call(field, value);
}

export function simulateTyping(field, value) {
  const keys = value ? [...value.replace(/\s/g, " ")].slice(-MAX_TYPED_KEY_COUNT) : ["Backspace"];
  const inputInit = { ...EVENT_INIT, inputType: value ? "insertText" : "deleteContentBackward", data: value || null };
  focusElement(field);
  // Some scripts build their text from keydown events. The other events fire once, because each may start a search.
  for (const key of keys) dispatchKeyEvent(field, "keydown", key);
  if (field.isContentEditable) {
    field.ownerDocument.getSelection().selectAllChildren(field);
    // A rich text editor updates its document model only on native editing commands.
    field.ownerDocument.execCommand(value ? "insertText" : "delete", false, value);
  } else {
    if (!field.dispatchEvent(new InputEvent("beforeinput", inputInit))) throw new ActionError("bad_value");
    setNativeValue(field, value);
    field.dispatchEvent(new InputEvent("input", { ...inputInit, cancelable: false }));
  }
  dispatchKeyEvent(field, "keyup", keys.at(-1));
  if (!field.isContentEditable) field.dispatchEvent(new Event("change", { bubbles: true }));
}

// `runDefault` is called unless the page cancels the key event.
export function simulateKeyPress(element, key, runDefault) {
  focusElement(element);
  const hasKeypress = key === "Enter" || key === "Space";
  if (dispatchKeyEvent(element, "keydown", key) && (!hasKeypress || dispatchKeyEvent(element, "keypress", key))) runDefault();
  dispatchKeyEvent(element, "keyup", key);
}

export function focusNextElement(element) {
  const elements = [...element.getRootNode().querySelectorAll(FOCUSABLE_SELECTOR)];
  const isTabbable = (candidate) => candidate.tabIndex >= 0 && !candidate.disabled && isVisible(candidate) && !isSkipped(candidate);
  const nextElement = elements.slice(elements.indexOf(element) + 1).find(isTabbable);
  if (nextElement) nextElement.focus();
  else element.blur();
}
