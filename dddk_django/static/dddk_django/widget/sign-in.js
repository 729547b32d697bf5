// The prompt that follows an expired sign-in. It is loaded on first use.
export function renderSignInPrompt(app) {
  const [prompt, link] = [app.getElement("sign-in"), app.getElement("sign-in-link")];
  // A host's panel.html may have no prompt, which must not block the composer.
  if (!prompt) return app.memory.saveValues({ isExpired: false });
  const shouldFocus = prompt.hidden && app.memory.isExpired && app.panel.isOpen && document.activeElement === document.body;
  const updateVisibility = () => (prompt.hidden = !app.getElement("log").classList.toggle("expired", app.memory.isExpired));
  updateVisibility();
  if (shouldFocus) prompt.focus();
  app.actions.guest = () => {
    app.memory.saveValues({ isExpired: false });
    updateVisibility();
    app.composer.focusInput();
  };
  if (!link) return;
  const updateLink = () => {
    const url = new URL(link.href);
    const isSameOrigin = url.origin === location.origin;
    url.searchParams.set("next", location.href.slice(isSameOrigin ? location.origin.length : 0));
    // On the login page, keep its own `next` parameter.
    link.href = isSameOrigin && url.pathname === location.pathname ? location.href : url;
  };
  updateLink();
  link.onclick = () => {
    updateLink();
    // The panel would cover the login form. It reopens after the sign-in.
    app.memory.saveValues({ open: false, pagePadding: null });
  };
}
