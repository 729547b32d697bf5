// Hides the visitor's use of an approval card from the page, which would treat it as a click outside its open
// popup. The card's buttons submit a form, which needs no click listener.
const POINTER_EVENT_TYPES = ["down", "up", "over", "move"].flatMap((suffix) => [`pointer${suffix}`, `mouse${suffix}`]);

function isOnApprovalCard(event) {
  const [target] = event.composedPath();
  return Boolean(target.closest?.(".sheet.open")?.querySelector(".approval")) && !target.closest("[data-action]");
}

export function installEventShield(app) {
  const addListener = (type, listener) => addEventListener(type, listener, { capture: true, signal: app.signal });
  for (const type of [...POINTER_EVENT_TYPES, "click", "touchstart", "touchend"]) {
    addListener(type, (event) => {
      if (!isOnApprovalCard(event)) return;
      event.stopPropagation();
      if (type === "click") app.element.lastKey = null; // The loader does not receive this click either.
      if (type === "mousedown") event.preventDefault(); // Its default action moves the focus.
    });
  }
  // A keyboard user has to move the focus. The widget returns it when the card closes.
  for (const type of ["blur", "focusout"]) {
    addListener(type, (event) => event.relatedTarget === app.element && app.root.querySelector(".sheet.open .approval") && event.stopPropagation());
  }
}
