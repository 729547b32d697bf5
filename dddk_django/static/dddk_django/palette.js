// The palette's entry point. The rest loads when it is first opened.
const isShortcut = (event) =>
  (event.ctrlKey || event.metaKey) && !event.altKey && !event.shiftKey &&
  // In a non-Latin layout `key` is another letter, so the physical key is used.
  (/^[a-z]$/i.test(event.key) ? event.key.toLowerCase() === "k" : event.code === "KeyK");

class PaletteElement extends HTMLElement {
  #controller;
  #dialogPromise;

  connectedCallback() {
    const { signal } = (this.#controller = new AbortController());
    const handleShortcut = (event) => {
      if (!isShortcut(event) || event.defaultPrevented) return;
      event.preventDefault();
      if (!event.repeat) this.dialog?.open ? this.dialog.close() : this.open();
    };
    // The host's handlers run first. Key events do not bubble out of dddk elements, so those are captured.
    const handleWidgetShortcut = (event) => event.target.localName?.startsWith("dddk-") && handleShortcut(event);
    addEventListener("keydown", handleShortcut, { signal });
    addEventListener("keydown", handleWidgetShortcut, { signal, capture: true });
    document.addEventListener("click", (event) => {
      if (!event.target.closest?.("[data-dddk-palette]") || event.defaultPrevented) return;
      event.preventDefault();
      this.open();
    }, { signal });
  }

  disconnectedCallback() {
    this.#controller.abort();
  }

  get dialog() {
    return this.shadowRoot?.querySelector("dialog");
  }

  // Focus the input before the dialog module loads, so that no keystroke is lost.
  async open() {
    const widget = document.querySelector("dddk-widget");
    if (!widget) throw new Error("dddk: {% dddk_palette %} needs {% dddk_widget %} on the same page.");
    if (this.dialog?.open) return;
    if (!this.shadowRoot) {
      const root = this.attachShadow({ mode: "open" });
      const stylesLoaded = widget.mountHtml(root, this.querySelector("template").innerHTML);
      this.dialog.style.opacity = 0;
      stylesLoaded.then(() => (this.dialog.style.opacity = ""));
      this.#dialogPromise = import("./palette/dialog.js").then(({ PaletteDialog }) => new PaletteDialog(this));
    }
    const input = this.shadowRoot.getElementById("query");
    let isEnterPending = false;
    input.onkeydown ??= ({ key, isComposing }) => void (isEnterPending = key === "Enter" && !isComposing);
    input.value = "";
    this.dialog.showModal();
    input.focus();
    (await this.#dialogPromise).handleOpen(widget, isEnterPending);
  }
}

if (!customElements.get("dddk-palette")) customElements.define("dddk-palette", PaletteElement);
