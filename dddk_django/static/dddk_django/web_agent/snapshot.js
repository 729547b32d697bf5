// Renders the page as text for the model. The lines nearest to the viewport are kept, up to a character budget.
import { findModalDialog, getViewportRect } from "./dom.js";
import { describeElement } from "./element-description.js";
import { getExpandedField } from "./field-text.js";
import { buildOutline } from "./outline.js";

const OMISSION_MARKER = "(…)";
const DIALOG_NOTE = "(A dialog is open. The page behind it cannot be used until it closes.)";
const TRUNCATION_NOTE = `(This page is cut: lines are left out where ${OMISSION_MARKER} stands. Scroll towards them to read them.)`;
const RESERVED_NOTE_LENGTH = 220;
const getDistance = ({ top, bottom, left, right }, area) => Math.max(0, area.top - bottom, top - area.bottom, area.left - right, left - area.right);

// Return the line's distance in pixels from the visible area, or 0 if it is in view.
function getViewportDistance({ element, firstNode, lastNode, chunkIndex, chunkCount, clip }, range, viewport) {
  let rect = getViewportRect(element ?? firstNode, range);
  if (chunkCount > 1) {
    const chunkHeight = (getViewportRect(lastNode, range).bottom - rect.top) / chunkCount;
    rect = new DOMRect(rect.left, rect.top + chunkHeight * chunkIndex, rect.width, chunkHeight);
  }
  return Math.max(getDistance(rect, viewport), clip ? getDistance(rect, getViewportRect(clip)) : 0);
}

// Return the output of `lines` in document order, with undefined for each omitted line.
const collectOutputs = (lines) => lines.filter(({ isName }) => !isName).flatMap(({ children, output }) => (children ? collectOutputs(children) : [output]));

export function takeSnapshot(budget) {
  const [range, viewport, expandedField] = [new Range(), { top: 0, left: 0, right: innerWidth, bottom: innerHeight }, getExpandedField()];
  let remainingLength = budget - RESERVED_NOTE_LENGTH;

  // Describing an element and expanding a deferred one are the expensive steps, so they stop when the budget is used up.
  const renderLines = (lines) => {
    const getPriority = ({ element, distance }) => (element && element === expandedField ? -1 : distance);
    lines = lines.filter(({ isName }) => !isName);
    for (const line of lines) line.distance = getViewportDistance(line, range, viewport);
    for (const line of lines.sort((a, b) => getPriority(a) - getPriority(b))) {
      if (remainingLength < 0) break;
      if (line.expandLines) {
        renderLines((line.children = line.expandLines()));
        continue;
      }
      const text = line.text ?? describeElement(line.element, line.role) + (line.distance ? " (out of view)" : "");
      if ((text.length <= budget / 2 || getPriority(line) < 0) && (remainingLength -= text.length + 1) >= 0) line.output = text;
    }
  };
  const lines = buildOutline(document, true);
  renderLines(lines);

  const outputs = collectOutputs(lines);
  const outputLines = [findModalDialog() && DIALOG_NOTE, outputs.includes(undefined) && TRUNCATION_NOTE].filter(Boolean);
  for (const output of outputs) {
    // The last breadcrumb repeats the page's heading.
    if (output?.startsWith("# ") && outputLines.at(-1) === output.slice(2)) outputLines.pop();
    if (output || outputLines.at(-1) !== OMISSION_MARKER) outputLines.push(output ?? OMISSION_MARKER);
  }
  return outputLines.join("\n").slice(0, budget).toWellFormed();
}
