// Converts a request's payload to [label, value] rows for an approval. The rows pass through the server,
// so a value is included only if it is known to be visible on the page, and is null otherwise.
import { findClosest, isPrivate, isSkipped, SKIP_SELECTOR } from "../widget/private-fields.js";
import { getFormProperty, isVisible, truncateText } from "./dom.js";
import { getAccessibleName } from "./element-description.js";
import { redactUrl } from "./url-redaction.js";

const MAX_VALUE_LENGTH = 2_000;
const MAX_TOTAL_LENGTH = 30_000;
const MAX_ROWS = 200;
// A hidden or scripted quantity is shown, because a person needs it and it cannot be a secret.
const isQuantity = (name, value) => /^(quantity|qty)$/i.test(name) && /^\d{1,3}$/.test(value);
const DJANGO_INTERNAL_NAME = /^csrfmiddlewaretoken$|^initial-|-(TOTAL|INITIAL|MIN_NUM|MAX_NUM)_FORMS$/;

// Return the scope of an approval: the path of `url`, with its origin if it is cross-origin.
export const getEndpoint = (url) => (url.origin === location.origin ? "" : url.origin) + url.pathname;
// Only a form's query string is shown, because a script's may contain private values.
export const formatEndpoint = ({ url, form }) => url && redactUrl(getEndpoint(url) + (form ? url.search : ""));

// Return whether any of `items`, each a [name, value] entry or a body, contains `text`, raw or encoded.
export function containsText(items, text) {
  const encodings = [text, JSON.stringify(text).slice(1, -1), encodeURIComponent(text.toWellFormed())];
  return items.some((item) => {
    const value = Array.isArray(item) ? item[1] : item;
    return typeof value === "string" && encodings.some((encodedText) => value.includes(encodedText));
  });
}

// Return the name of the window in which a link or a form opens.
export const getTargetName = (element) => element.getAttribute("target") || element.ownerDocument.querySelector("base[target]")?.target;

export function getFormDestination(form, submitter) {
  const getValue = (name, submitterProperty) => (submitter?.hasAttribute(`form${name}`) ? submitter[submitterProperty] : getFormProperty(form, name));
  return { method: getValue("method", "formMethod"), url: new URL(getValue("action", "formAction")), target: submitter?.formTarget || getTargetName(form) };
}

export function getFormEntries(form, submitter) {
  // The admin's filter_horizontal widget selects the options of its "chosen" list only on submit.
  const chosenLists = [...form.querySelectorAll(".selector-chosen select[name]")];
  const entries = [...new FormData(form, submitter)].filter(([name]) => !chosenLists.some((select) => select.name === name));
  return [...entries, ...chosenLists.flatMap((select) => [...select.options].map(({ value }) => [select.name, value]))];
}

export function getBodyEntries(body) {
  // `instanceof` fails for an object from a frame.
  if (/^(FormData|URLSearchParams)$/.test(body?.[Symbol.toStringTag])) return [...body];
  if (typeof body !== "string") return body ? [["…", null]] : [];
  try {
    return Object.entries(JSON.parse(body)).map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
  } catch {
    return /^[\w.%[\]-]+=/.test(body) ? [...new URLSearchParams(body)] : [["…", null]];
  }
}

const getFieldLabel = (field) => getAccessibleName(field).replace(/[\s:*]+$/, "");

// Return null for an entry that tells a person nothing: a hidden field, or a field that was empty and still is.
function buildRow(name, value, allFields, htmxValues) {
  const fields = allFields.filter((field) => field.name === name);
  const isHidden = fields.every((field) => field.type === "hidden");
  if (isHidden && isQuantity(name, value) && !fields.some(isSkipped)) return [name, value];
  if (fields.length && (isHidden || (value === "" && fields.every((field) => field.defaultValue === "" && !isPrivate(field))))) return null;
  if (fields.some((field) => isPrivate(field))) {
    const visibleField = fields.find((field) => isVisible(field) && !isSkipped(field));
    return [visibleField ? getFieldLabel(visibleField) : name, null];
  }
  if (value?.name !== undefined) return [fields[0] ? getFieldLabel(fields[0]) : name, value.name];
  for (const field of fields) {
    const option = [...(field.options ?? [])].find((candidate) => candidate.value === value);
    if (option) return [getFieldLabel(field), option.closest(SKIP_SELECTOR) ? null : option.label];
    if (field.value.replaceAll("\r\n", "\n") !== value?.replaceAll("\r\n", "\n")) continue;
    if (/submit|image/.test(field.type)) return value === getAccessibleName(field) ? null : [name, value];
    if (/checkbox|radio/.test(field.type)) return [getFieldLabel(field), "✓"];
    return [getFieldLabel(field), isVisible(field) ? value : null];
  }
  // A script may send a field's value under another name.
  const isOnPage = () => allFields.some((field) => field.value === value && !/checkbox|radio|submit/.test(field.type) && isVisible(field) && !isPrivate(field));
  return [name, value && (htmxValues.includes(value) || isOnPage()) ? value : null];
}

// `source` is the target of the action, and `form` is the submitted form, if any.
export function buildPayloadRows(entries, source, form) {
  const fields = [...(form ? getFormProperty(form, "elements") : source.getRootNode().querySelectorAll("[name], input, textarea"))].filter(({ value }) => typeof value === "string");
  const htmxElement = findClosest(source, "[hx-vals], [data-hx-vals]");
  const htmxValues = htmxElement?.getAttribute("hx-vals") ?? htmxElement?.dataset.hxVals ?? "";
  const rowsByKey = new Map();
  for (const [name, value] of entries) {
    const row = !DJANGO_INTERNAL_NAME.test(name) && buildRow(name, value, fields, htmxValues);
    if (!row) continue;
    // The subwidgets of a Django MultiWidget, such as a date and a time, have no labels.
    const baseName = name.replace(/_\d$/, "");
    if (baseName !== name && row[1] !== null && row[0] === name.replaceAll("_", " ")) row[0] = baseName.replaceAll("_", " ");
    const key = `${baseName}\n${row[0]}`;
    const previousValue = rowsByKey.get(key)?.[1];
    rowsByKey.set(key, previousValue && row[1] !== null ? [row[0], `${previousValue}\n${row[1]}`.trim()] : row);
  }
  // A checkbox that was unchecked has no entry, but is a change too.
  const wasUnchecked = (field) => field.type === "checkbox" && field.name && field.defaultChecked && !field.checked && !isPrivate(field);
  if (form) for (const checkbox of fields.filter(wasUnchecked)) rowsByKey.set(checkbox, [getFieldLabel(checkbox), "✗"]);
  const maxLength = Math.min(MAX_VALUE_LENGTH, Math.ceil(MAX_TOTAL_LENGTH / rowsByKey.size));
  const rows = [...rowsByKey.values()].map(([label, value]) => [truncateText(label, 120), value && truncateText(value, maxLength)]);
  return rows.length > MAX_ROWS ? [...rows.slice(0, MAX_ROWS), ["…", `+${rows.length - MAX_ROWS}`]] : rows;
}
