// Shows a notice when polling fails, and leaves the page's content in place.
{
  const showStatus = (errorKind) => {
    for (const notice of document.querySelectorAll("#dddk-connection [data-status]")) notice.hidden = notice.dataset.status !== errorKind;
  };

  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    const { status, responseURL } = detail.xhr;
    // These views never redirect an htmx request, so a redirect is the admin's, to its login page.
    const requestedUrl = new URL(detail.pathInfo.finalRequestPath, location.href);
    const isRedirected = new URL(responseURL).pathname !== requestedUrl.pathname;
    if (isRedirected) detail.shouldSwap = false;
    if (isRedirected || status === 403) showStatus("denied");
    else if (status === 404) showStatus("deleted");
    else showStatus(status >= 400 ? "offline" : null);
  });
  for (const type of ["htmx:sendError", "htmx:timeout"]) document.addEventListener(type, () => showStatus("offline"));
}
