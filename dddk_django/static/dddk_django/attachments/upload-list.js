// Uploads files, and lists them with their progress. A handle is "<id>/<name>"; until the upload has
// finished, its id is a key of the file cache, which starts with "~".
import { cacheFile, deleteCachedFile, generateKey, getCachedFile } from "./file-cache.js";

const STALL_TIMEOUT_MS = 60_000;
const isUploaded = ({ id }) => !id.startsWith("~");
const formatHandle = ({ id, name }) => `${id}/${name}`;
const parseHandle = (handle) => ({ id: handle.split("/", 1)[0], name: handle.slice(handle.indexOf("/") + 1) });

function buildElement(tagName, properties, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export class UploadList {
  #options;
  #items = [];
  #list = buildElement("ul");
  #status = buildElement("p", { role: "status" });
  #pendingAction = null;
  element = buildElement("div", { className: "dddk-uploads" }, this.#list, this.#status);

  // `options` has the server's limits and text, and: url, getPreviewUrl(id), onChange(handles),
  // onRemove(), and optionally signal, async getHeaders(), xhrOpen, isSingle and the fieldName under which a form submits the handles.
  constructor(options) {
    this.#options = options;
    addEventListener("online", () => this.retryUploads(), { signal: options.signal });
  }

  get handles() {
    return this.#items.map(formatHandle);
  }

  addFiles(files) {
    const { isSingle, maxFiles, tooMany } = this.#options;
    if (isSingle) this.setHandles([]);
    const freeCount = Math.max(0, maxFiles - this.#items.length);
    this.cancelAction();
    if (files.length > freeCount) this.#status.textContent = tooMany;
    for (const file of files.slice(0, freeCount)) {
      const item = { id: generateKey(), name: file.name.toWellFormed(), file };
      this.#items.push(item);
      if (file.size <= this.#options.maxSize) cacheFile(item.id, file);
      this.#uploadItem(item);
    }
    this.#reportChange();
  }

  // Show exactly `handles`, and resume the uploads that an earlier page did not finish.
  setHandles(handles) {
    for (const item of this.#items) if (!handles.includes(formatHandle(item))) this.#discardItem(item);
    for (const handle of handles) {
      if (this.handles.includes(handle)) continue;
      const item = parseHandle(handle);
      this.#items.push(item);
      if (isUploaded(item)) this.#renderItem(item);
      else this.#uploadItem(item);
    }
    if (!handles.length) this.cancelAction();
  }

  retryUploads() {
    for (const item of this.#items) if (item.canRetry) this.#uploadItem(item);
  }

  // Call `action` with the handles once every file is uploaded. A file that is refused cancels it.
  runWhenUploaded(action) {
    this.#pendingAction = action;
    this.retryUploads();
    this.#runPendingAction();
  }

  get isComplete() {
    return this.#items.every(isUploaded);
  }

  get hasPendingAction() {
    return Boolean(this.#pendingAction);
  }

  cancelAction() {
    this.#pendingAction = null;
    this.#status.textContent = "";
  }

  #runPendingAction() {
    const action = this.#pendingAction;
    if (!action) return;
    if (this.isComplete) {
      this.cancelAction();
      return action(this.handles);
    }
    const isBlocked = this.#items.some(({ error, canRetry }) => error && !canRetry);
    if (isBlocked) this.cancelAction();
    this.#status.textContent = isBlocked ? this.#options.blocked : this.#options.waiting;
  }

  #reportChange() {
    this.#options.onChange(this.handles);
    this.#runPendingAction();
  }

  #discardItem(item) {
    this.#items = this.#items.filter((other) => other !== item);
    item.request?.abort();
    item.row.remove();
    if (!isUploaded(item)) deleteCachedFile(item.id);
  }

  async #uploadItem(item) {
    const options = this.#options;
    Object.assign(item, { error: "", canRetry: false });
    this.#renderItem(item);
    item.file ??= await getCachedFile(item.id);
    if (!this.#items.includes(item)) return;
    let result = { error: item.file ? options.tooLarge : options.interrupted };
    if (item.file?.size <= options.maxSize) result = await this.#sendFile(item);
    if (!this.#items.includes(item)) return;
    if (!result.canRetry) deleteCachedFile(item.id);
    Object.assign(item, result.handle ? { ...parseHandle(result.handle), file: null } : result);
    this.#renderItem(item);
    if (result.handle && !this.#pendingAction && !this.#status.textContent) {
      this.#status.append(buildElement("span", { className: "unseen visually-hidden" }, `${options.attached}: ${item.name}`));
    }
    this.#reportChange();
  }

  // Resolve to {handle} or {error, canRetry}. Unlike `fetch`, XMLHttpRequest reports upload progress.
  async #sendFile(item) {
    const { url, getHeaders, tooLargeForProxy, failed, xhrOpen = XMLHttpRequest.prototype.open } = this.#options;
    const extraHeaders = await getHeaders?.().catch(() => ({}));
    const request = (item.request = new XMLHttpRequest());
    let timer;
    const restartTimer = () => {
      clearTimeout(timer);
      timer = setTimeout(() => request.abort(), STALL_TIMEOUT_MS);
    };
    xhrOpen.call(request, "POST", url);
    request.responseType = "json";
    const headers = { "Content-Type": "application/octet-stream", "X-File-Name": encodeURIComponent(item.name), ...extraHeaders };
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    request.upload.onprogress = ({ loaded, total }) => {
      restartTimer();
      item.row.querySelector("progress")?.setAttribute("value", loaded / total || 0);
    };
    restartTimer();
    request.send(item.file);
    return new Promise((resolve) => {
      request.onloadend = () => {
        clearTimeout(timer);
        const { status, response } = request;
        if (response?.handle || (response?.error && status !== 401)) resolve(response);
        else resolve(status === 413 ? { error: tooLargeForProxy } : { error: failed, canRetry: true });
      };
    });
  }

  #renderItem(item) {
    const { getPreviewUrl, fieldName, retry, remove, onRemove } = this.#options;
    const isDone = isUploaded(item);
    const hasPreview = isDone && !/\.pdf$/i.test(item.name);
    const removeItem = () => {
      this.#discardItem(item);
      this.cancelAction();
      this.#reportChange();
      onRemove();
    };
    if (!item.row) {
      // The button is never replaced, so that it keeps the focus.
      item.removeButton = buildElement("button", { type: "button", className: "remove", onclick: removeItem }, "×");
      item.row = this.#list.appendChild(buildElement("li", {}, item.removeButton));
    }
    item.removeButton.ariaLabel = `${remove}: ${item.name}`;
    while (item.row.firstChild !== item.removeButton) item.row.firstChild.remove();
    const retryItem = () => {
      item.removeButton.focus();
      this.#uploadItem(item);
    };
    const state = item.error ? buildElement("span", { role: "alert" }, item.error) : !isDone && buildElement("progress", { ariaLabel: item.name });
    const children = [
      hasPreview && buildElement("img", { alt: "", src: getPreviewUrl(item.id), onerror: ({ target }) => target.remove() }),
      buildElement("span", {}, buildElement("bdi", {}, item.name), state),
      item.canRetry && buildElement("button", { type: "button", className: "retry", onclick: retryItem }, retry),
      isDone && fieldName && buildElement("input", { type: "hidden", name: fieldName, value: formatHandle(item) }),
    ];
    item.row.prepend(...children.filter(Boolean));
  }
}

// Delay the submission of `form` until the files of `list` are uploaded.
export function holdSubmission(form, list, signal) {
  const holdEvent = (event) => {
    if (list.isComplete) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    list.runWhenUploaded(() => form.requestSubmit(event.submitter?.isConnected ? event.submitter : null));
  };
  form.addEventListener("submit", holdEvent, { capture: true, signal });
}
