// The message input, and the visitor's messages that the server has not yet stored.
import { createElement, isImeEvent } from "./utils.js";

export class Composer {
  #app;
  #input;
  #importErrorCount = 0;
  // The latest call of the attachments module. Calls run in order, so Send waits for a file that was just chosen.
  #attachmentsCall;

  constructor(app) {
    this.#app = app;
    const input = (this.#input = app.getElement("message"));
    app.listen(input, "input", () => this.#setDraft(input.value));
    app.listen(input, "keydown", (event) => event.key === "Enter" && !event.shiftKey && !isImeEvent(event) && this.#submitDraft(event));
    app.listen(app.getElement("composer"), "submit", (event) => {
      this.#submitDraft(event);
      if (!app.memory.isExpired) input.focus();
    });
    app.on("identity", () => {
      this.#setDraft(app.memory.draft);
      this.#renderPendingMessages();
      if (app.memory.files.length) this.callAttachments("restoreFiles");
    });
    if (app.getElement("file")) this.#bindFileInput(app.getElement("file"));
    app.on("layout", () => this.#resizeInput());
    app.on("frame", (frame) => "busy" in frame && this.#renderPendingMessages());
    app.on("result", ({ frame, ok, message }) => {
      if (frame.type !== "say") return;
      this.#renderPendingMessages();
      if (ok) return;
      this.#setDraft([frame.text, input.value].filter(Boolean).join("\n"));
      app.showError(message);
      if (frame.attachments) this.callAttachments("restoreFiles", frame.attachments);
    });
  }

  #bindFileInput(input) {
    const app = this.#app;
    app.actions.attach = () => input.click();
    for (const type of ["change", "paste", "dragover", "drop"]) {
      app.listen(app.getElement("panel"), type, (event) => {
        const transfer = event.clipboardData ?? event.dataTransfer;
        // Text that is copied from an office program also comes as an image.
        const hasFiles = transfer?.types.includes("Files") && !(transfer.getData("text/html") && transfer.getData("text") && type === "paste");
        if (transfer ? !hasFiles || event.target.type === "file" : event.target !== input) return;
        event.preventDefault();
        const files = [...(transfer ?? input).files];
        input.value = "";
        if (files.length) this.callAttachments("addFiles", files);
      });
    }
  }

  // Call the function `name` of the attachments module. A browser caches a failed import, so a retry needs another URL.
  callAttachments(name, ...args) {
    const app = this.#app;
    const call = Promise.resolve(this.#attachmentsCall)
      .then(() => import(`../attachments/widget.js#${this.#importErrorCount}`).catch(() => this.#importErrorCount++))
      .then((module) => module[name](app, ...args))
      .catch(() => app.showError(app.getElement("file")?.dataset.failed))
      .then(() => this.#attachmentsCall === call && (this.#attachmentsCall = null));
    return (this.#attachmentsCall = call);
  }

  // On a touch screen, focus the log instead, because the on-screen keyboard would cover the messages.
  focusInput() {
    const target = matchMedia("(pointer: coarse)").matches ? this.#app.getElement("log") : this.#input;
    target.focus({ preventScroll: true });
  }

  sendMessage(text, attachments) {
    const app = this.#app;
    // The message is meant for the user's conversation, and would start a guest's.
    if (app.memory.isExpired) {
      this.#setDraft([this.#input.value, text].filter(Boolean).join("\n"));
      app.getElement("sign-in").focus();
      return Promise.resolve({ ok: false, message: app.getElement("sign-in-title").textContent });
    }
    app.showError("");
    // The server refuses the message in any other conversation. That of a pending "new" is not known yet.
    const conversation = app.state.session && !app.memory.outbox.some(({ type }) => type === "new") ? app.memory.conversation : null;
    const result = app.send({ type: "say", text: String(text).toWellFormed(), attachments, conversation }, { keep: true });
    this.#renderPendingMessages();
    app.thread.scroller.scrollToEnd();
    return result;
  }

  #submitDraft(event) {
    event.preventDefault();
    if (this.#attachmentsCall || this.#app.memory.files.length) this.callAttachments("sendWhenUploaded");
    else this.sendDraft();
  }

  sendDraft(attachments) {
    const text = this.#input.value.trim();
    if (!text && !attachments) return;
    this.#setDraft("");
    this.sendMessage(text, attachments);
  }

  #setDraft(draft) {
    // Assigning an unchanged value would end an IME composition.
    if (this.#input.value !== draft) this.#input.value = draft;
    this.#app.memory.saveValues({ draft });
    this.#resizeInput();
  }

  #resizeInput() {
    const { style } = this.#input;
    style.height = "auto";
    if (this.#input.value) style.height = `${this.#input.scrollHeight}px`;
  }

  #renderPendingMessages() {
    const app = this.#app;
    const { outbox } = app.memory;
    const frames = outbox.slice(outbox.findLastIndex(({ type }) => type === "new") + 1);
    const messages = app.outbox.getUnstoredMessages(frames).map((text) => createElement("p", { className: "turn mine waiting", dir: "auto" }, text || "…"));
    app.getElement("unsent").replaceChildren(...messages);
    app.thread.updateClasses();
  }
}
