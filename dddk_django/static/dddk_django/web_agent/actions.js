// The page actions. Each validates its element and returns a plan {run, consent}, where `consent` is what
// the visitor must approve first. `run` may return a detail message for the model.
import { agentValues, findAncestor, findClosest, isSecret, isSkipped } from "../widget/private-fields.js";
import { collapseWhitespace, createElement } from "../widget/utils.js";
import { ActionError, findModalDialog, getCenter, getElementsAt, getFormProperty, hasElementId, isVisible } from "./dom.js";
import { planDrag } from "./drag.js";
import { formatOptions, getFieldText, getReadableOptions, getRole } from "./element-description.js";
import { expandField } from "./field-text.js";
import { planGoBack } from "./history.js";
import { assertEditable, assertReachable, assertUsable } from "./preconditions.js";
import { assertNoExternalRedirect, assertSameTab, isSubmitter, predictClick, predictInlineHandler, predictScript, predictSubmit } from "./request-prediction.js";
import { findScrollContainer, scrollRegion } from "./scrolling.js";
import { planSliderChange } from "./slider.js";
import { dispatchChange, focusElement, focusNextElement, simulateClick, simulateHover, simulateKeyPress, simulateTyping } from "./synthetic-events.js";
import { planTextSelection } from "./text-selection.js";

const TEXT_FIELD_SELECTOR = "textarea, input:not([type=checkbox], [type=radio], [type=file], [type=button], [type=submit], [type=reset], [type=image])";
// The scroll distance of each key, in viewport heights.
const SCROLL_DISTANCES = { PageDown: 0.9, PageUp: -0.9, End: 1e4, Home: -1e4, ArrowDown: 0.1, ArrowUp: -0.1 };
const normalizeLabel = (text) => collapseWhitespace(text.normalize("NFKC").toLowerCase());

function findOption(select, query) {
  const options = getReadableOptions(select);
  const exactMatch = options.find(({ label }) => normalizeLabel(label) === normalizeLabel(query)) ?? options.find(({ value }) => value === query);
  const partialMatches = options.filter(({ label }) => normalizeLabel(label).includes(normalizeLabel(query)));
  const option = exactMatch ?? (partialMatches.length === 1 ? partialMatches[0] : null);
  if (!option) throw new ActionError("no_option", formatOptions(partialMatches.length ? partialMatches : options));
  if (option.matches(":disabled")) throw new ActionError("disabled");
  return option;
}

// Return the descendant that a real click on `element` would reach, unless that is another control.
function resolveClickTarget(element) {
  if (element.matches("a[href], button, input, select, textarea, label, summary")) return element;
  const [hit] = getElementsAt(element, getCenter(element));
  // A tab or a menu item often wraps the link that has its listener.
  const wrapped = [...element.querySelectorAll("a, button")].find((control) => control.textContent.trim() === element.textContent.trim() && isVisible(control));
  if (wrapped?.textContent.trim() && !isSkipped(wrapped)) return wrapped;
  if (!hit || !element.contains(hit) || isSkipped(hit)) return element;
  const isOtherTarget = (node) => node === element || node.matches("label, iframe") || getRole(node) || hasElementId(node);
  return findAncestor(hit, isOtherTarget) === element ? hit : element;
}

const planValueChange = (field, run) => ({ consent: predictInlineHandler(field, "input", "change"), run });

function planImplicitSubmit(field) {
  const { form } = field;
  if (!form) return { consent: predictScript(field), run() {} };
  const textFields = [...getFormProperty(form, "elements")].filter((control) => control.matches(TEXT_FIELD_SELECTOR) && control.type !== "hidden");
  const button = [...field.getRootNode().querySelectorAll("button, input")].find((control) => control.form === form && isSubmitter(control));
  if (button?.disabled) throw new ActionError("disabled");
  if (!button && textFields.length > 1) return { run() {} };
  return { consent: predictSubmit(form, button), run: () => (button ? button.click() : HTMLFormElement.prototype.requestSubmit.call(form)) };
}

// An arrow key moves a select to the adjacent option, and a range or number input by one step.
function planArrowStep(field, key) {
  const isSelect = field.localName === "select";
  const step = { ArrowRight: 1, ArrowLeft: -1, ArrowUp: isSelect ? -1 : 1, ArrowDown: isSelect ? 1 : -1 }[key];
  assertEditable(field, field.step !== "any", "Fill in its value instead.");
  return planValueChange(field, () => {
    const previousValue = field.value;
    if (isSelect) {
      const options = getReadableOptions(field).filter((option) => !option.matches(":disabled"));
      const nextOption = options[options.indexOf(field.selectedOptions[0]) + step];
      if (nextOption) field.selectedIndex = nextOption.index;
    } else field.stepUp(step);
    if (field.value !== previousValue) dispatchChange(field);
  });
}

// Return the plan for the browser's default action for `key`, which a synthetic event does not trigger.
function planKeyDefault(element, key) {
  const isText = element.matches(TEXT_FIELD_SELECTOR) || element.isContentEditable;
  if (key === "Enter" && element.matches("input") && (isText || /checkbox|radio/.test(element.type))) return planImplicitSubmit(element);
  if (key === "Enter" && isText) return { consent: predictScript(element), run: () => element.ownerDocument.execCommand("insertLineBreak") };
  if (key === "Space" && isText) return { run: () => element.ownerDocument.execCommand("insertText", false, " ") };
  if (key === "Enter" || key === "Space") {
    const isActivated = element.matches(key === "Enter" ? "a[href], button, input, summary" : "button, input, summary");
    return { consent: isActivated ? predictClick(element) : predictScript(element), run: () => isActivated && element.click() };
  }
  if (key.startsWith("Arrow") && element.matches("select, input[type=range]")) return planArrowStep(element, key);
  if (/^Arrow(Up|Down)/.test(key) && element.matches("input[type=number]")) return planArrowStep(element, key);
  if (key === "Tab") return { run: () => focusNextElement(element) };
  if (key === "Escape") return { run: () => dismissTopLayer(element.ownerDocument) };
  const shouldScroll = key in SCROLL_DISTANCES && (key.startsWith("Page") || !element.matches(`${TEXT_FIELD_SELECTOR}, select`));
  const container = findScrollContainer(element);
  return { run: () => shouldScroll && container.scrollBy({ top: container.clientHeight * SCROLL_DISTANCES[key], behavior: "instant" }) };
}

function dismissTopLayer(ownerDocument) {
  const popover = [...ownerDocument.querySelectorAll(":popover-open:not([popover=manual])")].at(-1);
  const dialog = findModalDialog(ownerDocument);
  if (popover) popover.hidePopover();
  else if (dialog?.close && dialog.dispatchEvent(new Event("cancel", { cancelable: true }))) dialog.close();
}

// The keys are the action names that the server sends.
export const actionPlanners = {
  navigate(_element, { path }) {
    const url = new URL(path, location.origin);
    assertSameTab(url, "_self");
    assertNoExternalRedirect(url);
    return {
      run(context) {
        const isSamePage = url.pathname + url.search === location.pathname + location.search;
        context.isNavigating = !(isSamePage && url.hash);
        location.assign(url);
      },
    };
  },

  click(element) {
    assertUsable(element);
    const target = resolveClickTarget(element);
    assertUsable(target);
    // A label forwards its click.
    const labelledControl = findClosest(target, "a[href], button, label")?.control;
    if (labelledControl && isSkipped(labelledControl)) throw new ActionError("private");
    return { consent: predictClick(target.matches("a, button") ? target : element), run: () => simulateClick(target) };
  },

  hover(element) {
    assertReachable(element);
    return { run: () => simulateHover(element) };
  },

  drag: planDrag,
  set_slider: planSliderChange,
  select_text: planTextSelection,
  go_back: planGoBack,

  read_text(field, { start, budget }) {
    if (isSecret(field)) throw new ActionError("private");
    if (!field.matches(`${TEXT_FIELD_SELECTOR}, select`) && !field.isContentEditable) throw new ActionError("unsuitable", "It is no field. Scroll to read more of the page.");
    const { length } = getFieldText(field);
    if (start && start >= length) throw new ActionError("bad_value", `It has ${length} characters.`);
    return { run: () => expandField(field, start, budget) };
  },

  fill_input(field, { value }) {
    assertEditable(field, field.matches(TEXT_FIELD_SELECTOR) || field.isContentEditable, "It is no text field.");
    if (field.maxLength >= 0 && value.length > field.maxLength) throw new ActionError("bad_value", `At most ${field.maxLength} characters.`);
    if (field.localName === "input" && value && !createElement("input", { type: field.type, value }).value) {
      throw new ActionError("bad_value", `Its type is ${field.type}.`);
    }
    return planValueChange(field, () => {
      simulateTyping(field, value);
      agentValues.set(field, field.value ?? field.innerText);
      return field.isContentEditable || field.value === value ? "" : `It now holds ${JSON.stringify(field.value)}.`;
    });
  },

  select_option(select, { value }) {
    assertEditable(select, select.localName === "select", "It is no select. Click it, and then one of its options.");
    const selectedOptions = [value].flat().map((query) => findOption(select, query));
    if (!select.multiple && selectedOptions.length !== 1) throw new ActionError("bad_value", "It takes one option.");
    return planValueChange(select, () => {
      focusElement(select);
      for (const option of select.options) option.selected = selectedOptions.includes(option);
      dispatchChange(select);
      return `Selected ${formatOptions(selectedOptions)}.`;
    });
  },

  press_key(element, { key }) {
    if (element !== document.body) assertUsable(element);
    if (isSecret(element) && key !== "Enter" && key !== "Tab") throw new ActionError("private");
    const { consent, run } = planKeyDefault(element, key);
    return { consent: consent ?? predictInlineHandler(element, "keydown", "keyup", "keypress"), run: () => simulateKeyPress(element, key, run) };
  },

  scroll: (element, { direction, element: elementId }) => ({ run: () => scrollRegion(elementId ? element : document.body, direction) }),

  scroll_to: (element) => ({ run: () => void element.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" }) }),

  highlight: () => ({ run: () => "It is outlined." }),
};
