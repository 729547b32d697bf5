// Splits the page into lines of text and interactive elements, in one traversal.
import { isSkipped } from "../widget/private-fields.js";
import { collapseWhitespace } from "../widget/utils.js";
import { findModalDialog, findPopupsAbove, getComposedChildren, getViewportRect, isVisuallyHidden, registerFrame } from "./dom.js";
import { getAriaLabel, getRole, INFERRED_ROLES, isSecretEditor, MAX_NAME_LENGTH } from "./element-description.js";
import { RoleInference } from "./role-inference.js";
import { getScrollDirections } from "./scrolling.js";
import { isPriceLayout, isStruckOut, TextBuffer } from "./text-buffer.js";

const MAX_LINE_LENGTH = 400;
const CHUNK_PATTERN = new RegExp(`.{1,${MAX_LINE_LENGTH}}(?= |$)|.{1,${MAX_LINE_LENGTH}}`, "gu");
const IGNORED_TAGS = new Set(["script", "style", "noscript", "template", "canvas", "video", "audio", "object", "datalist", "defs", "desc", "title"]);
const HEADING_TAGS = new Set(["h1", "h2", "h3", "h4", "h5", "h6"]);
const REGION_ROLES = new Set(["dialog", "alertdialog", "menu", "listbox", "alert", "status"]);
// The content of these controls has no targets of its own.
const ATOMIC_ROLES = new Set(["button", "link", "textbox", "checkbox", "radio", "switch", "slider", "label"]);
const MIN_LIST_LENGTH = 6;
const MAX_LIST_PERIOD = 4;
const MAX_ICON_WIDTH = 64;

const getRenderedText = (element) => (element.innerText ?? element.textContent).trim();

// Return whether a nearby sibling on the side `property` has the tag and first class of `element`. Striped rows
// and headings with paragraphs repeat with a period of more than one.
function hasSimilarSibling(element, property) {
  for (let sibling = element[property], count = 0; sibling && count < MAX_LIST_PERIOD; sibling = sibling[property], count++) {
    if (sibling.localName === element.localName && sibling.classList[0] === element.classList[0]) return true;
  }
  return false;
}

// Return whether `element` is a block inside a run of similar siblings, more than a screen from the viewport.
// Other distant elements are not deferred, because they may contain a fixed banner.
function isDistantListEntry(element) {
  if (!hasSimilarSibling(element, "previousElementSibling") || !hasSimilarSibling(element, "nextElementSibling")) return false;
  const { top, bottom, height } = getViewportRect(element);
  return height > 0 && (bottom < -innerHeight || top > innerHeight * 2) && !getComputedStyle(element).display.startsWith("inline");
}

// A line is {role, element}, or {text, firstNode, lastNode, chunkIndex, chunkCount} for one chunk of a block's text.
// Both have `clip`, the nearest scrollable region or frame. A block or a table row is not split at its
// interactive elements, which follow its text. `isName` marks text that the preceding item's name repeats.
// With `isLazy`, a distant list entry is the line {element, clip, expandLines}, and is visited only on demand.
class OutlineBuilder {
  lines = [];
  // The text nodes that a person can read.
  textNodes = [];
  inference = new RoleInference();
  #buffer = new TextBuffer();
  #hasContentText = false;
  #firstNode = null;
  #lastNode = null;
  #clip = null;
  #controls = [];
  // The last control that is not an icon item.
  #lastControl = null;
  #headingPrefix = "";
  #rowDepth = 0;
  #isLazy;

  constructor(isLazy) {
    this.#isLazy = isLazy;
  }

  // `parentState` is {isConcealed, isStruck, isPrice, isInName, isInGroup, cursor, controlRole, clip}.
  // `isInName` marks text that is a control's name.
  visitElement(element, parentState) {
    const tag = element.localName;
    const hasAttributes = element.hasAttributes();
    if (IGNORED_TAGS.has(tag) || (hasAttributes && element.hasAttribute("data-dddk-skip"))) return;
    const style = getComputedStyle(element);
    const { display } = style;
    if (display === "none" || (hasAttributes && element.hidden === "until-found")) return;
    const ariaRole = hasAttributes ? element.role : null;
    const isVisible = style.visibility === "visible";
    const isRow = display === "table-row" || ariaRole === "row";
    const isBlock = tag === "br" || !(display.startsWith("inline") || display === "contents" || parentState.isPrice);
    const isField = tag === "input" || tag === "select" || tag === "textarea";

    if (isBlock) this.#breakLine();
    else if (parentState.isPrice && display !== "inline") this.#buffer.appendPriceGap();
    if (isRow) this.#rowDepth++;
    let role = isVisible && getRole(element, tag, ariaRole, hasAttributes);
    const firstLineIndex = this.lines.length;
    let control = null;
    if (isField) {
      if (role) this.#addControl(role, element, parentState);
    } else {
      const hasBox = display !== "inline" && display !== "contents" && tag !== "body";
      const [overflow, position] = [hasBox && !display.startsWith("table-") ? style.overflow : "visible", hasAttributes ? style.position : "static"];
      const isConcealed = parentState.isConcealed || style.opacity === "0" || (hasAttributes && hasBox && isVisuallyHidden(element, style, overflow, position));
      const isAtomic = ATOMIC_ROLES.has(parentState.controlRole);
      const cursor = role || isAtomic ? "pointer" : style.cursor;
      if (isVisible && !role && !isAtomic) role = this.inference.inferRole(element, tag, style, cursor, hasAttributes, parentState);
      const isInGroup = role === "group";
      // A tab or an option often wraps an element that repeats it.
      const isWrapper = role === "clickable" || (role === "link" && element.getAttribute("href")?.startsWith("#"));
      const isRedundant = isWrapper && parentState.isInName && !INFERRED_ROLES.has(parentState.controlRole) && element.textContent.trim() === parentState.nameText;
      if (isInGroup || isRedundant || (isConcealed && role === "item")) role = undefined;
      const isScrollable = (overflow !== "visible" || tag === "iframe") && !isConcealed && getScrollDirections(element).length > 0;
      if (role || isScrollable) control = this.#addControl(role || "scrollable", element, parentState);
      if (isScrollable && !role) this.#breakLine();
      if (isVisible && !(role && tag === "img")) this.#appendAnnotation(element, tag, ariaRole, parentState);

      const nameText = role ? element.textContent.trim() : parentState.nameText;
      // A name is truncated, so a longer control's text counts as content too.
      const isName = role ? nameText.length <= MAX_NAME_LENGTH && role !== "item" : tag === "label" && Boolean(element.control);
      const isPrice = isPriceLayout(element, display, position);
      const state = {
        isConcealed, cursor, isInGroup, isPrice, nameText,
        isStruck: parentState.isStruck || isStruckOut(element, style, isPrice),
        isInName: parentState.isInName || isName,
        controlRole: (isName || role === "item" ? role || "label" : null) ?? parentState.controlRole,
        clip: isScrollable || tag === "iframe" ? element : position === "fixed" ? null : parentState.clip,
      };
      if (tag === "iframe") {
        if (isVisible && !isConcealed) this.#visitFrame(element, state);
      } else if (!(role && isSecretEditor(element))) this.#visitChildren(element, tag, style, isVisible, state);
    }
    if (display === "table-cell" || (ariaRole && /cell|header/.test(ariaRole))) this.#buffer.appendString(" |");
    if (isRow) this.#rowDepth--;
    if (isBlock) this.#breakLine();
    if (HEADING_TAGS.has(tag)) this.#headingPrefix = "";
    if (control && INFERRED_ROLES.has(control.role)) this.#removeRepetition(control, isBlock && !isRow && !this.#rowDepth ? firstLineIndex : Infinity);
  }

  #addControl(role, element, { clip }) {
    const control = { role, element, clip };
    this.#controls.push(control);
    if (role !== "item" || element.textContent.trim()) this.#lastControl = control;
    return control;
  }

  // Called after the content of an inferred `control`, which starts at the line `firstLineIndex`.
  #removeRepetition(control, firstLineIndex) {
    const inner = this.#lastControl;
    if (inner && inner !== control && control.element.contains(inner.element)) {
      if (control.role === "item" || getRenderedText(inner.element) === getRenderedText(control.element)) control.role = null;
    } else if (control.role === "item") {
      const textLines = this.lines.slice(firstLineIndex).filter(({ text }) => text);
      const fitsName = textLines.map(({ text }) => text).join(" ").length <= MAX_NAME_LENGTH;
      for (const line of textLines) line.isName = fitsName && !line.text.startsWith("#");
    }
  }

  #visitChildren(element, tag, style, isVisible, state) {
    if (element.shadowRoot) this.inference.addRoot(element.shadowRoot);
    if (tag === "svg" && element.clientWidth <= MAX_ICON_WIDTH && !element.querySelector("text")) return;
    const isCollapsed = tag === "details" && !element.open;
    const mayDefer = this.#isLazy && !this.#rowDepth && !state.controlRole && element.childElementCount >= MIN_LIST_LENGTH;
    let isReadable;
    for (const child of getComposedChildren(element)) {
      if (isCollapsed && child.localName !== "summary") continue;
      const { nodeType } = child;
      if (nodeType === Node.ELEMENT_NODE) {
        if (mayDefer && isDistantListEntry(child)) this.#deferElement(child, state);
        else this.visitElement(child, state);
      } else if (nodeType === Node.TEXT_NODE && (isReadable ??= isVisible && !state.isConcealed && parseFloat(style.fontSize) > 1)) {
        this.textNodes.push(child);
        if (this.#buffer.appendNode(child, state.isStruck)) this.#addContent(child, state);
      }
    }
  }

  #deferElement(element, state) {
    const expandLines = () => {
      this.visitElement(element, state);
      return this.takeLines();
    };
    this.#flushLine();
    this.lines.push({ element, clip: state.clip, expandLines });
  }

  #visitFrame(frame, { clip }) {
    const frameDocument = frame.contentDocument;
    if (!frameDocument?.body) return this.#appendNote("an embedded frame, which cannot be read", frame, {});
    registerFrame(frame);
    this.#breakLine();
    this.#appendNote(["frame", frame.title || frameDocument.title].filter(Boolean).join(": "), frame, {});
    this.visitDocument(frameDocument, { clip });
    this.#appendNote("end of frame", frame, {});
    this.#breakLine();
  }

  // While a modal dialog is open, only it and its popups are listed.
  visitDocument(ownerDocument, state) {
    const dialog = findModalDialog(ownerDocument);
    this.inference.addRoot(ownerDocument);
    for (const root of dialog ? [dialog, ...findPopupsAbove(dialog)] : [ownerDocument.body]) if (!isSkipped(root)) this.visitElement(root, state);
  }

  #appendAnnotation(element, tag, ariaRole, state) {
    if (HEADING_TAGS.has(tag)) this.#headingPrefix = `${"#".repeat(tag[1])} `;
    else if (tag === "img" && element.alt) this.#appendNote(`image: ${element.alt}`, element, state);
    else if (tag === "dialog" || (REGION_ROLES.has(ariaRole) && (element.firstElementChild || element.textContent.trim()))) {
      this.#appendNote([ariaRole ?? tag, getAriaLabel(element)].filter(Boolean).join(": "), element, { clip: state.clip });
    }
  }

  #appendNote(text, element, state) {
    this.#buffer.appendString(` (${text}) `);
    this.#addContent(element, state);
  }

  #addContent(node, { isInName, clip }) {
    this.#hasContentText ||= !isInName || this.#headingPrefix !== "";
    this.#firstNode ??= node;
    this.#lastNode = node;
    this.#clip = clip;
  }

  #breakLine() {
    if (this.#rowDepth) this.#buffer.appendString(" ");
    else this.#flushLine();
  }

  takeLines() {
    this.#flushLine();
    return this.lines.splice(0).filter(({ role }) => role !== null);
  }

  #flushLine() {
    if (this.#hasContentText) {
      // Page text must not imitate an element id such as [12].
      const text = this.#headingPrefix + this.#buffer.toString().replace(/\[(\s*\d+\s*)\]/g, "($1)");
      const [control] = this.#controls;
      const isName = control?.role === "item" && this.#controls.length === 1 && collapseWhitespace(control.element.textContent) === text && text.length <= MAX_NAME_LENGTH;
      const chunks = text.length > MAX_LINE_LENGTH ? text.match(CHUNK_PATTERN) : [text];
      for (let chunkIndex = 0; chunkIndex < chunks.length; chunkIndex++) {
        this.lines.push({ text: chunks[chunkIndex].trim(), firstNode: this.#firstNode, lastNode: this.#lastNode, chunkIndex, chunkCount: chunks.length, clip: this.#clip, isName });
      }
    }
    if (this.#controls.length) this.lines.push(...this.#controls.splice(0));
    this.#buffer.clearText();
    this.#hasContentText = false;
    this.#firstNode = null;
  }
}

function traverseTree(root, isLazy) {
  const builder = new OutlineBuilder(isLazy);
  if (root === document) builder.visitDocument(document, {});
  else {
    builder.inference.addRoot(root.getRootNode());
    builder.visitElement(root, {});
  }
  return builder;
}

// `root` is an element, or `document` for all that the visitor can use.
export const buildOutline = (root, isLazy = false) => traverseTree(root, isLazy).takeLines();
export const findReadableTextNodes = (root) => traverseTree(root).textNodes;
