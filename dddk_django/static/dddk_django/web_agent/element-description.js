// Computes the role, accessible name and state of an interactive element.
import { isSecret, isSkipped, SKIP_SELECTOR } from "../widget/private-fields.js";
import { collapseWhitespace } from "../widget/utils.js";
import { getComposedChildren, getElementId, getWindows, isDisabled, isVisible, isVisuallyHidden, truncateText } from "./dom.js";
import { getTooltip, guessIconName, splitWords } from "./fallback-names.js";
import { describeFieldText, getExpandedField } from "./field-text.js";
import { getScrollDirections } from "./scrolling.js";
import { getSliderState, isJquerySlider } from "./slider-state.js";
import { isPriceLayout, isStruckOut, TextBuffer } from "./text-buffer.js";
import { redactUrl } from "./url-redaction.js";

export const MAX_NAME_LENGTH = 120;
const MAX_LISTED_OPTIONS = 25;
const INTERACTIVE_ROLES = new Set(
  "button link checkbox radio switch tab menuitem menuitemcheckbox menuitemradio option treeitem textbox searchbox combobox slider spinbutton".split(" "),
);
export const INFERRED_ROLES = new Set(["clickable", "item", "draggable", "hoverable"]);
const SELECTED_CLASS = /(^|[\s_-])(?<!(not|un|in)-)(selected|active|checked|current)($|\s)/;
const INPUT_ROLES = { checkbox: "checkbox", radio: "radio", range: "slider", file: "file", submit: "button", button: "button", reset: "button", image: "button" };
const FIELD_SELECTOR = "input, select, textarea";
const EXCLUDED_ROOT_SELECTOR = `${SKIP_SELECTOR}, ${FIELD_SELECTOR}`;
const EXCLUDED_DESCENDANT_SELECTOR = `${EXCLUDED_ROOT_SELECTOR}, script, style, desc`;

// A styled checkbox or radio button is often a label for a hidden input.
const isProxyLabel = (element) =>
  element.localName === "label" && /checkbox|radio/.test(element.control?.type) && !isVisible(element.control) && !isSkipped(element.control);
export const resolveControl = (element) => (isProxyLabel(element) ? element.control : element);

// A rich text editor's frame may use `designMode` instead of the attribute.
const isEditor = (element) => (element.hasAttribute("contenteditable") || element.localName === "body") && element.isContentEditable;
export const isSecretEditor = (element) => isEditor(element) && isSecret(element);

// Return undefined if the markup of `element` does not declare it interactive.
export function getRole(element, tag = element.localName, role = element.role, hasAttributes = true) {
  if (tag === "select") return element.multiple ? "multiselect" : "select";
  if (INTERACTIVE_ROLES.has(role)) return role;
  if (tag === "a") return element.hasAttribute("href") ? "link" : undefined;
  if (tag === "button" || tag === "summary") return "button";
  if (tag === "input" || tag === "textarea") return INPUT_ROLES[element.type] ?? "textbox";
  if (tag === "label") return isProxyLabel(element) ? element.control.type : undefined;
  if (!hasAttributes && tag !== "body") return;
  if (isEditor(element)) return "textbox";
  if (tag === "span" && isJquerySlider(element)) return "slider";
}

// `parentState` is {isStruck, isPrice, isTiny}, or undefined for the element whose name is computed.
// With `isVisual`, the text is what a sighted person reads, instead of what a screen reader announces.
function appendTextAlternative(buffer, node, isVisual, parentState) {
  if (node.nodeType === Node.TEXT_NODE) return void (parentState.isTiny || buffer.appendNode(node, parentState.isStruck));
  if (node.nodeType !== Node.ELEMENT_NODE || node.matches(parentState ? EXCLUDED_DESCENDANT_SELECTOR : EXCLUDED_ROOT_SELECTOR) || isSecretEditor(node)) return;
  const style = getComputedStyle(node);
  const { display } = style;
  if (parentState && (display === "none" || style.visibility !== "visible") && node.localName !== "title") return;
  if (isVisual && (style.opacity === "0" || isVisuallyHidden(node, style, /^(inline|contents)$/.test(display) ? "visible" : style.overflow, style.position))) return;
  if (!isVisual && parentState && node.ariaHidden === "true") return;
  const label = (parentState && node.ariaLabel) || node.getAttribute("alt");
  if (label !== null) return buffer.appendString(label && ` ${label} `);
  const isPrice = isPriceLayout(node, display, style.position);
  const state = { isPrice, isStruck: parentState?.isStruck || isStruckOut(node, style, isPrice), isTiny: isVisual && parseFloat(style.fontSize) <= 1 };
  const isInline = display === "inline" && node.localName !== "br";
  if (!isInline && parentState?.isPrice) buffer.appendPriceGap();
  else if (!isInline) buffer.appendString(" ");
  for (const child of getComposedChildren(node)) appendTextAlternative(buffer, child, isVisual, state);
  if (!isInline && !parentState?.isPrice) buffer.appendString(" ");
}

function joinText(elements, isVisual = false) {
  const buffer = new TextBuffer();
  for (const element of elements) {
    if (element && !isSkipped(element)) appendTextAlternative(buffer, element, isVisual);
    buffer.appendString(" ");
  }
  return buffer.toString();
}

export function getAriaLabel(element) {
  const labelIds = element.getAttribute("aria-labelledby")?.split(/\s+/);
  return (labelIds && joinText(labelIds.map((id) => element.getRootNode().getElementById(id)))) || collapseWhitespace(element.ariaLabel ?? "");
}

// An icon font's glyphs are in the private use area.
const getContentName = (element) => joinText([element], !getRole(element)).replace(/\p{Co}/gu, "").trim();

// `role` "scrollable" omits the content, which the snapshot lists anyway.
export function getAccessibleName(element, role) {
  const isField = element.matches(FIELD_SELECTOR) || element.isContentEditable;
  const isRegion = role === "scrollable" || element.role === "slider" || isJquerySlider(element);
  const getContent = () => (isField || isRegion ? "" : getContentName(role === "item" ? (element.cells?.[0] ?? element) : element));
  let name =
    getAriaLabel(element) ||
    joinText(element.labels ?? []) ||
    (element.localName === "input" && INPUT_ROLES[element.type] === "button" && (element.alt || element.value || (element.type !== "image" && element.type))) ||
    getContent();
  // A symbol, such as × or ✎, says less than its tooltip.
  if (!/[\p{L}\p{N}]/u.test(name)) name = (isRegion ? element.title : isField && element.getAttribute("placeholder") && !element.title ? "" : getTooltip(element)) || name;
  name ||= element.getAttribute("placeholder") || element.getAttribute("name")?.replaceAll("_", " ");
  name ||= (isField || isRegion) && element.type !== "image" ? splitWords(element.id || (isRegion && element.parentElement?.id) || "") : guessIconName(element);
  return truncateText(collapseWhitespace(name), MAX_NAME_LENGTH);
}

const quoteText = (text, maxLength = 200) => JSON.stringify(truncateText(text, maxLength));

export function formatOptions(options) {
  const suffix = options.length > MAX_LISTED_OPTIONS ? ` and ${options.length - MAX_LISTED_OPTIONS} more` : "";
  return options.slice(0, MAX_LISTED_OPTIONS).map((option) => quoteText(option.label, 80)).join(", ") + suffix;
}

export const getReadableOptions = (select) => [...select.options].filter((option) => !option.hidden && !option.closest(SKIP_SELECTOR));

function describeValue(element, role) {
  if (isSecret(element)) return [`private, ${element.value || element.isContentEditable ? "filled" : "empty"}`];
  if (element.localName === "select") {
    const options = getReadableOptions(element);
    const optionList = element === getExpandedField() ? describeFieldText(element, "options", getFieldText(element)) : `options=[${formatOptions(options)}]`;
    return [`selected=[${formatOptions(options.filter((option) => option.selected))}]`, optionList];
  }
  if (role === "link" && element.href && !element.getAttribute("href").startsWith("#")) {
    const url = URL.canParse(element.href) && new URL(element.href);
    return [url.origin === location.origin ? truncateText(redactUrl(url.pathname + url.search), 100) : url.protocol !== "javascript:" && "other site"];
  }
  if (element.isContentEditable) return [describeFieldText(element, "value", getFieldText(element))];
  const isInput = element.matches("input, textarea");
  if (isInput && /^(button|file)$|checkbox|radio|switch/.test(role)) return [];
  if (!isInput && role !== "slider" && role !== "spinbutton") return [];
  const { value, text, min, max } = getSliderState(element);
  const limits = Object.entries({ text, min, max }).map(([name, limit]) => limit && `${name}=${quoteText(limit)}`);
  return [isInput && !/^text/.test(element.type) && `type=${element.type}`, describeFieldText(element, "value", value ?? ""), ...limits];
}

// Return the whole text of a field: its value, or the labels of its options.
export function getFieldText(field) {
  if (field.localName === "select") return getReadableOptions(field).map(({ label }) => label).join("\n");
  return field.isContentEditable ? joinText([field]) : field.value;
}

function describeScrollPosition(element, role) {
  const directions = role === "scrollable" || element.localName === "textarea" || INFERRED_ROLES.has(role) ? getScrollDirections(element) : [];
  return directions.length > 0 && `(scrolls ${directions.join(", ")})`;
}

// Return the snapshot line for `element`.
export function describeElement(element, role) {
  const control = resolveControl(element);
  const checked = /checkbox|radio/.test(control.type) ? control.checked : control.ariaChecked && control.ariaChecked === "true";
  const expanded = element.localName === "summary" ? `${element.parentElement.open}` : element.ariaExpanded;
  const isInferred = INFERRED_ROLES.has(role);
  const properties = [
    ...describeValue(control, role),
    checked !== null && (checked ? "checked" : "unchecked"),
    expanded && (expanded === "true" ? "expanded" : "collapsed"),
    element.ariaPressed === "true" && "pressed",
    (element.ariaSelected === "true" || (isInferred && SELECTED_CLASS.test(element.getAttribute("class")))) && "selected",
    element.ariaCurrent && element.ariaCurrent !== "false" && "current",
    (control.required || control.ariaRequired === "true") && "required",
    control.ariaInvalid === "true" && "invalid",
    control.localName === "textarea" && "multiline",
    control.readOnly && "read-only",
    isDisabled(control) && "disabled",
    describeScrollPosition(element, role),
  ];
  return [`[${getElementId(element)}] ${role}`, JSON.stringify(getAccessibleName(element, role)), ...properties].filter(Boolean).join(" ");
}

export const findErrorElements = () =>
  getWindows()
    .flatMap((view) => [...view.document.querySelectorAll(".errorlist, .errornote, [aria-invalid=true]")])
    .filter((element) => isVisible(element) && !isSkipped(element));

// Return the text of the page's form errors, except for those in `previousErrors`.
export function describeFormErrors(previousErrors) {
  const newErrors = findErrorElements().filter((element) => !previousErrors.includes(element));
  return newErrors.map((element) => (element.matches(FIELD_SELECTOR) ? `(${getAccessibleName(element)})` : joinText([element]))).join(" ");
}
