// Propagates an action's context through promises, timers and responses. This distinguishes a request that
// the action caused from the page's own background requests, however late either is sent.
const MICROTASK_COUNT = 100;
// A timer that fires later than this is more likely an idle sign-out.
const MAX_CONTEXT_AGE_MS = 120_000;
const MAX_DEBOUNCE_MS = 3_000;
const MAX_FOLLOW_UP_MS = 1_000;
// Events that the browser dispatches in a later task, in response to what a script or an action did.
const FOLLOW_UP_EVENT_TYPES = new Set(["transitionend", "animationend", "toggle", "close", "select", "selectionchange", "hashchange", "popstate"]);
let activeScope = null;
let runningContext = null;

// React's scheduler defers work with a MessagePort, and a frame calls its parent with postMessage().
const isOwnMessage = ({ type, target, origin }) => type === "message" && (target[Symbol.toStringTag] === "MessagePort" || (target.window === target && origin === location.origin));
const isHandlingFollowUp = (view) => view?.event && (FOLLOW_UP_EVENT_TYPES.has(view.event.type) || isOwnMessage(view.event));

// While the action of `context` runs, the handlers of follow-up events belong to it. `context` is null afterwards.
export const setRunningContext = (context) => (runningContext = context);
export const getActiveContext = () =>
  activeScope?.context ?? (runningContext && [window, runningContext.source.ownerDocument.defaultView].some(isHandlingFollowUp) ? runningContext : undefined);
// The unpatched setTimeout, for timers that belong to no action.
export const setUntrackedTimeout = setTimeout.bind(window);

// Make `context` active until the microtask queue drains. No API reports that, so microtasks are counted.
export async function enterContext(context) {
  if (!context || performance.now() - context.startTime > MAX_CONTEXT_AGE_MS) return;
  const scope = (activeScope = { context });
  for (let count = 0; count < MICROTASK_COUNT; count++) await null;
  if (activeScope === scope) activeScope = null;
}

export function propagateContext(promise) {
  const context = getActiveContext();
  const restoreContext = () => void enterContext(context);
  if (context) promise.then(restoreContext, restoreContext);
  return promise;
}

// Replace `target[name]` with `wrapper(callOriginal, ...args)`. `callOriginal()` reuses `args` unless it is
// given others. A patch is never removed, because another script may have wrapped it.
export function patchMethod(target, name, wrapper) {
  const original = target[name];
  target[name] = function (...args) {
    return wrapper.call(this, (...newArgs) => original.apply(this, newArgs.length ? newArgs : args), ...args);
  };
}

export function installContextPropagation(view) {
  for (const name of ["setTimeout", "setInterval", "requestAnimationFrame", "requestIdleCallback"].filter((name) => name in view)) {
    patchMethod(view, name, (scheduleCallback, callback, delay, ...timerArgs) => {
      const context = getActiveContext();
      if (!context || typeof callback !== "function") return scheduleCallback();
      // The action waits for a debounced search or autosave. A longer timer more likely dismisses a notice.
      if (name === "setTimeout" && delay <= MAX_DEBOUNCE_MS) context.debounceMs = Math.max(context.debounceMs, delay);
      // A short timer that a response starts often shows its outcome.
      if (name === "setTimeout" && delay <= MAX_FOLLOW_UP_MS) context.timerDeadline = Math.max(context.timerDeadline, performance.now() + Number(delay));
      return scheduleCallback((...args) => (enterContext(context), callback.apply(view, args)), delay, ...timerArgs);
    });
  }
  for (const name of ["json", "text", "blob", "arrayBuffer"]) patchMethod(view.Response.prototype, name, (readBody) => propagateContext(readBody()));
}
