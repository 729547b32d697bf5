// The attachments of the widget's composer and of its forms. It is loaded when a file is first chosen.
import { createElement, nativeXhrOpen } from "../widget/utils.js";
import { holdSubmission, UploadList } from "./upload-list.js";

const STYLESHEET_URL = new URL("../attachments.css", import.meta.url).href;
const optionsByApp = new WeakMap();
const composerLists = new WeakMap();
const fieldLists = new WeakMap();

async function loadOptions(app) {
  if (!optionsByApp.has(app)) {
    const { url, form } = app.element.dataset;
    const [base, query] = [`${url}../files/`, new URLSearchParams({ ticket: new URLSearchParams(form).get("ticket") })];
    const options = await (await fetch(`${base}options/?${query}`)).json();
    optionsByApp.set(app, { ...options, xhrOpen: nativeXhrOpen, url: `${base}?${query}`, getPreviewUrl: (id) => `${base}${id}/?preview`, signal: app.signal });
  }
  return optionsByApp.get(app);
}

function createList(app, options) {
  const list = new UploadList(options);
  list.element.prepend(createElement("link", { rel: "stylesheet", href: STYLESHEET_URL }));
  app.on("connected", () => list.retryUploads());
  return list;
}

async function getComposerList(app) {
  const options = await loadOptions(app);
  if (composerLists.has(app)) return composerLists.get(app);
  const { memory } = app;
  const list = createList(app, { ...options, onChange: (files) => memory.saveValues({ files }), onRemove: () => app.composer.focusInput() });
  composerLists.set(app, list);
  app.getElement("composer").before(list.element);
  app.on("forget", () => list.setHandles([]));
  // Text that is typed after Send must not go out unfinished.
  app.listen(app.getElement("message"), "input", () => list.hasPendingAction && list.cancelAction());
  app.listen(window, "pagehide", () => memory.saveValues({ isSendingFiles: list.hasPendingAction }));
  list.setHandles(memory.files);
  if (memory.isSendingFiles && memory.files.length) sendWhenUploaded(app);
  memory.saveValues({ isSendingFiles: false });
  return list;
}

export async function addFiles(app, files) {
  (await getComposerList(app)).addFiles(files);
}

// Show the stored files and `handles`, which are those of a refused message.
export async function restoreFiles(app, handles = []) {
  app.memory.saveValues({ files: [...handles, ...app.memory.files] });
  (await getComposerList(app)).setHandles(app.memory.files);
}

export async function sendWhenUploaded(app) {
  const list = await getComposerList(app);
  const { session } = app.state;
  list.runWhenUploaded((handles) => {
    // The message stays a draft if the visitor has opened another conversation during the upload.
    if (session && session !== app.state.session) return;
    list.setHandles([]);
    app.memory.saveValues({ files: [] });
    app.composer.sendDraft(handles.length ? handles : undefined);
  });
}

// Show the files in the draft of the file input `field`, and upload `files`.
export async function updateField(app, surface, field, files) {
  const options = await loadOptions(app);
  const { memory } = app;
  let list = fieldLists.get(field);
  if (!list) {
    const onChange = (handles) => {
      if (!field.isConnected) return;
      memory.forms[surface.draftKey] = { ...memory.forms[surface.draftKey], [field.name]: handles };
      memory.saveValues();
    };
    list = createList(app, { ...options, onChange, onRemove: () => field.focus(), fieldName: field.name, isSingle: !field.multiple });
    fieldLists.set(field, list);
    field.after(list.element);
    holdSubmission(field.form, list, surface.controller.signal);
    surface.controller.signal.addEventListener("abort", () => list.setHandles([]));
    list.setHandles(memory.forms[surface.draftKey]?.[field.name] ?? []);
  }
  if (files.length) list.addFiles(files);
}
