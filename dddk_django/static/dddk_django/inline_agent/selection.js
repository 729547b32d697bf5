// A snapshot of the selected text, without surrounding whitespace, that can be restored and replaced.
import { isPrivate } from "../widget/private-fields.js";
import { createElement } from "../widget/utils.js";

const NON_TEXT_SELECTOR = "img, picture, video, audio, iframe, svg, table, hr, input, a[href], [contenteditable=false]";
const MIRRORED_STYLES = [
  ...["fontFamily", "fontSize", "fontStyle", "fontWeight", "lineHeight", "letterSpacing", "wordSpacing", "tabSize"],
  ...["direction", "padding", "textAlign", "textIndent", "textTransform", "whiteSpace", "overflowWrap", "wordBreak"],
];

export function captureSelection(field) {
  let selection;
  if (field.matches("input, textarea")) {
    const isProse = ["text", "search", "textarea"].includes(field.type);
    if (isProse && !field.readOnly) selection = new InputSelection(field);
  } else if (field.isContentEditable && getSelection().rangeCount) {
    const range = getSelection().getRangeAt(0);
    if (field.contains(range.commonAncestorContainer)) selection = new ContentEditableSelection(field, range.cloneRange());
  }
  // In a multi-line field only the selected text is sent, so an account number elsewhere does not block editing.
  return selection?.text && !isPrivate(field, selection.isSingleLine ? undefined : selection.text) ? selection : null;
}

class FieldSelection {
  // Return false if the field has changed. Only execCommand adds an entry to the browser's undo stack.
  replaceText(text) {
    if (!this.isUnchanged) return false;
    this.restoreSelection();
    return this.field.matches(":focus") && document.execCommand("insertText", false, text);
  }
}

class InputSelection extends FieldSelection {
  constructor(field) {
    super();
    const { value, selectionStart, selectionEnd } = field;
    const untrimmedText = value.slice(selectionStart, selectionEnd);
    const [text, start] = [untrimmedText.trim(), selectionEnd - untrimmedText.trimStart().length];
    const maxLength = field.maxLength < 0 ? null : Math.max(0, field.maxLength - value.length + text.length);
    Object.assign(this, { field, value, text, start, maxLength, isSingleLine: field.type !== "textarea" });
  }

  get isUnchanged() {
    const { field } = this;
    return field.isConnected && field.value === this.value && !field.readOnly && field.type !== "password";
  }

  isEqualTo(other) {
    return this.field === other?.field && ["value", "start", "text"].every((key) => this[key] === other[key]);
  }

  restoreSelection() {
    this.field.focus({ preventScroll: true });
    if (this.isUnchanged) this.field.setSelectionRange(this.start, this.start + this.text.length);
  }

  // No API returns the selection's rectangle in a textarea, so measure a copy of the text in `root`.
  getRect(root) {
    const { field } = this;
    const fieldRect = field.getBoundingClientRect();
    if (this.isSingleLine) return fieldRect;
    if (!this.relativeRect) {
      const [mirror, style] = [document.createElement("div"), getComputedStyle(field)];
      for (const name of MIRRORED_STYLES) mirror.style[name] = style[name];
      Object.assign(mirror.style, { position: "fixed", inset: "0 auto auto 0", width: `${field.clientWidth}px` });
      const span = createElement("span", {}, this.text);
      mirror.append(this.value.slice(0, this.start), span, this.value.slice(this.start + this.text.length));
      root.append(mirror);
      const [spanRect, mirrorRect] = [span, mirror].map((element) => element.getBoundingClientRect());
      this.relativeRect = new DOMRect(spanRect.x - mirrorRect.x, spanRect.y - mirrorRect.y, spanRect.width, spanRect.height);
      mirror.remove();
    }
    const { x, y, width, height } = this.relativeRect;
    return clampRect(new DOMRect(fieldRect.x + x - field.scrollLeft, fieldRect.y + y - field.scrollTop, width, height), fieldRect);
  }
}

class ContentEditableSelection extends FieldSelection {
  maxLength = null;

  constructor(field, range) {
    super();
    const text = trimRange(range) ? getSelection().toString().trim() : "";
    Object.assign(this, { field, range, text, html: field.innerHTML, rangeText: range.toString() });
    this.isSingleLine = field.ariaMultiLine === "false" || field.matches("h1, h2, h3, h4, h5, h6");
    this.hasNonText = Boolean(range.cloneContents().querySelector(NON_TEXT_SELECTOR));
  }

  get isUnchanged() {
    const { field } = this;
    return field.isConnected && field.innerHTML === this.html && this.range.toString() === this.rangeText;
  }

  isEqualTo(other) {
    const isSameBoundary = (comparison) => this.range.compareBoundaryPoints(comparison, other.range) === 0;
    return this.field === other?.field && this.html === other.html && [Range.START_TO_START, Range.END_TO_END].every(isSameBoundary);
  }

  restoreSelection() {
    this.field.focus({ preventScroll: true });
    const { startContainer, startOffset, endContainer, endOffset } = this.range;
    if (this.isUnchanged) getSelection().setBaseAndExtent(startContainer, startOffset, endContainer, endOffset);
  }

  getRect() {
    return clampRect(this.range.getBoundingClientRect(), this.field.getBoundingClientRect());
  }
}

// Shrink `range` to its non-whitespace text, because a triple click includes the paragraph break.
// Return false if it has no such text.
function trimRange(range) {
  const boundaries = [];
  const walker = document.createTreeWalker(range.commonAncestorContainer, NodeFilter.SHOW_TEXT);
  for (let node = walker.currentNode; node; node = walker.nextNode()) {
    if (node.nodeType !== Node.TEXT_NODE || !range.intersectsNode(node)) continue;
    const startOffset = node === range.startContainer ? range.startOffset : 0;
    const part = node.data.slice(startOffset, node === range.endContainer ? range.endOffset : undefined);
    if (!part.trim()) continue;
    boundaries[0] ??= [node, startOffset + part.length - part.trimStart().length];
    boundaries[1] = [node, startOffset + part.trimEnd().length];
  }
  if (!boundaries.length) return false;
  range.setStart(...boundaries[0]);
  range.setEnd(...boundaries[1]);
  return true;
}

function clampRect(rect, fieldRect) {
  const clampY = (y) => Math.min(Math.max(y, fieldRect.top), fieldRect.bottom);
  return { left: rect.left, right: rect.right, top: clampY(rect.top), bottom: clampY(rect.bottom) };
}
