// Attaches files to a staff reply in the admin's transcript.
import { holdSubmission, UploadList } from "./upload-list.js";

const input = document.getElementById("dddk-file");
const { form } = input;
const { text } = form.elements;
const { uploadUrl, downloadUrl, tokenUrl } = input.dataset;

const list = new UploadList({
  ...JSON.parse(document.getElementById("dddk-upload-options").textContent),
  url: uploadUrl,
  fieldName: "attachments",
  // A login in another tab replaces the CSRF token.
  getHeaders: async () => ({ "X-CSRFToken": (await (await fetch(tokenUrl)).json()).token }),
  getPreviewUrl: (id) => `${downloadUrl.replace(/ID\/$/, id)}/?preview`,
  onChange: (handles) => (text.required = !handles.length),
  onRemove: () => text.focus(),
});
form.append(list.element);
holdSubmission(form, list);

document.getElementById("dddk-attach").addEventListener("click", () => input.click());
input.addEventListener("change", () => {
  list.addFiles([...input.files]);
  input.value = "";
});
for (const type of ["paste", "dragover", "drop"]) {
  form.closest(".dddk-chat").addEventListener(type, (event) => {
    const transfer = event.clipboardData ?? event.dataTransfer;
    // Text that is copied from an office program also comes as an image.
    const isText = type === "paste" && transfer.getData("text/html") && transfer.getData("text");
    if (isText || !transfer.types.includes("Files")) return;
    event.preventDefault();
    if (transfer.files.length) list.addFiles([...transfer.files]);
  });
}

let sentHandles = [];
text.addEventListener("input", () => list.hasPendingAction && list.cancelAction());
form.addEventListener("htmx:beforeSend", () => (sentHandles = list.handles));
form.addEventListener("dddk:acted", () => {
  list.setHandles(list.handles.filter((handle) => !sentHandles.includes(handle)));
  text.required = !list.handles.length;
});
