// The form in which a guest leaves an address for replies. It is loaded when they ask for it.
import { swapHtml } from "./thread.js";
import { createElement, generateId } from "./utils.js";

async function renderContact(app, container, session, fields) {
  const id = generateId();
  let html;
  app.on("frame", (frame) => frame.request === id && (html = frame.contact));
  const { ok } = await app.sendUserAction({ type: "contact", id, session, fields });
  if (!ok || !html) return false;
  swapHtml(container, html);
  container.querySelector("[aria-invalid], [role=status], input")?.focus();
  container.scrollIntoView({ block: "nearest" });
  return true;
}

export default async function openContactForm(app, button) {
  const { session } = app.state;
  app.getElement("contact")?.remove();
  const container = createElement("div", { id: "contact" });
  // Outside `.surface`, the surface manager does not treat the form as an answer.
  container.addEventListener("submit", (event) => {
    event.preventDefault();
    renderContact(app, container, session, Object.fromEntries(new FormData(event.target)));
  });
  container.style.cssText = "margin-top:12px;padding:14px;border:1px solid var(--border);border-radius:var(--radius)";
  button.closest(".turn").append(container);
  if (!(await renderContact(app, container, session))) container.remove();
}
