// Queries on the host page's composed tree, and the ids by which the model refers to elements.
import { findAncestor, findClosest, getComposedParent, isSkipped } from "../widget/private-fields.js";
import { generateId } from "../widget/utils.js";

export const MAX_DETAIL_LENGTH = 600;
const OFFSCREEN_OFFSET = -999;
// Identifies this page load. Element ids are stable within it.
export const PAGE_ID = generateId();
const elementIds = new WeakMap();
const elementRefs = [];
const shadowFrames = new Set();

export const truncateText = (text, maxLength) => (text.length > maxLength ? `${text.slice(0, maxLength - 1)}…` : text).toWellFormed();

// Ends an action with `outcome`, which is one of the server's outcome codes.
export class ActionError extends Error {
  constructor(outcome, detail = "") {
    super(outcome);
    Object.assign(this, { outcome, detail: truncateText(detail, MAX_DETAIL_LENGTH) });
  }
}

export function getElementId(element) {
  if (!elementIds.has(element)) elementIds.set(element, elementRefs.push(new WeakRef(element)));
  return elementIds.get(element);
}

export const hasElementId = (element) => elementIds.has(element);

export function resolveElementId(elementId, pageId) {
  if (pageId !== PAGE_ID) throw new ActionError("stale");
  if (!elementRefs[elementId - 1]) throw new ActionError("not_found");
  const element = elementRefs[elementId - 1].deref();
  // The document of a frame that has navigated keeps its elements, but has no window.
  if (!element?.isConnected || !element.ownerDocument.defaultView) throw new ActionError("stale");
  if (isSkipped(element)) throw new ActionError("private");
  if (!isVisible(element)) throw new ActionError("hidden");
  return element;
}

// A field shadows the form property of the same name, such as "action".
export const getFormProperty = (form, name) => Reflect.get(HTMLFormElement.prototype, name, form);

export function getComposedChildren(element) {
  const children = element.localName === "slot" ? element.assignedNodes() : [];
  if (children.length) return children;
  // Much faster than `childNodes`, which creates a live list for each element.
  for (let child = (element.shadowRoot ?? element).firstChild; child; child = child.nextSibling) children.push(child);
  return children;
}

// No query finds a frame in a shadow root, so a snapshot registers each that it reads.
export const registerFrame = (frame) => frame.getRootNode().host && shadowFrames.add(frame);

// Return `view` and the windows of its same-origin frames, at any depth.
export function getWindows(view = window) {
  for (const frame of shadowFrames) if (!frame.contentDocument) shadowFrames.delete(frame);
  const ownShadowFrames = [...shadowFrames].filter((frame) => frame.ownerDocument === view.document);
  const frames = [...view.document.querySelectorAll("iframe, frame"), ...ownShadowFrames].filter((frame) => frame.contentDocument);
  return [view, ...frames.flatMap((frame) => getWindows(frame.contentWindow))];
}

const getParentFrame = (ownerDocument) => (ownerDocument === document ? null : ownerDocument.defaultView?.frameElement);

// Return the [x, y] position of the viewport of `ownerDocument` in the page's viewport.
export function getFrameOffset(ownerDocument) {
  const frame = getParentFrame(ownerDocument);
  if (!frame) return [0, 0];
  const [{ x, y }, { paddingLeft, paddingTop }] = [getViewportRect(frame), getComputedStyle(frame)];
  return [x + frame.clientLeft + parseFloat(paddingLeft), y + frame.clientTop + parseFloat(paddingTop)];
}

// Return the bounding box of `node`, an element or a text node, in the page's viewport.
export function getViewportRect(node, range) {
  const isElement = node.nodeType === Node.ELEMENT_NODE;
  if (!isElement) (range ??= new Range()).selectNodeContents(node);
  const rect = (isElement ? node : range).getBoundingClientRect();
  if (node.ownerDocument === document) return rect;
  const [x, y] = getFrameOffset(node.ownerDocument);
  return new DOMRect(rect.x + x, rect.y + y, rect.width, rect.height);
}

export function getCenter(element) {
  const { x, y, width, height } = getViewportRect(element);
  return [x + width / 2, y + height / 2];
}

// Return the elements at `point` in the tree of `element`, topmost first and without the widget.
export function getElementsAt(element, [x, y]) {
  const [frameX, frameY] = getFrameOffset(element.ownerDocument);
  const root = element.isConnected ? element.getRootNode() : element.ownerDocument;
  return root.elementsFromPoint(x - frameX, y - frameY).filter((hit) => !findClosest(hit, "dddk-widget"));
}

// Return the focused element, inside shadow roots and frames.
export function getActiveElement(root = document) {
  const element = root.activeElement;
  const innerRoot = element?.shadowRoot ?? element?.contentDocument;
  return (innerRoot && getActiveElement(innerRoot)) ?? element;
}

export function isVisible(element) {
  if (element.localName === "option") return isVisible(element.parentElement);
  const [style, frame] = [getComputedStyle(element), getParentFrame(element.ownerDocument)];
  if (style.display === "contents") return isVisible(getComposedParent(element));
  return element.checkVisibility() && style.visibility === "visible" && (!frame || isVisible(frame));
}

// Return whether `element` is clipped to one pixel, or positioned outside the scrollable area.
export function isVisuallyHidden(element, style, overflow, position) {
  if (overflow !== "visible" && (element.offsetWidth <= 1 || element.offsetHeight <= 1)) return true;
  if (parseFloat(style.textIndent) <= OFFSCREEN_OFFSET) return true;
  if (position === "static") return false;
  const { offsetLeft, offsetTop, offsetWidth, offsetHeight } = element;
  return (offsetLeft <= OFFSCREEN_OFFSET && offsetLeft + offsetWidth < 0) || (offsetTop <= OFFSCREEN_OFFSET && offsetTop + offsetHeight < 0);
}

export const isWithin = (element, container) => Boolean(findAncestor(element, (ancestor) => ancestor === container));
// A widget without ARIA attributes shows that it is disabled by its cursor.
export const isDisabled = (element) =>
  element.matches(":disabled") || Boolean(findClosest(element, "[aria-disabled=true], [inert]")) || (!("disabled" in element) && getComputedStyle(element).cursor === "not-allowed");

export function findModalDialog(ownerDocument = document) {
  const dialogs = [...ownerDocument.querySelectorAll("dialog:modal, [aria-modal=true]")].filter(isVisible);
  return dialogs.findLast((dialog) => dialog.contains(ownerDocument.activeElement)) ?? dialogs.at(-1);
}

// Return the popups that are drawn above `dialog`. Date pickers and dropdowns append theirs to <body>.
export function findPopupsAbove(dialog) {
  return [...dialog.ownerDocument.body.children].filter((popup) => {
    if (popup.contains(dialog) || !/absolute|fixed/.test(getComputedStyle(popup).position)) return false;
    return [popup, ...popup.children].some((part) => {
      const { x, y, width, height } = getViewportRect(part);
      return [y + 2, y + height - 2].some((edgeY) => popup.contains(getElementsAt(popup, [x + width / 2, edgeY])[0] ?? null));
    });
  });
}

// Return whether a modal dialog, or a full-viewport element such as a cookie wall, covers `element`.
export function isBlocked(element) {
  const { ownerDocument } = element;
  const [dialog, frame, view] = [findModalDialog(ownerDocument), getParentFrame(ownerDocument), ownerDocument.defaultView];
  const isInDialog = !dialog || [dialog, ...findPopupsAbove(dialog)].some((root) => isWithin(element, root));
  if (!isInDialog && !findClosest(element, "[role=listbox], [role=menu]")) return true;
  const stack = getElementsAt(element, getCenter(element));
  const isCovered = stack.slice(0, Math.max(0, stack.indexOf(element))).some((overlay) => {
    const { width, height } = overlay.getBoundingClientRect();
    return width > view.innerWidth * 0.9 && height > view.innerHeight * 0.9 && !isWithin(overlay, element) && !isWithin(element, overlay);
  });
  return isCovered || Boolean(frame && isBlocked(frame));
}
