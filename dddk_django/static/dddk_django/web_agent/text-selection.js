// Finds readable text on the page, to select it or to act on an element that has no id.
import { findClosest, getComposedParent, isSecret, SKIP_SELECTOR } from "../widget/private-fields.js";
import { ActionError, getCenter } from "./dom.js";
import { isSecretEditor } from "./element-description.js";
import { findReadableTextNodes } from "./outline.js";
import { assertReachable } from "./preconditions.js";
import { focusElement, pressPointer, releasePointer } from "./synthetic-events.js";

// Whitespace is ignored, because a snapshot collapses it and adds it between blocks.
function compilePattern(text) {
  const characters = [...text.replace(/\s+/g, "")].map(RegExp.escape);
  if (!characters.length) throw new ActionError("bad_value", "The text is empty.");
  return new RegExp(characters.join("\\s*"), "giu");
}

// Return the matches of `text` in `content` as [start, end]. Those with its exact case and at word boundaries take precedence.
function findMatches(content, text) {
  const isWordCharacter = (index) => /[\p{L}\p{N}]/u.test(content[index] ?? "");
  let matches = [...content.matchAll(compilePattern(text))].map(({ index, 0: { length } }) => [index, index + length]);
  const preferences = [([start, end]) => content.slice(start, end) === text.trim(), ([start, end]) => !isWordCharacter(start - 1) && !isWordCharacter(end)];
  for (const predicate of preferences) if (matches.some(predicate)) matches = matches.filter(predicate);
  if (!matches.length) throw new ActionError("unsuitable", "That text was not found.");
  return matches;
}

// Return a Range for each match of `text` in the text that a snapshot of `root` would contain.
function findRanges(root, text) {
  const nodes = findReadableTextNodes(root);
  let length = 0;
  const offsets = nodes.map(({ data }) => (length += data.length + 1) - data.length - 1);
  const getPosition = (offset) => {
    const index = offsets.findLastIndex((nodeOffset) => nodeOffset <= offset);
    return [nodes[index], offset - offsets[index]];
  };
  return findMatches(nodes.map(({ data }) => data).join(" "), text).slice(0, 100).map(([start, end]) => {
    const range = new Range();
    range.setStart(...getPosition(start));
    range.setEnd(...getPosition(end));
    return range;
  });
}

const getRangeElement = ({ commonAncestorContainer: node }) => (node.nodeType === Node.ELEMENT_NODE ? node : getComposedParent(node) ?? node.host);

// Return the only element that shows `text`. An element that shows nothing else takes precedence.
export function findElementByText(text) {
  const ranges = findRanges(document, text);
  const wholeRanges = ranges.filter((range) => getRangeElement(range).textContent.trim() === `${range}`);
  const elements = new Set((wholeRanges.length ? wholeRanges : ranges).map(getRangeElement));
  if (elements.size > 1) throw new ActionError("unsuitable", `That text occurs ${elements.size} times. Give more of it, or a number.`);
  const [element] = elements;
  return findClosest(element, "a[href], button, label, summary") ?? element;
}

export function planTextSelection(element, { text, element: elementId }) {
  if (elementId && isSecret(element)) throw new ActionError("private");
  if (elementId && element.matches("input, textarea")) {
    assertReachable(element);
    if (element.selectionStart === null) throw new ActionError("unsuitable", `Its type is ${element.type}.`);
    const [start, end] = text ? findMatches(element.value, text)[0] : [0, element.value.length];
    return {
      run() {
        focusElement(element);
        element.setSelectionRange(start, end);
        return `${end - start} characters are selected.`;
      },
    };
  }
  const range = text ? findRanges(elementId ? element : document, text)[0] : new Range();
  if (!text) range.selectNodeContents(element);
  const container = getRangeElement(range);
  assertReachable(container);
  // A page's script may copy the selection into a field that the snapshot shows.
  const isExcluded = (part) => range.intersectsNode(part) && (part.matches(SKIP_SELECTOR) || isSecretEditor(part));
  if ([...container.querySelectorAll(`${SKIP_SELECTOR}:not(dddk-widget), [contenteditable]`)].some(isExcluded)) throw new ActionError("private");
  return {
    run() {
      // Toolbars and annotation scripts read the selection on mouseup.
      pressPointer(container, getCenter(container));
      container.ownerDocument.getSelection().setBaseAndExtent(range.startContainer, range.startOffset, range.endContainer, range.endOffset);
      releasePointer(container, getCenter(container));
      return `${String(range).trim().length} characters are selected.`;
    },
  };
}
