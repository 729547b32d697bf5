// Keyboard navigation, tabs and slider readouts for the pieces in a shadow root.

function selectTab(tab) {
  const tabList = tab.parentElement;
  [...tabList.children].forEach((sibling, index) => {
    sibling.ariaSelected = sibling === tab;
    sibling.tabIndex = sibling === tab ? 0 : -1;
    tabList.parentElement.children[index + 1].hidden = sibling !== tab;
  });
}

function findAdjacentItem(item, key) {
  const items = [...item.parentElement.children];
  const style = getComputedStyle(item.parentElement);
  const inlineStep = style.direction === "rtl" ? -1 : 1;
  const columnCount = style.gridTemplateColumns.split(" ").length;
  const blockStep = columnCount < items.length ? columnCount : 1;
  const index = items.indexOf(item);
  const step = { ArrowRight: inlineStep, ArrowLeft: -inlineStep, ArrowDown: blockStep, ArrowUp: -blockStep }[key];
  return step ? items.at((index + step) % items.length) : items.at({ Home: 0, End: -1 }[key] ?? Infinity);
}

const listeners = {
  keydown(event) {
    const { target, key } = event;
    if (event.altKey || event.ctrlKey || event.metaKey || event.isComposing) return;
    if (target.matches(".pieces :is(.option, [role=tab])")) {
      const nextItem = findAdjacentItem(target, key);
      if (!nextItem) return;
      event.preventDefault();
      nextItem.focus();
      if (nextItem.role === "tab") selectTab(nextItem);
    } else if (key === "Enter" && target.matches(".pieces input")) {
      // Implicit submission would click the first button, which may be "Cancel" or a product.
      event.preventDefault();
      if (target.dataset.search) return target.nextElementSibling.querySelector("select, input")?.focus();
      const buttons = [...target.form.querySelectorAll("[type=submit]")];
      const defaultButtons = buttons.filter((button) => !buttons[1] || button.matches(".primary"));
      if (defaultButtons.length === 1) defaultButtons[0].click();
      else buttons[0]?.focus();
    }
  },
  click({ target }) {
    if (target.matches(".pieces [role=tab]")) selectTab(target);
  },
  input({ target }) {
    const readout = target.type === "range" && target.parentElement.querySelector(".readout");
    if (readout) readout.textContent = (+target.value).toLocaleString(target.closest("[lang]")?.lang || undefined);
  },
};

// Return a function that removes the listeners.
export default function enhancePieces(root) {
  const controller = new AbortController();
  for (const [type, listener] of Object.entries(listeners)) root.addEventListener(type, listener, { capture: true, signal: controller.signal });
  return () => controller.abort();
}
