// Gives a form the current CSRF token before it is submitted: a login in another tab replaces it.
{
  const { tokenUrl } = document.currentScript.dataset;
  const pendingForms = new Set();
  let readyForm = null;

  const refreshToken = async (event) => {
    const { target: form, submitter } = event;
    const input = form.querySelector("[name=csrfmiddlewaretoken]");
    if (!input || !form.closest("#content-main") || form === readyForm) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    if (pendingForms.has(form)) return;
    pendingForms.add(form);
    try {
      const response = await fetch(tokenUrl, { redirect: "error", signal: AbortSignal.timeout(10_000) });
      input.value = (await response.json()).token;
    } catch {} // The form's own request fails too, and reports the cause.
    pendingForms.delete(form);
    (readyForm = form).requestSubmit(submitter);
    readyForm = null;
  };

  document.addEventListener("submit", refreshToken, true);
  // A poll must neither replace a pending form nor change the last turn that its user has seen.
  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (pendingForms.size && detail.requestConfig.verb === "get") detail.shouldSwap = false;
  });
}
