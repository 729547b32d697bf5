// The open palette, which navigates to a page, sends a question, or runs a command with its form.
import { generateId, getElementsById, stopKeyPropagation } from "../widget/utils.js";
import { OptionList } from "./list.js";

const LIST_TIMEOUT_MS = 10_000;

export class PaletteDialog {
  #elements;
  #dialog;
  #optionList;
  #app;
  #listLoaded;
  #formOption = null;
  #formFrame = null;
  // Replaced on each open and close, so that a response to an earlier opening is ignored.
  #opening = {};

  constructor({ shadowRoot: root, dialog }) {
    [this.#elements, this.#dialog] = [getElementsById(root), dialog];
    this.#optionList = new OptionList(this.#elements, (option) => this.#runIfIdle(() => this.#selectOption(option)));
    stopKeyPropagation(root);
    this.#elements.close.onclick = () => dialog.close();
    this.#elements.back.onclick = () => this.#showForm(null);
    dialog.onclick = ({ target }) => {
      if (target === dialog && !this.#formOption) dialog.close(); // A backdrop click must not discard a form.
    };
    dialog.onkeydown = (event) => {
      if (event.key !== "Escape" || event.isComposing || !this.#formOption) return;
      event.preventDefault();
      this.#showForm(null);
    };
    dialog.onclose = () => dialog.open || (this.#opening = {});
    this.#elements.arguments.onsubmit = (event) => {
      event.preventDefault();
      const formData = new FormData(event.target);
      const fields = Object.fromEntries([...formData.keys()].map((name) => [name, formData.getAll(name)]));
      this.#runIfIdle(() => this.#runCommand(this.#formOption, fields));
    };
    const fitViewport = () => dialog.style.setProperty("--view-height", `${visualViewport.height}px`);
    visualViewport.addEventListener("resize", fitViewport); // An on-screen keyboard shrinks the visual viewport.
    fitViewport();
  }

  // Request the list on every open, because permissions change. `isEnterPending` is true if Enter was
  // pressed before this module loaded.
  handleOpen(widget, isEnterPending) {
    const opening = (this.#opening = {});
    this.#showForm(null);
    this.#optionList.filterOptions();
    if (!this.#app) this.#elements.loading.textContent = this.#dialog.dataset.loading;
    const response = widget.connect().then((app) => this.#bindApp(app).send({ type: "palette" }));
    const timeout = new Promise((resolve) => setTimeout(resolve, LIST_TIMEOUT_MS, {}));
    this.#listLoaded = Promise.race([response, timeout]).catch(() => ({})).then((result) => {
      this.#elements.loading.textContent = "";
      if (!result.ok && opening === this.#opening) this.#showError(result.message);
    });
    if (isEnterPending && this.#dialog.open) this.#runIfIdle(() => this.#selectOption());
  }

  #bindApp(app) {
    if (app === this.#app) return app;
    this.#optionList.loadOptions("");
    let helpEnabled;
    app.on("forget", () => this.#optionList.loadOptions(""));
    app.on("frame", (frame) => {
      if ("palette" in frame) this.#optionList.loadOptions(frame.palette);
      if (frame.hasHelp) helpEnabled ??= this.#optionList.enableHelpSearch(app);
      if ("form" in frame) this.#formFrame = frame;
    });
    return (this.#app = app);
  }

  #showError(message) {
    this.#elements.problem.textContent = message || this.#dialog.dataset.offline;
  }

  // A second Enter must not run a command twice.
  async #runIfIdle(task) {
    const opening = this.#opening;
    if (opening.isBusy) return;
    opening.isBusy = true;
    await task().finally(() => (opening.isBusy = false));
  }

  async #selectOption(clickedOption) {
    const opening = this.#opening;
    if (!clickedOption) await this.#listLoaded; // Until the list loads, "Ask" is the only option.
    const option = clickedOption ?? this.#optionList.activeOption;
    if (!option || opening !== this.#opening) return;
    if (option.dataset.command) return this.#runCommand(option);
    if (!option.dataset.url && !this.#app) return this.#showError();
    const query = this.#elements.query.value.trim();
    this.#dialog.close();
    if (option.dataset.url) location.assign(option.dataset.url);
    else this.#app.element.send(query);
  }

  async #runCommand(option, fields = null) {
    const [app, opening, id] = [this.#app, this.#opening, generateId()];
    // The outbox would queue the command and run it unexpectedly after a reconnect.
    if (!app.socket.isReady) return this.#showError(app.socket.forbiddenMessage);
    this.#elements.problem.textContent = "";
    const { ok, message } = await app.send({ type: "command", id, name: option.dataset.command, fields });
    if (opening !== this.#opening) return;
    if (!ok) return this.#showError(message);
    if (this.#formFrame?.command === id) return this.#showForm(option, this.#formFrame.form);
    this.#dialog.close();
    if ("quiet" in option.dataset) return app.announce(option.querySelector("b").textContent);
    app.open();
    app.thread.scroller.scrollToEnd();
  }

  // Show `html` as the argument form of `option`, or show the list if `option` is null.
  #showForm(option, html = "") {
    const form = Object.assign(this.#elements.arguments, { innerHTML: html });
    this.#formOption = option;
    this.#elements.problem.textContent = "";
    this.#elements.title.textContent = option?.querySelector("b").textContent ?? "";
    for (const id of ["arguments", "back", "title"]) this.#elements[id].hidden = !option;
    this.#elements.query.hidden = Boolean(option);
    this.#dialog.classList.toggle("filling", Boolean(option));
    const firstField = form.querySelector("input, select, textarea");
    const focusTarget = (firstField?.type === "radio" && form.querySelector(`[name="${firstField.name}"]:checked`)) || firstField;
    (form.querySelector("[aria-invalid=true]") ?? focusTarget ?? this.#elements.query).focus();
  }
}
