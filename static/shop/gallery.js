const pushForm = document.getElementById("push-form");
pushForm.addEventListener("submit", async (event) => {
  event.preventDefault();
  // The widget connects lazily, and must be connected to receive the pushed surface.
  await customElements.whenDefined("dddk-widget");
  await document.querySelector("dddk-widget").connect();
  await fetch(event.submitter.formAction, { method: "POST", body: new FormData(pushForm) });
});

const examples = document.getElementById("examples");
const { default: enhance } = await import(examples.dataset.script);
enhance(examples.shadowRoot);
