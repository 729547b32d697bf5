// The list of the visitor's conversations, and links to one of them. It is loaded on first use.
import { createElement } from "./utils.js";

const LINK_FRAGMENT = /^#dddk-(\d{1,15})$/;
const REFRESH_INTERVAL_MS = 10_000;
const lists = new WeakMap();

export async function toggleList(app) {
  if (!lists.has(app)) lists.set(app, new ConversationList(app));
  await lists.get(app).toggleVisibility();
}

// Open the conversation that the page's URL names. The panel opens afterwards, so that no other one counts as read.
export async function openLink(element) {
  const app = await element.connect();
  const selectLinked = async () => {
    const id = LINK_FRAGMENT.exec(location.hash)?.[1];
    if (!id) return;
    const { ok, message } = await selectConversation(app, Number(id));
    if (ok) history.replaceState(history.state, "", location.pathname + location.search);
    const link = !app.memory.isUser && message && app.getElement("sign-in-link");
    if (link) app.getElement("problem").append(" ", buildSignInLink(app, link));
  };
  await selectLinked();
  app.open();
  app.on("connected", selectLinked); // After a sign-in in another tab.
}

function buildSignInLink(app, { href, textContent }) {
  const url = new URL(href);
  url.searchParams.set("next", location.href.slice(url.origin === location.origin ? location.origin.length : 0));
  const link = createElement("a", { href: url, onclick: () => app.memory.saveValues({ open: false, pagePadding: null }) }, textContent);
  link.style.color = "inherit";
  return link;
}

// Each conversation keeps its own unsent draft.
async function selectConversation(app, session) {
  const { memory } = app;
  const previous = app.socket.isReady ? app.state.session : memory.conversation;
  const result = await app.sendUserAction({ type: "select", session });
  if (!result.ok || session === previous) return result;
  const { [session]: draft = "", ...drafts } = { ...memory.drafts, [previous]: memory.draft };
  // A draft that belongs to no conversation yet stays in the message box.
  if (previous) memory.saveValues({ draft, drafts });
  app.emitEvent("identity");
  app.thread.scroller.scrollToEnd();
  return result;
}

class ConversationList {
  #app;
  #element = createElement("section", { id: "conversations", hidden: true });
  #stylesheetLoad;
  #unreadState;
  // The HTML of the list while it has only its first page.
  #firstPageHtml;

  constructor(app) {
    this.#app = app;
    const href = new URL("../conversations.css", import.meta.url).href;
    const links = createElement("div");
    app.root.querySelector("#app > link").after(links); // Before the host's stylesheets, which override it.
    this.#stylesheetLoad = app.element.mountHtml(links, createElement("link", { rel: "stylesheet", href }).outerHTML);
    this.#element.setAttribute("aria-labelledby", "conversations-title");
    app.getElement("log").before(this.#element);
    app.actions.back = () => this.#returnToChat();
    app.actions.more = ({ value }) => app.sendUserAction({ type: "conversations", offset: Number(value) });
    app.actions.select = async ({ value }) => (await selectConversation(app, Number(value))).ok && this.#returnToChat();
    app.listen(app.getElement("panel"), "keydown", (event) => {
      if (event.key !== "Escape" || this.#element.hidden) return;
      event.stopPropagation();
      this.#returnToChat();
    });
    app.listen(app.getElement("panel"), "click", ({ target }) => target.closest("[data-action=new]") && this.#setVisible(false));
    app.on("layout", () => app.panel.isOpen || this.#setVisible(false));
    app.on("result", ({ frame }) => frame.type === "say" && this.#setVisible(false)); // From the host's page.
    app.on("forget", () => this.#setVisible(false));
    app.on("connected", () => this.#requestList());
    app.on("frame", (frame) => {
      if (frame.conversations && !this.#element.hidden) this.#renderPage(frame);
      if ("busy" in frame && this.#getUnreadState() !== this.#unreadState) this.#requestList();
    });
    // No frame announces a reply in another conversation while a third one is unread.
    const timer = setInterval(() => {
      if (this.#firstPageHtml && !document.hidden && app.socket.isReady) app.send({ type: "conversations" });
    }, REFRESH_INTERVAL_MS);
    app.signal.addEventListener("abort", () => clearInterval(timer));
  }

  async toggleVisibility() {
    await this.#stylesheetLoad;
    if (!this.#element.hidden) return this.#returnToChat();
    if (this.#app.memory.isExpired) return this.#app.getElement("sign-in").focus();
    this.#setVisible(true);
    this.#requestList();
  }

  #getUnreadState() {
    const { unread, unreadElsewhere } = this.#app.state;
    return `${unread} ${unreadElsewhere}`;
  }

  #requestList() {
    this.#unreadState = this.#getUnreadState();
    if (!this.#element.hidden && this.#app.socket.isReady) this.#app.sendUserAction({ type: "conversations" });
  }

  #setVisible(isVisible) {
    const app = this.#app;
    if (isVisible !== this.#element.hidden) return;
    this.#element.hidden = !isVisible;
    this.#element.replaceChildren();
    this.#firstPageHtml = null;
    app.getElement("panel").classList.toggle("browsing", isVisible);
    app.getElement("history").ariaExpanded = isVisible;
    app.getElement("log").hidden = isVisible;
    app.panel.updateUnread();
  }

  #returnToChat() {
    this.#setVisible(false);
    this.#app.emitEvent("layout");
    this.#app.composer.focusInput();
  }

  #renderPage({ conversations, offset }) {
    if (conversations === this.#firstPageHtml) return;
    this.#firstPageHtml = offset ? null : conversations;
    const [app, element] = [this.#app, this.#element];
    const { content } = createElement("template", { innerHTML: conversations });
    const { lang } = app.getElement("app");
    for (const time of content.querySelectorAll("time")) {
      const date = new Date(time.dateTime);
      const isToday = date.toDateString() === new Date().toDateString();
      time.textContent = date.toLocaleString(lang, isToday ? { timeStyle: "short" } : { dateStyle: "medium" });
    }
    if (offset) return this.#appendRows(content);
    const [isFirstRender, focusedRow] = [!element.firstChild, app.root.activeElement?.closest("#conversations li")];
    const hadFocus = element.matches(":focus-within");
    element.replaceChildren(content);
    if (isFirstRender || hadFocus) (app.getElement(focusedRow?.id)?.firstChild ?? app.getElement("conversations-title")).focus();
  }

  // New activity shifts the pages, so a row may already be listed.
  #appendRows(content) {
    const rows = [...content.querySelectorAll("li")].filter(({ id }) => !this.#app.getElement(id));
    this.#element.querySelector("ul")?.append(...rows);
    this.#element.querySelector("[data-action=more]")?.replaceWith(...content.querySelectorAll("[data-action=more]"));
    rows[0]?.firstChild.focus();
  }
}
