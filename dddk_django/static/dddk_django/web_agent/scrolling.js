// Finds and scrolls the page's scrollable regions.
import { findAncestor } from "../widget/private-fields.js";
import { findModalDialog, getElementsAt } from "./dom.js";

// The scroll distance of each direction, as [x, y] in sizes of the region.
const DISTANCES = { up: [0, -0.9], down: [0, 0.9], left: [-0.9, 0], right: [0.9, 0], top: [0, -1e5], bottom: [0, 1e5] };

const getScroller = (element) => element.contentDocument?.scrollingElement ?? element;

// Return the directions in which a person can scroll `element`, which may be a frame.
export function getScrollDirections(element) {
  const scroller = getScroller(element);
  const { overflowX, overflowY, direction, flexDirection } = getComputedStyle(scroller);
  const isRoot = scroller === scroller.ownerDocument.scrollingElement;
  const getAxisDirections = (overflow, getExtents, isReversed, names) => {
    if (!isRoot && !/auto|scroll/.test(overflow)) return [];
    const [position, range] = getExtents();
    // A reversed axis has negative positions.
    const offset = isReversed ? position + range : position;
    return names.filter((_, index) => (index ? range - offset : offset) > 1);
  };
  return [
    ...getAxisDirections(overflowY, () => [scroller.scrollTop, scroller.scrollHeight - scroller.clientHeight], flexDirection === "column-reverse", ["up", "down"]),
    ...getAxisDirections(overflowX, () => [scroller.scrollLeft, scroller.scrollWidth - scroller.clientWidth], direction === "rtl", ["left", "right"]),
  ];
}

// Return the nearest region around `element` that scrolls on the given axis. <body> stands for the page or its dialog.
export function findScrollContainer(element, isHorizontal = false) {
  const axisPattern = isHorizontal ? /left|right/ : /up|down/;
  const isScrollable = (node) => getScrollDirections(node).some((direction) => axisPattern.test(direction));
  const dialog = element === document.body && findModalDialog();
  const container = dialog ? ([...dialog.querySelectorAll("*")].find(isScrollable) ?? findAncestor(dialog, isScrollable)) : findAncestor(element, isScrollable);
  // Some layouts scroll an inner element instead of the document.
  return getScroller(container ?? getElementsAt(document.body, [innerWidth / 2, innerHeight / 2]).find(isScrollable) ?? document.scrollingElement);
}

// Return the detail message for the model.
export function scrollRegion(element, direction) {
  const [x, y] = DISTANCES[direction];
  const container = findScrollContainer(element, x !== 0);
  container.scrollBy({ left: x * container.clientWidth, top: y * container.clientHeight, behavior: "instant" });
  return getScrollDirections(container).includes({ top: "up", bottom: "down" }[direction] ?? direction) ? "" : "That is the end.";
}
