// Joins text nodes as a person reads them: ~~$40~~ is struck out, and $12^50 has raised or smaller cents.
import { collapseWhitespace } from "../widget/utils.js";
import { getViewportRect } from "./dom.js";

const PRICE_PATTERN = /^[^]{0,60}(\p{Sc}\s*[\d.,\s]+|\d[\d.,\s]*\p{Sc}[\d\s]*)[^]{0,20}$/u;
const GRADIENT_LINE_PATTERN = /^linear-gradient\(.*rgba\(0, 0, 0, 0\).*rgb\(.*rgba\(0, 0, 0, 0\)/;

const isShortBranch = (element) => element.childElementCount <= 4 && !element.firstElementChild?.firstElementChild;

// Return whether a pseudo-element of `element` draws a thin line through its text.
function hasDrawnStrike(element) {
  return ["::before", "::after"].some((pseudoElement) => {
    const { content, position, top, height, width } = getComputedStyle(element, pseudoElement);
    const offset = parseFloat(top) / element.offsetHeight;
    return content === '""' && position === "absolute" && parseFloat(height) <= 3 && parseFloat(width) > element.offsetWidth * 0.8 && offset > 0.3 && offset < 0.7;
  });
}

// Return whether `element` is a price whose parts are laid out as boxes, which must stay in one line.
export const isPriceLayout = (element, display, position) =>
  (display.endsWith("flex") || position === "relative") && isShortBranch(element) && PRICE_PATTERN.test(element.textContent.trim());

// A gradient that is transparent on both sides of a line draws a strike, often a diagonal one.
const hasGradientStrike = (element, style) =>
  element.hasAttributes() && isShortBranch(element) && GRADIENT_LINE_PATTERN.test(style.backgroundImage) && PRICE_PATTERN.test(element.textContent.trim());

export const isStruckOut = (element, style, isPrice) =>
  style.textDecorationLine.includes("line-through") || (isPrice && hasDrawnStrike(element)) || hasGradientStrike(element, style);

// Return the cents that an ::after rule appends to the price in the text node `node`.
function getGeneratedCents({ parentElement, nextSibling }, text) {
  if (nextSibling || !parentElement?.hasAttributes() || !/\p{Sc}\s*[\d.,]+$/u.test(text.slice(-20))) return "";
  const cents = /^"[.,]?(\d\d)"$/.exec(getComputedStyle(parentElement, "::after").content)?.[1];
  return cents ? `^${cents}` : "";
}

// Return what separates the digit that ends `previousNode` from the digit that starts `node`.
function getDigitSeparator(previousNode, node, hasSpace) {
  const [previousRect, rect] = [getViewportRect(previousNode), getViewportRect(node)];
  const [previousSize, size] = [previousNode, node].map(({ parentElement }) => parentElement && parseFloat(getComputedStyle(parentElement).fontSize));
  const gap = rect.left - previousRect.right;
  const isRaised = rect.bottom < previousRect.bottom - previousRect.height * 0.2 && rect.bottom > previousRect.top;
  const isCents = /^\s*\d\d\s*\p{Sc}?\s*$/u.test(node.data) && gap < previousSize / 2 && rect.top < previousRect.bottom;
  if ((isRaised || size < previousSize * 0.9) && (isCents || !hasSpace)) return "^";
  return hasSpace || gap > 2 ? " " : "";
}

export class TextBuffer {
  #text = "";
  #hasStruckText = false;
  // The last text node, if it ends with a digit.
  #digitNode = null;

  appendString(text) {
    this.#text += text;
    if (text !== " ") this.#digitNode = null;
  }

  // Separate two parts of a price, except after its currency symbol.
  appendPriceGap() {
    if (!/\p{Sc}(~~)?$/u.test(this.#text.slice(-3))) this.#text += " ";
  }

  // Return whether the text node `node` has any visible character.
  appendNode(node, isStruck) {
    let text = node.data;
    const trimmedText = text.trim();
    if (!trimmedText) {
      this.#text += " ";
      return false;
    }
    if (this.#digitNode && /^\d/.test(trimmedText)) {
      const separator = getDigitSeparator(this.#digitNode, node, /\s/.test(this.#text.at(-1) + text[0]));
      [this.#text, text] = [this.#text.trimEnd() + separator, text.trimStart()];
    }
    const fullText = trimmedText + getGeneratedCents(node, trimmedText);
    this.#text += isStruck || fullText !== trimmedText ? text.replace(trimmedText, () => (isStruck ? `~~${fullText}~~` : fullText)) : text;
    this.#hasStruckText ||= isStruck;
    this.#digitNode = /\d/.test(trimmedText.at(-1)) ? node : null;
    return true;
  }

  clearText() {
    this.#text = "";
    this.#hasStruckText = false;
    this.#digitNode = null;
  }

  toString() {
    const text = collapseWhitespace(this.#text);
    return this.#hasStruckText ? text.replace(/~~([ ^]?)~~/g, "$1") : text;
  }
}
