// Infers a role for an element whose markup declares none. "clickable", "hoverable" and "draggable" rest on
// evidence. A listener that was added before this module loaded leaves none, so on a page with scripts, an
// element that looks like a tile, a list entry or an icon is an "item".
import { isVisible } from "./dom.js";
import { hasIconClass } from "./fallback-names.js";
import { findHoverTargets } from "./hover-styles.js";
import { CLICK, DRAG, getFrameworkFlags, getListenerFlags, HOVER } from "./listeners.js";

const MAX_ITEM_LENGTH = 100;
const MAX_TARGET_LENGTH = 400;
const MAX_ICON_SIZE = 64;
const CONTROL_SELECTOR = "a[href], button, input:not([type=hidden]), select, textarea, summary, iframe, [contenteditable], [role]:not([role=img], [role=presentation])";
// Other elements with a listener often only observe the controls inside them.
const EXPLICIT_TARGET_SELECTOR = "tr, [onclick], [hx-get], [hx-post], [hx-put], [hx-patch], [hx-delete], [data-hx-get], [data-hx-post]";
const CONTAINER_TAGS = new Set(["html", "body", "form", "label", "main", "slot"]);
const TEXT_TAGS = new Set("h1 legend caption th dd output br hr code pre kbd del s ins sup sub abbr time thead tbody iframe".split(" "));
const HEADING_TAG = /^(h\d|dt)$/;
const SHORT_PHRASE = /^[^.:!?]{1,24}$/;
const INTERACTIVE_CLASS = /(^|[\s_-])(btn|button|link|js|click\w*|close|toggle|trigger|tab|option|choice|tile|chip|swatch|slot|handle|action)($|[\s_-])|link($|\s)/i;
const DRAG_CLASS = /sortable-handle|draggable($|\s)|drag-handle|droppable|drop-?zone/;
const OWN_SCRIPT_PREFIX = new URL("..", import.meta.url).href;

const getTextLength = (element) => element.textContent.replace(/\s+/g, " ").trim().length;
const getKind = (element) => `${element.localName}.${element.classList[0] ?? ""}`;
const hasVisibleControl = (element) => element.firstElementChild && [...element.querySelectorAll(CONTROL_SELECTOR)].some(isVisible);
const hasOwnText = (element) => [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
const isHostScript = (script) => /^$|module|script/.test(script.type) && !script.src.startsWith(OWN_SCRIPT_PREFIX);

// Return whether `element` only wraps similar children, which are then the targets of its listener or cursor.
function isGroup(element) {
  const { firstElementChild: first, childElementCount: count, localName } = element;
  if (!first || localName === "svg") return false;
  if (localName === "table" || localName === "tbody") return true;
  if (localName === "tr") return element.parentElement.childElementCount === 1 || [...element.children].every((cell) => getTextLength(cell) <= 2);
  if (hasOwnText(element)) return false;
  if (count === 1) return isGroup(first);
  const kind = getKind(first);
  return (count > 2 || getComputedStyle(first).display !== "inline") && [...element.children].every((child) => getKind(child) === kind);
}

// Return whether `element`, which has no text, is an icon, or one of several swatches or pictures.
function isGraphicTarget(element, style) {
  // An icon in front of a text decorates it.
  if (element.ariaHidden === "true" || element.getAttribute("alt") === "" || element.nextSibling?.data?.trim()) return false;
  const { width, height } = element.getBoundingClientRect();
  if (Math.min(width, height) < 8) return false;
  if (isRepeated(element) && (element.localName === "img" || isBoxed(style))) return true;
  if (Math.max(width, height) > MAX_ICON_SIZE) return false;
  const { backgroundImage, content } = style;
  return element.matches("img, svg, i") || hasIconClass(element) || `${backgroundImage}${content}`.includes("url(");
}

const isBoxed = (style) =>
  (parseFloat(style.borderLeftWidth) > 0 && parseFloat(style.borderTopWidth) > 0) || style.boxShadow !== "none" || style.backgroundColor !== "rgba(0, 0, 0, 0)";

function isRepeated(element) {
  const { localName, previousElementSibling: previous, nextElementSibling: next } = element;
  return (previous?.localName === localName && getKind(previous) === getKind(element)) || (next?.localName === localName && getKind(next) === getKind(element));
}

// Adjacent inline elements are the parts of one word or number.
const isSeparated = (element, style) =>
  style.display !== "inline" || [element.previousSibling, element.nextSibling].some((node) => node?.nodeType === Node.TEXT_NODE) || parseFloat(style.paddingLeft) + parseFloat(style.marginRight) > 0;

// A script finds its element by an id, a class or a data attribute.
function hasScriptHook(element, isLeaf) {
  if (element.tabIndex >= 0 || INTERACTIVE_CLASS.test(element.getAttribute("class") ?? "")) return true;
  return isLeaf && element.getAttributeNames().some((name) => name === "id" || /^data-(?!v-|dddk|test|label)/.test(name));
}

function looksLikeTarget(element, tag, style, hasAttributes, isLeaf) {
  if (tag === "tr") return isRepeated(element) && !element.querySelector("th, td[class], td[id]");
  // A heading usually has its id for a fragment link.
  if (hasAttributes && hasScriptHook(element, isLeaf && !HEADING_TAG.test(tag))) return true;
  if (tag === "td") return element.closest("table").rows.length === 1;
  if (HEADING_TAG.test(tag)) return false;
  if (hasAttributes && (isBoxed(style) || style.textDecorationLine === "underline")) return true;
  if (!isRepeated(element) || !isSeparated(element, style)) return false;
  return hasAttributes || /^(li|div|span|article|figure)$/.test(tag) || (tag === "p" && SHORT_PHRASE.test(element.textContent.trim()));
}

export class RoleInference {
  #delegatedFlags = new Map();
  #labelIds = new Set();
  #hasScripts = false;

  // `root` is a document or a shadow root whose elements will be passed to `inferRole`.
  addRoot(root) {
    const [revealTargets, pointerTargets] = findHoverTargets(root);
    for (const target of revealTargets) this.#delegatedFlags.set(target, HOVER);
    for (const target of pointerTargets) this.#delegatedFlags.set(target, CLICK);
    getFrameworkFlags(root, this.#delegatedFlags);
    this.#hasScripts ||= [...(root.scripts ?? [])].some(isHostScript);
    for (const element of root.querySelectorAll("[aria-labelledby], [aria-describedby]")) {
      for (const id of `${element.getAttribute("aria-labelledby")} ${element.getAttribute("aria-describedby")}`.split(" ")) this.#labelIds.add(id);
    }
  }

  // Return a role, "group" if the children of `element` are clickable in its place, or undefined.
  // `parentState` is {cursor, isInGroup, isInName, controlRole, nameText}. The last two describe the nearest listed ancestor.
  inferRole(element, tag, style, cursor, hasAttributes, parentState) {
    let flags = getListenerFlags(element, hasAttributes, this.#delegatedFlags);
    if (CONTAINER_TAGS.has(tag)) return;
    const hasOwnCursor = cursor !== parentState.cursor;
    if (hasOwnCursor && /grab|move|-resize/.test(cursor)) flags |= DRAG;
    if (hasAttributes && DRAG_CLASS.test(element.getAttribute("class"))) flags |= DRAG;
    if (flags & DRAG && getTextLength(element) <= MAX_TARGET_LENGTH) return "draggable";
    const isPointer = hasOwnCursor && cursor === "pointer";
    if (isPointer || flags & CLICK || parentState.isInGroup) {
      if (isGroup(element)) return "group";
      const isExplicit = isPointer || (flags & CLICK && element.matches(EXPLICIT_TARGET_SELECTOR));
      if (isExplicit || (!hasVisibleControl(element) && getTextLength(element) <= MAX_TARGET_LENGTH)) return "clickable";
    }
    if (flags & HOVER && !parentState.isInName && !hasVisibleControl(element) && (element.innerText ?? element.textContent).length <= MAX_TARGET_LENGTH) return "hoverable";
    if (this.#hasScripts && !TEXT_TAGS.has(tag) && this.#isItem(element, tag, style, hasAttributes, parentState)) return "item";
  }

  #isItem(element, tag, style, hasAttributes, { controlRole, nameText }) {
    if (element.ownerSVGElement) return false;
    const isLeaf = tag === "svg" || !element.firstElementChild;
    if (isLeaf && (tag === "svg" || !element.firstChild)) return hasAttributes && !(controlRole && !nameText) && isGraphicTarget(element, style);
    // A bare <a> has no purpose other than a listener.
    if (tag === "a" && !controlRole) return true;
    if (controlRole || element.childElementCount > (tag === "tr" ? 12 : 5)) return false;
    if (!isLeaf && element.querySelector(CONTROL_SELECTOR)) return false;
    if (hasAttributes && (element.matches("[role], [aria-live], [aria-current], [aria-hidden=true]") || this.#labelIds.has(element.id))) return false;
    const isTile = hasAttributes && isRepeated(element) && isBoxed(style);
    if (!isTile && !looksLikeTarget(element, tag, style, hasAttributes, isLeaf)) return false;
    const textLength = getTextLength(element);
    return textLength <= (isTile ? MAX_TARGET_LENGTH : MAX_ITEM_LENGTH) && (textLength > 0 || Boolean(element.querySelector("img, svg"))) && !isGroup(element);
  }
}
