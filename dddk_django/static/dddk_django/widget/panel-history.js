// Gives the full-screen panel a history entry, so that Back closes it and Forward reopens it.
// Entries are identified by their Navigation API key, because routers overwrite `history.state`.
const MAX_ENTRY_COUNT = 50;
// Whether the last traversal was between a page's entry and the panel's entry above it.
let isOwnTraversal = false;

// Such a traversal leaves the page unchanged, but a router's listeners run first and cannot be stopped.
// Routers ignore an entry without state, which is what a fragment link creates, so the state is masked.
const { get: getEventState } = Object.getOwnPropertyDescriptor(PopStateEvent.prototype, "state");
Object.defineProperty(PopStateEvent.prototype, "state", {
  get() {
    return isOwnTraversal && this.isTrusted ? null : getEventState.call(this);
  },
});

// A router that intercepts the navigate event, such as htmx 4, reads `history.state` instead.
function maskStateDuringTransition() {
  if (!navigation.transition) return;
  Object.defineProperty(history, "state", { value: null, configurable: true });
  const unmaskState = () => delete history.state;
  navigation.transition.finished.then(unmaskState, unmaskState);
}

export function bindHistory(app) {
  const { panel, memory, signal } = app;
  let isRemovingEntry = false;

  function pushEntry() {
    if (signal.aborted || !panel.isFullScreen || panel.hasOwnEntry) return;
    // The prototype's method bypasses the wrappers with which routers and analytics scripts detect a new page.
    History.prototype.pushState.call(history, Reflect.get(History.prototype, "state", history), "");
    memory.saveValues({ panelEntryKeys: [...(memory.panelEntryKeys ?? []), navigation.currentEntry.key].slice(-MAX_ENTRY_COUNT) });
  }

  // Only the visitor's own close traverses. A script may navigate next, and a traversal would cancel that.
  function removeEntry({ type, key, target }) {
    const isCloseRequest = type === "click" ? target.closest("[data-action=close]") : key === "Escape";
    if (!isCloseRequest || panel.isOpen || !panel.hasOwnEntry || isRemovingEntry) return;
    isRemovingEntry = true;
    history.back();
  }

  function handleEntryChange({ from, navigationType }) {
    const indexDelta = navigation.currentEntry.index - from.index;
    const isLeaving = indexDelta === -1 && memory.panelEntryKeys?.includes(from.key);
    const isEntering = indexDelta === 1 && panel.hasOwnEntry;
    const wasRemovingEntry = isRemovingEntry;
    isRemovingEntry = false;
    isOwnTraversal = navigationType === "traverse" && from.url === location.href && (isLeaving || isEntering);
    if (!isOwnTraversal) return;
    maskStateDuringTransition();
    if (isEntering) panel.setOpen(true);
    // The panel may have been reopened during the traversal.
    else if (wasRemovingEntry) setTimeout(pushEntry);
    else if (panel.isOpen) panel.setOpen(false);
    // A script had closed the panel, so this traversal changed nothing visible.
    else history.back();
  }

  app.on("layout", pushEntry);
  for (const type of ["click", "keydown"]) app.listen(app.root, type, removeEntry);
  app.listen(navigation, "currententrychange", handleEntryChange);
  // The next widget instance must not inherit the mask.
  signal.addEventListener("abort", () => (isOwnTraversal = false));
  pushEntry();
}
