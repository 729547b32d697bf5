// The drag action: a pointer gesture that becomes HTML drag and drop on a draggable element, as a real one does.
import { findAncestor, isSkipped } from "../widget/private-fields.js";
import { enterContext, setUntrackedTimeout } from "./async-context.js";
import { ActionError, getCenter, getElementsAt, getViewportRect, resolveElementId } from "./dom.js";
import { assertReachable, assertUsable } from "./preconditions.js";
import { predictScript } from "./request-prediction.js";
import { dispatchPointerEvent, movePointer, pressPointer, releasePointer } from "./synthetic-events.js";

const STEP_COUNT = 12;
const FRAME_MS = 20;

// A timer also fires in a background tab, where requestAnimationFrame does not.
export async function waitForFrame(context) {
  await new Promise((resolve) => setUntrackedTimeout(resolve, FRAME_MS));
  enterContext(context);
}

// Yield the points from `start` to `end`, one for each frame. The last repeats, for scripts that poll the position.
async function* generatePath(start, end, context) {
  for (let step = 1; step <= STEP_COUNT + 3; step++) {
    await waitForFrame(context);
    yield start.map((origin, axis) => origin + (end[axis] - origin) * Math.min(1, step / STEP_COUNT));
  }
}

async function dragAndDrop(source, path, findTarget, start) {
  const init = { dataTransfer: new source.ownerDocument.defaultView.DataTransfer(), buttons: 1 };
  if (!dispatchPointerEvent(source, "dragstart", start, init)) return false;
  let [target, point, isAccepted] = [null, start, false];
  for await (point of path) {
    const nextTarget = findTarget(point);
    dispatchPointerEvent(source, "drag", point, init);
    if (nextTarget !== target) {
      dispatchPointerEvent(nextTarget, "dragenter", point, init);
      if (target) dispatchPointerEvent(target, "dragleave", point, init);
    }
    isAccepted = !dispatchPointerEvent((target = nextTarget), "dragover", point, init);
  }
  dispatchPointerEvent(target, isAccepted ? "drop" : "dragleave", point, init);
  dispatchPointerEvent(source, "dragend", point, init);
  return true;
}

// Drag `element` to the point that `getEnd` returns after the press. `destination` is the element there, if known.
export async function dragPointer(element, getEnd, context, destination = element) {
  const { prototype } = element.ownerDocument.defaultView.Element;
  const { setPointerCapture } = prototype;
  // A synthetic pointer cannot be captured, so the capture is emulated.
  let capturingElement = null;
  prototype.setPointerCapture = function () {
    capturingElement = this;
  };
  try {
    const start = getCenter(element);
    const [hit] = getElementsAt(element, start);
    // A script may accept the press only on the handle inside its element.
    const handle = [element.querySelector("[class*=handle]"), hit].find((part) => element.contains(part ?? null) && !isSkipped(part)) ?? element;
    const isDefaultAllowed = pressPointer(handle, start);
    const end = getEnd();
    const findTarget = (point) => getElementsAt(destination, point).find((target) => !isSkipped(target)) ?? destination;
    const source = isDefaultAllowed && findAncestor(handle, (node) => node.getAttribute("draggable") === "true");
    if (source && (await dragAndDrop(source, generatePath(start, end, context), findTarget, start))) return;
    for await (const point of generatePath(start, end, context)) movePointer(capturingElement ?? findTarget(point), point, { buttons: 1 });
    releasePointer(capturingElement ?? findTarget(end), end);
  } finally {
    prototype.setPointerCapture = setPointerCapture;
  }
}

// A sortable list moves an entry only once the pointer passes the middle of its neighbor.
function getDropPoint(element, destination) {
  const [start, end, { width, height }] = [getCenter(element), getCenter(destination), getViewportRect(destination)];
  const isSibling = element.parentElement === destination.parentElement && element.localName === destination.localName;
  return end.map((center, axis) => center + (isSibling && Math.abs(center - start[axis]) > 2 ? (Math.sign(center - start[axis]) * [width, height][axis]) / 4 : 0));
}

export function planDrag(element, { to: destinationId, x, y, page: pageId }) {
  assertUsable(element);
  const destination = destinationId === null ? undefined : resolveElementId(destinationId, pageId);
  if (destination) assertReachable(destination);
  if (destination === element) throw new ActionError("unsuitable", "It cannot be dropped on itself.");
  const getEnd = () => {
    destination?.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
    const [baseX, baseY] = destination ? getDropPoint(element, destination) : getCenter(element);
    return [baseX + x, baseY + y];
  };
  return { consent: predictScript(element), run: (context) => dragPointer(element, getEnd, context, destination) };
}
