// Keeps the visitor's input and focus during a refresh, also if a field's element is replaced or reused.
const FIELD_SELECTOR = "input:not([type=hidden],[type=submit],[type=button],[type=reset],[type=image]),select,textarea";
const ERROR_SELECTOR = "[aria-invalid=true],.errorlist";

const isCheckable = (field) => field.type === "checkbox" || field.type === "radio";
const findFields = (roots) =>
  roots.flatMap((root) => (root.matches(FIELD_SELECTOR) ? root : [...root.querySelectorAll(FIELD_SELECTOR)]))
    .filter((field) => !field.closest("[data-dddk-preserve]"));

function getValue(field) {
  if (field.options) return [...field.selectedOptions].map((option) => option.value);
  return isCheckable(field) ? field.checked : field.value;
}

// Return the value that the server rendered, as the browser normalizes it.
function getDefaultValue(field) {
  const form = document.createElement("form");
  const clone = form.appendChild(field.cloneNode(true));
  clone.removeAttribute("form");
  HTMLFormElement.prototype.reset.call(form);
  return getValue(clone);
}

const isEqual = (first, second) => JSON.stringify(first) === JSON.stringify(second);
const isBlank = (value) => String(value) === "";

function setValue(field, value, files) {
  if (isEqual(getValue(field), value)) return; // An assignment would reset the caret and the undo history.
  if (field.options) for (const option of field.options) option.selected = value.includes(option.value);
  else if (isCheckable(field)) field.checked = value;
  else if (field.type === "file" && files) field.files = files;
  else field.value = value;
}

// Return each field's keys, most specific first. Rows with equal forms differ in their hidden inputs.
function getFieldKeys(fields) {
  const getBaseKey = (field) =>
    JSON.stringify([field.form?.getAttribute("id"), field.form?.getAttribute("action"), field.type, field.name || field.id, isCheckable(field) && field.value]);
  const getRowKey = (field) => {
    const hiddenInputs = field.form?.querySelectorAll("[type=hidden]:not([name=csrfmiddlewaretoken])") ?? [];
    return JSON.stringify([...hiddenInputs].map((input) => input.value));
  };
  return [...Map.groupBy(fields, getBaseKey)].flatMap(([baseKey, group]) =>
    [...Map.groupBy(group, getRowKey)].flatMap(([rowKey, row]) =>
      row.map((field, index) => [field, [baseKey + rowKey + index, ...(group.length === 1 ? [baseKey] : [])]])));
}

export function captureFields(roots) {
  const fields = findFields(roots);
  // A form with errors is the response to a POST, so its default values are the visitor's input.
  const boundForms = new Set([...new Set(fields.map((field) => field.form))].filter((form) => form?.querySelector(ERROR_SELECTOR)));
  return new Map(getFieldKeys(fields).flatMap(([field, keys]) => {
    const value = getValue(field);
    const state = {
      value,
      files: field.files,
      isEdited: boundForms.has(field.form) || !isEqual(value, getDefaultValue(field)),
      hasFocus: field === document.activeElement,
      selection: [field.selectionStart, field.selectionEnd, field.selectionDirection],
    };
    return keys.map((key) => [key, state]);
  }));
}

export function restoreFields(roots, states) {
  const entries = getFieldKeys(findFields(roots)).map(([field, keys]) => [field, keys.map((key) => states.get(key)).find(Boolean)]);
  // Edited fields are last, because checking a radio button unchecks the rest of its group.
  for (const [field, state] of entries) {
    if (state?.isEdited) continue;
    const defaultValue = getDefaultValue(field);
    setValue(field, state && isBlank(defaultValue) ? state.value : defaultValue);
  }
  for (const [field, state] of entries) {
    if (state?.isEdited) setValue(field, state.value, state.files);
    if (!state?.hasFocus || field === document.activeElement) continue;
    field.focus({ preventScroll: true });
    if (typeof field.selectionStart === "number") field.setSelectionRange(...state.selection);
  }
}
