// Extracts the prices around a control as [label, amount] rows, so that an approval can name the items and
// the total. It also works on a parsed document, which has no layout.
import { hasAccountNumber, SKIP_SELECTOR } from "../widget/private-fields.js";
import { collapseWhitespace } from "../widget/utils.js";
import { truncateText } from "./dom.js";

const MAX_LABEL_LENGTH = 80;
// ALL and TOP are more often English words.
const CURRENCY_CODES = Intl.supportedValuesOf("currency").filter((code) => !/ALL|TOP/.test(code));
const CURRENCY = String.raw`(?:[A-Z]{0,3}\p{Sc}|[円元원]|(?<![a-zA-Z])(?:${CURRENCY_CODES.join("|")}|kr\.?|zł|Kč|Ft|lei|Rs\.?|Rp|RM|руб|грн)(?!\p{L}))`;
const NUMBER = String.raw`\d(?:[\d.,'’\u00a0\u202f]{0,18}\d)?`;
// In "2 CHF 4.50" the currency belongs to the second number, unless that has its own.
const NEXT_NUMBER = String.raw`\d|[^\S\n]\d{1,9}[.,'’]\d(?![\d.,'’]{0,18}[^\S\n]?${CURRENCY})`;
const AMOUNT_PATTERN = new RegExp(String.raw`[-−]?(?:${CURRENCY}[^\S\n]?${NUMBER}|(?<![a-zA-Z\d])${NUMBER}[^\S\n]?${CURRENCY}(?!${NEXT_NUMBER}))`, "gu");
const TOTAL_PATTERN = /total|summe|gesamt|totaal|合計|合计|總計|总计|합계|итого/i;
const LANDMARK_SELECTOR = "nav, [role=banner], [role=contentinfo], :is(header, footer):not(:is(main, article, section, form, dialog, [role=dialog]) *)";
// A price in a label or an option is that of a choice, which the visitor may not have made.
const IGNORED_SELECTOR = `${SKIP_SELECTOR}, ${LANDMARK_SELECTOR}, script, style, template, noscript, select, textarea, label, del, s, strike, [contenteditable]`;
const INLINE_TAGS = new Set(["a", "abbr", "b", "bdi", "data", "em", "i", "ins", "output", "small", "span", "strong", "sub", "sup"]);
const LABEL_START_TAGS = new Set(["h1", "h2", "h3", "h4", "h5", "h6", "dt", "tr"]);

const isDisplayed = (element) => {
  const { display, textDecorationLine } = getComputedStyle(element);
  return display !== "none" && !textDecorationLine.includes("line-through");
};

// Return the text of `root`, with the [start, end] offsets of each element and the offsets at which a label starts.
function flattenText(root, isIncluded) {
  const [ranges, labelOffsets] = [new Map(), []];
  let text = "";
  function visitElement(element) {
    if (element.matches(IGNORED_SELECTOR) || !isIncluded(element)) return;
    const separator = INLINE_TAGS.has(element.localName) ? "" : "\n";
    const range = [(text += separator).length];
    ranges.set(element, range);
    if (LABEL_START_TAGS.has(element.localName)) labelOffsets.push(text.length);
    if (element.localName === "sup" && /^\d\d$/.test(element.textContent) && /\d/.test(text.at(-1))) text += ".";
    for (let child = element.firstChild; child; child = child.nextSibling) {
      if (child.nodeType === Node.ELEMENT_NODE) visitElement(child);
      else if (child.nodeType === Node.TEXT_NODE) text += child.data.replace(/[ \t\r\n]+/g, " ");
    }
    range.push((text += separator).length);
  }
  visitElement(root);
  return { text, ranges, labelOffsets };
}

// Return {label, amount, offset} for each amount. Its label is the text before it in the nearest element that has any.
function findAmounts({ text, ranges, labelOffsets }) {
  const [elements, amounts] = [[...ranges.keys()], []];
  let [elementIndex, labelIndex, previousEnd] = [0, 0, 0];
  for (const { 0: amount, index: offset } of text.matchAll(AMOUNT_PATTERN)) {
    while (ranges.get(elements[elementIndex + 1])?.[0] <= offset) elementIndex++;
    let minStart = previousEnd;
    // A heading that holds only the amount does not start its label.
    for (; labelOffsets[labelIndex] <= offset; labelIndex++) if (/\p{L}/u.test(text.slice(labelOffsets[labelIndex], offset))) minStart = Math.max(minStart, labelOffsets[labelIndex]);
    let label = "";
    for (let element = elements[elementIndex]; ranges.has(element) && !/\p{L}/u.test(label); element = element.parentElement) {
      const [start, end] = ranges.get(element);
      if (end > offset) label = collapseWhitespace(text.slice(Math.max(start, minStart), offset)).replace(/\s*:$/, "");
    }
    // An amount with no label of its own continues the previous row, as a line total follows a unit price.
    if (amounts.length && !/\p{L}/u.test(label)) amounts.at(-1).amount += `\n${amount}`;
    else amounts.push({ label: hasAccountNumber(label.slice(0, 2 * MAX_LABEL_LENGTH)) ? "…" : truncateText(label, MAX_LABEL_LENGTH), amount, offset });
    previousEnd = offset + amount.length;
  }
  return amounts;
}

// Return the rows in the nearest ancestor of `source` that has any, and the page's totals.
export function getPriceRows(source, { includeHidden = false } = {}) {
  if (source.closest(LANDMARK_SELECTOR)) return [];
  const root = source.closest("main, [role=main]") ?? source.ownerDocument.body;
  const flatText = flattenText(root, includeHidden ? () => true : isDisplayed);
  const amounts = findAmounts(flatText);
  let nearbyAmounts = new Set();
  for (let element = source; element && !nearbyAmounts.size; element = element.parentElement) {
    const [start, end] = flatText.ranges.get(element) ?? [];
    nearbyAmounts = new Set(amounts.filter(({ offset }) => offset >= start && offset < end));
  }
  return amounts.filter((row) => nearbyAmounts.has(row) || TOTAL_PATTERN.test(row.label)).map(({ label, amount }) => [label, amount]);
}
