// Updates a live transcript, and preserves the scroll position and the staff member's draft.
{
  const thread = document.getElementById("dddk-thread");
  const form = document.getElementById("dddk-reply");
  const getDistanceFromEnd = () => thread.scrollHeight - thread.scrollTop - thread.clientHeight;

  // The distance from the end to maintain during swaps, or null. A conversation with a reply form
  // opens at its end, and any other at its start.
  let pinnedDistance = form && !location.hash ? 0 : null;
  const restoreScroll = () => {
    if (pinnedDistance !== null) thread.scrollTop = thread.scrollHeight - thread.clientHeight - pinnedDistance;
  };

  // As in the widget, a shadow root isolates the pieces' styles from the page's.
  const styles = document.getElementById("dddk-surface-styles").content;
  const renderSurfaces = () => {
    for (const host of thread.querySelectorAll(".dddk-surface:has(> .surface)")) {
      const root = host.attachShadow({ mode: "open" });
      root.addEventListener("load", restoreScroll, true);
      root.append(styles.cloneNode(true), host.firstElementChild);
    }
    for (const { dataset } of thread.querySelectorAll("[data-answers]")) {
      const root = thread.querySelector(`#${dataset.answers} .dddk-surface`)?.shadowRoot;
      for (const button of root?.querySelectorAll("button[value]") ?? []) {
        button.toggleAttribute("data-picked", button.value === dataset.value);
      }
    }
    restoreScroll();
  };

  thread.addEventListener("htmx:beforeSwap", ({ detail }) => {
    const isEarlierPage = detail.target.matches(".dddk-earlier");
    pinnedDistance = isEarlierPage ? getDistanceFromEnd() : getDistanceFromEnd() < 80 ? 0 : null;
  });
  thread.addEventListener("htmx:afterSwap", renderSurfaces);
  renderSurfaces();

  for (const form of document.querySelectorAll("#dddk-reply, #dddk-note")) {
    const input = form.elements.text;
    let sentText = "";
    form.addEventListener("htmx:beforeSend", () => (sentText = input.value));
    form.addEventListener("dddk:acted", () => {
      // Keep the text that was typed while the request was in flight.
      if (input.value.startsWith(sentText)) input.value = input.value.slice(sentText.length);
      if (form.id === "dddk-reply") thread.scrollTop = thread.scrollHeight;
    });
    input.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    });
  }
}
