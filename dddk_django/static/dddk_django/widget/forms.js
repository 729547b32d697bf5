// Drafts, choice search and the link to a deferred form. It is loaded when a surface with fields opens.
import searchChoices from "./choice-search.js";
import { FIELD_SELECTOR, readFields } from "./surfaces.js";

const RESTORED = "restored";

// Restore the fields that the visitor has edited.
export function restoreDraft(app, surface) {
  const fields = new Map(Object.entries(app.memory.forms[surface.draftKey] ?? {}));
  for (const field of surface.sheet.querySelectorAll(FIELD_SELECTOR)) {
    const { search } = field.dataset;
    const values = fields.get(search ? field.nextElementSibling.querySelector("[name]")?.name : field.name);
    if (!values) continue;
    if (field.type === "file") updateFileField(app, surface, field);
    else if (search) searchChoices(app, surface, field, values);
    else if (field.options) for (const option of field.options) option.selected = values.includes(option.value);
    else if (/checkbox|radio/.test(field.type)) field.checked = values.includes(field.value);
    else field.value = values[0] ?? "";
    field.dispatchEvent(new CustomEvent("input", { bubbles: true, detail: RESTORED }));
  }
}

// A submission waits until the attachments module has taken the chosen files.
function updateFileField(app, surface, field) {
  const { form } = field;
  const delaySubmission = (event) => {
    event.preventDefault();
    event.stopImmediatePropagation();
    call.then(() => form.requestSubmit());
  };
  const call = app.composer.callAttachments("updateField", surface, field, [...field.files]).then(() => form.removeEventListener("submit", delaySubmission, true));
  form.addEventListener("submit", delaySubmission, true);
  field.value = "";
}

export function handleInput(app, surface, field, detail) {
  if (field.type === "password" || detail === RESTORED) return;
  if (field.type === "file") return updateFileField(app, surface, field);
  if (field.dataset.search) return searchChoices(app, surface, field);
  const { forms } = app.memory;
  forms[surface.draftKey] = { ...forms[surface.draftKey], [field.name]: readFields(surface.sheet)[field.name] ?? [] };
  app.memory.saveValues();
}

// Once a later message follows the form, move the form to the thread, and a link to it to the thread's end.
export function linkDeferredForm(app, surface) {
  const button = app.root.querySelector(`#t${surface.turn}:has(~ .mine) > .resume`);
  if (!button || surface.controller.signal.aborted) return;
  surface.placement = "inline";
  button.hidden = false;
  button.addEventListener("click", () => (surface.sheet.querySelector(`:is(${FIELD_SELECTOR}):enabled`) ?? surface.sheet).focus());
  surface.controller.signal.addEventListener("abort", () => button.remove());
  app.getElement("thread").append(button);
  app.emitEvent("layout");
}
