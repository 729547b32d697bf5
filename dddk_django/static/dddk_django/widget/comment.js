// The comment form below a reply that the visitor rated as poor. The server sends it as an effect.
export default function showCommentForm(app, { session, turn, html }) {
  const reply = app.getElement(`t${turn}`);
  if (session !== app.state.session || !reply || reply.querySelector(".comment")) return;
  reply.querySelector(".thanks")?.remove();
  reply.insertAdjacentHTML("beforeend", html);
  const form = reply.lastElementChild;
  const closeForm = () => {
    if (form.matches(":focus-within")) reply.querySelector(".rating [value=false]").focus();
    form.remove();
  };
  // The stylesheet changes the form's height.
  form.querySelector("link").onload = () => form.scrollIntoView({ block: "nearest" });
  form.elements.skip.onclick = closeForm;
  reply.querySelector(".rating [value=true]").addEventListener("click", closeForm, { once: true });
  // The cached thread of the next page would have the form, but not its listeners.
  addEventListener("pagehide", closeForm, { capture: true, once: true, signal: app.signal });
  form.onsubmit = async (event) => {
    event.preventDefault();
    const { ok, message } = await app.send({ type: "comment", session, turn, text: form.elements.text.value }, { keep: true });
    form.querySelector("[role=alert]").textContent = message ?? "";
    if (!ok || !form.isConnected) return;
    closeForm();
    reply.append(Object.assign(document.createElement("p"), { className: "byline thanks", textContent: form.dataset.thanks }));
    app.announce(form.dataset.thanks);
  };
}
