// The palette's combobox: the options that match the query, and the active option.
import { createElement, isImeEvent } from "../widget/utils.js";
import { createSearch } from "./search.js";

const MAX_RESULTS = 100;

export class OptionList {
  activeOption = null;
  #input;
  #listbox;
  #askOption;
  #html;
  #searchItems = () => [];
  #searchHelp;

  constructor(elements, onSelect) {
    [this.#input, this.#listbox, this.#askOption] = [elements.query, elements.options, elements.ask];
    this.#input.oninput = () => this.filterOptions();
    this.#input.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (isImeEvent(event) || (!step && event.key !== "Enter")) return;
      event.preventDefault();
      if (!step) return onSelect();
      const options = [...this.#listbox.children];
      this.#activateOption(options.at((options.indexOf(this.activeOption) + step) % options.length));
      this.activeOption?.scrollIntoView({ block: "nearest" });
    };
    const getOption = (event) => event.target.closest("[role=option]");
    this.#listbox.onmousedown = (event) => event.preventDefault(); // Keep the focus in the input.
    this.#listbox.onmousemove = (event) => getOption(event) && this.#activateOption(getOption(event));
    this.#listbox.onclick = (event) => getOption(event) && onSelect(getOption(event));
  }

  // Unchanged `html` is ignored, so that a refresh does not reset the active option.
  loadOptions(html) {
    if (html === this.#html) return;
    const { content } = createElement("template", { innerHTML: (this.#html = html) });
    const createItem = (option) => ({ option, title: option.querySelector("b").textContent, keywords: option.dataset.words });
    this.#searchItems = createSearch([...content.children].map(createItem));
    this.filterOptions();
  }

  // Help pages arrive late, so they are appended and never change what Enter does.
  async enableHelpSearch(app) {
    const { createHelpSearch } = await import("./help.js");
    this.#searchHelp = createHelpSearch(app, (html) => {
      const urls = new Set([...this.#listbox.children].map((option) => option.dataset.url));
      const { content } = createElement("template", { innerHTML: html });
      this.#listbox.append(...[...content.children].filter((option) => !urls.has(option.dataset.url)));
    });
    this.#searchHelp(this.#input.value.trim());
  }

  filterOptions() {
    const query = this.#input.value.trim();
    this.#searchHelp?.(query);
    const options = this.#searchItems(query).slice(0, MAX_RESULTS).map(({ option }) => option);
    this.#askOption.querySelector("q").textContent = query;
    if (query) options.push(this.#askOption);
    this.#listbox.replaceChildren(...options);
    this.#listbox.hidden = !options.length;
    this.#listbox.scrollTop = 0;
    this.#input.ariaExpanded = options.length > 0;
    this.#activateOption(options[0]);
  }

  #activateOption(option) {
    if (this.activeOption) this.activeOption.ariaSelected = null;
    this.activeOption = option;
    if (!option) return this.#input.removeAttribute("aria-activedescendant");
    option.ariaSelected = true;
    this.#input.setAttribute("aria-activedescendant", option.id);
  }
}
