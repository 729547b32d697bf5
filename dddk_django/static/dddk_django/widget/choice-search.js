// The search box of a field with too many choices to list.
import { swapHtml } from "./thread.js";
import { generateId } from "./utils.js";

const DEBOUNCE_MS = 250;
const timers = new WeakMap();
const responses = new Map();
const subscribedApps = new WeakSet();

async function fetchChoices(app, frame) {
  if (!subscribedApps.has(app)) app.on("frame", ({ request, choices }) => choices && responses.set(request, choices));
  subscribedApps.add(app);
  const id = generateId();
  const { message } = await app.send({ ...frame, id, type: "choices" });
  const choices = responses.get(id);
  responses.delete(id);
  return choices ?? { status: message };
}

// List the choices that match the text of `input`. `restoredValues` replaces the current selection.
export default function searchChoices(app, { session, turn }, input, restoredValues) {
  const container = input.parentElement.querySelector(".choices");
  const getSelectedValues = () => [...container.querySelectorAll(":checked")].map(({ value }) => value);
  const updateChoices = async () => {
    const [previousValues, timer] = [getSelectedValues(), timers.get(input)];
    const frame = { session, turn, field: input.dataset.search, query: input.value, selected: restoredValues ?? previousValues };
    const { control, status } = await fetchChoices(app, frame);
    if (timer !== timers.get(input)) return;
    // The response lacks a selection that was made after the request.
    if (String(previousValues) !== String(getSelectedValues())) return searchChoices(app, { session, turn }, input);
    input.parentElement.querySelector("[role=status]").textContent = status;
    if (!control) return;
    const hadFocus = container.matches(":focus-within");
    swapHtml(container, control);
    if (hadFocus) container.querySelector("select, input")?.focus();
  };
  clearTimeout(timers.get(input));
  timers.set(input, setTimeout(updateChoices, restoredValues ? 0 : DEBOUNCE_MS));
}
